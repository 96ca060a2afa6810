//! Finds a file's rows by *tags*, which are short hashes of their keys. The index lies after the last row group,
//! where other readers do not look.
//!
//! ```text
//! directory: each bucket's start and check, then where the last ends | entries: the rest of a tag, and a row
//! ```
//!
//! All are 32 bits, little-endian. A tag's leading bits are its bucket.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::side::bitmap;
use crate::storage::File;
use crate::{Error, ErrorKind, Result};

/// The bits of a tag. An entry then has room for a row's number, with about sixteen entries to a bucket.
pub const TAG_BITS: u32 = 28;

const WORD: u64 = 4;
/// Spans are read as one if the gap between them costs less than another system call.
const GAP_WORDS: u64 = 1024;
/// An index is read whole up to this size, which saves a round trip to an object store.
const SMALL_WORDS: u64 = 16 << 10;

/// The index of one file.
pub struct KeyIndex<'a> {
    /// The file.
    pub file: &'a File,
    /// Where the index starts in it.
    pub offset: u64,
    /// The file's rows.
    pub rows: u64,
}

#[derive(Clone, Copy)]
struct Shape {
    row_bits: u32,
}

impl Shape {
    fn of(rows: u64) -> Self {
        Self { row_bits: rows.next_power_of_two().ilog2().clamp(u32::BITS - TAG_BITS, u32::BITS - 1) }
    }

    fn directory_words(self) -> usize {
        (2 << (self.row_bits + TAG_BITS - u32::BITS)) + 1
    }

    fn bucket(self, tag: u32) -> usize {
        (tag >> (u32::BITS - self.row_bits)) as usize
    }

    fn entry(self, tag: u32, row: u32) -> u32 {
        tag << self.row_bits | row
    }

    fn row(self, entry: u32) -> u32 {
        entry & ((1 << self.row_bits) - 1)
    }
}

/// A lookup reads only a few buckets, so each is checked by itself.
fn check(bucket: usize, entries: &[[u8; WORD as usize]]) -> u32 {
    xxh3_64_with_seed(entries.as_flattened(), bucket as u64) as u32
}

/// Stretches of an index that have been read, each with the number of its first word.
struct Held(Vec<(u64, Bytes)>);

impl Held {
    fn words(&self, span: &Range<u64>) -> &[[u8; WORD as usize]] {
        let (first, bytes) = &self.0[self.0.partition_point(|(first, _)| *first <= span.start) - 1];
        &bytes.as_chunks().0[(span.start - first) as usize..(span.end - first) as usize]
    }
}

