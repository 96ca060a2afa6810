//! Matching with one side's fingerprints in memory, so that changed rows are sent as they are decoded.
//!
//! Decoding is most of the work, and fetching even a few scattered rows decodes nearly every page again.
//! So the side that is held is chosen to have each side's values decoded at most once:
//!
//! ```text
//! old has stored checksums:  hold old's keys and checksums ─▶ scan new, probing ─▶ fetch deleted rows
//! otherwise:                 hold new's keys ─▶ scan old, probing: deletes ─▶ scan new: inserts, updates
//! ```
//!
//! If the first keys of `old` are in the order of `new`, its keys are probed alone first, in the hope that
//! `in_step` can do the rest.

use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow::array::UInt32Array;

use super::in_step::{self, Order, Walk};
use super::settled::{self, KnownPart};
use super::shared::{SharedU128, zeroed};
use super::{Changes, Diff, KeyTable, KeyTableBuilder, MISSING, NO_ROW, Outcome, Sink, Version, condense};
use crate::side::SideRef;
use crate::{Resources, Result};

/// The bytes that [`run`] may need, or `None` if it cannot do this diff.
pub(super) fn memory_needed(diff: &Diff) -> Option<usize> {
    let (old, new) = (diff.old.side.rows(), diff.new.side.rows());
    let (held, probing) = if holds_old(diff) { (old, new) } else { (new, old) };
    let per_held_row = KeyTable::BYTES_PER_ROW + size_of::<SharedU128>() + size_of::<u32>();
    let fits = !diff.comparison.key.is_empty() && old.max(new) < KeyTable::MAX_ROWS;
    fits.then(|| held as usize * per_held_row + probing as usize * KeyTable::BYTES_PER_ROW)
}

fn holds_old(diff: &Diff) -> bool {
    diff.old.checksums.is_some() || diff.old.side.rows() == 0
}

/// `is_unique` says that the side which is not held is known to repeat no key.
pub(super) fn run(diff: &Diff, is_unique: bool, resources: &Resources, sink: Sink<'_>) -> Result<Outcome> {
    let (held, probing) =
        if holds_old(diff) { (&diff.old.side, &diff.new.side) } else { (&diff.new.side, &diff.old.side) };
    let rows = held.rows() as usize;
    let mut matcher = Matcher {
        diff,
        resources,
        sink,
        table: hold_keys(diff, held, resources)?,
        old_checksums: zeroed(rows),
        partners: zeroed(rows),
        matches: 0.into(),
        strays: (!is_unique).then(|| KeyTable::builder(probing.rows() as usize)),
        stray_count: 0.into(),
    };
    matcher.require_unique(matcher.table.is_unique())?;
    if holds_old(diff) { matcher.stream_new_past_old() } else { matcher.stream_old_then_new() }
}

fn hold_keys(diff: &Diff, side: &SideRef, resources: &Resources) -> Result<KeyTable> {
    let table = KeyTable::builder(side.rows() as usize);
    side.each_part("indexing", resources, |part| {
        let mut fingerprinter = diff.comparison.fingerprinter(None);
        side.read(part, &diff.comparison.key, resources, |first, keys| {
            fingerprinter.keys_of(&keys).map(|keys| table.add(first as usize, &keys))
        })
    })?;
    table.build(resources)
}

struct Matcher<'a> {
    diff: &'a Diff,
    resources: &'a Resources,
    sink: Sink<'a>,
    table: KeyTable,
    /// For each held row, its key's checksum in `old`.
    old_checksums: Box<[SharedU128]>,
    /// For each held row, one more than the id of the other side's row with its key, or 0.
    partners: Box<[AtomicU32]>,
    matches: AtomicU64,
    /// The other side's keys that no held row has, unless they are known not to repeat.
    strays: Option<KeyTableBuilder>,
    stray_count: AtomicUsize,
}

