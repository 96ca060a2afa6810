//! The second stage of a diff: all the fingerprints of some keys in, and the ids of their changed rows out.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashdiff_core::diff::bucketed::{self, FROM_NEW, Verdict};
use hashdiff_core::diff::{Comparison, NO_ROW, Repeats};
use hashdiff_core::spill::Buckets;
use hashdiff_core::{Result, wire};
use serde::{Deserialize, Serialize};

use super::report::Report;
use super::{BATCH_RECORDS, Task, columns_of, records_in, slices};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Match {
    pub(crate) comparison: Comparison,
    /// About how many fingerprints a task gets.
    pub(crate) share: u64,
    /// [`slices::Slice::first`] of every slice.
    pub(crate) starts: Vec<u64>,
    /// Whether the old row of an update is to be taken too.
    pub(crate) with_before: bool,
}

impl Match {
    /// A row to take: its slice, its place there, and the id of its partner in the other side. A batch may instead
    /// hold the task's report, which has no other way to the client.
    pub(super) fn schema() -> SchemaRef {
        let words = [(slices::NUMBER, DataType::UInt32), ("place", DataType::UInt32), ("partner", DataType::UInt64)];
        let words = words.map(|(name, data_type)| Field::new(name, data_type, false));
        Arc::new(Schema::new([&words[..], &[Field::new("report", DataType::Binary, true)]].concat()))
    }

    pub(super) fn run(&self, task: &Task<'_>) -> Result<u64> {
        let (fingerprints, mut rows) = (Buckets::<5>::by_key(self.share, task.resources), [0; 2]);
        fingerprints.fill(|filler| {
            task.batches(0).try_for_each(|batch| {
                records_in::<5>(&batch?)?.into_iter().try_for_each(|record| {
                    rows[usize::from(record[2] >= FROM_NEW)] += 1;
                    filler.add_by_key(record)
                })
            })
        })?;

        let send = |records: &[[u64; 3]], report: ArrayRef| {
            (task.send)(RecordBatch::try_new(
                Self::schema(),
                [columns_of(records, &Self::schema())?, vec![report]].concat(),
            )?)
        };
        let (mut records, mut verdicts, mut repeats) = (Vec::new(), 0, <[Repeats; 2]>::default());
        for bucket in 0..fingerprints.count() {
            task.resources.check_cancelled()?;
            bucketed::judge(&fingerprints.take_sorted(bucket)?, &self.comparison, false, |verdict| {
                match verdict {
                    Verdict::Arrived(id, old_id) => {
                        records.push(self.address(id + FROM_NEW, old_id));
                        records.extend((self.with_before && old_id != NO_ROW).then(|| self.address(old_id, id)));
                    }
                    Verdict::Gone(id) => records.push(self.address(id, NO_ROW)),
                    Verdict::Repeated(olds, news) => {
                        repeats[0].add(olds.iter().map(|record| record[2]));
                        repeats[1].add(news.iter().map(|record| record[2] - FROM_NEW));
                    }
                }
                Ok(())
            })?;
            if records.len() >= BATCH_RECORDS || bucket + 1 == fingerprints.count() {
                verdicts += records.len() as u64;
                send(&records, new_null_array(&DataType::Binary, records.len()))?;
                records.clear();
            }
        }
        let report = wire::frame(&Report::Matched { rows, verdicts, repeats }, &[])?;
        send(&[[0; 3]], Arc::new(BinaryArray::from_iter_values([report])))?;
        Ok(rows.iter().sum())
    }

    fn address(&self, id: u64, partner: u64) -> [u64; 3] {
        let slice = self.starts.partition_point(|&start| start <= id) - 1;
        [slice as u64, id - self.starts[slice], partner]
    }
}
