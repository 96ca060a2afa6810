//! The old side's checksums, read a part at a time when they are first needed.
//!
//! An extract that keeps its order needs each part only briefly. So a part that has gone unused is dropped, and its
//! memory serves the next. One that is then needed again stays, so none is read more than twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::shared::prefetch;
use super::{Diff, MISSING, condense};
use crate::{Resources, Result};

/// A row's part is found from its block of this many ids, since searching all parts for each row is slow.
const BLOCK_ROWS: u64 = 1024;

#[derive(Default)]
struct Part {
    checksums: Option<Arc<Vec<u128>>>,
    /// The number of the last reader that took them.
    last_reader: usize,
    was_dropped: bool,
}

pub(super) struct StoredChecksums<'a> {
    diff: &'a Diff,
    resources: &'a Resources,
    parts: Vec<Mutex<Part>>,
    /// The id of each part's first row, and then the number of rows.
    starts: Vec<u32>,
    /// The part that each block starts in.
    blocks: Vec<u32>,
    readers: AtomicUsize,
}

impl<'a> StoredChecksums<'a> {
    pub(super) fn new(diff: &'a Diff, resources: &'a Resources) -> Self {
        let parts = diff.old.side.parts();
        let starts = (0..parts.len()).map(|part| parts.range(part).start).chain([parts.total_rows()]);
        Self {
            diff,
            resources,
            parts: (0..parts.len()).map(|_| Mutex::default()).collect(),
            starts: starts.map(|id| id as u32).collect(),
            blocks: (0..parts.total_rows()).step_by(BLOCK_ROWS as usize).map(|id| parts.part_of(id) as u32).collect(),
            readers: 0.into(),
        }
    }

    /// A reader for the next part of the new side. Drops what the last few have not used.
    pub(super) fn reader(&self) -> Reader<'_> {
        let number = self.readers.fetch_add(1, Relaxed);
        for mut part in self.parts.iter().filter_map(Mutex::try_lock) {
            if !part.was_dropped && part.last_reader + 2 * self.resources.threads() < number {
                part.was_dropped = part.checksums.take().is_some();
            }
        }
        Reader { stored: self, number, taken: vec![None; self.parts.len()] }
    }

    fn take(&self, part: usize, reader: usize) -> Result<Arc<Vec<u128>>> {
        let held = &mut *self.parts[part].lock();
        held.last_reader = held.last_reader.max(reader);
        let checksums = held.checksums.take().map_or_else(|| self.read(part).map(Arc::new), Ok)?;
        Ok(held.checksums.insert(checksums).clone())
    }

    fn read(&self, part: usize) -> Result<Vec<u128>> {
        let (old, mut fingerprinter) =
            (&self.diff.old.side, self.diff.comparison.fingerprinter(self.diff.old.checksums));
        let (columns, mut checksums) =
            (fingerprinter.checksum_columns().to_vec(), Vec::with_capacity(old.parts().rows_in(part)));
        old.read(part, &columns, self.resources, |_, cells| {
            fingerprinter.checksums_of(&cells).map(|read| checksums.extend(condense(&read)))
        })?;
        Ok(checksums)
    }

    #[inline]
    fn part_of(&self, id: u32) -> usize {
        let mut part = self.blocks[(u64::from(id) / BLOCK_ROWS) as usize] as usize;
        while id >= self.starts[part + 1] {
            part += 1;
        }
        part
    }
}

/// One thread's access to [`StoredChecksums`].
pub(super) struct Reader<'a> {
    stored: &'a StoredChecksums<'a>,
    number: usize,
    taken: Vec<Option<Arc<Vec<u128>>>>,
}

impl Reader<'_> {
    /// The checksum of each of these rows, or 0 for one that is [`MISSING`].
    pub(super) fn of(&mut self, ids: &[u32]) -> Result<Vec<u128>> {
        let mut places = Vec::with_capacity(ids.len());
        // In two passes, so that the cache misses overlap.
        for &id in ids {
            if id == MISSING {
                places.push(None);
                continue;
            }
            let part = self.stored.part_of(id);
            let taken = match &mut self.taken[part] {
                Some(taken) => taken,
                empty => empty.insert(self.stored.take(part, self.number)?),
            };
            let row = id - self.stored.starts[part];
            prefetch(&taken[row as usize]);
            places.push(Some((part as u32, row)));
        }
        let checksum = |(part, row): (u32, u32)| Some(self.taken[part as usize].as_ref()?[row as usize]);
        Ok(places.into_iter().map(|place| place.and_then(checksum).unwrap_or(0)).collect())
    }
}
