//! `load` and `undo`.

use hashdiff_core::definition::{CompareOptions, Names};
use hashdiff_core::side::SideRef;
use hashdiff_core::source::{ReadOptions, Rejects};
use hashdiff_core::storage::Location;
use hashdiff_core::{ErrorKind, Resources, Result};
use hashdiff_store::history::{History, LoadId};
use hashdiff_store::load::{self as store, Load, LoadSummary, UndoSummary};

use super::dated::by_time;
use super::{OpenSource, SqlPredicates, open, open_history, retrying};

/// Everything that a load can be told, apart from its source and its history.
#[derive(clap::Args, Clone, Debug, Default)]
#[group(skip)]
#[command(about = None, long_about = None)]
pub struct LoadOptions {
    /// What is loaded, and how.
    #[command(flatten)]
    pub load: store::LoadOptions,
    /// How the source is read.
    #[command(flatten)]
    pub read: ReadOptions,
}

/// Lands a source's changes and adds them to the history at `into`, which is made if there is none.
pub fn load(source: &str, into: &str, options: &LoadOptions, resources: &Resources) -> Result<LoadSummary> {
    let location = Location::parse(into, resources)?;
    let history = retrying(resources, || History::open_if_exists(&location, resources))?;
    let key = key_names(history.as_ref(), &options.load.compare);
    let loaded =
        run(&open(source, &key, &options.read, resources)?, &location, Some(history), &options.load, resources);
    loaded.map_err(|error| match error.kind() {
        ErrorKind::DuplicateKey if by_time(source, resources).is_ok_and(|snapshots| snapshots.len() > 1) => {
            let hint =
                format!("if each dated file is a snapshot, use --backfill; else {}", error.hint().unwrap_or_default());
            error.with_hint(hint)
        }
        _ => error,
    })
}

/// Like [`load`], for a source that is open already.
pub(crate) fn load_opened(
    source: &OpenSource,
    into: &str,
    options: &store::LoadOptions,
    resources: &Resources,
) -> Result<LoadSummary> {
    run(source, &Location::parse(into, resources)?, None, options, resources)
}

/// The history's key, or that which its first load gives.
pub(super) fn key_names(history: Option<&History>, options: &CompareOptions) -> Vec<String> {
    history.map_or_else(|| Names::flatten(&options.key), |history| history.definition().key_names())
}

fn run(
    source: &OpenSource,
    location: &Location,
    opened: Option<Option<History>>,
    options: &store::LoadOptions,
    resources: &Resources,
) -> Result<LoadSummary> {
    let rejects = source.rejects.as_deref();
    // Before the commit, so that no row is passed over without a trace.
    rejects.filter(|_| !options.dry_run).map_or(Ok(()), Rejects::write)?;
    commit(&source.side, rejects, location, opened, options, resources)
}

/// Loads `source`. `opened` is what has just been found at `location`, if anything has looked.
pub(super) fn commit(
    source: &SideRef,
    rejects: Option<&Rejects>,
    location: &Location,
    mut opened: Option<Option<History>>,
    options: &store::LoadOptions,
    resources: &Resources,
) -> Result<LoadSummary> {
    let load =
        Load { source, rejected_keys: rejects.map(Rejects::keys), options, predicates: &SqlPredicates(resources) };
    retrying(resources, || {
        let history = opened.take().map_or_else(|| History::open_if_exists(location, resources), Ok)?;
        load.run(history, location, resources)
    })
}

/// Removes a load from a history as though it had never run.
pub fn undo(history: &str, load: LoadId, resources: &Resources) -> Result<UndoSummary> {
    retrying(resources, || open_history(history, resources)?.undo(load, &SqlPredicates(resources)))
}
