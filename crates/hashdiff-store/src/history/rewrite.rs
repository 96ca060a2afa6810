//! Adds rows to a history and takes them out, keeping track of which are live.

use std::sync::Arc;

use arrow::array::{FixedSizeBinaryArray, Int64Array};
use arrow::buffer::BooleanBuffer;
use hashdiff_core::diff::{Change, Changes};
use hashdiff_core::side::{Rows, Selected, SideRef, joined};
use hashdiff_core::{Result, Time, system};

use super::{History, LoadId};
use crate::table::{FileRecord, FileSet, FileSetWriter};

/// Writes new rows. Live ones get files of their own, so that a load never opens the others.
pub(crate) struct Appender {
    live: FileSetWriter,
    dead: FileSetWriter,
    /// Files of live rows and of others that a cluster wrote.
    adopted: [Vec<FileRecord>; 2],
}

impl Appender {
    pub(crate) fn new(history: &History) -> Result<Self> {
        Self::to(&history.table.data, &Self::scanned_columns(history))
    }

    pub(crate) fn to(data: &FileSet, scanned: &[usize]) -> Result<Self> {
        Ok(Self { live: data.writer(scanned)?, dead: data.writer(scanned)?, adopted: Default::default() })
    }

    /// The columns that every load reads.
    pub(crate) fn scanned_columns(history: &History) -> Vec<usize> {
        let added = history.system_columns();
        [history.definition().key(), vec![added.checksum, added.as_of, added.load_id]].concat()
    }

    /// Writes a snapshot's changes, whose first `width` columns are the user's.
    pub(crate) fn write_changes(&self, changes: &Changes, width: usize, time: Time, load: LoadId) -> Result<()> {
        let values = changes.values.rows.project(&(0..width).collect::<Vec<_>>());
        let (times, loads) = (vec![time.0; changes.len()], vec![load.0 as i64; changes.len()]);
        let rows = Self::stamp(values, changes.kinds(), &changes.values.checksums, times, loads);
        self.write(&rows, !changes.are_deletes())
    }

    /// Takes over what [`Self::close`] gave elsewhere.
    pub(crate) fn adopt(&mut self, files: [Vec<FileRecord>; 2]) {
        self.adopted.iter_mut().zip(files).for_each(|(adopted, files)| adopted.extend(files));
    }

    /// Completes the files of live rows, and those of others.
    pub(crate) fn close(self) -> Result<[Vec<FileRecord>; 2]> {
        let (live_files, dead_files) = std::thread::scope(|scope| {
            let dead = scope.spawn(|| self.dead.finish());
            (self.live.finish(), dead.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let [live, dead] = self.adopted;
        Ok([[live_files?, live].concat(), [dead_files?, dead].concat()])
    }

    /// The user's `values` with the columns that a history adds.
    pub(crate) fn stamp(
        mut values: Rows,
        changes: impl Iterator<Item = Change>,
        checksums: &FixedSizeBinaryArray,
        times: Vec<i64>,
        loads: Vec<i64>,
    ) -> Rows {
        let loads = Arc::new(Int64Array::from(loads));
        values.columns.extend([
            system::change_column(changes),
            system::checksum_column(checksums),
            Time::column(times),
            loads,
        ]);
        values
    }

    pub(crate) fn write(&self, rows: &Rows, are_live: bool) -> Result<()> {
        if are_live { &self.live } else { &self.dead }.write(rows)
    }

    pub(crate) fn write_mixed(&self, rows: &Rows, live: &BooleanBuffer) -> Result<()> {
        match live.count_set_bits() {
            0 => self.write(rows, false),
            count if count == rows.len() => self.write(rows, true),
            _ => self.write(&rows.filter(live)?, true).and_then(|()| self.write(&rows.filter(&!live)?, false)),
        }
    }

    /// Writes all of `rows`, each batch through `transform`. `live` has a bit for each.
    pub(crate) fn copy(
        &self,
        history: &History,
        rows: &SideRef,
        live: &BooleanBuffer,
        transform: impl Fn(Rows) -> Result<Rows> + Sync,
    ) -> Result<()> {
        let copy_part = |part| {
            rows.read(part, &rows.all_columns(), history.resources(), |first, rows| {
                self.write_mixed(&transform(rows.clone())?, &live.slice(first as usize, rows.len()))
            })
        };
        rows.each_part("rewriting", history.resources(), copy_part).map(drop)
    }

    /// Writes the rows of some of `data`'s files again, but for those that are not to `stay`.
    /// The bitmaps cover all of its rows.
    pub(crate) fn copy_files(
        &self,
        history: &History,
        data: &FileSet,
        files: &[usize],
        stay: &BooleanBuffer,
        live: &BooleanBuffer,
    ) -> Result<()> {
        let (stay, live) = (data.bits_of(files, stay), data.bits_of(files, live));
        let live = stay.set_indices().map(|row| live.value(row)).collect();
        self.copy(history, &(Arc::new(Selected::new(data.side_of(files)?, stay)) as SideRef), &live, Ok)
    }

    /// Adds the written files to the history in place of those numbered `replaced`. `live` says which of the
    /// rows that it had before are live now.
    pub(crate) fn finish(self, history: &mut History, live: &BooleanBuffer, replaced: &[usize]) -> Result<()> {
        let [live_files, dead_files] = self.close()?;
        let data = &mut history.table.data;
        let spans = data.spans();
        let mut bits: Vec<_> = (0..spans.len())
            .filter(|file| replaced.binary_search(file).is_err())
            .map(|file| spans.slice(file, live))
            .collect();
        bits.extend(live_files.iter().map(|file| BooleanBuffer::new_set(file.rows as usize)));
        bits.extend(dead_files.iter().map(|file| BooleanBuffer::new_unset(file.rows as usize)));
        data.remove(replaced)?;
        data.extend(live_files.into_iter().chain(dead_files));
        history.set_liveness(joined(&bits), Vec::new());
        Ok(())
    }
}
