//! What a job needs of a cluster. `hashdiff-cluster` provides one.
//!
//! A job whose [`Resources`] have a cluster gives its diffs to it, and refuses any other pass over a table.

use std::fmt::Display;

use crate::diff::{Counts, Diff, Sink};
use crate::{Error, ErrorKind, Resources, Result};

/// Other machines that run diffs.
pub trait Cluster: Send + Sync {
    /// Sends every change to `sink`, here. An error voids those that were sent.
    fn changes(&self, diff: &Diff, resources: &Resources, sink: Sink<'_>) -> Result<()>;

    /// Finds the changes, and leaves their rows where they are. With a `consignment`, each task stores its own
    /// share. Only the crate that stores rows can read that, or the receipts that it gets in return.
    fn apply(&self, diff: &Diff, consignment: Option<Consigned<'_>>, resources: &Resources) -> Result<Applied>;
}

/// Where a cluster is to store changes.
#[derive(Clone, Copy)]
pub struct Consigned<'a> {
    /// What each task is told.
    pub consignment: &'a str,
    /// Hears of each task's receipt as it arrives, even if the job then fails or is run again.
    pub on_receipt: &'a (dyn Fn(&str) -> Result<()> + Sync),
}

/// What a cluster found.
#[derive(Clone, Debug, Default)]
pub struct Applied {
    /// Rows by kind of change.
    pub counts: Counts,
    /// The ids in the earlier side of the updated rows.
    pub updated: Vec<u64>,
    /// The ids of the deleted rows.
    pub deleted: Vec<u64>,
    /// The receipts that between them cover every change once.
    pub receipts: Vec<String>,
}

/// The refusal of work that a cluster does not do.
pub fn not_distributed(work: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{work} does not run on a cluster"))
        .with_hint("run this step on one machine, without --scheduler")
}
