//! The stored form of each plain type, and the cells' way there and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int8Array, Int64Array, IntervalMonthDayNanoArray, StructArray};
use arrow::compute::{cast, is_not_null};
use arrow::datatypes::*;
use hashdiff_core::types::{Nested, convert, members};
use hashdiff_core::{Error, ErrorKind, Result};

const DAY_IN_MILLISECONDS: i64 = 86_400_000;
const NANOSECONDS_OF_DAY: DataType = DataType::Time64(TimeUnit::Nanosecond);
const FULL_INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// The type in which files hold a plain type. Delta has a name for each of these.
pub(super) fn stored_type(logical: &DataType) -> DataType {
    use DataType::*;
    let inner = |field: &Field| stored_type(field.data_type());
    match logical {
        Null => Utf8,
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 | Time32(_) | Time64(_) | Duration(_) => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)) => match precision.saturating_add(scale.min(0).unsigned_abs()) {
            precision @ ..=DECIMAL128_MAX_PRECISION => Decimal128(precision, scale.max(0)),
            _ => Utf8,
        },
        _ if let Some((coarse, _)) = coarser(logical) => record([("value", coarse), ("rest", Int32)]),
        Timestamp(_, zone) => microseconds(zone.is_some()),
        Interval(_) => record([("months", Int32), ("days", Int32), ("nanoseconds", Int64)]),
        FixedSizeBinary(_) => Binary,
        List(item) | FixedSizeList(item, _) => List(Arc::new(Field::new("element", inner(item), true))),
        Map(..) if let [key, value] = &members(logical)[..] => {
            let entry = vec![Field::new("key", inner(key), false), Field::new("value", inner(value), true)];
            Map(Arc::new(Field::new_struct("key_value", entry, false)), false)
        }
        // Parquet has no empty struct, and all there is to know is that it is not NULL.
        Struct(fields) if fields.is_empty() => Boolean,
        Struct(fields) => record(fields.iter().map(|field| (field.name(), inner(field)))),
        Union(variants, _) => {
            let variants = variants.iter().map(|(id, field)| (format!("variant_{id}"), inner(field)));
            record(variants.chain([("type_id".to_owned(), Int8)]))
        }
        same => same.clone(),
    }
}

fn record(fields: impl IntoIterator<Item = (impl Into<String>, DataType)>) -> DataType {
    DataType::Struct(fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect())
}

/// Delta's timestamp, with or without a zone.
pub(super) fn microseconds(has_zone: bool) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, has_zone.then(|| "UTC".into()))
}

/// For a type that is finer than Delta's: that type, and the ticks in one of its ticks.
fn coarser(logical: &DataType) -> Option<(DataType, i64)> {
    match logical {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => Some((microseconds(zone.is_some()), 1_000)),
        DataType::Date64 => Some((DataType::Date32, DAY_IN_MILLISECONDS)),
        _ => None,
    }
}

/// Whether a type is stored as a coarser value and the rest.
pub(super) fn has_rest(logical: &DataType) -> bool {
    coarser(logical).is_some()
}

/// Whether [`convert`] alone goes between a type and its stored one.
pub(super) fn is_converted(logical: &DataType) -> bool {
    use DataType::*;
    match logical {
        Time32(_) | Time64(_) | Duration(_) | Interval(_) | Union(..) => false,
        Struct(fields) if fields.is_empty() => false,
        _ => !has_rest(logical) && members(logical).iter().all(|member| is_converted(member.data_type())),
    }
}

/// Cells of a plain type in their stored type.
pub(super) fn encode(cells: &ArrayRef) -> Result<ArrayRef> {
    use DataType::*;
    let (logical, stored) = (cells.data_type(), stored_type(cells.data_type()));
    let record = |columns, nulls| Ok(Arc::new(StructArray::try_new(members(&stored).into(), columns, nulls)?) as _);
    match logical {
        _ if is_converted(logical) => convert(cells, &stored),
        _ if has_rest(logical) => record(split(cells)?, cells.nulls().cloned()),
        Time32(_) | Time64(_) => Ok(cast(&convert(cells, &NANOSECONDS_OF_DAY)?, &Int64)?),
        Duration(_) => Ok(cast(cells, &Int64)?),
        Interval(_) => {
            let full = convert(cells, &FULL_INTERVAL)?;
            let full = full.as_primitive::<IntervalMonthDayNanoType>();
            let parts: Vec<ArrayRef> = vec![
                Arc::new(full.unary::<_, Int32Type>(|interval| interval.months)),
                Arc::new(full.unary::<_, Int32Type>(|interval| interval.days)),
                Arc::new(full.unary::<_, Int64Type>(|interval| interval.nanoseconds)),
            ];
            record(parts, cells.nulls().cloned())
        }
        Struct(fields) if fields.is_empty() => {
            Ok(Arc::new(arrow::array::BooleanArray::new(is_not_null(cells)?.into_parts().0, cells.nulls().cloned())))
        }
        _ => {
            let mut nested = Nested::of(cells)?;
            nested.children = nested.children.iter().map(encode).collect::<Result<_>>()?;
            if let Union(..) = logical {
                nested.children.push(Arc::new(Int8Array::new(nested.type_ids.clone(), None)));
            }
            nested.build(&stored)
        }
    }
}

