//! Echoes: rows of partial loads and feeds that changed nothing, remembered as key, time and load.
//!
//! Such a row said what its key was at its time. If late data or an undo changes what came before, it becomes
//! a change after all. A snapshot needs no echoes, since it spoke of every key.

use std::sync::Arc;

use hashdiff_core::Result;
use hashdiff_core::definition::Definition;

use super::{History, schema_for};
use crate::stored::StoredSchema;
use crate::table::{FileSet, Tagger};

impl History {
    /// The key's columns, `_as_of` and `_load_id` of every echo, those of undone loads too.
    pub(crate) fn echoes(&self) -> Result<FileSet> {
        let (definition, files) = (self.definition(), self.table.state.echoes.clone());
        let mut tagger = Tagger::new(&definition.comparison());
        tagger.columns = (0..tagger.columns.len()).collect();
        Ok(FileSet::new(self.table.folder(), "_hashdiff/echoes-", echo_schema(definition)?, files).with_tagger(tagger))
    }

    pub(crate) fn set_echoes(&mut self, echoes: &FileSet) {
        self.table.state.echoes = echoes.files().to_vec();
    }
}

fn echo_schema(definition: &Definition) -> Result<Arc<StoredSchema>> {
    let width = definition.columns.len();
    let columns = [definition.key(), vec![width + 2, width + 3]].concat();
    Ok(Arc::new(StoredSchema::new(Arc::new(schema_for(definition).project(&columns)?))?))
}
