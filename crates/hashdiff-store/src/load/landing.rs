//! A change set that was landed as a step of its own, and remembers the snapshot that it stands for.

use arrow::datatypes::Schema;
use hashdiff_core::definition::Definition;
use hashdiff_core::side::SideRef;
use hashdiff_core::{Error, ErrorKind, Result, Time};
use serde::{Deserialize, Serialize};

use crate::history::History;

/// What a landed change set records in its schema's metadata.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landing {
    pub(super) id: String,
    history: String,
    /// The loads that the history had had, and its restatements.
    made_against: (usize, u64),
    pub(super) as_of: Option<Time>,
    pub(super) source: String,
    pub(super) source_rows: u64,
    /// The definition under which its checksums were made.
    pub(super) definition: Definition,
    pub(super) exact: bool,
}

impl Landing {
    /// The name of the metadata entry.
    pub const METADATA: &str = "hashdiff.landing";

    /// The record for changes from `history`'s live rows to a snapshot, found under `definition`.
    pub fn new(history: &History, definition: &Definition, source: &SideRef, as_of: Option<Time>, exact: bool) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            history: history.id().to_owned(),
            made_against: position(history),
            as_of,
            source: source.name().to_owned(),
            source_rows: source.rows(),
            definition: definition.clone(),
            exact,
        }
    }

    pub(super) fn of(schema: &Schema) -> Result<Option<Self>> {
        let parse = |text: &String| {
            serde_json::from_str(text)
                .map_err(|error| Error::from(error).blame(ErrorKind::BadInput, "a damaged change set"))
        };
        schema.metadata().get(Self::METADATA).map(parse).transpose()
    }

    pub(super) fn is_from(&self, history: &History) -> bool {
        self.history == history.id()
    }

    pub(super) fn check_applies(&self, history: &History, file: &str, as_of: Time) -> Result<()> {
        let message = if position(history) != self.made_against {
            format!("{} has changed since {file} was made against it", history.location())
        } else if history.latest_time().is_some_and(|latest| as_of <= latest) {
            format!("{file} was made against the latest state of {}, but is not later than that", history.location())
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Contradiction, message)
            .with_hint(format!("load {} itself, or diff it again", self.source)))
    }
}

fn position(history: &History) -> (usize, u64) {
    (history.loads().len(), history.restatements())
}
