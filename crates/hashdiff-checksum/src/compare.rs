//! Comparison by the values themselves.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;

use crate::Result;
use crate::canonical::encoder;

/// Which cells of two equally long columns hold different logical values. NULL equals NULL.
pub fn differing_cells(left: &ArrayRef, right: &ArrayRef) -> Result<BooleanBuffer> {
    let data_type = left.data_type();
    let one_spelling = (data_type.is_primitive() && !data_type.is_floating()) || data_type.is_string();
    if one_spelling && data_type == right.data_type() {
        return Ok(distinct(left, right)?.values().clone());
    }
    let (encode_left, encode_right) = (encoder(left)?, encoder(right)?);
    let (mut left_cell, mut right_cell) = (Vec::new(), Vec::new());
    Ok(BooleanBuffer::collect_bool(left.len().min(right.len()), |row| {
        left_cell.clear();
        right_cell.clear();
        encode_left(row, &mut left_cell);
        encode_right(row, &mut right_cell);
        left_cell != right_cell
    }))
}
