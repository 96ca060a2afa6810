//! The ways to read a history.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, TimestampMicrosecondArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use hashdiff_core::diff::Change;
use hashdiff_core::parquet::RowGroup;
use hashdiff_core::side::{Parts, Selected, SideRef, bind, joined, project, with_columns};
use hashdiff_core::{Result, Time, system};

use super::{History, timeline};
use crate::bits::among;

/// The rows that were live at some time, with all of the history's columns.
pub struct LiveRows {
    rows: Arc<Selected>,
    /// The files that hold any, how the rows of those are numbered, and how the rows of all are.
    files: Vec<usize>,
    opened: Parts,
    all: Parts,
}

impl LiveRows {
    pub(crate) fn new(history: &History, live: &BooleanBuffer) -> Result<Self> {
        let data = &history.table.data;
        let (all, files) = (data.spans(), data.files_with(live));
        let rows = Arc::new(Selected::new(data.side_of(&files)?, data.bits_of(&files, live)));
        Ok(Self { rows, opened: Parts::new(files.iter().map(|&file| all.rows_in(file))), files, all })
    }

    /// The rows.
    pub fn side(&self) -> SideRef {
        self.rows.clone()
    }

    /// The ids among all stored rows of the rows with these ascending ids here.
    pub(crate) fn stored_ids(&self, ids: &[u64]) -> Vec<u64> {
        let stored = |id: u64| {
            let file = self.opened.part_of(id);
            self.all.range(self.files[file]).start + id - self.opened.range(file).start
        };
        self.rows.original_ids(ids).into_iter().map(stored).collect()
    }
}

impl History {
    /// The rows that were live once every change up to `time` had happened.
    pub fn live_at(&self, time: Time) -> Result<LiveRows> {
        LiveRows::new(self, &self.live_among(&self.table.data.every_row(), time)?)
    }

    /// Those of some stored rows that were live at `time`. They must be all or none of each key's.
    pub(crate) fn live_among(&self, rows: &BooleanBuffer, time: Time) -> Result<BooleanBuffer> {
        if self.latest_time().is_none_or(|latest| latest <= time) {
            return Ok(rows & &self.liveness()?.rows);
        }
        Ok(among(rows, &timeline::live_at(self, &self.table.data.selected(rows)?, time)?))
    }

    /// The live rows, with only the user's columns.
    pub fn latest(&self) -> Result<SideRef> {
        self.as_of(Time::MAX)
    }

    /// The rows that were live at `time`, without the columns that were dropped by then.
    pub fn as_of(&self, time: Time) -> Result<SideRef> {
        Ok(project(self.live_at(time)?.side(), &self.definition().present_at(time)))
    }

    /// The rows of the last load that stands: its Landing table.
    pub fn last_landed(&self) -> Result<SideRef> {
        let last = self.standing_loads().last().map_or(0, |load| load.id.0 as i64);
        Ok(self.rows_of_loads(&self.table.data.every_file(), last..=last)?.0)
    }

    /// The rows that some loads have in some files, and the row group of each of their parts. Statistics spare
    /// reading nearly all others.
    pub(crate) fn rows_of_loads(
        &self,
        files: &[usize],
        loads: RangeInclusive<i64>,
    ) -> Result<(SideRef, Vec<RowGroup>)> {
        let (data, added, resources) = (&self.table.data, self.system_columns(), self.resources());
        let rows = data.side_of(files)?;
        let row_groups: Vec<RowGroup> = data.row_groups_of(files)?.into_iter().map(|(_, group)| group).collect();
        let wanted = rows.each_part("reading", resources, |part| {
            let length = rows.parts().rows_in(part);
            Ok(match row_groups[part].bounds(system::LOAD_ID) {
                Some((least, most)) if loads.contains(&least) && loads.contains(&most) => {
                    BooleanBuffer::new_set(length)
                }
                Some((least, most)) if most < *loads.start() || least > *loads.end() => {
                    BooleanBuffer::new_unset(length)
                }
                _ => {
                    let mut bits = Vec::new();
                    rows.read(part, &[added.load_id], resources, |_, cells| {
                        bits.push(
                            system::integers_in(&cells.columns[0])?.iter().map(|load| loads.contains(load)).collect(),
                        );
                        Ok(())
                    })?;
                    joined(&bits)
                }
            })
        })?;
        Ok((Arc::new(Selected::new(rows, joined(&wanted))), row_groups))
    }

    /// Every row as an SCD2 version: the user's columns, `_valid_from`, `_valid_to`, `_is_current`,
    /// `_is_deleted`, `_change`, `_checksum` and `_load_id`.
    pub fn versions(&self) -> Result<SideRef> {
        self.versions_of(self.rows()?)
    }

    /// Like [`Self::versions`], for a selection from [`Self::rows`] that has all or none of each key's rows.
    pub fn versions_of(&self, rows: SideRef) -> Result<SideRef> {
        let added = self.system_columns();
        let ends = timeline::ends(self, &rows)?;
        let is_closed = BooleanBuffer::collect_bool(ends.len(), |row| ends[row] != Time::MAX.0);
        let is_deleted = rows.select(&[added.change], self.resources(), |cells| {
            Ok(system::changes_in(&cells.columns[0])?.into_iter().map(|change| change == Change::Delete).collect())
        })?;
        let flags = |bits: BooleanBuffer| Arc::new(BooleanArray::new(bits, None)) as ArrayRef;
        let derived = RecordBatch::try_from_iter_with_nullable([
            (
                system::VALID_TO,
                Time::column(TimestampMicrosecondArray::new(ends.into(), Some(NullBuffer::new(is_closed.clone())))),
                true,
            ),
            (system::IS_CURRENT, flags(!&(&is_closed | &is_deleted)), false),
            (system::IS_DELETED, flags(is_deleted), false),
        ])?;
        let rows = with_columns(rows, derived);
        let first_derived = added.load_id + 1;
        let order = (0..added.change).chain([added.as_of]).chain(first_derived..first_derived + 3).chain([
            added.change,
            added.checksum,
            added.load_id,
        ]);
        let order: Vec<usize> = order.collect();
        let mut fields = rows.schema().project(&order)?.fields().to_vec();
        fields[added.change] = Arc::new(fields[added.change].as_ref().clone().with_name(system::VALID_FROM));
        bind(rows, Arc::new(arrow::datatypes::Schema::new(fields)), &order.into_iter().map(Some).collect::<Vec<_>>())
    }
}
