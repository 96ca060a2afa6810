//! JSON text as lists, structs and maps.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, MapArray, StringArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use super::json::members;
use super::parse::Reading;
use super::refusal::Refusal;
use super::values::{Values, split_arrays, split_objects};
use crate::names::same_name;
use crate::side::conform;
use crate::source::limits;

/// Reads JSON as a list, struct or map.
pub(super) fn parse(cells: &StringArray, data_type: &DataType) -> Result<ArrayRef, Refusal> {
    use DataType::*;
    let nulls = cells.nulls().cloned();
    let array: Result<ArrayRef, _> = match data_type {
        Struct(fields) => {
            StructArray::try_new_with_length(fields.clone(), parse_fields(cells, fields)?, nulls, cells.len())
                .map(|array| Arc::new(array) as _)
        }
        Map(entry, sorted) => {
            let (entries, offsets) = parse_entries(cells, entry)?;
            MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted).map(|array| Arc::new(array) as _)
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            let (items, offsets) = split_arrays(cells)?;
            let items = parse_inner(&items.finish(), item).map_err(|refusal| owner(refusal, &offsets))?;
            ListArray::try_new(item.clone(), offsets, items, nulls).map(|array| Arc::new(array) as _)
        }
        _ => return Err(Refusal::misfit(0)),
    };
    array.ok().and_then(|array| conform(&array, data_type).ok()).ok_or(Refusal::misfit(0))
}

fn parse_inner(cells: &StringArray, field: &Field) -> Result<ArrayRef, Refusal> {
    let values = Reading::standard().parse(cells, field.data_type())?;
    conform(&values, field.data_type()).map_err(|_| Refusal::misfit(0))
}

/// The refusal of an item, as that of the row which holds it.
fn owner(refusal: Refusal, offsets: &OffsetBuffer<i32>) -> Refusal {
    Refusal { row: offsets[1..].partition_point(|&end| end as usize <= refusal.row), ..refusal }
}

fn parse_fields(cells: &StringArray, fields: &Fields) -> Result<Vec<ArrayRef>, Refusal> {
    let mut columns = vec![None; fields.len()];
    for (name, values) in split_objects(cells, limits::MAX_COLUMNS)?.finish() {
        let exact = fields.iter().position(|field| *field.name() == name);
        let position = exact.or_else(|| fields.iter().position(|field| same_name(field.name(), &name)));
        match position.filter(|&position| columns[position].is_none()) {
            Some(position) => columns[position] = Some(values.finish()),
            // A member that the type lacks may only be NULL.
            None => drop(Reading::standard().parse(&values.finish(), &DataType::Null)?),
        }
    }
    let columns = columns.into_iter().map(|column| column.unwrap_or_else(|| StringArray::new_null(cells.len())));
    columns.zip(fields).map(|(column, field)| parse_inner(&column, field)).collect()
}

fn parse_entries(cells: &StringArray, entry: &FieldRef) -> Result<(StructArray, OffsetBuffer<i32>), Refusal> {
    let DataType::Struct(fields) = entry.data_type() else { return Err(Refusal::misfit(0)) };
    let (mut keys, mut values, mut lengths, mut found) = (Values::new(), Values::new(), Vec::new(), Vec::new());
    for (row, cell) in cells.iter().enumerate() {
        members(cell.unwrap_or("{}"), &mut found).map_err(|_| Refusal::misfit(row))?;
        for (key, value) in &found {
            keys.push(key, &[]).and_then(|()| values.push(value, &[])).map_err(|_| Refusal::misfit(row))?;
        }
        lengths.push(found.len());
    }
    let offsets = OffsetBuffer::from_lengths(lengths);
    let columns = [keys, values].into_iter().zip(fields).map(|(half, field)| parse_inner(&half.finish(), field));
    let columns = columns.collect::<Result<_, _>>().map_err(|refusal| owner(refusal, &offsets))?;
    Ok((StructArray::try_new(fields.clone(), columns, None).map_err(|_| Refusal::misfit(0))?, offsets))
}
