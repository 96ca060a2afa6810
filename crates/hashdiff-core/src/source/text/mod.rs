//! Sources whose cells arrive as text.
//!
//! ```text
//! bytes ──cut──▶ chunks of whole rows ──split──▶ columns of text ──▶ spool ──scan──▶ typed columns
//!                                                       └──▶ profiles ──▶ types ──────┘
//! ```
//!
//! The text is kept as it was written, so that a column can be read as another type once the other side is known.

mod chunks;
mod collector;
mod edges;
mod reread;
mod side;

pub(super) use chunks::{Chunk, Chunks, after_lines, count_lines};
pub(super) use collector::{Batch, Collector, Lines, check_names};
pub(super) use reread::Splitter;
pub(super) use side::TextSide;

use super::listing::Partition;
use crate::{Error, ErrorKind};

/// One of the files or streams of a source.
#[derive(Clone)]
pub(super) struct Origin {
    /// Its place among them.
    pub index: usize,
    pub name: String,
    pub partitions: Vec<Partition>,
}

impl Origin {
    /// A source that is all in one piece.
    pub fn only(name: &str) -> Self {
        Self { index: 0, name: name.to_owned(), partitions: Vec::new() }
    }

    /// A number that orders the chunks of all origins.
    pub fn place(&self, chunk: usize) -> usize {
        self.index << (usize::BITS / 2) | chunk
    }

    pub fn at_line(&self, line: u64, error: Error) -> Error {
        error.context(format!("{}, line {line}", self.name))
    }

    pub fn empty(&self) -> Error {
        Error::new(ErrorKind::BadInput, format!("{} is empty", self.name))
            .with_hint("check that the export finished; even a table with no rows has a header")
    }
}

/// A row that cannot be split into its cells.
pub(super) struct BadRow {
    pub line: u64,
    pub error: Error,
    pub text: String,
    /// The cells of its key, if they can be told.
    pub key: Option<Vec<String>>,
}
