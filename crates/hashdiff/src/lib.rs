//! Checksum-based change detection for warehouses and lakehouses.

mod error;
pub mod functions;
mod sql;

pub use datafusion;
pub use error::{from_engine, to_engine};
pub use hashdiff_core::{ByteSize, Error, ErrorKind, Resources, Result, plural};
pub use sql::{register, sql};
