//! Checksum-based change detection for warehouses and lakehouses.
//!
//! [`diff`] gives the changes between two sources or `DataFrame`s as a `DataFrame`. [`load`] adds a source's changes
//! to a history, and [`integrate`] keeps an SCD dimension up to date with one. [`sql`] runs all of that, and the
//! checksum functions, as SQL. [`jobs`] has the same work as blocking calls that need no session.
//!
//! ```
//! use hashdiff::DiffOptions;
//! use hashdiff::datafusion::prelude::SessionContext;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let ctx = SessionContext::new();
//! let old = ctx.sql("SELECT * FROM (VALUES (1, 'oak'), (2, 'ash')) AS t(id, wood)").await?;
//! let new = ctx.sql("SELECT * FROM (VALUES (1, 'oak'), (2, 'elm')) AS t(id, wood)").await?;
//! let changes = hashdiff::diff(&ctx, old, new, DiffOptions::key(["id"])).await?;
//! assert_eq!(changes.count().await?, 1);
//! # Ok(()) }
//! ```

mod builders;
mod error;
pub mod exec;
mod frames;
pub mod functions;
pub mod jobs;
mod settings;
mod sql;

pub use datafusion;
pub use error::{from_engine, to_engine, usage_error};
pub use frames::{Source, diff, digest, integrate, load, reconcile};
pub use hashdiff_checksum::Algorithm;
pub use hashdiff_core::definition::{Assignment, CompareOptions, Definition, Names};
pub use hashdiff_core::diff::{Change, Counts, Emit};
pub use hashdiff_core::reconcile::{DigestSummary, SiteOptions};
pub use hashdiff_core::source::ReadOptions;
pub use hashdiff_core::{ByteSize, Error, ErrorKind, Progress, Resources, Result, Time, Unit, plural};
#[doc(hidden)]
pub use hashdiff_core::{catch_panic, storage::runtime as io_runtime};
pub use hashdiff_store::compact::{CompactOptions, CompactSummary, Retention};
pub use hashdiff_store::dimension::{Deletes, Dimension, IntegrateStatus, IntegrateSummary, Scd};
pub use hashdiff_store::erase::{EraseOptions, EraseSummary, ErasedRows};
pub use hashdiff_store::history::{Fate, History, LoadId, LoadRecord, Mode};
pub use hashdiff_store::load::{Bound, Guards, LoadStatus, LoadSummary, UndoSummary};
pub use hashdiff_store::verify::{Check, Finding, Verification};
pub use jobs::VerifyOptions;
pub use jobs::{DiffOptions, IntegrateOptions, LoadOptions};
pub use jobs::{ReconcileOptions, ReconcileSummary};
pub use sql::{register, sql, sql_routines};
