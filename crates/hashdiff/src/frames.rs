//! The jobs for async programs: sources or `DataFrame`s in, `DataFrame`s and summaries out.

use std::sync::Arc;

use datafusion::prelude::{DataFrame, SessionContext};
use hashdiff_core::reconcile::{DigestSummary, SiteOptions};
use hashdiff_core::{Resources, Result};
use hashdiff_store::dimension::IntegrateSummary;
use hashdiff_store::load::LoadSummary;

use crate::exec::{DiffTable, Operand, blocking, resources_of, spool};
use crate::from_engine;
use crate::jobs::{self, DiffOptions, IntegrateOptions, LoadOptions, OpenSource, ReconcileJob, ReconcileOptions};

/// Where rows come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file, folder, glob, Delta table, history or PostgreSQL table. It is read in place, which is fastest.
    Path(String),
    /// The result of a query.
    Frame(Box<DataFrame>),
}

impl From<&str> for Source {
    fn from(path: &str) -> Self {
        Self::Path(path.to_owned())
    }
}

impl From<String> for Source {
    fn from(path: String) -> Self {
        Self::Path(path)
    }
}

impl From<DataFrame> for Source {
    fn from(frame: DataFrame) -> Self {
        Self::Frame(Box::new(frame))
    }
}

/// The change set between two sources, which streams as `RecordBatch`es when the frame is executed.
pub async fn diff(
    ctx: &SessionContext,
    old: impl Into<Source>,
    new: impl Into<Source>,
    options: DiffOptions,
) -> Result<DataFrame> {
    let (old, new) = (old.into(), new.into());
    let plan = move |resources: &_| diff_table(old, new, options, resources);
    let table = blocking(&resources_of(&ctx.task_ctx()), plan).await?;
    ctx.read_table(Arc::new(table)).map_err(from_engine)
}

/// The blocking part of [`diff`], which opens the sources.
pub(crate) fn diff_table(old: Source, new: Source, options: DiffOptions, resources: &Resources) -> Result<DiffTable> {
    let operand = |source, key: Vec<String>| match source {
        Source::Path(path) => jobs::open(&path, &key, &options.read, resources).map(Operand::Source),
        Source::Frame(frame) => Ok(Operand::Query(Box::new(frame.into_unoptimized_plan()))),
    };
    let old = operand(old, options.key_names(None))?;
    let opened = if let Operand::Source(old) = &old { Some(old) } else { None };
    let new = operand(new, options.key_names(opened))?;
    DiffTable::new(old, new, options, resources)
}

/// The change set that would make copy `a` equal to copy `b`, found without moving the rows that agree.
///
/// The sites are compared before this returns. [`ReconcileJob`] also gives the counts, and takes digests.
pub async fn reconcile(ctx: &SessionContext, a: &str, b: &str, options: ReconcileOptions) -> Result<DataFrame> {
    let (a, b) = (a.to_owned(), b.to_owned());
    let plan = move |resources: &_| reconcile_table(&a, &b, &options, resources);
    let table = blocking(&resources_of(&ctx.task_ctx()), plan).await?;
    ctx.read_table(Arc::new(table)).map_err(from_engine)
}

/// The blocking part of [`reconcile`], which compares the sites.
pub(crate) fn reconcile_table(
    a: &str,
    b: &str,
    options: &ReconcileOptions,
    resources: &Resources,
) -> Result<DiffTable> {
    let ([a, b], options) = ReconcileJob::open(a, b, options, resources)?.fetched()?;
    DiffTable::new(Operand::Source(a), Operand::Source(b), options, resources)
}

/// Writes a small file that stands in for `source` in a [`ReconcileJob`].
pub async fn digest(ctx: &SessionContext, source: &str, output: &str, options: SiteOptions) -> Result<DigestSummary> {
    let (source, output) = (source.to_owned(), output.to_owned());
    blocking(&resources_of(&ctx.task_ctx()), move |resources| jobs::digest(&source, &output, &options, resources)).await
}

/// Lands a source's changes and adds them to the history at `into`, which is made if there is none.
pub async fn load(
    ctx: &SessionContext,
    source: impl Into<Source>,
    into: &str,
    options: LoadOptions,
) -> Result<LoadSummary> {
    let (resources, into) = (resources_of(&ctx.task_ctx()), into.to_owned());
    match source.into() {
        Source::Path(path) => {
            blocking(&resources, move |resources| jobs::load(&path, &into, &options, resources)).await
        }
        Source::Frame(frame) => {
            let source = spooled(*frame, &resources).await?;
            blocking(&resources, move |resources| jobs::load_opened(&source, &into, &options.load, resources)).await
        }
    }
}

/// Brings the dimension at `into` up to date with a history, or with one change set. It is made if there is none.
pub async fn integrate(
    ctx: &SessionContext,
    source: impl Into<Source>,
    into: &str,
    options: IntegrateOptions,
) -> Result<IntegrateSummary> {
    let (resources, into) = (resources_of(&ctx.task_ctx()), into.to_owned());
    match source.into() {
        Source::Path(path) => {
            blocking(&resources, move |resources| jobs::integrate(&path, &into, &options, resources)).await
        }
        Source::Frame(frame) => {
            let source = spooled(*frame, &resources).await?;
            blocking(&resources, move |resources| jobs::integrate_opened(&source, &into, &options, resources)).await
        }
    }
}

async fn spooled(frame: DataFrame, resources: &Resources) -> Result<OpenSource> {
    resources.check_local("loading the result of a query")?;
    let schema = frame.schema().inner().clone();
    let streams = frame.execute_stream_partitioned().await.map_err(from_engine)?;
    Ok(spool("the query", schema, streams, resources).await?.into())
}
