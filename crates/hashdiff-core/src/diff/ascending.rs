//! Sides whose integer keys ascend, as those of most extracts do. No such key can repeat, and the sides can be merged
//! with no memory for their rows.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::in_step::{self, Order, Walk};
use super::{Comparison, Diff, Outcome, Sink, settled};
use crate::side::SideRef;
use crate::{Resources, Result};

/// From a part's first identity to past its last, or `None` if it has no rows.
type Keys = Option<Range<u128>>;

/// Sends every change, or none if the keys of either side do not ascend.
pub(super) fn run<'a>(
    diff: &Diff,
    twins: impl FnOnce() -> Result<&'a [Option<usize>]>,
    resources: &Resources,
    sink: Sink<'_>,
) -> Result<Option<Outcome>> {
    let (old, new, comparison) = (&diff.old.side, &diff.new.side, &diff.comparison);
    let Some(new_keys) = survey(new, comparison, resources, |_| None, |_, _| {})? else { return Ok(None) };
    let twins = twins()?;

    // For each end of a part of `new`, the rows of `old` that come before it.
    let ends: Vec<u128> = new_keys.iter().flatten().flat_map(|keys| [keys.start, keys.end]).collect();
    let ranks: Vec<AtomicU64> = ends.iter().map(|_| AtomicU64::new(0)).collect();
    let first_past = |key: u128| ends.partition_point(|&end| end <= key);
    let rank = |first: u64, keys: &[u128]| {
        for end in (first_past(keys[0])..ends.len()).take(first_past(keys[keys.len() - 1]) + 1 - first_past(keys[0])) {
            ranks[end].fetch_max(first + keys.partition_point(|&key| key < ends[end]) as u64, Relaxed);
        }
    };
    if survey(old, comparison, resources, |part| twins[part].map(|twin| new_keys[twin].clone()), rank)?.is_none() {
        return Ok(None);
    }
    for (part, twin) in twins.iter().enumerate() {
        if let Some(keys) = twin.and_then(|twin| new_keys[twin].as_ref()) {
            ranks[first_past(keys.start)].fetch_max(old.parts().range(part).end, Relaxed);
        }
    }
    let mut ranks = ranks.into_iter().scan(0, |most, rank| {
        *most = rank.into_inner().max(*most);
        Some(*most)
    });
    let spans: Vec<_> =
        new_keys.iter().map(|keys| keys.as_ref().and_then(|_| Some(ranks.next()?..ranks.next()?))).collect();

    let (settled, outcome) = settled::twinned(new, twins);
    let stretches = in_step::stretches(diff, &spans, &settled, resources);
    Walk { diff, order: Order::Ascending, resources, sink }.run(&stretches).map(|()| Some(outcome))
}

/// Whether each of a side's keys is above the one before it.
pub(super) fn ascends(side: &SideRef, comparison: &Comparison, resources: &Resources) -> Result<bool> {
    Ok(survey(side, comparison, resources, |_| None, |_, _| {})?.is_some())
}

/// The keys of each part, if all ascend. Parts whose keys are not `known` are read, and `seen` is given their
/// identities, with the id of the first.
fn survey(
    side: &SideRef,
    comparison: &Comparison,
    resources: &Resources,
    known: impl Fn(usize) -> Option<Keys> + Sync,
    seen: impl Fn(u64, &[u128]) + Sync,
) -> Result<Option<Vec<Keys>>> {
    if comparison.key.is_empty() || comparison.packed_widths().is_none() {
        return Ok(None);
    }
    let ascends = AtomicBool::new(true);
    let parts = side.each_part("checking the keys of", resources, |part| {
        if let Some(keys) = known(part).or((!ascends.load(Relaxed)).then_some(None)) {
            return Ok(keys);
        }
        let (mut fingerprinter, mut first) = (comparison.fingerprinter(None), side.parts().range(part).start);
        let mut so_far: Keys = None;
        for cells in side.scan(part, &comparison.key, None)? {
            resources.check_cancelled()?;
            let keys = fingerprinter.keys_of(&cells?)?;
            let Some((&least, &most)) = keys.first().zip(keys.last()) else { continue };
            let before = so_far.take().unwrap_or(least..least);
            if least < before.end || most == u128::MAX || !keys.is_sorted_by(|a, b| a < b) {
                ascends.store(false, Relaxed);
                break;
            }
            seen(first, &keys);
            (so_far, first) = (Some(before.start..most + 1), first + keys.len() as u64);
        }
        Ok(so_far)
    })?;
    let follow_on = parts.iter().flatten().is_sorted_by(|a, b| a.end <= b.start);
    Ok((ascends.into_inner() && follow_on).then_some(parts))
}
