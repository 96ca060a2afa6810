//! Parquet files: read as sides, and written from many threads.

mod bounds;
mod int96;
mod key_index;
mod layouts;
mod pages;
mod patch;
mod reader;
mod sampling;
mod writer;

pub use key_index::{KeyIndex, TAG_BITS};
pub use patch::{Patch, RowGroup};
pub use reader::ParquetSide;
pub use writer::{Layout, ParquetWriter, WrittenFile};
