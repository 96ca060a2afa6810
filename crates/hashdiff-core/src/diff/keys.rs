//! The identity of each row's key, by row id. All threads set and read them without locks.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::shared::{SharedU128, prefetch, zeroed};

pub(super) enum Keys {
    Wide(Box<[SharedU128]>),
    /// Integers of up to 64 bits are packed into the high word. Only a NULL among them has a low one.
    Narrow {
        high: Box<[AtomicU64]>,
        low: OnceLock<Box<[AtomicU64]>>,
    },
}

impl Keys {
    pub(super) fn new(rows: usize, are_narrow: bool) -> Self {
        if are_narrow { Self::Narrow { high: zeroed(rows), low: OnceLock::new() } } else { Self::Wide(zeroed(rows)) }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Wide(cells) => cells.len(),
            Self::Narrow { high, .. } => high.len(),
        }
    }

    /// Sets those of successive rows from `first`.
    pub(super) fn set(&self, first: usize, keys: &[u128]) {
        let store = |cells: &[AtomicU64], shift: u32| {
            cells[first..].iter().zip(keys).for_each(|(cell, key)| cell.store((key >> shift) as u64, Relaxed));
        };
        match self {
            Self::Wide(cells) => cells[first..].iter().zip(keys).for_each(|(cell, &key)| cell.set(key)),
            Self::Narrow { high, low } => {
                store(high, u64::BITS);
                if keys.iter().fold(0, |bits, &key| bits | key as u64) != 0 {
                    store(low.get_or_init(|| zeroed(high.len())), 0);
                }
            }
        }
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> u128 {
        match self {
            Self::Wide(cells) => cells[row].get(),
            Self::Narrow { high, low } => {
                let low = low.get().map_or(0, |low| low[row].load(Relaxed));
                u128::from(high[row].load(Relaxed)) << u64::BITS | u128::from(low)
            }
        }
    }

    /// Whether there is such a row, and it has this key.
    #[inline]
    pub(super) fn is_at(&self, row: usize, key: u128) -> bool {
        row < self.len() && self.get(row) == key
    }

    /// The row with this key, among some whose keys ascend.
    pub(super) fn search(&self, mut rows: Range<usize>, key: u128) -> Option<usize> {
        while rows.len() > 1 {
            let middle = rows.start.midpoint(rows.end);
            rows = if self.get(middle) <= key { middle..rows.end } else { rows.start..middle };
        }
        rows.next().filter(|&row| self.get(row) == key)
    }

    /// Starts to bring a row's key into the cache, if there is such a row.
    #[inline]
    pub(super) fn prefetch(&self, row: usize) {
        match self {
            Self::Wide(cells) => cells.get(row).into_iter().for_each(prefetch),
            Self::Narrow { high, .. } => high.get(row).into_iter().for_each(prefetch),
        }
    }
}
