//! Fixed-width records, dealt into buckets that go to disk when memory runs out.

use std::ops::Range;

use arrow::datatypes::ToByteSlice;
use parking_lot::Mutex;

use super::SpillFile;
use crate::identity::spread;
use crate::{Reservation, Resources, Result};

/// The size that a bucket aims for, which sorts without leaving the processor's caches for long.
const BUCKET_BYTES: usize = 4 << 20;
const MAX_BUCKETS: usize = 4096;
/// Buckets that spill keep at most one part in this many of the memory limit as buffers.
const BUFFER_SHARE: usize = 8;
const STAGED_RECORDS: usize = 128;

#[derive(Default)]
struct Bucket<const WORDS: usize> {
    /// As they were staged. One growing vector would touch twice the memory.
    pieces: Vec<Vec<[u64; WORDS]>>,
    held: usize,
    spilled: Vec<Range<u64>>,
}

/// Records of a few words, grouped so that one group at a time can be worked on in memory.
pub struct Buckets<const WORDS: usize> {
    buckets: Vec<Mutex<Bucket<WORDS>>>,
    /// The records at which a bucket's buffer is written out.
    buffer_records: usize,
    disk: SpillFile,
    _memory: Reservation,
}

impl<const WORDS: usize> Buckets<WORDS> {
    /// `count` buckets for at most `records` records, which stay in memory if that many fit.
    pub fn new(count: usize, records: u64, resources: &Resources) -> Self {
        let (memory, record_bytes) = (resources.reservation(), size_of::<[u64; WORDS]>());
        // A piece can have twice the room that it uses.
        let buffer_records = if memory.try_grow_within_share(records as usize * record_bytes * 2, 2) {
            usize::MAX
        } else {
            let bytes = resources.memory_limit() / BUFFER_SHARE;
            let granted = if memory.try_grow(bytes) { bytes } else { 0 };
            granted / 2 / count.max(1) / record_bytes
        };
        let buckets = (0..count).map(|_| Mutex::default()).collect();
        Self { buckets, buffer_records, disk: SpillFile::default(), _memory: memory }
    }

    /// Buckets for `records` records that are added with [`Filler::add_by_key`].
    pub fn by_key(records: u64, resources: &Resources) -> Self {
        let bucket_bytes = (resources.memory_limit() / 4 / resources.threads()).clamp(1, BUCKET_BYTES);
        let count = (records as usize * size_of::<[u64; WORDS]>()).div_ceil(bucket_bytes);
        Self::new(count.clamp(1, MAX_BUCKETS), records, resources)
    }

    /// The number of buckets.
    pub fn count(&self) -> usize {
        self.buckets.len()
    }

    /// The bytes that have gone to disk.
    pub fn spilled_bytes(&self) -> u64 {
        self.disk.length()
    }