impl KeyIndex<'_> {
    /// The bytes of the index of rows with these tags.
    pub fn build(tags: &[u32]) -> Vec<u8> {
        let shape = Shape::of(tags.len() as u64);
        let mut next = vec![0_u32; shape.directory_words() / 2];
        tags.iter().for_each(|&tag| next[shape.bucket(tag)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut words = vec![[0; WORD as usize]; shape.directory_words() + tags.len()];
        let (directory, entries) = words.split_at_mut(shape.directory_words());
        for (&tag, row) in tags.iter().zip(0..) {
            let place = &mut next[shape.bucket(tag)];
            entries[*place as usize] = shape.entry(tag, row).to_le_bytes();
            *place += 1;
        }
        let mut start = 0;
        for (bucket, end) in next.into_iter().enumerate() {
            directory[bucket * 2 + 1] = check(bucket, &entries[start..end as usize]).to_le_bytes();
            directory[bucket * 2 + 2] = end.to_le_bytes();
            start = end as usize;
        }
        words.into_flattened()
    }

    /// A bit for each row: whether its tag is one of the ascending `tags`.
    pub fn find(&self, tags: &[u32]) -> Result<BooleanBuffer> {
        let shape = Shape::of(self.rows);
        let groups = || tags.chunk_by(|&a, &b| shape.bucket(a) == shape.bucket(b));
        let is_small = self.words() <= SMALL_WORDS && !tags.is_empty();
        let whole = is_small.then(|| self.read(std::slice::from_ref(&(0..self.words())))).transpose()?;
        let read = |spans: &[Range<u64>]| whole.as_ref().map_or_else(|| self.read(spans), |it| Ok(Held(it.0.clone())));

        let bounds: Vec<_> = groups().map(|group| shape.bucket(group[0]) as u64).map(|at| at * 2..at * 2 + 3).collect();
        let (directory, mut buckets, mut checks, mut reached) = (read(&bounds)?, Vec::new(), Vec::new(), 0);
        for span in &bounds {
            let word = |at: usize| u32::from_le_bytes(directory.words(span)[at]);
            let [start, end] = [0, 2].map(|at| shape.directory_words() as u64 + u64::from(word(at)));
            if ![reached, start, end, self.words()].is_sorted() {
                return Err(self.damaged());
            }
            buckets.push(start..end);
            checks.push(word(1));
            reached = end;
        }

        let (held, mut rows) = (read(&buckets)?, Vec::new());
        for ((group, bucket), expected) in groups().zip(&buckets).zip(checks) {
            if check(shape.bucket(group[0]), held.words(bucket)) != expected {
                return Err(self.damaged());
            }
            let is_wanted =
                |&entry: &u32| group.binary_search_by_key(&entry, |&tag| shape.entry(tag, shape.row(entry))).is_ok();
            let entries = held.words(bucket).iter().map(|entry| u32::from_le_bytes(*entry));
            rows.extend(entries.filter(is_wanted).map(|entry| shape.row(entry)));
        }
        if rows.iter().any(|&row| u64::from(row) >= self.rows) {
            return Err(self.damaged());
        }
        Ok(bitmap(self.rows as usize, rows.into_iter().map(|row| row as usize)))
    }

    /// Whether it is the index of rows with these tags.
    pub fn is_of(&self, tags: &[u32]) -> Result<bool> {
        let Held(whole) = self.read(std::slice::from_ref(&(0..self.words())))?;
        Ok(whole[0].1 == Self::build(tags))
    }

    fn words(&self) -> u64 {
        Shape::of(self.rows).directory_words() as u64 + self.rows
    }

    /// Reads spans of words whose starts and ends ascend.
    fn read(&self, spans: &[Range<u64>]) -> Result<Held> {
        let end = self.rows.checked_mul(WORD * 2).and_then(|_| self.offset.checked_add(self.words() * WORD));
        if end.is_none_or(|end| end > self.file.size()) {
            return Err(self.damaged());
        }
        let mut stretches: Vec<Range<u64>> = Vec::new();
        for span in spans {
            match stretches.last_mut() {
                Some(last) if span.start <= last.end + GAP_WORDS => last.end = span.end,
                _ => stretches.push(span.clone()),
            }
        }
        let bytes_of = |words: &Range<u64>| self.offset + words.start * WORD..self.offset + words.end * WORD;
        let wanted: Vec<_> = stretches.iter().filter(|words| !words.is_empty()).map(bytes_of).collect();
        let reader = self.file.open(&wanted)?;
        let held = stretches.iter().map(|words| Ok((words.start, reader.bytes(bytes_of(words))?)));
        held.collect::<Result<_>>().map(Held)
    }

    fn damaged(&self) -> Error {
        Error::new(ErrorKind::Corrupt, format!("the key index of {} is damaged", self.file.location()))
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;
    use crate::Resources;
    use crate::storage::Location;

    fn file_of(bytes: &[u8], folder: &tempfile::TempDir) -> File {
        let location = Location::parse(folder.path().join("f").to_str().unwrap(), &Resources::default()).unwrap();
        location.write([b"PAR", bytes].concat()).unwrap();
        location.file().unwrap().unwrap()
    }

    fn tag(n: u64) -> u32 {
        (xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()) >> (64 - TAG_BITS)) as u32
    }

    #[test]
    fn exactly_the_rows_with_the_tags_are_found() {
        let folder = tempfile::tempdir().unwrap();
        for (rows, keys) in [(1, 1), (16, 16), (17, 3), (1000, 1), (4096, 4096), (40_000, 30_000)] {
            let mut tags: Vec<u32> = (0..rows).map(|row| tag(row % keys)).collect();
            (tags[0], tags[rows as usize / 2]) = (0, (1 << TAG_BITS) - 1);
            let file = file_of(&KeyIndex::build(&tags), &folder);
            let index = KeyIndex { file: &file, offset: 3, rows };
            assert!(index.is_of(&tags).unwrap());
            for count in [0, 1, 7, 3000] {
                let near = (0..count).flat_map(|n| [tag(n * 3), tag(n * 3 + 1) ^ 1, tags[0], tags[rows as usize / 2]]);
                let wanted = Vec::from_iter(near.collect::<std::collections::BTreeSet<_>>());
                let expected: BooleanBuffer = tags.iter().map(|tag| wanted.binary_search(tag).is_ok()).collect();
                assert_eq!(index.find(&wanted).unwrap(), expected, "{count} of {rows}");
            }
        }
    }

    #[test]
    fn a_damaged_index_is_an_error() {
        let (folder, tags) = (tempfile::tempdir().unwrap(), Vec::from_iter((0..20).map(tag)));
        let wanted = Vec::from_iter(std::collections::BTreeSet::from_iter(tags.iter().copied()));
        for place in 0..KeyIndex::build(&tags).len() {
            let mut bytes = KeyIndex::build(&tags);
            bytes[place] ^= 0x9f;
            let file = file_of(&bytes, &folder);
            let index = KeyIndex { file: &file, offset: 3, rows: 20 };
            assert!(!index.is_of(&tags).unwrap());
            assert_eq!(index.find(&wanted).unwrap_err().kind(), ErrorKind::Corrupt, "byte {place}");
            assert_eq!(KeyIndex { offset: 4, ..index }.find(&wanted).unwrap_err().kind(), ErrorKind::Corrupt);
        }
    }
}
