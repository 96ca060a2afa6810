//! A side made of batches that can be produced only once, such as those of a query.

use std::ops::Range;

use arrow::array::{Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use parking_lot::Mutex;

use super::{Parts, Rows, Scan, Side};
use crate::spill::SpillFile;
use crate::{Reservation, Resources, Result, wire};

/// A spool keeps at most one part in this many of the memory limit; the rest goes to disk.
const MEMORY_SHARE: usize = 4;

enum Stored {
    Memory(RecordBatch),
    Disk(Range<u64>),
}

/// Collects batches, from any number of threads.
pub struct SpoolWriter {
    /// Each batch with its place in the order and its number of rows.
    batches: Mutex<Vec<(usize, usize, Stored)>>,
    memory: Reservation,
    disk: SpillFile,
    batch_rows: usize,
}

impl SpoolWriter {
    /// An empty spool.
    pub fn new(resources: &Resources) -> Self {
        Self {
            batches: Mutex::default(),
            memory: resources.reservation(),
            disk: SpillFile::default(),
            batch_rows: resources.batch_rows(),
        }
    }

    /// Adds a batch, which becomes one part. Parts are ordered by `place`, and then by arrival.
    pub fn push(&self, place: usize, batch: RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let bytes = batch.columns().iter().map(|column| column.get_buffer_memory_size()).sum();
        let stored = if self.memory.try_grow_within_share(bytes, MEMORY_SHARE) {
            Stored::Memory(batch)
        } else {
            Stored::Disk(self.disk.append(&wire::encode_batch(&batch)?)?)
        };
        self.batches.lock().push((place, rows, stored));
        Ok(())
    }

    /// The side that holds the batches, whose columns are those of `schema`.
    pub fn finish(self, name: impl Into<String>, schema: SchemaRef) -> Spool {
        let mut batches = self.batches.into_inner();
        batches.sort_by_key(|(place, ..)| *place);
        Spool {
            name: name.into(),
            schema,
            parts: Parts::new(batches.iter().map(|(_, rows, _)| *rows)),
            batches: batches.into_iter().map(|(.., stored)| stored).collect(),
            _memory: self.memory,
            disk: self.disk,
            batch_rows: self.batch_rows,
        }
    }
}

/// Batches held in memory while they fit, and in a temporary file after that.
pub struct Spool {
    name: String,
    schema: SchemaRef,
    parts: Parts,
    batches: Vec<Stored>,
    _memory: Reservation,
    disk: SpillFile,
    batch_rows: usize,
}

impl Spool {
    /// A side of these batches, in order.
    pub fn of(
        name: &str,
        schema: SchemaRef,
        batches: impl IntoIterator<Item = RecordBatch>,
        resources: &Resources,
    ) -> Result<Self> {
        let writer = SpoolWriter::new(resources);
        batches.into_iter().try_for_each(|batch| writer.push(0, batch))?;
        Ok(writer.finish(name, schema))
    }
}

impl Side for Spool {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn parts(&self) -> &Parts {
        &self.parts
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let batch = match &self.batches[part] {
            Stored::Memory(batch) => batch.clone(),
            Stored::Disk(range) => {
                let bytes = self.disk.read(range.clone())?;
                let mut reader = StreamReader::try_new(bytes.as_slice(), None)?;
                reader.next().transpose()?.unwrap_or_else(|| RecordBatch::new_empty(reader.schema()))
            }
        };
        let rows = Rows::from(batch).project(columns);
        let rows = match selection {
            Some(selection) => rows.filter(selection)?,
            None => rows,
        };
        let starts = (0..rows.len()).step_by(self.batch_rows);
        Ok(Box::new(starts.map(move |start| Ok(rows.slice(start, self.batch_rows.min(rows.len() - start))))))
    }
}
