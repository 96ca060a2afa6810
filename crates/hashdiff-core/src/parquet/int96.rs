//! INT96 timestamps, which hold more than any one Arrow unit does.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::basic::Type as PhysicalType;
use parquet::column::reader::{get_column_reader, get_typed_column_reader};
use parquet::data_type::Int96Type;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::storage::File;
use crate::{Error, ErrorKind, Result};

/// `schema` with each INT96 leaf in a unit that holds all of its values. The reader's own choice,
/// nanoseconds, wraps around outside 1677 to 2262.
pub(super) fn with_lossless_units(schema: &SchemaRef, file: &File, metadata: &ParquetMetaData) -> Result<SchemaRef> {
    let leaves = metadata.file_metadata().schema_descr().columns().iter().enumerate();
    let units = leaves.map(|(leaf, column)| {
        (column.physical_type() == PhysicalType::INT96).then(|| lossless_unit(file, metadata, leaf)).transpose()
    });
    let units = units.collect::<Result<Vec<_>>>()?;
    if units.iter().all(Option::is_none) {
        return Ok(schema.clone());
    }
    let mut units = units.into_iter();
    let fields: Vec<_> = schema.fields().iter().map(|field| with_units(field, &mut units)).collect();
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

fn with_units(field: &FieldRef, units: &mut dyn Iterator<Item = Option<TimeUnit>>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| with_units(field, units)).collect()),
        DataType::List(item) => DataType::List(with_units(item, units)),
        DataType::LargeList(item) => DataType::LargeList(with_units(item, units)),
        DataType::ListView(item) => DataType::ListView(with_units(item, units)),
        DataType::LargeListView(item) => DataType::LargeListView(with_units(item, units)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(with_units(item, units), *size),
        DataType::Map(entries, sorted) => DataType::Map(with_units(entries, units), *sorted),
        leaf => match (units.next().flatten(), leaf) {
            (Some(unit), DataType::Timestamp(_, zone)) => DataType::Timestamp(unit, zone.clone()),
            _ => leaf.clone(),
        },
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

fn lossless_unit(file: &File, metadata: &ParquetMetaData, leaf: usize) -> Result<TimeUnit> {
    let (mut has_nanoseconds, mut is_far) = (false, false);
    for group in metadata.row_groups() {
        let chunk = group.column(leaf);
        let (start, length) = chunk.byte_range();
        let reader = Arc::new(file.open(std::slice::from_ref(&(start..start + length)))?);
        let pages = SerializedPageReader::new(reader, chunk, group.num_rows() as usize, None)?;
        let mut column =
            get_typed_column_reader::<Int96Type>(get_column_reader(chunk.column_descr_ptr(), Box::new(pages)));
        let mut values = Vec::new();
        while column.read_records(8192, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values)?.0 > 0 {
            for value in values.drain(..) {
                has_nanoseconds |= value.to_nanos() != value.to_micros().wrapping_mul(1000);
                is_far |= value.to_micros().checked_mul(1000).is_none();
            }
        }
    }
    match (has_nanoseconds, is_far) {
        (false, _) => Ok(TimeUnit::Microsecond),
        (true, false) => Ok(TimeUnit::Nanosecond),
        (true, true) => {
            let column = metadata.file_metadata().schema_descr().column(leaf);
            let message = format!(
                "{}: column {} has both nanoseconds and years outside 1677 to 2262",
                file.location(),
                column.path()
            );
            Err(Error::new(ErrorKind::Unsupported, message).with_hint("write it again with timestamps in microseconds"))
        }
    }
}
