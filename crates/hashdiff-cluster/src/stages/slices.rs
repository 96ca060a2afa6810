//! A side divided among tasks.
//!
//! Ballista would run a leaf of our own whole in every task. So the leaf is a table in memory with a slice in each
//! partition, which it knows how to divide.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray, RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_plan::ExecutionPlan;
use hashdiff::from_engine;
use hashdiff_core::diff::Input;
use hashdiff_core::diff::bucketed::FROM_NEW;
use hashdiff_core::side::{Recipe, SideRef};
use hashdiff_core::{Resources, Result, wire};
use serde::{Deserialize, Serialize};

use super::{Task, records_in};

/// The column that holds a slice's place among all of its job's.
pub(crate) const NUMBER: &str = "slice";

/// Keeps a row's place in its slice within 32 bits.
const MAX_SHARE: u64 = 1 << 30;

/// Successive parts of a side.
#[derive(Serialize, Deserialize)]
pub(crate) struct Slice {
    /// The id of its first row in the whole side, plus [`FROM_NEW`] if that is the later one.
    pub(crate) first: u64,
    /// The rows in each part.
    pub(super) parts: Vec<usize>,
    recipe: Recipe,
}

impl Slice {
    pub(super) fn is_new(&self) -> bool {
        self.first >= FROM_NEW
    }

    pub(super) fn open(&self, resources: &Resources) -> Result<SideRef> {
        self.recipe.clone().open(hashdiff_store::stored::reopen, resources)
    }

    /// `checksums` are [`Input::checksums`] of the earlier side and of the later.
    pub(super) fn input(&self, checksums: [Option<usize>; 2], resources: &Resources) -> Result<Input> {
        Ok(Input { side: self.open(resources)?, checksums: checksums[usize::from(self.is_new())] })
    }
}

/// Slices of about `share` rows, none of them empty, whose ids start at `origin`.
pub(crate) fn divide(side: &SideRef, origin: u64, share: u64) -> Result<Vec<Slice>> {
    let (parts, mut slices, mut row) = (side.parts(), Vec::new(), 0);
    while row < side.rows() {
        let (first, last) = (parts.part_of(row), parts.part_of((row + share.clamp(1, MAX_SHARE)).min(side.rows()) - 1));
        let rows = (first..=last).map(|part| parts.rows_in(part)).collect();
        slices.push(Slice { first: origin + row, parts: rows, recipe: side.recipe(first..last + 1)? });
        row = parts.range(last).end;
    }
    Ok(slices)
}

/// A partition for each slice, or one empty partition.
pub(crate) fn leaf(slices: &[Slice]) -> Result<Arc<dyn ExecutionPlan>> {
    let fields = [(NUMBER, DataType::UInt32), ("frame", DataType::LargeBinary)];
    let schema = Arc::new(Schema::new(fields.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec()));
    let partition = |(number, slice): (u32, &Slice)| {
        let frame = Arc::new(LargeBinaryArray::from_iter_values([wire::frame(slice, &[])?]));
        Ok(vec![RecordBatch::try_new(
            schema.clone(),
            vec![Arc::new(UInt32Array::from(vec![number])) as ArrayRef, frame],
        )?])
    };
    let mut partitions = (0..).zip(slices).map(partition).collect::<Result<Vec<_>>>()?;
    partitions.resize(slices.len().max(1), vec![RecordBatch::new_empty(schema.clone())]);
    Ok(MemorySourceConfig::try_new_exec(&partitions, schema, None).map_err(from_engine)?)
}

/// The slices in a task's first input, in the order of their numbers.
pub(super) fn of(task: &Task<'_>) -> Result<Vec<(u64, Slice)>> {
    let mut slices = Vec::new();
    for batch in task.batches(0) {
        let batch = batch?;
        for ([number], frame) in
            records_in(&batch)?.into_iter().zip(batch.column(1).as_binary::<i64>().iter().flatten())
        {
            slices.push((number, wire::open(frame)?.0));
        }
    }
    slices.sort_unstable_by_key(|(number, _)| *number);
    Ok(slices)
}
