//! Opens whatever a source's name stands for.

use std::sync::Arc;

use hashdiff_core::side::SideRef;
use hashdiff_core::source::{self, ReadOptions, Rejects};
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::history::History;
use hashdiff_store::log::Log;
use hashdiff_store::{foreign, table};

/// A source that is ready to be read.
#[derive(Clone)]
#[non_exhaustive]
pub struct OpenSource {
    /// Its rows. Those of a history are the live ones.
    pub side: SideRef,
    /// The history that it is, if it is one.
    pub history: Option<Arc<History>>,
    /// The rows that `--max-rejects` set aside.
    pub rejects: Option<Arc<Rejects>>,
}

impl std::fmt::Debug for OpenSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.side.name())
    }
}

impl From<SideRef> for OpenSource {
    fn from(side: SideRef) -> Self {
        Self { side, history: None, rejects: None }
    }
}

/// Opens a file, folder, glob, Delta table, history or PostgreSQL table. `key` helps to find a text file's header.
pub fn open(name: &str, key: &[String], options: &ReadOptions, resources: &Resources) -> Result<OpenSource> {
    let Some((location, log)) = delta_log(name, resources)? else {
        let opened = source::open(name, key, options, resources)?;
        return Ok(OpenSource { side: opened.side, history: None, rejects: opened.rejects.map(Arc::new) });
    };
    if table::kind_of(&log).is_none() {
        return Ok(foreign::open(&location, &log, resources)?.into());
    }
    let history = History::from_log(&location, log, resources)?;
    Ok(OpenSource { side: history.latest()?, history: Some(Arc::new(history)), rejects: None })
}

/// Opens the history at a path or URL.
pub fn open_history(name: &str, resources: &Resources) -> Result<History> {
    History::open(&Location::parse(name, resources)?, resources)
}

/// The log of the Delta table that `name` is, if it is one.
pub(crate) fn delta_log(name: &str, resources: &Resources) -> Result<Option<(Location, Log)>> {
    let is_url = name.contains("://") && !source::postgres::is_url(name);
    if !is_url && !std::path::Path::new(name).is_dir() {
        return Ok(None);
    }
    let location = Location::parse(name, resources)?;
    Ok(Log::open(&location)?.map(|log| (location, log)))
}
