//! Rules out the rows that agree, from coarse buckets to fine ones.

use std::sync::Arc;

use super::agreement::agree;
use super::local::Local;
use super::open::open;
use super::plan::{Plan, Scheme};
use super::site::{Site, SiteRef, both};
use super::sums::{self, Buckets, FINEST, Sum, leaf_level};
use super::{Host, SiteOptions, digest, postgres};
use crate::definition::{CompareOptions, Names};
use crate::diff::Counts;
use crate::side::{SideRef, SpoolWriter};
use crate::{Error, ErrorKind, Resources, Result};

/// Each step through sums that a site has at hand splits a bucket by this many more bits.
const STEP: u8 = 4;

/// What the checksums of two sites showed.
#[derive(Clone, Debug)]
pub struct Narrowed {
    /// The rows that are left to compare, or what a digest tells in their place.
    pub remainder: Remainder,
    /// The rows of each site that meet the condition.
    pub rows: [u64; 2],
    /// The bytes sent to other processes and servers, and received from them.
    pub bytes_transferred: u64,
    /// Why a server's table was read whole, if one was.
    pub note: Option<String>,
}

/// What remains once the rows that surely agree are ruled out.
#[derive(Clone, Debug)]
pub enum Remainder {
    /// The rows of each site that may differ, and the options under which to diff them.
    Rows([SideRef; 2], Box<CompareOptions>),
    /// A digest has no rows, so these counts are estimates. They show no change only if the copies agree.
    Estimate(Counts),
}

/// Compares the checksums of two sources, digests, `ssh://` sources or PostgreSQL tables.
pub fn narrow(
    names: [&str; 2],
    options: &SiteOptions,
    host: &Arc<dyn Host>,
    resources: &Resources,
) -> Result<Narrowed> {
    let key = Names::flatten(&options.compare.key);
    let sites = both(|at| open(names[at], &key, options, host, resources))?;
    let mut plans = agree([&sites[0], &sites[1]], options, host.as_ref(), resources)?;
    let has_digest = sites.iter().any(|site| site.outline().made_under.is_some());
    if has_digest && options.compare.exact {
        return Err(Error::new(ErrorKind::InvalidOption, "--exact needs the values, which a digest does not have")
            .with_hint("leave --exact out, or name the source itself"));
    }
    let compare = Box::new(CompareOptions { exact: options.compare.exact, ..plans[0].terms.options() });
    // With no link to spare, a diff is the shorter way.
    if let Some((a, b)) = Local::behind(&*sites[0]).zip(Local::behind(&*sites[1])) {
        let sides = [a.side(&plans[0])?, b.side(&plans[1])?];
        let rows = sides.each_ref().map(|side| side.rows());
        return Ok(Narrowed { remainder: Remainder::Rows(sides, compare), rows, bytes_transferred: 0, note: None });
    }
    let servers: Vec<_> = sites.iter().zip(&plans).filter(|(site, _)| site.outline().is_server).collect();
    let mut note = None;
    if !servers.is_empty() && !has_digest && !options.compare.exact {
        for (site, plan) in servers {
            note = note.or(site.obstacle(plan)?.map(|why| format!("{} is read whole: {why}", site.outline().name)));
        }
        if note.is_none() {
            let scheme = Scheme::postgres();
            plans.iter_mut().for_each(|plan| plan.scheme = scheme);
        }
    }
    let totals = both(|at| sites[at].prepare(&plans[at]))?;
    let rows = totals.map(|total| total.rows);
    let remainder = if has_digest {
        Remainder::Estimate(estimate(&sites, totals)?)
    } else {
        let suspects = if options.compare.exact { Buckets::all() } else { descend(&sites, totals, plans[0].scheme)? };
        let fetched = both(|at| fetch(sites[at].as_ref(), &plans[at], &suspects, resources))?;
        Remainder::Rows(fetched, compare)
    };
    Ok(Narrowed { remainder, rows, bytes_transferred: sites.iter().map(|site| site.bytes()).sum(), note })
}

/// Splits the buckets that differ until they hold little but differing rows.
fn descend(sites: &[SiteRef; 2], totals: [Sum; 2], scheme: Scheme) -> Result<Buckets> {
    if totals[0] == totals[1] {
        return Ok(Buckets { level: 0, numbers: Vec::new() });
    }
    let rows = totals[0].rows.max(totals[1].rows);
    let (mut suspects, mut suspect_rows, leaves) = (Buckets::all(), rows, leaf_level(rows));
    while !suspects.numbers.is_empty() && totals.iter().all(|total| total.rows > 0) {
        let level = match scheme {
            // Each further step costs a server a scan, so it takes one long one.
            Scheme::Postgres(_) if suspects.level == 0 => postgres::FIRST_LEVEL.min(leaves),
            Scheme::Postgres(_) => leaves,
            Scheme::Native if suspects.level < leaves => leaves.min(suspects.level + STEP),
            // Where most rows differ, a checksum for each would only add to the transfer.
            Scheme::Native if suspect_rows <= (rows / 2).min(sums::MAX_SUMS as u64) => FINEST,
            Scheme::Native => break,
        };
        if level <= suspects.level {
            break;
        }
        let [a, b] = both(|at| sites[at].sums(&suspects, level))?;
        let differing = sums::differing(&a, &b);
        if differing.is_empty() {
            let message = "the checksums of a site do not add up to those that it gave before";
            return Err(Error::new(ErrorKind::SourceChanged, message).with_hint("run it again"));
        }
        suspect_rows = differing.iter().fold(0, |sum, (_, [a, b])| a.rows.max(b.rows).saturating_add(sum));
        suspects = Buckets { level, numbers: differing.into_iter().map(|(number, _)| number).collect() };
    }
    Ok(suspects)
}

fn fetch(site: &dyn Site, plan: &Plan, buckets: &Buckets, resources: &Resources) -> Result<SideRef> {
    let spool = SpoolWriter::new(resources);
    if !buckets.numbers.is_empty() {
        site.rows(buckets, &|part, batch| spool.push(part, batch))?;
    }
    Ok(Arc::new(spool.finish(&site.outline().name, plan.terms.schema.clone())))
}

/// About how far apart two sites are, from the share of their buckets that differ.
fn estimate(sites: &[SiteRef; 2], totals: [Sum; 2]) -> Result<Counts> {
    let rows = totals[1].rows;
    if totals[0] == totals[1] {
        return Ok(Counts { unchanged: rows, ..Counts::default() });
    }
    let [a, b] = both(|at| sites[at].sums(&Buckets::all(), digest::LEVEL))?;
    let differing = sums::differing(&a, &b);
    let excess = |more: usize, fewer: usize| {
        let each = differing.iter().map(|(_, sums)| sums[more].rows.saturating_sub(sums[fewer].rows));
        each.fold(0, u64::saturating_add)
    };
    let (inserted, deleted) = (excess(1, 0), excess(0, 1));
    // Keys fall into buckets at random, so n of them leave a share of exp(-n / buckets) untouched.
    let buckets = f64::from(1 << digest::LEVEL);
    let keys = (-buckets * ((buckets - differing.len() as f64).max(0.5) / buckets).ln()).round() as u64;
    let kept = rows.saturating_sub(inserted);
    let updated = keys.max(1).saturating_sub(inserted.saturating_add(deleted)).min(kept.max(1));
    Ok(Counts { inserted, updated, deleted, unchanged: kept.saturating_sub(updated) })
}
