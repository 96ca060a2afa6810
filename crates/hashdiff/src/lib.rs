//! Checksum-based change detection for warehouses and lakehouses.

mod error;
pub mod exec;
mod frames;
pub mod functions;
pub mod jobs;
mod settings;
mod sql;

pub use datafusion;
pub use error::{from_engine, to_engine, usage_error};
pub use frames::{Source, diff, integrate, load};
pub use hashdiff_checksum::Algorithm;
pub use hashdiff_core::definition::{Assignment, CompareOptions, Definition, Names};
pub use hashdiff_core::diff::{Change, Counts, Emit};
pub use hashdiff_core::source::ReadOptions;
pub use hashdiff_core::{ByteSize, Error, ErrorKind, Progress, Resources, Result, Time, plural};
#[doc(hidden)]
pub use hashdiff_core::{catch_panic, storage::runtime as io_runtime};
pub use hashdiff_store::dimension::{Deletes, Dimension, IntegrateStatus, IntegrateSummary, Scd};
pub use hashdiff_store::history::{Fate, History, LoadId, LoadRecord, Mode};
pub use hashdiff_store::load::{Bound, Guards, LoadStatus, LoadSummary, UndoSummary};
pub use hashdiff_store::verify::{Check, Finding, Verification};
pub use jobs::VerifyOptions;
pub use jobs::{DiffOptions, IntegrateOptions, LoadOptions};
pub use sql::{register, sql, sql_routines};
