//! Finds the rows in which two sites differ, with the checksums computed where the data lives.
//!
//! ```text
//! outlines ──agree──▶ plan ──▶ totals ──narrow──▶ buckets that differ ──fetch──▶ two small sides
//! ```
//!
//! Checksums only rule rows out. An ordinary diff of the fetched rows decides, so equal rows that hash
//! differently cost a transfer and never show as a change. `docs/reconcile.md` describes the formats.

mod agreement;
mod digest;
mod host;
mod local;
mod narrow;
mod open;
mod options;
mod plain_schema;
mod plan;
mod postgres;
mod protocol;
mod record;
mod remote;
mod serve;
mod site;
mod summarise;
mod sums;

pub use host::{Host, ServerColumns};
pub use narrow::{Narrowed, Remainder, narrow};
pub use options::SiteOptions;
pub use serve::serve;
pub use summarise::{DigestSummary, digest};
