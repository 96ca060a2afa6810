//! A dimension: the versions of each key, with surrogate keys, stored as BI tools read them.
//!
//! ```text
//! history or change set ──feed──▶ changes ─┐
//!                                          ├─ plan: fold each key's fingerprints ─▶ edits ──write──▶ files
//!                          stored versions ┘
//! ```
//!
//! One fold serves every case. If the history has only been added to, it starts from the stored versions and takes
//! the new loads. Otherwise it starts from nothing and takes them all. Either way only what differs is edited.

mod compact;
mod definition;
mod donors;
mod feed;
mod fold;
mod hashes;
mod integrate;
mod options;
mod plan;
mod registry;
mod render;
mod validity;
mod verify;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use hashdiff_core::definition::Conventions;
use hashdiff_core::side::{Selected, SideRef};
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result, Time};
use serde::{Deserialize, Serialize};

pub use definition::AddedColumns;
pub use integrate::{IntegrateStatus, IntegrateSummary, Integration};
pub use options::{Deletes, IntegrateOptions, NameOptions, Scd};
pub use registry::Registration;

use crate::log::Log;
use crate::table::{State, Table, Tagger, missing};
use definition::{Columns, DimensionDefinition, Tracking};
use feed::{Position, Upstream};
use validity::flags_in;

/// What a dimension's manifest holds.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DimensionState {
    definition: DimensionDefinition,
    upstream: Upstream,
    /// The latest time that its source had spoken of.
    known_until: Option<Time>,
    /// A surrogate key above all that there have been.
    next_sk: i64,
    /// The paths of the files whose versions are all closed, and none of zero length.
    settled_files: BTreeSet<String>,
    /// The URL to which the last integration wrote its change set.
    last_output: Option<String>,
}

impl State for DimensionState {
    const KIND: &'static str = "dimension";
}

/// One version of a dimension. Later commits do not disturb it.
pub struct Dimension {
    pub(crate) table: Table<DimensionState>,
    columns: Columns,
}

impl Dimension {
    /// Opens the dimension at `location`.
    pub fn open(location: &Location, resources: &Resources) -> Result<Self> {
        Self::open_if_exists(location, resources)?.ok_or_else(|| missing(DimensionState::KIND, location))
    }

    /// Opens the dimension at `location`, unless there is no table there.
    pub fn open_if_exists(location: &Location, resources: &Resources) -> Result<Option<Self>> {
        Log::open(location)?.map(|log| Self::from_log(location, log, resources)).transpose()
    }

    /// The dimension whose log has been read.
    pub fn from_log(location: &Location, log: Log, resources: &Resources) -> Result<Self> {
        let mut table: Table<DimensionState> = Table::open(location, log, resources)?;
        let (stored, definition) = (table.data.schema().logical(), &mut table.state.definition);
        for (number, field) in definition.columns()?.kept.into_iter().zip(stored.fields()) {
            definition.source.columns[number].data_type = field.data_type().clone();
        }
        let columns = definition.columns()?;
        table.check_column_names(&columns.schema)?;
        Ok(Self::of(table, columns))
    }

    fn of(mut table: Table<DimensionState>, columns: Columns) -> Self {
        table.data = table.data.with_tagger(Tagger::new(&table.state.definition.comparison(&columns)));
        Self { table, columns }
    }

    fn create(
        location: &Location,
        definition: DimensionDefinition,
        upstream: Upstream,
        resources: &Resources,
    ) -> Result<Self> {
        let columns = definition.columns()?;
        let state = DimensionState {
            definition,
            upstream,
            known_until: None,
            next_sk: 1,
            settled_files: BTreeSet::new(),
            last_output: None,
        };
        Ok(Self::of(Table::create(location, columns.schema.clone(), state, resources)?, columns))
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        self.table.folder().location()
    }

    /// The id of the history that it follows, and the URL at which it last saw that. `None` if it is fed change sets.
    pub(crate) fn history(&self) -> Option<(&str, &str)> {
        self.position().map(|seen| (seen.id.as_str(), seen.url.as_str()))
    }

    /// The names of the key's columns.
    pub fn key_names(&self) -> Vec<String> {
        self.key().into_iter().map(|column| self.columns.schema.field(column).name().clone()).collect()
    }

    /// What it asks of a comparison with its source.
    pub fn conventions(&self) -> Conventions {
        self.table.state.definition.conventions()
    }

    /// The places of the key's columns in [`Self::rows`].
    pub(crate) fn key(&self) -> Vec<usize> {
        self.columns.with(&[Tracking::Key])
    }

    /// The places of the added columns in [`Self::rows`].
    pub fn added_columns(&self) -> AddedColumns {
        self.columns.added
    }

    /// The places in [`Self::rows`] of the source's columns, without those that it has dropped.
    pub fn source_columns(&self) -> Vec<usize> {
        let present = self.table.state.definition.source.present_at(Time::MAX).into_iter();
        present.filter_map(|number| self.columns.place_of(number)).collect()
    }

    /// Every version: the source's columns, a `COL_previous` for each of type 3, and the added columns.
    pub fn rows(&self) -> Result<SideRef> {
        self.table.data.side()
    }

    /// The versions that are open and not deleted, with the columns of [`Self::rows`].
    pub fn current(&self) -> Result<SideRef> {
        let [_, working] = self.by_class(self.table.data.every_file());
        let rows = self.table.data.side_of(&working)?;
        let is_current =
            rows.select(&[self.columns.added.is_current], self.resources(), |cells| flags_in(&cells.columns[0]))?;
        Ok(Arc::new(Selected::new(rows, is_current)))
    }

    fn position(&self) -> Option<&Position> {
        match &self.table.state.upstream {
            Upstream::History(position) => Some(position),
            Upstream::ChangeSets(_) => None,
        }
    }

    fn resources(&self) -> &Resources {
        self.table.folder().resources()
    }
}
