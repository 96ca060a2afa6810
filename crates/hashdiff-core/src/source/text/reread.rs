//! Chunks that are split again whenever they are scanned. For a large file on disk, that takes less time than finding
//! memory for all of its cells.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use xxhash_rust::xxh3::xxh3_64;

use super::Chunk;
use crate::Result;
use crate::side::Rows;
use crate::storage::File;

/// Gives the columns that a chunk's text had the first time.
pub(in crate::source) type Splitter = Arc<dyn Fn(&str) -> Result<Vec<StringArray>> + Send + Sync>;

/// A chunk, as it lies in its file.
pub(super) struct Reread {
    file: File,
    bytes: Range<u64>,
    hash: u64,
    split: Splitter,
}

impl Reread {
    /// `None` if the chunk is not simply some of a file's bytes.
    pub fn of(chunk: &Chunk, split: &Splitter) -> Option<Self> {
        let (file, start) = chunk.in_file.clone()?;
        let (bytes, hash) = (start..start + chunk.text.len() as u64, xxh3_64(chunk.text.as_bytes()));
        Some(Self { file, bytes, hash, split: split.clone() })
    }

    pub fn rows(&self) -> Result<Rows> {
        let bytes = self.file.open(&[])?.bytes(self.bytes.clone())?;
        let text = simdutf8::basic::from_utf8(&bytes).ok().filter(|_| xxh3_64(&bytes) == self.hash);
        let columns = (self.split)(text.ok_or_else(|| self.file.changed())?)?;
        let columns: Vec<_> = columns.into_iter().map(|cells| Arc::new(cells) as ArrayRef).collect();
        let length = columns.first().map_or(0, |cells| cells.len());
        Ok(Rows::new(columns, length))
    }
}
