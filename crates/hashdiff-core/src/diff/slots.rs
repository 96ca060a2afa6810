//! A hash table of row ids, whose keys are kept elsewhere. All threads fill and read it without locks.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::MISSING;
use super::keys::Keys;
use super::shared::{prefetch, zeroed};
use crate::identity::spread;
use crate::{Resources, Result};

/// A table that is mostly empty keeps runs of probes short, and their branches predictable.
pub(super) const SLOTS_PER_ROW: usize = 3;
/// How many keys ahead a slot is fetched.
const LOOKAHEAD: usize = 24;
/// The slots in the smallest page of memory, and in one thread's turn at touching them.
const PAGE_SLOTS: usize = 1 << 10;
const STRETCH_SLOTS: usize = 1 << 18;

pub(super) struct Slots {
    /// 0, or a row's id plus one under as many bits of its key's hash as there is room for.
    slots: Box<[AtomicU32]>,
    row_mask: u32,
}

impl Slots {
    /// Room for `entries` of the rows whose keys are `keys`.
    pub(super) fn new(keys: &Keys, entries: usize) -> Self {
        Self {
            slots: zeroed(entries * SLOTS_PER_ROW + 1),
            row_mask: ((keys.len() as u64 + 1).next_power_of_two() - 1) as u32,
        }
    }

    /// Writes to each page before anything reads it. Otherwise the system maps a shared page of zeros first, and must
    /// interrupt every other thread to replace that.
    pub(super) fn touch(&self, resources: &Resources) -> Result<()> {
        let stretches: Vec<_> = self.slots.chunks(STRETCH_SLOTS).collect();
        let touch = |stretch: usize| {
            stretches[stretch].iter().step_by(PAGE_SLOTS).for_each(|slot| slot.store(0, Relaxed));
            Ok(())
        };
        resources.run(stretches.len(), touch).map(drop)
    }

    /// Adds rows, and says whether none of their keys was there already.
    pub(super) fn insert(&self, keys: &Keys, rows: Range<usize>) -> bool {
        let mut unique = true;
        for ahead in rows.start..rows.end + LOOKAHEAD {
            if ahead < rows.end {
                prefetch(&self.slots[self.home(keys.get(ahead)).0]);
            }
            if let Some(row) = ahead.checked_sub(LOOKAHEAD).filter(|&row| row >= rows.start) {
                unique &= self.claim(keys, keys.get(row), row as u32);
            }
        }
        unique
    }

    /// The row that has a key, or [`MISSING`].
    #[inline]
    pub(super) fn find(&self, keys: &Keys, key: u128) -> u32 {
        let (mut slot, tag) = self.home(key);
        while let Some(row) = self.next_candidate(&mut slot, tag) {
            if keys.get(row as usize) == key {
                return row;
            }
            slot = self.after(slot);
        }
        MISSING
    }

    /// Like [`Self::find`] for each of `wanted`, in steps whose cache misses overlap.
    pub(super) fn find_all(&self, keys: &Keys, wanted: &[u128], rows: &mut [u32]) {
        wanted.iter().for_each(|&key| prefetch(&self.slots[self.home(key).0]));
        for (&key, row) in wanted.iter().zip(&mut *rows) {
            let (mut slot, tag) = self.home(key);
            *row = self.next_candidate(&mut slot, tag).unwrap_or(MISSING);
            keys.prefetch(*row as usize);
        }
        for (&key, row) in wanted.iter().zip(rows) {
            if *row != MISSING && keys.get(*row as usize) != key {
                *row = self.find(keys, key);
            }
        }
    }

    /// A key's first slot and its tag.
    #[inline]
    fn home(&self, key: u128) -> (usize, u32) {
        let hash = spread(key);
        (((u128::from(hash) * self.slots.len() as u128) >> 64) as usize, hash as u32 & !self.row_mask)
    }

    #[inline]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// Moves `slot` on to the first that has this tag or is empty, and gives its row.
    #[inline]
    fn next_candidate(&self, slot: &mut usize, tag: u32) -> Option<u32> {
        loop {
            match self.slots[*slot].load(Acquire) {
                0 => return None,
                entry if entry & !self.row_mask == tag => return Some((entry & self.row_mask) - 1),
                _ => *slot = self.after(*slot),
            }
        }
    }

    #[inline]
    fn claim(&self, keys: &Keys, key: u128, row: u32) -> bool {
        let (mut slot, tag) = self.home(key);
        loop {
            match self.next_candidate(&mut slot, tag) {
                Some(other) if keys.get(other as usize) == key => return false,
                Some(_) => slot = self.after(slot),
                None if self.slots[slot].compare_exchange(0, tag | (row + 1), Release, Relaxed).is_ok() => return true,
                None => {}
            }
        }
    }
}
