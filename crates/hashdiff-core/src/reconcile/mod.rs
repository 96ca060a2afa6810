//! Finds the rows in which two sites differ, with the checksums computed where the data lives.
//!
//! ```text
//! outlines ──agree──▶ plan ──▶ totals ──narrow──▶ buckets that differ ──fetch──▶ two small sides
//! ```
//!
//! Checksums only rule rows out. An ordinary diff of the fetched rows decides, so equal rows that hash
//! differently cost a transfer and never show as a change. `docs/reconcile.md` describes the formats.

mod digest;
mod local;
mod plan;
mod postgres;
mod remote;
mod serve;
mod site;
mod sums;

use std::sync::Arc;

pub use digest::{DigestSummary, digest};
pub use serve::serve;
pub use site::{Host, ServerColumns};

use self::plan::{Plan, Scheme};
use self::site::{Site, SiteRef};
use self::sums::{Buckets, FINEST, Sum, leaf_level};
use crate::definition::{CompareOptions, Names};
use crate::diff::Counts;
use crate::side::{SideRef, SpoolWriter};
use crate::source::ReadOptions;
use crate::{Error, ErrorKind, Resources, Result, catch_panic};

/// Each step through sums that a site has at hand splits a bucket by this many more bits.
const STEP: u8 = 4;

/// Everything that `reconcile` and `digest` can be told, apart from their sources.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct SiteOptions {
    /// Compare only the rows for which this condition holds
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// The command that reaches the machine of an ssh:// source [default: ssh]
    #[arg(long, value_name = "COMMAND")]
    pub remote_shell: Option<String>,
    /// The path of hashdiff on that machine [default: hashdiff]
    #[arg(long, value_name = "PATH")]
    pub remote_program: Option<String>,
    /// What is compared.
    #[command(flatten)]
    pub compare: CompareOptions,
    /// How the sources are read.
    #[command(flatten)]
    pub read: ReadOptions,
}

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
    let sites = both(|at| site::open(names[at], &key, options, host, resources))?;
    let mut plans = Plan::agree([&sites[0], &sites[1]], options, host.as_ref(), resources)?;
    let has_digest = sites.iter().any(|site| site.outline().made_under.is_some());
    if has_digest && options.compare.exact {
        return Err(Error::new(ErrorKind::InvalidOption, "--exact needs the values, which a digest does not have")
            .with_hint("leave --exact out, or name the source itself"));
    }
    let compare = Box::new(CompareOptions { exact: options.compare.exact, ..plans[0].terms.options() });
    // With no link to spare, a diff is the shorter way.
    if let Some((a, b)) = sites[0].as_local().zip(sites[1].as_local()) {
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
        Remainder::Estimate(digest::estimate(&sites, totals)?)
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

/// Does the same at both sites at once.
fn both<T: Send>(task: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    std::thread::scope(|scope| {
        let second = std::thread::Builder::new().spawn_scoped(scope, || catch_panic(|| task(1)))?;
        let first = task(0);
        let second = second.join().map_err(|_| Error::new(ErrorKind::Internal, "a site's thread failed"))?;
        Ok([first?, second?])
    })
}
