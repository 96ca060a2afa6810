//! Takes a load back.

use hashdiff_core::{Error, ErrorKind, Result};
use serde::Serialize;

use super::Predicates;
use super::splice::Splice;
use crate::history::{Fate, History, LoadId};

/// What `undo` did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UndoSummary {
    /// The load that was taken back.
    pub load_id: LoadId,
    /// Whether it had been undone or replaced before, so that there was nothing to do.
    pub repeated: bool,
    /// The stored rows that were taken out.
    pub removed: u64,
    /// The rows that later loads now need instead.
    pub added: u64,
}

impl History {
    /// Removes a load as though it had never run. Changes that it made to the definition stay.
    pub fn undo(mut self, load_id: LoadId, predicates: &dyn Predicates) -> Result<UndoSummary> {
        let Some(load) = self.loads().iter().find(|load| load.id == load_id) else {
            let message = format!("{} has no load {load_id}", self.location());
            return Err(Error::new(ErrorKind::NotFound, message).with_hint("hashdiff log lists its loads"));
        };
        if load.fate != Fate::Standing {
            return Ok(UndoSummary { load_id, repeated: true, removed: 0, added: 0 });
        }
        let plan = Splice { arrival: None, retired: Some(load_id), exact: false, predicates }.plan(&self)?;
        let summary =
            UndoSummary { load_id, repeated: false, removed: plan.findings.removed, added: plan.findings.added };
        plan.apply(&mut self)?;
        self.retire(load_id, Fate::Undone);
        self.commit("undo", true)?;
        Ok(summary)
    }

    pub(super) fn retire(&mut self, load_id: LoadId, fate: Fate) {
        self.table.state.loads.iter_mut().filter(|load| load.id == load_id).for_each(|load| load.fate = fate);
        self.table.state.restatements += 1;
    }
}
