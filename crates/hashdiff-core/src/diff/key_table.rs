//! Finds rows by their keys' identities, making use of whatever order the rows are in.
//!
//! Extracts tend to be sorted by an integer key and to keep their order. Ascending runs that do not overlap
//! cannot repeat a key and can be searched as they lie, so only the other rows need a hash table. And most
//! keys need no lookup at all, being at the row after the last one found.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Comparison;
use super::keys::Keys;
use super::slots::{SLOTS_PER_ROW, Slots};
use crate::side::SideRef;
use crate::{Resources, Result};

/// In place of the row of a key that the table does not have.
pub(super) const MISSING: u32 = u32::MAX;

/// Rows whose order is judged together.
const RUN_ROWS: usize = 1024;
/// Keys that are looked up together.
const BLOCK: usize = 64;
/// Searching the runs is slow, so they are given up if more than one key in this many has to be.
const ROWS_PER_SEARCH: usize = 4;

/// Rows with strictly ascending keys.
struct Run {
    first_key: u128,
    last_key: u128,
    rows: Range<usize>,
}

/// Collects the keys of a side's rows, from any number of threads.
pub(super) struct KeyTableBuilder {
    keys: Keys,
    /// The ascending runs, and the other rows.
    pieces: Mutex<(Vec<Run>, Vec<Range<usize>>)>,
}

impl KeyTableBuilder {
    /// Sets the keys of successive rows from `first`.
    pub(super) fn add(&self, first: usize, keys: &[u128]) {
        self.keys.set(first, keys);
        for (keys, start) in keys.chunks(RUN_ROWS).zip((first..).step_by(RUN_ROWS)) {
            let rows = start..start + keys.len();
            if keys.is_sorted_by(|a, b| a < b) {
                self.pieces.lock().0.push(Run { first_key: keys[0], last_key: keys[keys.len() - 1], rows });
            } else {
                self.pieces.lock().1.push(rows);
            }
        }
    }

    /// Adds the keys in `columns` of all of a side's rows, as the rows from `start`.
    pub(super) fn read(
        &self,
        side: &SideRef,
        columns: &[usize],
        start: u64,
        comparison: &Comparison,
        resources: &Resources,
    ) -> Result<()> {
        let read_part = |part| {
            let mut fingerprinter = comparison.fingerprinter(None);
            side.read(part, columns, resources, |first, cells| {
                fingerprinter.keys_of(&cells).map(|keys| self.add((start + first) as usize, &keys))
            })
        };
        side.each_part("indexing", resources, read_part).map(drop)
    }

    /// The table of the keys that were added.
    pub(super) fn build(self, resources: &Resources) -> Result<KeyTable> {
        let (keys, (mut candidates, mut others)) = (self.keys, self.pieces.into_inner());
        // Taking the run that ends first, again and again, keeps as many as possible.
        candidates.sort_unstable_by_key(|run| run.last_key);
        let mut runs: Vec<Run> = Vec::new();
        for run in candidates {
            if runs.last().is_none_or(|last| last.last_key < run.first_key) {
                runs.push(run)
            } else {
                others.push(run.rows)
            }
        }
        let count = |others: &[Range<usize>]| others.iter().map(Range::len).sum::<usize>();
        if count(&others) > (count(&others) + runs.iter().map(|run| run.rows.len()).sum::<usize>()) / ROWS_PER_SEARCH {
            others.extend(runs.drain(..).map(|run| run.rows));
        }
        let hashed = Slots::new(&keys, count(&others));
        hashed.touch(resources)?;
        let mut table =
            KeyTable { keys, runs, hashed, runs_hashed: OnceLock::new(), searches: 0.into(), is_unique: true };
        let tasks: Vec<_> = others.chunks(BLOCK).collect();
        let unique = resources
            .run(tasks.len(), |task| Ok(tasks[task].iter().filter(|&rows| !table.hash(rows.clone())).count() == 0))?;
        table.is_unique = !unique.contains(&false);
        Ok(table)
    }
}

/// The keys of a side's rows.
pub(super) struct KeyTable {
    keys: Keys,
    /// In the order of their keys.
    runs: Vec<Run>,
    /// The rows outside the runs.
    hashed: Slots,
    /// Made once the keys asked for turn out to come in another order.
    runs_hashed: OnceLock<Slots>,
    searches: AtomicUsize,
    is_unique: bool,
}

