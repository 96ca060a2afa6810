//! Bounds far above real use, which turn a damaged file into a quick refusal.

use arrow::datatypes::{DataType, Schema};

use crate::{Error, ErrorKind, Result};

/// The most columns that a source may have.
pub const MAX_COLUMNS: usize = 20_000;

/// The most lists, structs and maps that may lie one within another.
pub const MAX_NESTING: usize = 32;

/// The most bytes in one row of text, and so in one of its cells.
pub const MAX_ROW_BYTES: usize = 64 << 20;

pub(super) fn check_columns(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        return Err(Error::new(ErrorKind::Limit, format!("there are more than {MAX_COLUMNS} columns"))
            .with_hint("check that the format is right, or export fewer columns"));
    }
    Ok(())
}

pub(super) fn check_nesting(depth: usize) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(Error::new(ErrorKind::Limit, format!("values are nested more than {MAX_NESTING} deep"))
            .with_hint("export the column as text"));
    }
    Ok(())
}

pub(crate) fn check_schema(schema: &Schema) -> Result<()> {
    check_columns(schema.fields().len())?;
    schema.fields().iter().try_for_each(|field| {
        check_nesting(depth(field.data_type())).map_err(|error| error.context(format!("column {}", field.name())))
    })
}

fn depth(data_type: &DataType) -> usize {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            1 + depth(item.data_type())
        }
        Struct(fields) => 1 + fields.iter().map(|field| depth(field.data_type())).max().unwrap_or(0),
        Map(inner, _) | RunEndEncoded(_, inner) => depth(inner.data_type()),
        Dictionary(_, values) => depth(values),
        _ => 0,
    }
}