impl Matcher<'_> {
    fn stream_new_past_old(&mut self) -> Result<Outcome> {
        let Diff { old, new, comparison, .. } = self.diff;
        let settled = settled::known(self.diff, self.resources)?;
        self.pair_keys(&new.side, &[], |part| settled[part].is_some())?;
        if self.stray_count.load(Relaxed) > 0 {
            return Err(crate::Error::new(crate::ErrorKind::Internal, "a part that was seen before has a new key"));
        }
        old.side.each_part("reading", self.resources, |part| {
            let mut fingerprinter = comparison.fingerprinter(old.checksums);
            let columns = fingerprinter.checksum_columns().to_vec();
            if self.unpartnered(&old.side, part).next().is_none() {
                return Ok(());
            }
            old.side.read(part, &columns, self.resources, |first, cells| {
                let checksums = condense(&fingerprinter.checksums_of(&cells)?);
                self.old_checksums[first as usize..]
                    .iter()
                    .zip(checksums)
                    .for_each(|(cell, checksum)| cell.set(checksum));
                Ok(())
            })
        })?;
        let known_parts = new.side.each_part("comparing", self.resources, |part| {
            if settled[part].is_some() {
                return Ok(settled[part]);
            }
            let (mut fingerprinter, mut next, mut updated) = (comparison.fingerprinter(new.checksums), 0, false);
            new.side.read(part, &new.side.all_columns(), self.resources, |first, rows| {
                let held = self.pair(first, &fingerprinter.keys(&rows)?, &mut next);
                let values = Version { checksums: fingerprinter.checksums(&rows)?, rows };
                updated |= self.send_changed(values, first, &held, |row| held[row])?;
                Ok(())
            })?;
            // A part with updates is likely to have more next time, so its digest would be wasted.
            if updated || self.diff.known_parts.is_none() {
                Ok(None)
            } else {
                KnownPart::of(self.diff, &new.side, part)
            }
        })?;
        self.check_probing_side()?;
        old.side.each_part("fetching from", self.resources, |part| {
            let deleted: Vec<u64> =
                self.unpartnered(&old.side, part).filter(|&id| self.diff.is_deletable(id)).collect();
            self.diff.send_deletes(part, &deleted, self.sink)
        })?;
        let known_parts = known_parts.into_iter().flatten().collect();
        Ok(Outcome { known_parts, ..settled::skipping(&new.side, |part| settled[part].is_some()) })
    }

    fn stream_old_then_new(mut self) -> Result<Outcome> {
        let Diff { old, new, comparison, .. } = self.diff;
        let twins = settled::twins(self.diff, self.resources)?;
        let (settled, outcome) = settled::twinned(&new.side, &twins);
        if self.begins_in_step(&twins)? {
            self.pair_keys(&old.side, &twins, |_| true)?;
            self.check_probing_side()?;
            let Self { diff, resources, sink, .. } = self;
            if let Some(spans) = in_step::spans(new.side.parts(), &self.partners, resources)? {
                drop(self.table);
                let walk = Walk { diff, order: Order::Partners(&self.partners), resources, sink };
                return walk.run(&in_step::stretches(diff, &spans, &settled, resources)).map(|()| outcome);
            }
            self.matches = 0.into();
        }
        self.pair_keys(&old.side, &twins, |part| twins[part].is_some())?;
        old.side.each_part("reading", self.resources, |part| {
            if twins[part].is_some() {
                return Ok(());
            }
            let (mut fingerprinter, mut next) = (comparison.fingerprinter(None), 0);
            old.side.read(part, &old.side.all_columns(), self.resources, |first, rows| {
                let held = self.pair(first, &fingerprinter.keys(&rows)?, &mut next);
                let values = Version { checksums: fingerprinter.checksums(&rows)?, rows };
                let mut deleted = Vec::new();
                for (row, (&held, checksum)) in held.iter().zip(condense(&values.checksums)).enumerate() {
                    match self.old_checksums.get(held as usize) {
                        Some(cell) => cell.set(checksum),
                        None if self.diff.is_deletable(first + row as u64) => deleted.push(row as u32),
                        None => {}
                    }
                }
                if deleted.is_empty() {
                    return Ok(());
                }
                let ids = deleted.iter().map(|&row| first + u64::from(row)).collect();
                (self.sink)(Changes::deletes(values.take(&deleted.into())?, ids))
            })
        })?;
        self.check_probing_side()?;
        new.side.each_part("comparing", self.resources, |part| {
            if settled[part] {
                return Ok(());
            }
            let mut fingerprinter = comparison.fingerprinter(new.checksums);
            new.side.read(part, &new.side.all_columns(), self.resources, |first, rows| {
                let old_id = |row: usize| self.partners[first as usize + row].load(Relaxed).wrapping_sub(1);
                let held =
                    (0..rows.len()).map(|row| if old_id(row) == MISSING { MISSING } else { first as u32 + row as u32 });
                let held: Vec<u32> = held.collect();
                self.send_changed(Version { checksums: fingerprinter.checksums(&rows)?, rows }, first, &held, old_id)
                    .map(drop)
            })
        })?;
        Ok(outcome)
    }

    /// Whether the first keys of the first part of `old` that has no twin are in the order of `new`.
    fn begins_in_step(&self, twins: &[Option<usize>]) -> Result<bool> {
        let (old, comparison) = (&self.diff.old.side, &self.diff.comparison);
        let Some(part) = twins.iter().position(Option::is_none) else { return Ok(true) };
        let Some(keys) = old.scan(part, &comparison.key, None)?.next().transpose()? else { return Ok(true) };
        let held = self.table.find(&comparison.fingerprinter(None).keys_of(&keys)?, &mut 0);
        Ok(held.into_iter().filter(|&row| row != MISSING).is_sorted())
    }

    /// Pairs the rows in some parts of the side that is not held by their keys alone, or with those of the
    /// held part that is a part's twin.
    fn pair_keys(
        &self,
        side: &SideRef,
        twins: &[Option<usize>],
        is_wanted: impl Fn(usize) -> bool + Sync,
    ) -> Result<()> {
        let comparison = &self.diff.comparison;
        let pair_part = |part: usize| match twins.get(part).copied().flatten() {
            _ if !is_wanted(part) => Ok(()),
            Some(twin) => {
                let held: Vec<u32> = self.diff.new.side.parts().range(twin).map(|id| id as u32).collect();
                self.record_partners(side.parts().range(part).start, &held);
                Ok(())
            }
            None => {
                let (mut fingerprinter, mut next) = (comparison.fingerprinter(None), 0);
                let pair =
                    |first, keys| fingerprinter.keys_of(&keys).map(|keys| drop(self.pair(first, &keys, &mut next)));
                side.read(part, &comparison.key, self.resources, pair)
            }
        };
        self.resources.run(side.parts().len(), pair_part).map(drop)
    }

    /// Finds the held row for each key of the other side's rows from `first`, and records the meeting.
    fn pair(&self, first: u64, keys: &[u128], next: &mut usize) -> Vec<u32> {
        let held = self.table.find(keys, next);
        let count = keys.len() - self.record_partners(first, &held);
        let place = self.stray_count.fetch_add(count, Relaxed);
        if let Some(table) = self.strays.as_ref().filter(|_| count > 0) {
            let strays = keys.iter().zip(&held).filter(|(_, held)| **held == MISSING);
            table.add(place, &strays.map(|(key, _)| *key).collect::<Vec<_>>());
        }
        held
    }

    fn record_partners(&self, first: u64, held: &[u32]) -> usize {
        let mut matches = 0;
        for (row, &held) in held.iter().enumerate() {
            if let Some(partner) = self.partners.get(held as usize) {
                partner.store((first + row as u64) as u32 + 1, Relaxed);
                matches += 1;
            }
        }
        self.matches.fetch_add(matches as u64, Relaxed);
        matches
    }

    /// Sends those rows of `new` from `first` that are not what `old` has. Says whether any was an update.
    fn send_changed(&self, values: Version, first: u64, held: &[u32], old_id: impl Fn(usize) -> u32) -> Result<bool> {
        // Gathered in a loop of its own, so that its cache misses overlap.
        let before: Vec<u128> =
            held.iter().map(|&held| self.old_checksums.get(held as usize).map_or(0, SharedU128::get)).collect();
        let after = condense(&values.checksums);
        let is_changed = |&row: &usize| self.diff.exact || held[row] == MISSING || before[row] != after[row];
        let changed: Vec<u32> = (0..held.len()).filter(is_changed).map(|row| row as u32).collect();
        if changed.is_empty() {
            return Ok(false);
        }
        let old_ids = changed.iter().map(|&row| old_id(row as usize));
        let old_ids: Vec<u64> = old_ids.map(|id| if id == MISSING { NO_ROW } else { id.into() }).collect();
        let new_ids = changed.iter().map(|&row| first + u64::from(row)).collect();
        let any_update = old_ids.iter().any(|&id| id != NO_ROW);
        let values = if changed.len() == held.len() { values } else { values.take(&UInt32Array::from(changed))? };
        (self.sink)(Changes { values, before: None, old_ids, new_ids })?;
        Ok(any_update)
    }

    fn unpartnered(&self, held: &SideRef, part: usize) -> impl Iterator<Item = u64> {
        held.parts().range(part).filter(|&id| self.partners[id as usize].load(Relaxed) == 0)
    }

    /// A repeated key in the side that is not held either met one row twice, or is among the strays twice.
    fn check_probing_side(&mut self) -> Result<()> {
        let partnered = self.partners.iter().filter(|partner| partner.load(Relaxed) != 0).count();
        self.require_unique(partnered as u64 == self.matches.load(Relaxed))?;
        let Some(strays) = self.strays.take() else { return Ok(()) };
        self.require_unique(strays.build(self.resources)?.is_unique())
    }

    fn require_unique(&self, unique: bool) -> Result<()> {
        if unique { Ok(()) } else { Err(self.diff.refuse_duplicates(self.resources)) }
    }
}