impl KeyTable {
    /// The most rows that a table can have.
    pub(super) const MAX_ROWS: u64 = 1 << 31;
    /// The most memory that each row takes.
    pub(super) const BYTES_PER_ROW: usize = size_of::<u128>() + SLOTS_PER_ROW * size_of::<u32>();

    /// Starts a table for the ids below `rows`, and the keys of `comparison`.
    pub(super) fn builder(rows: usize, comparison: &Comparison) -> KeyTableBuilder {
        let are_narrow = comparison.packed_widths().is_some_and(|widths| widths.iter().sum::<u32>() <= u64::BITS);
        KeyTableBuilder { keys: Keys::new(rows, are_narrow), pieces: Mutex::default() }
    }

    /// Whether no key was added twice.
    pub(super) fn is_unique(&self) -> bool {
        self.is_unique
    }

    /// A row for each key, or [`MISSING`]. `next` is where the next key is expected.
    pub(super) fn find(&self, keys: &[u128], next: &mut usize) -> Vec<u32> {
        let mut rows = vec![MISSING; keys.len()];
        let mut in_order = true;
        for (keys, rows) in keys.chunks(BLOCK).zip(rows.chunks_mut(BLOCK)) {
            match self.slots_of_runs() {
                Some(of_runs) if !in_order => {
                    of_runs.find_all(&self.keys, keys, rows);
                    let missing = keys.iter().zip(&mut *rows).filter(|(_, row)| **row == MISSING);
                    missing.for_each(|(&key, row)| *row = self.hashed.find(&self.keys, key));
                }
                None if !in_order && self.runs.is_empty() => self.hashed.find_all(&self.keys, keys, rows),
                _ => self.find_in_order(keys, rows, next),
            }
            let follows = rows.iter().zip(&rows[1..]).map(|(&row, &after)| usize::from(after == row.wrapping_add(1)));
            in_order = follows.sum::<usize>() * 2 >= rows.len();
        }
        rows
    }

    fn find_in_order(&self, keys: &[u128], rows: &mut [u32], next: &mut usize) {
        // After a jump, either the rows that were left or those jumped to may go on.
        let (mut here, mut there, mut searches) = (*next, *next, 0);
        for (&key, row) in keys.iter().zip(rows) {
            if !self.keys.is_at(here, key) {
                let found = [here + 1, there].into_iter().find(|&row| self.keys.is_at(row, key)).or_else(|| {
                    let hashed = self.hashed.find(&self.keys, key);
                    if hashed == MISSING { self.search_runs(key, &mut searches) } else { Some(hashed as usize) }
                });
                let Some(found) = found else { continue };
                there = std::mem::replace(&mut here, found);
            }
            *row = here as u32;
            here += 1;
        }
        *next = here;
        if searches > 0 {
            self.searches.fetch_add(searches, Relaxed);
        }
    }

    fn search_runs(&self, key: u128, searches: &mut usize) -> Option<usize> {
        let run =
            self.runs.get(self.runs.partition_point(|run| run.last_key < key)).filter(|run| run.first_key <= key)?;
        *searches += 1;
        self.keys.search(run.rows.clone(), key)
    }

    fn slots_of_runs(&self) -> Option<&Slots> {
        let build = || {
            let slots = Slots::new(&self.keys, self.runs.iter().map(|run| run.rows.len()).sum());
            for run in &self.runs {
                slots.insert(&self.keys, run.rows.clone());
            }
            slots
        };
        // By now the searches have cost about what the table will.
        (self.searches.load(Relaxed) > self.keys.len() / 12).then(|| self.runs_hashed.get_or_init(build))
    }

    /// Adds rows to the hash table, and says whether none of their keys is anywhere else.
    fn hash(&self, rows: Range<usize>) -> bool {
        let is_in_a_run = |row: usize| self.search_runs(self.keys.get(row), &mut 0).is_some();
        self.hashed.insert(&self.keys, rows.clone()) && (self.runs.is_empty() || !rows.into_iter().any(is_in_a_run))
    }
}
