//! `reconcile` and `digest`: two copies compared where they live.

use std::io::{Read, Write};
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use hashdiff_core::definition::Conventions;
use hashdiff_core::diff::{Counts, Emit};
use hashdiff_core::reconcile::{self, DigestSummary, Host, Narrowed, Remainder, ServerColumns, SiteOptions};
use hashdiff_core::side::SideRef;
use hashdiff_core::source::ReadOptions;
use hashdiff_core::{Error, ErrorKind, Resources, Result};
use hashdiff_store::load::Predicates;
use serde::Serialize;

use super::{DiffJob, DiffOptions, OpenSource, Preview, SqlPredicates, open, pushdown};

/// Everything that `reconcile` can be told, apart from its two sources.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct ReconcileOptions {
    /// The shape of the change set; pairs names the columns that differ
    #[arg(long, value_name = "SHAPE", default_value = "changes")]
    pub emit: Emit,
    /// What is compared, and how the sites are reached.
    #[command(flatten)]
    pub sites: SiteOptions,
}

impl ReconcileOptions {
    /// Compares rows by these columns, with everything else as by default.
    pub fn key(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let sites = SiteOptions { compare: DiffOptions::key(columns).compare, ..Default::default() };
        Self { sites, ..Default::default() }
    }
}

/// Whether two copies agree, and how far apart they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ReconcileSummary {
    /// Whether they agree.
    pub equal: bool,
    /// The changes that would make the first equal to the second.
    #[serde(flatten)]
    pub counts: Counts,
    /// Whether the counts are estimates, because a digest stood in for a copy that differs.
    pub estimated: bool,
    /// The bytes sent to other processes and servers, and received from them.
    pub bytes_transferred: u64,
}

/// Two sites whose checksums have been compared. It holds the rows that may differ, and needs no link any more.
#[derive(Clone, Debug)]
pub struct ReconcileJob {
    narrowed: Narrowed,
    emit: Emit,
}

impl ReconcileJob {
    /// Compares two sources, digests, `ssh://` sources or PostgreSQL tables, and fetches the rows that may differ.
    pub fn open(a: &str, b: &str, options: &ReconcileOptions, resources: &Resources) -> Result<Self> {
        resources.check_local("reconcile")?;
        let narrowed = reconcile::narrow([a, b], &options.sites, &host(resources), resources)?;
        Ok(Self { narrowed, emit: options.emit })
    }

    /// Why a server's table was read whole, if one was.
    pub fn note(&self) -> Option<&str> {
        self.narrowed.note.as_deref()
    }

    /// Only counts the changes.
    pub fn summary(&self, resources: &Resources) -> Result<ReconcileSummary> {
        match self.narrowed.remainder {
            Remainder::Estimate(counts) => {
                Ok(ReconcileSummary { estimated: counts.changed() > 0, ..self.summed(counts) })
            }
            Remainder::Rows(..) => Ok(self.summed(self.diff(resources)?.count(resources)?)),
        }
    }

    /// Sums the changes up as [`DiffJob::preview`] does. With a digest there are only counts.
    pub fn preview(&self, sample_rows: usize, resources: &Resources) -> Result<(ReconcileSummary, Option<Preview>)> {
        if let Remainder::Estimate(_) = self.narrowed.remainder {
            return Ok((self.summary(resources)?, None));
        }
        let preview = self.diff(resources)?.preview(sample_rows, resources)?;
        let summary = self.summed(preview.counts);
        Ok((summary, Some(Preview { counts: summary.counts, ..preview })))
    }

    /// Writes the change set to a file, in the format of its extension. A refusal leaves no file.
    pub fn write(&self, path: &str, resources: &Resources) -> Result<ReconcileSummary> {
        Ok(self.summed(self.diff(resources)?.write(path, resources)?))
    }

    /// The diff of the fetched rows, whose change set is that of the whole copies.
    pub fn diff(&self, resources: &Resources) -> Result<DiffJob> {
        let ([a, b], options) = self.fetched()?;
        DiffJob::new(&a, &b, &options, resources)
    }

    pub(crate) fn fetched(&self) -> Result<([OpenSource; 2], DiffOptions)> {
        let Remainder::Rows(sides, compare) = &self.narrowed.remainder else {
            return Err(Error::new(ErrorKind::InvalidOption, "a digest has no rows, so it gives no change set")
                .with_hint("run hashdiff reconcile without --output, or name the source itself"));
        };
        let options = DiffOptions { emit: self.emit, compare: (**compare).clone(), ..Default::default() };
        Ok((sides.clone().map(Into::into), options))
    }

    /// The rows that were never fetched are unchanged too.
    fn summed(&self, counts: Counts) -> ReconcileSummary {
        let unchanged = self.narrowed.rows[1].saturating_sub(counts.inserted.saturating_add(counts.updated));
        ReconcileSummary {
            equal: counts.changed() == 0,
            counts: Counts { unchanged, ..counts },
            estimated: false,
            bytes_transferred: self.narrowed.bytes_transferred,
        }
    }
}

/// Writes a small file that stands in for `source` in a [`ReconcileJob`].
pub fn digest(source: &str, output: &str, options: &SiteOptions, resources: &Resources) -> Result<DigestSummary> {
    reconcile::digest(source, output, options, &host(resources), resources)
}

/// Answers for the source that the `reconcile` or `digest` at the other end of two streams names.
pub fn serve(input: impl Read, output: impl Write + Send, resources: &Resources) -> Result<()> {
    reconcile::serve(input, output, &host(resources), resources)
}

fn host(resources: &Resources) -> Arc<dyn Host> {
    Arc::new(Engine(resources.clone()))
}

struct Engine(Resources);

impl Host for Engine {
    fn open(&self, name: &str, key: &[String], options: &ReadOptions) -> Result<(SideRef, Conventions)> {
        let source = open(name, key, options, &self.0)?;
        Ok((source.side.clone(), source.conventions()))
    }

    fn canonical(&self, condition: &str) -> Result<String> {
        SqlPredicates(&self.0).canonical(condition)
    }

    fn select(&self, condition: &str, side: &SideRef) -> Result<BooleanBuffer> {
        SqlPredicates(&self.0).select(condition, side)
    }

    fn for_postgres(&self, condition: &str, columns: ServerColumns<'_>) -> Option<String> {
        pushdown::condition(&super::predicates::parse(condition).ok()?.0, columns)
    }
}
