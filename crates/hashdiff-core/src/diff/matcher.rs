//! One side's keys in memory, and which of them the other side's rows have met.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow::array::UInt32Array;

use super::shared::{Zeroed, zeroed};
use super::{Changes, Diff, KeyTable, KeyTableBuilder, MISSING, NO_ROW, Sink, Version, condense};
use crate::side::SideRef;
use crate::{Resources, Result};

/// What a held row keeps of the other side's row with its key.
pub(super) trait Partner: Zeroed + Sync {
    fn set(&self, id: u64);
    fn is_set(&self) -> bool;
}

/// One more than its id.
impl Partner for AtomicU32 {
    fn set(&self, id: u64) {
        self.store(id as u32 + 1, Relaxed);
    }

    fn is_set(&self) -> bool {
        self.load(Relaxed) != 0
    }
}

/// Only that there is one.
impl Partner for AtomicU8 {
    fn set(&self, _id: u64) {
        self.store(1, Relaxed);
    }

    fn is_set(&self) -> bool {
        self.load(Relaxed) != 0
    }
}

/// The bytes that matching may need, or `None` if these sides cannot be matched in memory.
pub(super) fn memory_needed(diff: &Diff, held: &SideRef, probing: &SideRef) -> Option<usize> {
    let per_held_row = KeyTable::BYTES_PER_ROW + size_of::<u128>() + size_of::<AtomicU32>();
    let fits = !diff.comparison.key.is_empty() && held.rows().max(probing.rows()) < KeyTable::MAX_ROWS;
    fits.then(|| held.rows() as usize * per_held_row + probing.rows() as usize * KeyTable::BYTES_PER_ROW)
}

pub(super) struct Matcher<'a, P> {
    diff: &'a Diff,
    resources: &'a Resources,
    probing: &'a SideRef,
    pub(super) table: KeyTable,
    /// For each held row.
    pub(super) partners: Box<[P]>,
    matches: AtomicU64,
    /// The probing side's keys that no held row has, unless they are known not to repeat.
    strays: Option<KeyTableBuilder>,
    stray_count: AtomicUsize,
}

impl<'a, P: Partner> Matcher<'a, P> {
    /// Reads the keys of `held`. `is_unique` says that `probing` is known to repeat no key.
    pub(super) fn new(
        diff: &'a Diff,
        (held, probing): (&SideRef, &'a SideRef),
        is_unique: bool,
        resources: &'a Resources,
    ) -> Result<Self> {
        let table = KeyTable::builder(held.rows() as usize, &diff.comparison);
        table.read(held, &diff.comparison.key, 0, &diff.comparison, resources)?;
        let matcher = Self {
            diff,
            resources,
            probing,
            table: table.build(resources)?,
            partners: zeroed(held.rows() as usize),
            matches: 0.into(),
            strays: (!is_unique).then(|| KeyTable::builder(probing.rows() as usize, &diff.comparison)),
            stray_count: 0.into(),
        };
        matcher.require_unique(matcher.table.is_unique()).map(|()| matcher)
    }

    /// Pairs the rows in a part of the probing side by their keys alone.
    pub(super) fn pair_keys(&self, part: usize) -> Result<()> {
        let comparison = &self.diff.comparison;
        let (mut fingerprinter, mut next) = (comparison.fingerprinter(None), 0);
        self.probing.read(part, &comparison.key, self.resources, |first, keys| {
            fingerprinter.keys_of(&keys).map(|keys| drop(self.pair(first, &keys, &mut next)))
        })
    }

    /// Finds the held row for each key of the probing side's rows from `first`, and records the meeting.
    pub(super) fn pair(&self, first: u64, keys: &[u128], next: &mut usize) -> Vec<u32> {
        let held = self.table.find(keys, next);
        let count = keys.len() - self.record_partners(first, &held);
        let place = self.stray_count.fetch_add(count, Relaxed);
        if let Some(table) = self.strays.as_ref().filter(|_| count > 0) {
            let strays = keys.iter().zip(&held).filter(|(_, held)| **held == MISSING);
            table.add(place, &strays.map(|(key, _)| *key).collect::<Vec<_>>());
        }
        held
    }

    /// Records that the probing side's rows from `first` have met these, and says how many have.
    pub(super) fn record_partners(&self, first: u64, held: &[u32]) -> usize {
        let mut matches = 0;
        for (row, &held) in held.iter().enumerate() {
            if let Some(partner) = self.partners.get(held as usize) {
                partner.set(first + row as u64);
                matches += 1;
            }
        }
        self.matches.fetch_add(matches as u64, Relaxed);
        matches
    }

    pub(super) fn has_strays(&self) -> bool {
        self.stray_count.load(Relaxed) > 0
    }

    /// Ends a pass over the probing side. A key that it repeats either met one row twice, or is among the strays twice.
    pub(super) fn check_probing_side(&mut self) -> Result<()> {
        let partnered = self.partners.iter().filter(|partner| partner.is_set()).count();
        let matches = std::mem::take(self.matches.get_mut());
        self.require_unique(partnered as u64 == matches)?;
        let Some(strays) = self.strays.take() else { return Ok(()) };
        self.require_unique(strays.build(self.resources)?.is_unique())
    }

    fn require_unique(&self, unique: bool) -> Result<()> {
        if unique { Ok(()) } else { Err(self.diff.refuse_duplicates(self.resources)) }
    }
}

/// Sends those rows of `new` from `first` that are not what `old` has, and says whether any was an update.
/// `partners` are their ids in `old`, or [`MISSING`], and `before` the checksums there.
pub(super) fn send_changed(
    diff: &Diff,
    (first, values): (u64, Version),
    (partners, before): (&[u32], &[u128]),
    sink: Sink<'_>,
) -> Result<bool> {
    let after = condense(&values.checksums);
    let is_changed = |&row: &usize| diff.exact || partners[row] == MISSING || before[row] != after[row];
    let changed: Vec<u32> = (0..partners.len()).filter(is_changed).map(|row| row as u32).collect();
    if changed.is_empty() {
        return Ok(false);
    }
    let old_ids = changed.iter().map(|&row| partners[row as usize]);
    let old_ids: Vec<u64> = old_ids.map(|id| if id == MISSING { NO_ROW } else { id.into() }).collect();
    let new_ids = changed.iter().map(|&row| first + u64::from(row)).collect();
    let any_update = old_ids.iter().any(|&id| id != NO_ROW);
    let values = if changed.len() == partners.len() { values } else { values.take(&UInt32Array::from(changed))? };
    sink(Changes { values, before: None, old_ids, new_ids })?;
    Ok(any_update)
}
