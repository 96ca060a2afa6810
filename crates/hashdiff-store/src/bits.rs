//! Bitmaps over a table's rows, which take a sixty-fourth of the memory that lists of their ids could.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::buffer::{BooleanBuffer, Buffer};
use hashdiff_core::side::bitmap;

/// Bits that any thread may set.
pub(crate) struct SharedBits {
    words: Vec<AtomicU64>,
    length: usize,
}

impl SharedBits {
    pub(crate) fn new(length: u64) -> Self {
        Self { words: (0..length.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(), length: length as usize }
    }

    pub(crate) fn set(&self, position: usize) {
        self.words[position / 64].fetch_or(1 << (position % 64), Relaxed);
    }

    pub(crate) fn finish(self) -> BooleanBuffer {
        let words: Vec<u64> = self.words.into_iter().map(|word| word.into_inner().to_le()).collect();
        BooleanBuffer::new(Buffer::from_vec(words), 0, self.length)
    }
}

/// The rows of `selection` whose bit is set in `within`, which has one for each of them.
pub(crate) fn among(selection: &BooleanBuffer, within: &BooleanBuffer) -> BooleanBuffer {
    bitmap(selection.len(), selection.set_indices().zip(within).filter_map(|(row, is_set)| is_set.then_some(row)))
}
