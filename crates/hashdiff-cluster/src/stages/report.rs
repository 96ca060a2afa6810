//! What a diff's tasks tell the client: frames, in the one column of the job's result.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, LargeBinaryArray, RecordBatch, UInt64Array};
use arrow::compute::{cast, filter_record_batch, not};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use hashdiff_core::diff::{Changes, Counts, NO_ROW, Repeats, Version};
use hashdiff_core::side::Rows;
use hashdiff_core::{Result, system, wire};
use serde::{Deserialize, Serialize};

use super::Task;

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// What one task of the second stage saw of the earlier side and the later, and how many rows it asked for.
    Matched {
        rows: [u64; 2],
        verdicts: u64,
        repeats: [Repeats; 2],
    },
    /// How many rows one task of the last stage was asked for, and what they were.
    Taken {
        verdicts: u64,
        counts: Counts,
    },
    /// The frame's body has ids in the earlier side.
    Updated,
    Deleted,
    /// The frame's body is [`Carried`] rows.
    Rows {
        from_old: bool,
    },
    /// A consignment's receipt.
    Stored(String),
}

pub(super) fn schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("report", DataType::LargeBinary, false)]))
}

pub(super) fn send(task: &Task<'_>, report: &Report, body: &[u8]) -> Result<()> {
    send_frame(task, &wire::frame(report, body)?)
}

pub(super) fn send_frame(task: &Task<'_>, frame: &[u8]) -> Result<()> {
    (task.send)(RecordBatch::try_new(schema(), vec![Arc::new(LargeBinaryArray::from_iter_values([frame]))])?)
}

pub(super) fn send_ids(task: &Task<'_>, report: &Report, ids: &[u64]) -> Result<()> {
    let bytes = |ids: &[u64]| ids.iter().flat_map(|id| id.to_le_bytes()).collect::<Vec<_>>();
    ids.chunks(1 << 20).try_for_each(|ids| send(task, report, &bytes(ids)))
}

pub(crate) fn ids_in(body: &[u8]) -> impl Iterator<Item = u64> {
    body.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes))
}

/// Changes as a batch: a side's columns, then the checksum, the old id and the new id.
pub(crate) struct Carried(pub(crate) RecordBatch);

impl Carried {
    pub(crate) fn schema(side: &Schema) -> SchemaRef {
        let added = [("checksum", DataType::Binary), ("old id", DataType::UInt64), ("new id", DataType::UInt64)];
        let added = added.map(|(name, data_type)| Arc::new(Field::new(name, data_type, false)));
        Arc::new(Schema::new(side.fields().iter().cloned().chain(added).collect::<Vec<_>>()))
    }

    pub(super) fn new(changes: Changes, side: &Schema) -> Result<Self> {
        let Version { mut rows, checksums } = changes.values;
        rows.columns.push(system::checksum_column(&checksums));
        rows.columns.extend([changes.old_ids, changes.new_ids].map(|ids| Arc::new(UInt64Array::from(ids)) as ArrayRef));
        rows.to_batch(&Self::schema(side)).map(Self)
    }

    /// The old ids and the new ids.
    fn ids(&self) -> [&[u64]; 2] {
        [2, 1].map(|back| &self.0.column(self.0.num_columns() - back).as_primitive::<UInt64Type>().values()[..])
    }

    /// The rows of updates, and the others.
    pub(crate) fn split_updates(self) -> Result<[Self; 2]> {
        let [old_ids, new_ids] = self.ids();
        let is_update = old_ids.iter().zip(new_ids).map(|(&old, &new)| old != NO_ROW && new != NO_ROW);
        let is_update = BooleanArray::new(is_update.collect(), None);
        Ok([Self(filter_record_batch(&self.0, &is_update)?), Self(filter_record_batch(&self.0, &not(&is_update)?)?)])
    }

    /// `checksum_bytes` is the width of the algorithm's checksums.
    pub(crate) fn into_changes(self, checksum_bytes: usize) -> Result<Changes> {
        let [old_ids, new_ids] = self.ids().map(<[u64]>::to_vec);
        let mut rows = Rows::from(self.0);
        let added = rows.columns.split_off(rows.columns.len() - 3);
        let checksums =
            cast(&added[0], &DataType::FixedSizeBinary(checksum_bytes as i32))?.as_fixed_size_binary().clone();
        Ok(Changes { values: Version { rows, checksums }, before: None, old_ids, new_ids })
    }
}
