//! A history: every change that its loads have brought, in Persistent Staging.

mod compact;
mod echoes;
mod index;
mod record;
mod redefine;
mod rewrite;
mod timeline;
mod verify;
mod views;

use std::sync::{Arc, OnceLock};

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashdiff_checksum::Algorithm;
use hashdiff_core::definition::Definition;
use hashdiff_core::diff::KnownPart;
use hashdiff_core::side::SideRef;
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result, Time, system};
use serde::{Deserialize, Serialize};

pub use record::{Fate, LoadId, LoadRecord, Mode};
pub(crate) use rewrite::Appender;
pub use views::LiveRows;

use crate::log::Log;
use crate::table::{FileRecord, State, Table, Tagger, missing};

/// What a history's manifest holds.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HistoryState {
    pub(crate) definition: Definition,
    pub(crate) loads: Vec<LoadRecord>,
    /// How often stored rows have been taken back or stored differently, and not just added to.
    pub(crate) restatements: u64,
    pub(crate) echoes: Vec<FileRecord>,
    pub(crate) index: Option<String>,
    /// The superseded rows that loads have had to skip since they were last moved away from the live ones.
    #[serde(default)]
    skipped: u64,
}

impl State for HistoryState {
    const KIND: &'static str = "history";

    fn private_files(&self) -> Vec<&str> {
        self.echoes.iter().map(|file| file.path.as_str()).chain(self.index.as_deref()).collect()
    }
}

/// The places of the columns that a history adds after the user's.
#[derive(Clone, Copy, Debug)]
pub struct SystemColumns {
    /// `_change`.
    pub change: usize,
    /// `_checksum`.
    pub checksum: usize,
    /// `_as_of`.
    pub as_of: usize,
    /// `_load_id`.
    pub load_id: usize,
}

/// Which rows are live, and which parts of the last snapshot they came from.
#[derive(Clone)]
pub(crate) struct Liveness {
    /// A bit for each stored row: whether it is its key's latest, and not a delete.
    pub(crate) rows: BooleanBuffer,
    pub(crate) known_parts: Vec<KnownPart>,
}

/// One version of a history. Later commits do not disturb it.
pub struct History {
    pub(crate) table: Table<HistoryState>,
    liveness: OnceLock<Liveness>,
}

impl History {
    /// Opens the history at `location`.
    pub fn open(location: &Location, resources: &Resources) -> Result<Self> {
        Self::open_if_exists(location, resources)?.ok_or_else(|| missing(HistoryState::KIND, location))
    }

    /// Opens the history at `location`, unless there is no table there.
    pub fn open_if_exists(location: &Location, resources: &Resources) -> Result<Option<Self>> {
        Log::open(location)?.map(|log| Self::from_log(location, log, resources)).transpose()
    }

    /// The history whose log has been read.
    pub fn from_log(location: &Location, log: Log, resources: &Resources) -> Result<Self> {
        let mut table: Table<HistoryState> = Table::open(location, log, resources)?;
        for (column, field) in table.state.definition.columns.iter_mut().zip(table.data.schema().logical().fields()) {
            column.data_type = field.data_type().clone();
        }
        table.check_column_names(&schema_for(&table.state.definition))?;
        Ok(Self::of(table))
    }

    fn of(mut table: Table<HistoryState>) -> Self {
        table.data = table.data.with_tagger(Tagger::new(&table.state.definition.comparison()));
        Self { table, liveness: OnceLock::new() }
    }

    pub(crate) fn create(location: &Location, definition: Definition, resources: &Resources) -> Result<Self> {
        let schema = schema_for(&definition);
        let state = HistoryState {
            definition,
            loads: Vec::new(),
            restatements: 0,
            echoes: Vec::new(),
            index: None,
            skipped: 0,
        };
        Table::create(location, schema, state, resources).map(Self::of)
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        self.table.folder().location()
    }

    /// What tells it from a history that is made in its place.
    pub fn id(&self) -> &str {
        self.table.id()
    }

    /// Its columns, and how they are compared.
    pub fn definition(&self) -> &Definition {
        &self.table.state.definition
    }

    /// Every load in the order of their ids, undone and replaced ones too.
    pub fn loads(&self) -> &[LoadRecord] {
        &self.table.state.loads
    }

    /// The loads whose changes it holds.
    pub(crate) fn standing_loads(&self) -> impl Iterator<Item = &LoadRecord> {
        self.loads().iter().filter(|load| load.fate == Fate::Standing)
    }

    /// The latest time that a standing load speaks of.
    pub fn latest_time(&self) -> Option<Time> {
        self.standing_loads().filter_map(|load| load.latest).max()
    }

    /// A number that grows whenever rows are taken back, stored differently or added before their key's latest.
    /// While it stays the same, the history has only had rows added at the end of each key's timeline.
    pub(crate) fn restatements(&self) -> u64 {
        self.table.state.restatements
    }

    /// The places of the added columns in [`Self::rows`].
    pub fn system_columns(&self) -> SystemColumns {
        let width = self.definition().columns.len();
        SystemColumns { change: width, checksum: width + 1, as_of: width + 2, load_id: width + 3 }
    }

    /// Every stored row, with the user's columns and then the added ones.
    pub fn rows(&self) -> Result<SideRef> {
        self.table.data.side()
    }

    pub(crate) fn resources(&self) -> &Resources {
        self.table.folder().resources()
    }

    pub(crate) fn liveness(&self) -> Result<&Liveness> {
        if let Some(liveness) = self.liveness.get() {
            return Ok(liveness);
        }
        let liveness = match index::read(self) {
            Some(liveness) => liveness,
            None => Liveness { rows: timeline::live_at(self, &self.rows()?, Time::MAX)?, known_parts: Vec::new() },
        };
        Ok(self.liveness.get_or_init(|| liveness))
    }

    pub(crate) fn set_liveness(&mut self, rows: BooleanBuffer, known_parts: Vec<KnownPart>) {
        self.liveness = Liveness { rows, known_parts }.into();
    }

    /// Makes the changes visible, all at once.
    pub(crate) fn commit(mut self, operation: &str, changes_rows: bool) -> Result<()> {
        self.table.state.index = Some(index::write(&self)?);
        self.table.commit(operation, changes_rows)
    }
}

/// The algorithm for comparing stored versions. A narrow one would merge those that an exact load told apart.
pub(crate) fn wide_enough(algorithm: Algorithm) -> Algorithm {
    match algorithm {
        Algorithm::Crc32 | Algorithm::Crc64 => Algorithm::Xxh3,
        wide => wide,
    }
}

fn schema_for(definition: &Definition) -> SchemaRef {
    let added = [
        (system::CHANGE, DataType::Utf8),
        (system::CHECKSUM, DataType::Binary),
        (system::AS_OF, Time::data_type()),
        (system::LOAD_ID, DataType::Int64),
    ];
    let added = added.map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)));
    Arc::new(Schema::new(definition.schema().fields().iter().cloned().chain(added).collect::<Vec<_>>()))
}
