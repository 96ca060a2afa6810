//! A hash table from key identities to row ids, which all threads fill and read without locks.

use std::hint::black_box;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// In place of the row of a key that the table does not have.
pub const MISSING: u32 = u32::MAX;

/// Keys whose slots are fetched together, so that their cache misses overlap.
const BLOCK: usize = 64;
/// Slots for each row. Half-empty tables keep runs of probes short.
const SLOTS_PER_ROW: usize = 2;

/// A value that is all zero bits to begin with.
pub(super) trait Zeroed {}
impl Zeroed for AtomicU32 {}
impl Zeroed for SharedU128 {}

/// Zeroed memory straight from the allocator, so that the threads which fill it share the page faults.
#[allow(unsafe_code)]
pub(super) fn zeroed<T: Zeroed>(length: usize) -> Box<[T]> {
    // SAFETY: both `Zeroed` types are made of atomic integers, for which zero bits are a valid value.
    unsafe { Box::new_zeroed_slice(length).assume_init() }
}

/// 128 bits that one thread writes and others later read.
#[repr(align(16))]
pub(super) struct SharedU128([AtomicU64; 2]);

impl SharedU128 {
    #[inline]
    pub(super) fn get(&self) -> u128 {
        u128::from(self.0[1].load(Relaxed)) << 64 | u128::from(self.0[0].load(Relaxed))
    }

    #[inline]
    pub(super) fn set(&self, value: u128) {
        self.0[0].store(value as u64, Relaxed);
        self.0[1].store((value >> 64) as u64, Relaxed);
    }
}

/// Spreads an identity, which for integer keys is an arithmetic progression, over 64 bits.
#[inline]
pub(crate) fn spread(key: u128) -> u64 {
    let product =
        u128::from((key >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15) * u128::from(key as u64 ^ 0xd1b5_4a32_d192_ed03);
    (product >> 64) as u64 ^ product as u64
}

/// The keys of a side's rows.
pub struct KeyTable {
    keys: Box<[SharedU128]>,
    /// 0, or a row's id plus one under as many bits of its key's hash as there is room for.
    slots: Box<[AtomicU32]>,
    row_mask: u32,
}

impl KeyTable {
    /// The most rows that a table can have.
    pub const MAX_ROWS: u64 = 1 << 31;
    /// The memory that each row takes.
    pub const BYTES_PER_ROW: usize = size_of::<SharedU128>() + SLOTS_PER_ROW * size_of::<u32>();

    /// An empty table for the ids below `rows`.
    pub fn new(rows: usize) -> Self {
        let row_mask = ((rows as u64 + 1).next_power_of_two() - 1) as u32;
        Self { keys: zeroed(rows), slots: zeroed(rows * SLOTS_PER_ROW + 1), row_mask }
    }

    /// Adds the keys of successive rows from `first`. Says whether none of them was there already.
    pub fn insert(&self, first: usize, keys: &[u128]) -> bool {
        self.keys[first..].iter().zip(keys).for_each(|(cell, &key)| cell.set(key));
        let mut unique = true;
        for (block, keys) in keys.chunks(BLOCK).enumerate() {
            let homes = self.fetch_homes(keys);
            for (offset, (&key, &(slot, tag))) in keys.iter().zip(&homes).enumerate() {
                unique &= self.claim(key, slot, tag, (first + block * BLOCK + offset) as u32);
            }
        }
        unique
    }

    /// The row of each key, or [`MISSING`]. `next` is where the next key is expected: extracts tend to keep
    /// their order, so most keys are found without a lookup.
    pub fn find(&self, keys: &[u128], next: &mut usize) -> Vec<u32> {
        let mut rows = vec![MISSING; keys.len()];
        let mut in_order = true;
        for (keys, rows) in keys.chunks(BLOCK).zip(rows.chunks_mut(BLOCK)) {
            if in_order {
                self.find_in_order(keys, rows, next);
            } else {
                self.find_scattered(keys, rows);
            }
            in_order = rows.windows(2).filter(|pair| pair[1] == pair[0].wrapping_add(1)).count() * 2 >= rows.len();
        }
        rows
    }

    fn find_in_order(&self, keys: &[u128], rows: &mut [u32], next: &mut usize) {
        let is_at = |row: usize, key: u128| self.keys.get(row).is_some_and(|cell| cell.get() == key);
        // After a jump, either the run that was left or the one jumped to may go on.
        let (mut here, mut there) = (*next, *next + 1);
        for (&key, row) in keys.iter().zip(rows) {
            if !is_at(here, key) {
                if !is_at(there, key) {
                    let (slot, tag) = self.home(key);
                    match self.probe(key, slot, tag) {
                        MISSING => continue,
                        found => there = found as usize,
                    }
                }
                std::mem::swap(&mut here, &mut there);
            }
            *row = here as u32;
            here += 1;
        }
        *next = here;
    }

    fn find_scattered(&self, keys: &[u128], rows: &mut [u32]) {
        let mut homes = self.fetch_homes(keys);
        let mut candidates = [0; BLOCK];
        for ((slot, tag), candidate) in homes[..keys.len()].iter_mut().zip(&mut candidates) {
            *candidate = self.next_candidate(slot, *tag).unwrap_or(0);
        }
        black_box(candidates.iter().filter_map(|&row| self.keys.get(row as usize)).fold(0, |sum, key| sum ^ key.get()));
        for ((&key, &(slot, tag)), row) in keys.iter().zip(&homes).zip(rows) {
            *row = self.probe(key, slot, tag);
        }
    }

    #[inline]
    fn home(&self, key: u128) -> (usize, u32) {
        let hash = spread(key);
        (((u128::from(hash) * self.slots.len() as u128) >> 64) as usize, hash as u32 & !self.row_mask)
    }

    /// The first slot and the tag of each key, with the slots brought into the cache.
    #[inline]
    fn fetch_homes(&self, keys: &[u128]) -> [(usize, u32); BLOCK] {
        let mut homes = [(0, 0); BLOCK];
        homes.iter_mut().zip(keys).for_each(|(home, &key)| *home = self.home(key));
        black_box(homes.iter().fold(0, |sum, (slot, _)| sum ^ self.slots[*slot].load(Relaxed)));
        homes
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
    fn probe(&self, key: u128, mut slot: usize, tag: u32) -> u32 {
        while let Some(row) = self.next_candidate(&mut slot, tag) {
            if self.keys[row as usize].get() == key {
                return row;
            }
            slot = self.after(slot);
        }
        MISSING
    }

    #[inline]
    fn claim(&self, key: u128, mut slot: usize, tag: u32, row: u32) -> bool {
        loop {
            match self.next_candidate(&mut slot, tag) {
                Some(other) if self.keys[other as usize].get() == key => return false,
                Some(_) => slot = self.after(slot),
                None if self.slots[slot].compare_exchange(0, tag | (row + 1), Release, Relaxed).is_ok() => return true,
                None => {}
            }
        }
    }
}
