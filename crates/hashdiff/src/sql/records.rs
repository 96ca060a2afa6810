//! Summaries and records as rows, under the names that `--json` gives them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashdiff_core::Result;
use serde::Serialize;
use serde_json::Value;

pub(super) const COUNTS: &[&str] = &["inserted", "updated", "deleted", "unchanged"];

/// A schema from runs of columns that share a type.
pub(super) fn schema(runs: &[(&[&str], DataType)]) -> SchemaRef {
    let fields = runs.iter().flat_map(|(names, of)| names.iter().map(|&name| Field::new(name, of.clone(), true)));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The type of a list of records with these members.
pub(super) fn list_of(runs: &[(&[&str], DataType)]) -> DataType {
    DataType::new_list(DataType::Struct(schema(runs).fields().clone()), true)
}

pub(super) fn texts() -> DataType {
    DataType::new_list(DataType::Utf8, true)
}

/// The members of `records` that `schema` names. Those of a member `counts` count as the record's own.
pub(super) fn batch(schema: &SchemaRef, records: &[impl Serialize]) -> Result<RecordBatch> {
    let mut decoder = arrow::json::ReaderBuilder::new(schema.clone()).build_decoder()?;
    for record in records {
        let mut record = serde_json::to_value(record)?;
        if let Value::Object(members) = &mut record
            && let Some(Value::Object(counts)) = members.remove("counts")
        {
            members.extend(counts);
        }
        decoder.serialize(&[record])?;
    }
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema.clone())))
}
