//! A table that may be a history or a dimension, for the jobs that take either.

use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};

use crate::compact::{self, CompactOptions, CompactSummary, Occasion};
use crate::dimension::{Dimension, DimensionState};
use crate::history::History;
use crate::log::Log;
use crate::table::{State, kind_of, missing};
use crate::verify::Verification;

/// One of hashdiff's tables.
pub enum AnyTable {
    /// A history.
    History(Box<History>),
    /// A dimension.
    Dimension(Box<Dimension>),
}

impl AnyTable {
    /// Opens the history or dimension at `location`.
    pub fn open(location: &Location, resources: &Resources) -> Result<Self> {
        let log = Log::open(location)?.ok_or_else(|| missing("history or dimension", location))?;
        Self::from_log(location, log, resources)
    }

    /// The table whose log has been read.
    pub fn from_log(location: &Location, log: Log, resources: &Resources) -> Result<Self> {
        Ok(match kind_of(&log) {
            Some(DimensionState::KIND) => Self::Dimension(Dimension::from_log(location, log, resources)?.into()),
            _ => Self::History(History::from_log(location, log, resources)?.into()),
        })
    }

    /// [`History::verify`] or [`Dimension::verify`].
    pub fn verify(&self) -> Result<Verification> {
        match self {
            Self::History(history) => history.verify(),
            Self::Dimension(dimension) => dimension.verify(),
        }
    }

    /// Merges its small files and removes unreferenced ones. Fails with
    /// [`Conflict`](hashdiff_core::ErrorKind::Conflict) if another writer commits first.
    pub fn compact(self, options: &CompactOptions) -> Result<CompactSummary> {
        match self {
            Self::History(history) => compact::run(*history, Occasion::Request, options),
            Self::Dimension(dimension) => compact::run(*dimension, Occasion::Request, options),
        }
    }
}
