//! Holds the kernels to `docs/checksum.md`.
#![cfg(test)]

mod collisions;
mod equality;
mod generate;
mod normalisation;
mod properties;
mod reference;
mod vectors;

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher};

/// The checksum of each row of named columns.
fn checksums(algorithm: Algorithm, columns: &[(&str, ArrayRef)]) -> Vec<Vec<u8>> {
    let mut hasher = RowHasher::new(algorithm, columns.iter().map(|(name, _)| ColumnId::named(name)));
    let arrays: Vec<_> = columns.iter().map(|(_, array)| array.clone()).collect();
    let checksums = hasher.checksums(&arrays, arrays.first().map_or(1, Array::len)).unwrap();
    checksums.iter().map(|checksum| checksum.unwrap().to_vec()).collect()
}

fn text(value: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![value]))
}

fn null() -> ArrayRef {
    new_null_array(&DataType::Int64, 1)
}

fn int(value: i64) -> ArrayRef {
    Arc::new(Int64Array::from(vec![value]))
}

fn float(value: f64) -> ArrayRef {
    Arc::new(Float64Array::from(vec![value]))
}

/// One cell, parsed from text as a type in Arrow's notation.
fn typed(value: &str, data_type: &str) -> ArrayRef {
    cast(&text(value), data_type)
}

fn cast(array: &ArrayRef, data_type: &str) -> ArrayRef {
    let options = arrow::compute::CastOptions { safe: false, ..Default::default() };
    arrow::compute::cast_with_options(array, &data_type.parse().unwrap(), &options).unwrap()
}

fn joined(cells: &[ArrayRef]) -> ArrayRef {
    let cells: Vec<&dyn Array> = cells.iter().map(AsRef::as_ref).collect();
    if cells.is_empty() { new_empty_array(&DataType::Int64) } else { arrow::compute::concat(&cells).unwrap() }
}

fn list(items: &[ArrayRef]) -> ArrayRef {
    let items = joined(items);
    let field = Field::new_list_field(items.data_type().clone(), true);
    Arc::new(ListArray::new(field.into(), OffsetBuffer::from_lengths([items.len()]), items, None))
}

fn record(members: &[(&str, ArrayRef)]) -> ArrayRef {
    Arc::new(StructArray::try_from(members.to_vec()).unwrap())
}

fn map(entries: &[(&str, i64)]) -> ArrayRef {
    let values = Int64Array::from_iter_values(entries.iter().map(|entry| entry.1));
    Arc::new(
        MapArray::new_from_strings(entries.iter().map(|entry| entry.0), &values, &[0, entries.len() as u32]).unwrap(),
    )
}
