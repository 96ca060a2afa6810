//! Opens whatever a source's name stands for.

use std::sync::Arc;

use hashdiff_core::definition::Conventions;
use hashdiff_core::side::{SideRef, project};
use hashdiff_core::source::{self, ReadOptions, Rejects};
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::AnyTable;
use hashdiff_store::dimension::Dimension;
use hashdiff_store::history::History;
use hashdiff_store::log::{Log, foreign};
use hashdiff_store::table::kind_of;

/// A source that is ready to be read.
#[derive(Clone)]
#[non_exhaustive]
pub struct OpenSource {
    /// Its rows. Those of a history or dimension are the live ones.
    pub side: SideRef,
    /// The history that it is, if it is one.
    pub history: Option<Arc<History>>,
    /// The dimension that it is, if it is one.
    pub dimension: Option<Arc<Dimension>>,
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
        Self { side, history: None, dimension: None, rejects: None }
    }
}

impl OpenSource {
    /// Those of the history or dimension that it is.
    pub(crate) fn conventions(&self) -> Conventions {
        let of_history = self.history.as_ref().map(|history| Conventions::of(history.definition(), |_| true));
        of_history.or_else(|| self.dimension.as_deref().map(Dimension::conventions)).unwrap_or_default()
    }
}

/// Opens a file, folder, glob, Delta table, history, dimension or PostgreSQL table. `key` helps to find a text file's header.
pub fn open(name: &str, key: &[String], options: &ReadOptions, resources: &Resources) -> Result<OpenSource> {
    options.check_spares(name, resources)?;
    open_found(name, delta_log(name, resources)?, key, options, resources)
}

/// Like [`open`], given what [`delta_log`] found.
pub(crate) fn open_found(
    name: &str,
    delta: Option<(Location, Log)>,
    key: &[String],
    options: &ReadOptions,
    resources: &Resources,
) -> Result<OpenSource> {
    let Some((location, log)) = delta else {
        let opened = source::open(name, key, options, resources)?;
        return Ok(OpenSource { rejects: opened.rejects.map(Arc::new), ..opened.side.into() });
    };
    if kind_of(&log).is_none() {
        return Ok(foreign::open(&location, &log, resources)?.into());
    }
    match AnyTable::from_log(&location, log, resources)? {
        AnyTable::Dimension(dimension) => {
            let side = project(dimension.current()?, &dimension.source_columns());
            Ok(OpenSource { dimension: Some(dimension.into()), ..side.into() })
        }
        AnyTable::History(history) => {
            let side = history.latest()?;
            Ok(OpenSource { history: Some(history.into()), ..side.into() })
        }
    }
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
