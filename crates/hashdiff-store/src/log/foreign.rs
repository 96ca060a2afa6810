//! Other people's Delta tables, as sources.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, Field};
use hashdiff_core::parquet::ParquetSide;
use hashdiff_core::side::{SideRef, chain, with_constants};
use hashdiff_core::storage::{File, Location};
use hashdiff_core::{Resources, Result};

use super::Log;
use crate::stored::StoredSchema;

/// The rows of the version that `log` describes.
pub fn open(location: &Location, log: &Log, resources: &Resources) -> Result<SideRef> {
    let schema = StoredSchema::from_delta(log.schema()).map_err(|error| error.context(location))?;
    let open_file = |index: usize| {
        let file = File::immutable(location.child(&log.files[index].path), log.files[index].size);
        // The log has them as text, which decoding converts like any other column.
        let partition = |name: &String| {
            let value = log.partitions[index].get(name).and_then(Option::as_deref).filter(|value| !value.is_empty());
            (Arc::new(Field::new(name, DataType::Utf8, true)), Arc::new(StringArray::from(vec![value])) as ArrayRef)
        };
        let partitions = log.snapshot.metadata().partition_columns().iter().map(partition).collect();
        schema.decode(with_constants(Arc::new(ParquetSide::open(file, resources)?), partitions))
    };
    Ok(chain(&location.to_string(), schema.logical().clone(), resources.run(log.files.len(), open_file)?))
}
