//! Merges a dimension's small files, keeping the settled ones apart from those that integrations read.

use arrow::buffer::BooleanBuffer;
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};

use super::write::Written;
use super::{Dimension, DimensionState};
use crate::compact::{Choice, Compactable, Occasion, small_files};
use crate::table::Table;

impl Dimension {
    /// The settled ones among `files`, and the working ones.
    pub(crate) fn by_class(&self, files: impl IntoIterator<Item = usize>) -> Choice {
        let is_settled = |&file: &usize| self.table.state.settled_files.contains(&self.table.data.files()[file].path);
        let (settled, working) = files.into_iter().partition(is_settled);
        [settled, working]
    }

    /// Writes some files again, without the rows that are not to `stay`.
    pub(crate) fn rewrite_files(&mut self, choice: &Choice, stay: &BooleanBuffer) -> Result<()> {
        let scanned = self.table.state.definition.scanned(&self.columns);
        let [settled, working] = choice.each_ref().map(|files| self.table.data.copy(files, stay, &scanned));
        let mut replaced = choice.concat();
        replaced.sort_unstable();
        self.replace_files(Written { replaced, settled: settled?, working: working? })
    }
}

impl Compactable for Dimension {
    type State = DimensionState;

    fn reopen(location: &Location, resources: &Resources) -> Result<Self> {
        Self::open(location, resources)
    }

    fn table(&self) -> &Table<DimensionState> {
        &self.table
    }

    fn choose(&self, occasion: Occasion) -> Result<Choice> {
        let files = self.table.data.files();
        Ok(self.by_class(0..files.len()).map(|class| small_files(files, class, occasion)))
    }

    fn rewrite(mut self, choice: &Choice) -> Result<()> {
        self.rewrite_files(choice, &self.table.data.every_row())?;
        self.table.commit("compact", false)
    }
}
