//! What a footer says of the least and the greatest value in a column chunk.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, StringArray};
use arrow::datatypes::DataType;
use parquet::file::statistics::Statistics;

use crate::side::conform;

/// Both, as `declared`. Floats, decimals, unsigned integers and text in the old fields are left out, since writers
/// have disagreed about their order.
pub(super) fn of(statistics: &Statistics, declared: &DataType) -> Option<ArrayRef> {
    use DataType::{Date32, Int8, Int16, Int32, Int64, Timestamp};
    let stored: ArrayRef = match (statistics, declared) {
        (Statistics::Int32(values), Int8 | Int16 | Int32 | Date32) => {
            Arc::new(Int32Array::from(ordered(*values.min_opt()?, *values.max_opt()?)?))
        }
        (Statistics::Int64(values), Int64 | Timestamp(..)) => {
            let both = ordered(*values.min_opt()?, *values.max_opt()?)?;
            // A cast to a zone would take the numbers for local times.
            let both = arrow::array::Array::into_data(Int64Array::from(both)).into_builder();
            arrow::array::make_array(both.data_type(declared.clone()).build().ok()?)
        }
        (Statistics::ByteArray(values), text) if text.is_string() && !statistics.is_min_max_deprecated() => {
            Arc::new(StringArray::from(ordered(values.min_opt()?.as_utf8().ok()?, values.max_opt()?.as_utf8().ok()?)?))
        }
        _ => return None,
    };
    conform(&stored, declared).ok()
}

fn ordered<T: Ord>(least: T, greatest: T) -> Option<Vec<T>> {
    (least <= greatest).then(|| vec![least, greatest])
}
