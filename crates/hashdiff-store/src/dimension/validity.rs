//! The cells that say when a version is valid, and the numbers and bits that stand for them.

use arrow::array::{Array, ArrayRef, AsArray, TimestampMicrosecondArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use hashdiff_core::side::conform;
use hashdiff_core::{Result, Time, system};

/// The end of an open version, however the table spells it.
pub(super) const OPEN: Time = Time::MAX;

/// The ends in a `_valid_to` column, with [`OPEN`] for those of open versions.
pub(super) fn ends_in(cells: &ArrayRef, open_end: Option<Time>) -> Result<Vec<i64>> {
    let (mut ends, open_end) = (system::integers_in(cells)?.to_vec(), open_end.unwrap_or(OPEN));
    match cells.logical_nulls() {
        Some(nulls) if nulls.null_count() == ends.len() => ends.fill(OPEN.0),
        nulls => {
            ends.iter_mut().filter(|end| **end == open_end.0).for_each(|end| *end = OPEN.0);
            nulls.iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| ends[row] = OPEN.0));
        }
    }
    Ok(ends)
}

/// The reverse of [`ends_in`].
pub(super) fn end_column(ends: &[i64], open_end: Option<Time>) -> ArrayRef {
    let is_closed = || NullBuffer::new(BooleanBuffer::collect_bool(ends.len(), |row| ends[row] != OPEN.0));
    let spelled = ends.iter().map(|&end| if end == OPEN.0 { open_end.map_or(0, |open| open.0) } else { end });
    Time::column(TimestampMicrosecondArray::new(spelled.collect(), open_end.is_none().then(is_closed)))
}

/// The bits of a column of flags.
pub(super) fn flags_in(cells: &ArrayRef) -> Result<BooleanBuffer> {
    Ok(conform(cells, &DataType::Boolean)?.as_boolean().values().clone())
}
