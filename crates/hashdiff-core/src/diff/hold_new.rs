//! Matching two plain sources so that each side's values are decoded once.
//!
//! Decoding is most of the work, and fetching even a few scattered rows decodes nearly every page again.
//!
//! ```text
//! hold new's keys ─▶ scan old, probing: deletes ─▶ scan new: inserts, updates
//! ```
//!
//! If the first keys of `old` are in the order of `new`, its keys are probed alone first, in the hope that
//! `in_step` can do the rest.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::in_step::{self, Order, Walk};
use super::matcher::{Matcher, send_changed};
use super::shared::{SharedU128, zeroed};
use super::{Changes, Diff, KeyTable, MISSING, Outcome, Sink, Version, condense, settled};
use crate::{Resources, Result};

pub(super) fn run(diff: &Diff, twins: &[Option<usize>], resources: &Resources, sink: Sink<'_>) -> Result<Outcome> {
    let Diff { old, new, comparison, .. } = diff;
    let mut matcher = Matcher::<AtomicU32>::new(diff, (&new.side, &old.side), false, resources)?;
    let (settled, outcome) = settled::twinned(&new.side, twins);
    let pair_twin = |matcher: &Matcher<'_, AtomicU32>, part: usize, twin: usize| {
        let held: Vec<u32> = new.side.parts().range(twin).map(|id| id as u32).collect();
        matcher.record_partners(old.side.parts().range(part).start, &held);
        Ok(())
    };
    if begins_in_step(diff, &matcher.table, twins)? {
        let pair =
            |part: usize| twins[part].map_or_else(|| matcher.pair_keys(part), |twin| pair_twin(&matcher, part, twin));
        resources.run(twins.len(), pair)?;
        matcher.check_probing_side()?;
        if let Some(spans) = in_step::spans(new.side.parts(), &matcher.partners, resources)? {
            drop(matcher.table);
            let walk = Walk { diff, order: Order::Partners(&matcher.partners), resources, sink };
            return walk.run(&in_step::stretches(diff, &spans, &settled, resources)).map(|()| outcome);
        }
    }

    let old_checksums: Box<[SharedU128]> = zeroed(new.side.rows() as usize);
    old.side.each_part("reading", resources, |part| match twins[part] {
        Some(twin) => pair_twin(&matcher, part, twin),
        None => scan_old(diff, part, &matcher, &old_checksums, resources, sink),
    })?;
    matcher.check_probing_side()?;
    let Matcher { partners, table, .. } = matcher;
    drop(table);
    new.side.each_part("comparing", resources, |part| {
        if settled[part] {
            return Ok(());
        }
        let mut fingerprinter = comparison.fingerprinter(new.checksums);
        new.side.read(part, &new.side.all_columns(), resources, |first, rows| {
            let ids = first as usize..first as usize + rows.len();
            // No partner wraps around to `MISSING`.
            let partners: Vec<u32> = partners[ids.clone()].iter().map(|id| id.load(Relaxed).wrapping_sub(1)).collect();
            let before: Vec<u128> = old_checksums[ids].iter().map(SharedU128::get).collect();
            let values = Version { checksums: fingerprinter.checksums(&rows)?, rows };
            send_changed(diff, (first, values), (&partners, &before), sink).map(drop)
        })
    })?;
    Ok(outcome)
}

/// Sends a part's deleted rows, and leaves the checksum of each other one beside the new row with its key.
fn scan_old(
    diff: &Diff,
    part: usize,
    matcher: &Matcher<'_, AtomicU32>,
    old_checksums: &[SharedU128],
    resources: &Resources,
    sink: Sink<'_>,
) -> Result<()> {
    let (old, mut fingerprinter, mut next) = (&diff.old.side, diff.comparison.fingerprinter(None), 0);
    old.read(part, &old.all_columns(), resources, |first, rows| {
        let held = matcher.pair(first, &fingerprinter.keys(&rows)?, &mut next);
        let values = Version { checksums: fingerprinter.checksums(&rows)?, rows };
        let mut deleted = Vec::new();
        for (row, (&held, checksum)) in held.iter().zip(condense(&values.checksums)).enumerate() {
            match old_checksums.get(held as usize) {
                Some(cell) => cell.set(checksum),
                None if diff.is_deletable(first + row as u64) => deleted.push(row as u32),
                None => {}
            }
        }
        if deleted.is_empty() {
            return Ok(());
        }
        let ids = deleted.iter().map(|&row| first + u64::from(row)).collect();
        sink(Changes::deletes(values.take(&deleted.into())?, ids))
    })
}

/// Whether the first keys of the first part of `old` that has no twin are in the order of `new`.
fn begins_in_step(diff: &Diff, new_keys: &KeyTable, twins: &[Option<usize>]) -> Result<bool> {
    let (old, comparison) = (&diff.old.side, &diff.comparison);
    let Some(part) = twins.iter().position(Option::is_none) else { return Ok(true) };
    let Some(keys) = old.scan(part, &comparison.key, None)?.next().transpose()? else { return Ok(true) };
    let held = new_keys.find(&comparison.fingerprinter(None).keys_of(&keys)?, &mut 0);
    Ok(held.into_iter().filter(|&row| row != MISSING).is_sorted())
}
