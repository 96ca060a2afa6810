//! The first stage of a diff: slices in, 40 bytes for each of their rows out.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashdiff_core::Result;
use hashdiff_core::diff::{Comparison, bucketed};
use hashdiff_store::load::Consignment;
use serde::{Deserialize, Serialize};

use super::{BATCH_RECORDS, Task, columns_of, slices};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) comparison: Comparison,
    /// The column of stored checksums in the earlier side, and in the later.
    pub(crate) checksums: [Option<usize>; 2],
    pub(crate) seed: u64,
    /// Where the last stage will write, so that an executor which cannot fails before the work is done.
    pub(crate) consignment: Option<String>,
}

impl Fingerprint {
    /// The columns that hold a key's identity.
    pub(crate) const KEY: [&str; 2] = ["key_high", "key_low"];

    pub(super) fn schema() -> SchemaRef {
        let names = Self::KEY.into_iter().chain(["id", "checksum_high", "checksum_low"]);
        Arc::new(Schema::new(names.map(|name| Field::new(name, DataType::UInt64, false)).collect::<Vec<_>>()))
    }

    pub(super) fn run(&self, task: &Task<'_>) -> Result<u64> {
        let (resources, mut records, mut rows) = (task.resources, Vec::new(), 0);
        if let Some(consignment) = &self.consignment {
            serde_json::from_str::<Consignment>(consignment)?.check(resources)?;
        }
        let send = |records: &mut Vec<bucketed::Fingerprint>| {
            (task.send)(RecordBatch::try_new(Self::schema(), columns_of(records, &Self::schema())?)?)
                .map(|()| records.clear())
        };
        for (_, slice) in slices::of(task)? {
            let input = slice.input(self.checksums, resources)?;
            for part in 0..input.side.parts().len() {
                bucketed::fingerprint(&input, &self.comparison, part, slice.first, self.seed, resources, |record| {
                    records.push(record);
                    if records.len() < BATCH_RECORDS { Ok(()) } else { send(&mut records) }
                })?;
            }
            rows += input.side.rows();
        }
        send(&mut records).map(|()| rows)
    }
}