    /// Lets `fill` add records from one thread.
    pub fn fill<T>(&self, fill: impl FnOnce(&mut Filler<'_, WORDS>) -> Result<T>) -> Result<T> {
        let mut filler = Filler { buckets: self, staged: vec![Vec::new(); self.count()] };
        let result = fill(&mut filler)?;
        for (bucket, staged) in filler.staged.iter_mut().enumerate() {
            staged.shrink_to_fit();
            self.extend(bucket, staged)?;
        }
        Ok(result)
    }

    /// Removes a bucket's records and returns them in ascending order.
    pub fn take_sorted(&self, bucket: usize) -> Result<Vec<[u64; WORDS]>> {
        let Bucket { mut pieces, spilled, .. } = std::mem::take(&mut *self.buckets[bucket].lock());
        for range in spilled {
            let bytes = self.disk.read(range)?;
            let words = bytes.as_chunks().0.chunks_exact(WORDS);
            pieces.push(words.map(|words| std::array::from_fn(|word| u64::from_ne_bytes(words[word]))).collect());
        }
        Ok(sorted(&pieces))
    }

    fn extend(&self, bucket: usize, staged: &mut Vec<[u64; WORDS]>) -> Result<()> {
        if staged.is_empty() {
            return Ok(());
        }
        let mut bucket = self.buckets[bucket].lock();
        bucket.held += staged.len();
        match bucket.pieces.last_mut() {
            Some(last) if last.len() + staged.len() <= STAGED_RECORDS => last.append(staged),
            _ => bucket.pieces.push(std::mem::take(staged)),
        }
        if bucket.held >= self.buffer_records {
            let records = std::mem::take(&mut bucket.pieces).concat();
            bucket.spilled.push(self.disk.append(records.as_flattened().to_byte_slice())?);
            bucket.held = 0;
        }
        Ok(())
    }
}

/// First words are hashes or row ids, and so evenly spread. Dealing the records into as many ranges of that word
/// as there are records leaves little to compare.
fn sorted<const WORDS: usize>(pieces: &[Vec<[u64; WORDS]>]) -> Vec<[u64; WORDS]> {
    let (records, count) = (|| pieces.iter().flatten(), pieces.iter().map(Vec::len).sum::<usize>());
    let (least, most) =
        records().fold((u64::MAX, 0), |(least, most), record| (record[0].min(least), record[0].max(most)));
    let Some(span) = most.checked_sub(least) else { return Vec::new() };
    let shift = (span | 1).ilog2().saturating_sub(count.ilog2());
    let range_of = |record: &[u64; WORDS]| ((record[0] - least) >> shift) as usize;
    let mut next = vec![0_usize; (span >> shift) as usize + 1];
    records().for_each(|record| next[range_of(record)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut dealt = vec![[0; WORDS]; count];
    for record in records() {
        let place = &mut next[range_of(record)];
        dealt[*place] = *record;
        *place += 1;
    }
    let mut start = 0;
    for end in next {
        if end - start > 1 {
            dealt[start..end].sort_unstable_by(|a, b| a[0].cmp(&b[0]).then_with(|| a.cmp(b)));
        }
        start = end;
    }
    dealt
}

/// Adds one thread's records to [`Buckets`], a handful at a time.
pub struct Filler<'a, const WORDS: usize> {
    buckets: &'a Buckets<WORDS>,
    staged: Vec<Vec<[u64; WORDS]>>,
}

impl<const WORDS: usize> Filler<'_, WORDS> {
    /// Adds a record to a bucket.
    #[inline]
    pub fn add(&mut self, bucket: usize, record: [u64; WORDS]) -> Result<()> {
        let staged = &mut self.staged[bucket];
        staged.push(record);
        if staged.len() == STAGED_RECORDS {
            self.buckets.extend(bucket, staged)?;
            staged.reserve_exact(STAGED_RECORDS);
        }
        Ok(())
    }

    /// Adds a record whose first two words are a key's identity to that key's bucket.
    #[inline]
    pub fn add_by_key(&mut self, record: [u64; WORDS]) -> Result<()> {
        let hash = spread(u128::from(record[0]) << 64 | u128::from(record[1]));
        self.add(((u128::from(hash) * self.staged.len() as u128) >> 64) as usize, record)
    }
}

#[cfg(test)]
mod tests {
    use super::sorted;

    #[test]
    fn records_are_sorted_however_they_are_spread() {
        for (count, mask) in
            [(0, 0), (1, u64::MAX), (2, u64::MAX), (500, 0), (500, 63), (500, 7 << 61 | 7), (500, u64::MAX)]
        {
            let mixed = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let mut records: Vec<[u64; 2]> = (1..=count).map(|n| [mixed(n) & mask, mixed(n * n)]).collect();
            let dealt = sorted(&records.chunks(100).map(<[_]>::to_vec).collect::<Vec<_>>());
            records.sort_unstable();
            assert_eq!(dealt, records);
        }
    }
}
