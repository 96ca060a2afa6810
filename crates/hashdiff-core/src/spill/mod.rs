//! Temporary space on disk for work that does not fit in memory.

mod buckets;
mod file;

pub use buckets::{Buckets, Filler};
pub(crate) use file::SpillFile;
