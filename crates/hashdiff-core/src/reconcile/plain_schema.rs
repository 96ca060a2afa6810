//! Schemas as sites exchange them. For `#[serde(with)]`, where one that arrives is made plain, and checked.

use arrow::datatypes::{Field, Schema, SchemaRef};
use serde::Deserializer;
use serde::de::Error;

use crate::catch_panic;
use crate::source::check_schema;
use crate::types::{check_declared, plain};
use crate::wire::exact_schema;
pub(super) use crate::wire::exact_schema::serialize;

/// The columns of `schema` in the types that sites use.
pub(super) fn of(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| Field::new(field.name(), plain(field.data_type()), true));
    Schema::new(fields.collect::<Vec<_>>()).into()
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SchemaRef, D::Error> {
    let given = exact_schema::deserialize(deserializer)?;
    let check = || {
        let schema = of(&given);
        schema.fields().iter().try_for_each(|field| check_declared(field.data_type()))?;
        check_schema(&schema).map(|()| schema)
    };
    catch_panic(check).map_err(D::Error::custom)
}
