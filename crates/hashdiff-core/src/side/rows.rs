//! The columns of some rows, in whatever layout was cheapest to read.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{CastOptions, FilterBuilder, cast_with_options, take};
use arrow::datatypes::{DataType, SchemaRef};
use hashdiff_checksum::unpack;

use crate::Result;

/// A batch without a schema. Successive batches of one scan may lay a column out differently.
#[derive(Clone, Debug)]
pub struct Rows {
    /// The cells, a column at a time.
    pub columns: Vec<ArrayRef>,
    length: usize,
}

impl Rows {
    /// `length` rows of these columns, of which there may be none.
    pub fn new(columns: Vec<ArrayRef>, length: usize) -> Self {
        Self { columns, length }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Some of the columns, in the order given.
    pub fn project(&self, columns: &[usize]) -> Self {
        Self::new(columns.iter().map(|&column| self.columns[column].clone()).collect(), self.length)
    }

    /// `length` rows from `start`.
    pub fn slice(&self, start: usize, length: usize) -> Self {
        Self::new(self.columns.iter().map(|column| column.slice(start, length)).collect(), length)
    }

    /// The rows whose bit is set.
    pub fn filter(&self, keep: &BooleanBuffer) -> Result<Self> {
        let filter = FilterBuilder::new(&BooleanArray::new(keep.clone(), None)).optimize().build();
        let columns = self.columns.iter().map(|column| filter.filter(column));
        Ok(Self::new(columns.collect::<Result<_, _>>()?, filter.count()))
    }

    /// The rows at these positions.
    pub fn take(&self, positions: &dyn Array) -> Result<Self> {
        let columns = self.columns.iter().map(|column| take(column, positions, None));
        Ok(Self::new(columns.collect::<Result<_, _>>()?, positions.len()))
    }

    /// A batch in the layouts that `schema` declares, which keeps no larger buffer alive through a view.
    pub fn to_batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns =
            self.columns.iter().zip(schema.fields()).map(|(column, field)| conform(column, field.data_type()));
        let options = RecordBatchOptions::new().with_row_count(Some(self.length));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &options)?)
    }
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        let (_, columns, length) = batch.into_parts();
        Self::new(columns, length)
    }
}

/// The same values in the layout of `declared`.
pub fn conform(array: &ArrayRef, declared: &DataType) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View if declared == &DataType::Utf8View => std::sync::Arc::new(array.as_string_view().gc()),
        DataType::BinaryView if declared == &DataType::BinaryView => std::sync::Arc::new(array.as_binary_view().gc()),
        same if same == declared => array.clone(),
        DataType::Null => new_null_array(declared, array.len()),
        DataType::Dictionary(..) if !matches!(declared, DataType::Dictionary(..)) => {
            // Taking first spares a cast of the whole dictionary for a few rows.
            conform(&unpack(array)?, declared)?
        }
        _ => cast_with_options(array, declared, &CastOptions { safe: false, ..Default::default() })?,
    })
}
