//! `load` and `undo`.

use hashdiff_core::definition::Names;
use hashdiff_core::source::{ReadOptions, Rejects};
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::history::{History, LoadId};
use hashdiff_store::load::{self as store, Load, LoadSummary, UndoSummary};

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
    let history = History::open_if_exists(&location, resources)?;
    let key = history
        .as_ref()
        .map_or_else(|| Names::flatten(&options.load.compare.key), |history| history.definition().key_names());
    run(&open(source, &key, &options.read, resources)?, &location, Some(history), &options.load, resources)
}

/// Like [`load`], for a source that is open already.
pub fn load_opened(
    source: &OpenSource,
    into: &str,
    options: &store::LoadOptions,
    resources: &Resources,
) -> Result<LoadSummary> {
    run(source, &Location::parse(into, resources)?, None, options, resources)
}

fn run(
    source: &OpenSource,
    location: &Location,
    mut opened: Option<Option<History>>,
    options: &store::LoadOptions,
    resources: &Resources,
) -> Result<LoadSummary> {
    let rejected_keys = source.rejects.as_deref().map(Rejects::keys);
    let load = Load { source: &source.side, rejected_keys, options, predicates: &SqlPredicates(resources) };
    // Before the commit, so that no row is passed over without a trace.
    source.rejects.as_deref().filter(|_| !options.dry_run).map_or(Ok(()), Rejects::write)?;
    retrying(resources, || {
        let history = opened.take().map_or_else(|| History::open_if_exists(location, resources), Ok)?;
        load.run(history, location, resources)
    })
}

/// Removes a load from a history as though it had never run.
pub fn undo(history: &str, load: LoadId, resources: &Resources) -> Result<UndoSummary> {
    retrying(resources, || open_history(history, resources)?.undo(load, &SqlPredicates(resources)))
}
