//! Which of a history's files are worth writing again.

use arrow::buffer::BooleanBuffer;
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};

use super::{Appender, History, HistoryState};
use crate::compact::{Choice, Compactable, Occasion, is_small, small_files};
use crate::table::Table;

/// Files are written again once loads have skipped this many times their rows.
const REWRITE_COST: u64 = 6;
/// Or this many, if half of their rows are superseded, since every query of the live rows decodes those too.
const SPARSE_REWRITE_COST: u64 = 2;
/// A commit costs about as much as skipping this many batches.
const COMMIT_BATCHES: u64 = 8;

/// A file's rows, by whether loads need them.
#[derive(Clone, Copy)]
struct Census {
    live: u64,
    others: u64,
}

impl Census {
    fn is_mixed(self) -> bool {
        self.live > 0 && self.others > 0
    }
}

impl History {
    fn census(&self) -> Result<Vec<Census>> {
        let (spans, live) = (self.table.data.spans(), &self.liveness()?.rows);
        let of_file = |file| {
            let live = spans.slice(file, live).count_set_bits() as u64;
            Census { live, others: spans.rows_in(file) as u64 - live }
        };
        Ok((0..spans.len()).map(of_file).collect())
    }

    /// Commits a load, and then does any upkeep that is due.
    pub(crate) fn commit_load(mut self) -> Result<()> {
        let superseded: u64 = self.census()?.iter().filter(|file| file.is_mixed()).map(|file| file.others).sum();
        self.table.state.skipped += superseded;
        crate::compact::with_upkeep(self, |history| history.commit("load", true))
    }

    /// Writes some of the data files and of the echo files again, without the rows that are not to stay.
    pub(crate) fn rewrite_files(&mut self, [files, echo_files]: &Choice, stay: &[BooleanBuffer; 2]) -> Result<()> {
        let (appender, live) = (Appender::new(self)?, self.liveness()?.rows.clone());
        appender.copy_files(self, &self.table.data, files, &stay[0], &live)?;
        appender.finish(self, &live, files)?;
        let mut echoes = self.echoes()?;
        let written = echoes.copy(echo_files, &stay[1], &[])?;
        echoes.remove(echo_files)?;
        echoes.extend(written);
        self.set_echoes(&echoes);
        Ok(())
    }
}

impl Compactable for History {
    type State = HistoryState;

    fn reopen(location: &Location, resources: &Resources) -> Result<Self> {
        Self::open(location, resources)
    }

    fn table(&self) -> &Table<HistoryState> {
        &self.table
    }

    /// Data files, and echo files.
    fn choose(&self, occasion: Occasion) -> Result<Choice> {
        let (files, census, state) = (self.table.data.files(), self.census()?, &self.table.state);
        let (all, is_mixed) = (0..files.len(), |file: usize| census[file].is_mixed());
        let mixed_rows: u64 = all.clone().filter(|&file| is_mixed(file)).map(|file| files[file].rows).sum();
        let superseded: u64 = census.iter().filter(|file| file.is_mixed()).map(|file| file.others).sum();
        let cost = mixed_rows * if superseded * 2 >= mixed_rows { SPARSE_REWRITE_COST } else { REWRITE_COST };
        let is_due = state.skipped >= cost.max(COMMIT_BATCHES * self.resources().batch_rows() as u64);
        let (live, others): (Vec<usize>, _) = all.partition(|&file| census[file].live > 0);
        let mut data = match occasion {
            Occasion::Request if mixed_rows > 0 => {
                (0..files.len()).filter(|&file| is_mixed(file) || is_small(&files[file])).collect()
            }
            _ if mixed_rows > 0 && is_due => {
                let live = live.into_iter().filter(|&file| is_mixed(file) || is_small(&files[file]));
                live.chain(small_files(files, others, occasion)).collect()
            }
            _ => [live, others].map(|class| small_files(files, class, occasion)).concat(),
        };
        data.sort_unstable();
        Ok([data, small_files(&state.echoes, 0..state.echoes.len(), occasion)])
    }

    fn rewrite(mut self, choice: &Choice) -> Result<()> {
        let known_parts = self.liveness()?.known_parts.clone();
        self.rewrite_files(choice, &[self.table.data.every_row(), self.echoes()?.every_row()])?;
        // The same rows are live, wherever they now are.
        self.set_liveness(self.liveness()?.rows.clone(), known_parts);
        if !self.census()?.into_iter().any(Census::is_mixed) {
            self.table.state.skipped = 0;
        }
        self.commit("compact", false)
    }
}