/// Stored cells, in any layout, as the plain type that they stand for.
pub(super) fn decode(cells: &ArrayRef, logical: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    if is_converted(logical) || cells.logical_null_count() == cells.len() {
        return convert(cells, logical);
    }
    let cells = convert(cells, &stored_type(logical))?;
    let part = |place: usize| cells.as_struct().column(place);
    match logical {
        _ if has_rest(logical) => match &Nested::of(&cells)?.children[..] {
            [value, rest] => join(value, rest, logical),
            _ => Err(Error::new(ErrorKind::Internal, "a time is not stored in two parts")),
        },
        Time32(_) | Time64(_) => convert(&cast(&cells, &NANOSECONDS_OF_DAY)?, logical),
        Duration(_) => Ok(cast(&cells, logical)?),
        Interval(_) => {
            let (months, days) = (part(0).as_primitive::<Int32Type>(), part(1).as_primitive::<Int32Type>());
            let nanoseconds = part(2).as_primitive::<Int64Type>();
            let interval = |row| IntervalMonthDayNano::new(months.value(row), days.value(row), nanoseconds.value(row));
            let full = IntervalMonthDayNanoArray::new((0..cells.len()).map(interval).collect(), cells.nulls().cloned());
            convert(&(Arc::new(full) as ArrayRef), logical)
        }
        Struct(fields) if fields.is_empty() => {
            Ok(Arc::new(StructArray::new_empty_fields(cells.len(), cells.nulls().cloned())))
        }
        _ => {
            let mut nested = Nested::of(&cells)?;
            if let Union(variants, _) = logical {
                // Under a NULL every variant is NULL, so any will do.
                let any = variants.iter().next().map_or(0, |(id, _)| id);
                let ids = nested.children[variants.len()].as_primitive::<Int8Type>();
                nested.type_ids = ids.iter().map(|id| id.unwrap_or(any)).collect();
            }
            let children = nested.children.iter().zip(members(logical));
            nested.children =
                children.map(|(child, member)| decode(child, member.data_type())).collect::<Result<_>>()?;
            nested.build(logical)
        }
    }
}

/// Cells that [`has_rest`], rounded down to Delta's type, and the rest. That is NULL for 0, so it costs no space.
pub(super) fn split(cells: &ArrayRef) -> Result<Vec<ArrayRef>> {
    let Some((coarse, ratio)) = coarser(cells.data_type()) else { return Ok(vec![cells.clone()]) };
    let ticks = cast(cells, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    let value: ArrayRef = Arc::new(ticks.unary::<_, Int64Type>(|ticks| ticks.div_euclid(ratio)));
    let value = if coarse == DataType::Date32 { convert(&value, &DataType::Int32)? } else { value };
    let rest = ticks.unary_opt::<_, Int32Type>(|ticks| Some(ticks.rem_euclid(ratio) as i32).filter(|&rest| rest != 0));
    Ok(vec![cast(&value, &coarse)?, Arc::new(rest)])
}

/// Undoes [`split`].
pub(super) fn join(value: &ArrayRef, rest: &ArrayRef, logical: &DataType) -> Result<ArrayRef> {
    let Some((coarse, ratio)) = coarser(logical) else { return convert(value, logical) };
    let (value, rest) = (cast(&convert(value, &coarse)?, &DataType::Int64)?, convert(rest, &DataType::Int32)?);
    let whole = |(value, rest): (Option<i64>, Option<i32>)| {
        let ticks = value.map(|value| i128::from(value) * i128::from(ratio) + i128::from(rest.unwrap_or(0)));
        ticks
            .map(i64::try_from)
            .transpose()
            .map_err(|_| Error::new(ErrorKind::Corrupt, "a stored time is out of range"))
    };
    let parts = value.as_primitive::<Int64Type>().iter().zip(rest.as_primitive::<Int32Type>());
    Ok(cast(&parts.map(whole).collect::<Result<Int64Array>>()?, logical)?)
}
