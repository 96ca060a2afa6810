//! Where text comes from.

use crate::source::partitions::Partition;
use crate::{Error, ErrorKind};

/// One of the files or streams of a source.
#[derive(Clone)]
pub(in crate::source) struct Origin {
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
