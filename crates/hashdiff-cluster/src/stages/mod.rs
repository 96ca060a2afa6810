//! What executors run. Each stage is a blocking function from batches to batches, behind one plan node.

mod exec;
mod fingerprint;
mod matching;
pub(crate) mod report;
mod scan;
pub(crate) mod slices;
mod take;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Schema, SchemaRef, UInt64Type};
use hashdiff_core::side::conform;
use hashdiff_core::{Resources, Result};
use serde::{Deserialize, Serialize};

pub(crate) use exec::{ExecutorName, StageExec};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use matching::Match;
pub(crate) use scan::Scan;
pub(crate) use take::{Delivery, Take};

/// Records of a few words go to a shuffle in batches of this many.
const BATCH_RECORDS: usize = 32_768;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Stage {
    Fingerprint(Fingerprint),
    Match(Match),
    Take(Take),
    Scan(Scan),
}

/// One partition of a stage, on an executor.
struct Task<'a> {
    /// The next batch of the input with this number.
    next: &'a dyn Fn(usize) -> Result<Option<RecordBatch>>,
    send: &'a (dyn Fn(RecordBatch) -> Result<()> + Sync),
    resources: &'a Resources,
}

impl Task<'_> {
    fn batches(&self, input: usize) -> impl Iterator<Item = Result<RecordBatch>> {
        std::iter::from_fn(move || self.resources.check_cancelled().and_then(|()| (self.next)(input)).transpose())
    }
}

impl Stage {
    fn name(&self) -> &'static str {
        match self {
            Self::Fingerprint(_) => "fingerprint",
            Self::Match(_) => "match",
            Self::Take(_) => "take",
            Self::Scan(_) => "scan",
        }
    }

    fn schema(&self) -> SchemaRef {
        match self {
            Self::Fingerprint(_) => Fingerprint::schema(),
            Self::Match(_) => Match::schema(),
            Self::Take(_) => report::schema(),
            Self::Scan(scan) => scan.schema.clone(),
        }
    }

    /// Gives the number of rows that it dealt with.
    fn run(&self, task: &Task<'_>) -> Result<u64> {
        match self {
            Self::Fingerprint(stage) => stage.run(task),
            Self::Match(stage) => stage.run(task),
            Self::Take(stage) => stage.run(task),
            Self::Scan(stage) => stage.run(task),
        }
    }
}

/// A column for each word of `records`, in the integer types of `schema`.
fn columns_of<const WORDS: usize>(records: &[[u64; WORDS]], schema: &Schema) -> Result<Vec<ArrayRef>> {
    let column = |word| {
        let words: ArrayRef = Arc::new(UInt64Array::from_iter_values(records.iter().map(|record| record[word])));
        conform(&words, schema.field(word).data_type())
    };
    (0..WORDS).map(column).collect()
}

/// The records in the leading columns of `batch`.
fn records_in<const WORDS: usize>(batch: &RecordBatch) -> Result<Vec<[u64; WORDS]>> {
    let mut records = vec![[0; WORDS]; batch.num_rows()];
    for word in 0..WORDS {
        let words = conform(batch.column(word), &DataType::UInt64)?;
        let words = words.as_primitive::<UInt64Type>().values();
        records.iter_mut().zip(words).for_each(|(record, &value)| record[word] = value);
    }
    Ok(records)
}
