//! Types: their names, which holds the values of another, and conversions that lose nothing.
//!
//! `docs/types.md` gives the rules.

mod convert;
mod digits;
mod family;
mod names;
mod nested;
mod numbers;
mod times;
mod widening;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};

pub use convert::convert;
pub(crate) use convert::{cast_hint, places_by_name, quote};
pub(crate) use digits::{Digits, decimal};
pub(crate) use family::Family;
pub(crate) use names::check_declared;
pub use names::{parse_type, type_name};
pub use nested::{Nested, members};
pub(crate) use numbers::{Half, digits_needed_by, narrowed};
pub(crate) use times::{DAY, SECOND, from_ticks, tick};
pub(crate) use widening::{hash_alike, holds, is_exact, stands_for, widened};

/// The type of the same values without a choice of layout: no dictionary, view, large or run-end form,
/// and nested fields that are nullable and have the standard names.
pub fn plain(data_type: &DataType) -> DataType {
    use DataType::*;
    let member = |name: &str, field: &FieldRef| Arc::new(Field::new(name, plain(field.data_type()), true));
    match data_type {
        Dictionary(_, values) => plain(values),
        RunEndEncoded(_, values) => plain(values.data_type()),
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => List(member("item", item)),
        FixedSizeList(item, size) => FixedSizeList(member("item", item), *size),
        Struct(fields) => Struct(fields.iter().map(|field| member(field.name(), field)).collect()),
        Map(..) if let [key, value] = members(data_type).as_slice() => {
            map_of(plain(key.data_type()), plain(value.data_type()))
        }
        Union(fields, mode) => {
            Union(fields.iter().map(|(id, field)| (id, member(field.name(), field))).collect(), *mode)
        }
        other => other.clone(),
    }
}

/// The plain type of a map.
pub fn map_of(key: DataType, value: DataType) -> DataType {
    let entry = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
}
