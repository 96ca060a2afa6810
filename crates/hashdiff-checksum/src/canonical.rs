//! The canonical bytes of a cell: a tag and a payload, the same for equal logical values.
//!
//! This is the definition of equality. The kernels in `terms` are shortcuts that must agree with it.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, OffsetSizeTrait, make_array};
use arrow::compute::cast;
use arrow::datatypes::*;

use crate::{Result, fold_name, unpack};

/// The family of a value. Values of different families are never equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Tag {
    Boolean = 1,
    Number,
    Fraction,
    Date,
    Timestamp,
    Time,
    Duration,
    LongNumber,
    Text,
    Binary,
    Interval,
    List,
    Struct,
    Map,
}

pub(crate) const TAGS: usize = Tag::Map as usize + 1;

/// A `Number` counts units of 10^-PLACES.
pub(crate) const PLACES: i8 = 18;
pub(crate) const ONE: i128 = 10_i128.pow(PLACES as u32);
/// Below this magnitude no two numbers are congruent modulo the checksum's prime.
const NUMBER_BOUND: i128 = ONE << 64;
const QUIET_NAN: u64 = 0x7ff8_0000_0000_0000;

/// Appends a row's canonical bytes, which are none for NULL.
pub(crate) type Encoder = Box<dyn Fn(usize, &mut Vec<u8>)>;

/// For a type whose values are integers: their family, and the worth of 1 in the family's unit.
pub(crate) fn integer_unit(data_type: &DataType) -> Option<(Tag, i128)> {
    let nanoseconds = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    Some(match data_type {
        DataType::Boolean => (Tag::Boolean, 1),
        integer if integer.is_integer() => (Tag::Number, ONE),
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) => (Tag::Number, decimal_unit(*scale)?),
        DataType::Date32 => (Tag::Date, 86_400_000_000_000),
        DataType::Date64 => (Tag::Date, 1_000_000),
        DataType::Timestamp(unit, _) => (Tag::Timestamp, nanoseconds(unit)),
        DataType::Time32(unit) | DataType::Time64(unit) => (Tag::Time, nanoseconds(unit)),
        DataType::Duration(unit) => (Tag::Duration, nanoseconds(unit)),
        _ => return None,
    })
}

pub(crate) fn decimal_unit(scale: i8) -> Option<i128> {
    (0..=PLACES).contains(&scale).then(|| 10_i128.pow((PLACES - scale) as u32))
}

/// The integers behind a type that `integer_unit` knows, as `Int32`, `Int64` or `UInt64`.
pub(crate) fn integers(array: &ArrayRef) -> Result<ArrayRef> {
    let relabel = |to: DataType| Ok(make_array(array.to_data().into_builder().data_type(to).build()?));
    match (array.data_type(), array.data_type().primitive_width()) {
        (DataType::Int32 | DataType::Int64 | DataType::UInt64, _) => Ok(array.clone()),
        (DataType::UInt32, _) => cast(array, &DataType::Int64),
        (_, Some(4)) => relabel(DataType::Int32),
        (_, Some(8)) => relabel(DataType::Int64),
        _ => cast(array, &DataType::Int32),
    }
}

pub(crate) fn encoder(array: &ArrayRef) -> Result<Encoder> {
    let array = unpack(array)?;
    let values = value_encoder(&array)?;
    Ok(match array.nulls().cloned() {
        Some(nulls) => Box::new(move |row, out| {
            if nulls.is_valid(row) {
                values(row, out);
            }
        }),
        None => values,
    })
}

/// Appends what `write` appends, after its length.
pub(crate) fn framed(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Appends the non-NULL cells of a row or struct, each after its name. `members` are in name order.
pub(crate) fn put_members(members: &[(Vec<u8>, Encoder)], row: usize, out: &mut Vec<u8>) {
    for (name, encode) in members {
        let start = out.len();
        framed(out, |out| out.extend_from_slice(name));
        let empty_cell_end = out.len() + 4;
        framed(out, |out| encode(row, out));
        if out.len() == empty_cell_end {
            out.truncate(start);
        }
    }
}

fn value_encoder(array: &ArrayRef) -> Result<Encoder> {
    if let Some((tag, unit)) = integer_unit(array.data_type()) {
        let values = integers(array)?;
        return Ok(match values.data_type() {
            DataType::Int32 => scaled::<Int32Type>(&values, tag, unit),
            DataType::Int64 => scaled::<Int64Type>(&values, tag, unit),
            _ => scaled::<UInt64Type>(&values, tag, unit),
        });
    }
    macro_rules! bytes {
        ($typed:expr, $tag:expr) => {{
            let typed = $typed.clone();
            Box::new(move |row, out| put(out, $tag, typed.value(row).as_ref()))
        }};
    }
    Ok(match array.data_type() {
        DataType::Float16 | DataType::Float32 | DataType::Float64 => {
            primitive::<Float64Type>(&cast(array, &DataType::Float64)?, put_float)
        }
        &DataType::Decimal32(_, scale) => {
            primitive::<Decimal32Type>(array, move |v, out| put_decimal(v.into(), scale, out))
        }
        &DataType::Decimal64(_, scale) => {
            primitive::<Decimal64Type>(array, move |v, out| put_decimal(v.into(), scale, out))
        }
        &DataType::Decimal128(_, scale) => {
            primitive::<Decimal128Type>(array, move |v, out| put_decimal(i256::from_i128(v), scale, out))
        }
        &DataType::Decimal256(_, scale) => primitive::<Decimal256Type>(array, move |v, out| put_decimal(v, scale, out)),
        DataType::Interval(IntervalUnit::YearMonth) => {
            primitive::<IntervalYearMonthType>(array, |months, out| put_interval(months, 0, 0, out))
        }
        DataType::Interval(IntervalUnit::DayTime) => primitive::<IntervalDayTimeType>(array, |v, out| {
            put_interval(0, v.days, i64::from(v.milliseconds) * 1_000_000, out)
        }),
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            primitive::<IntervalMonthDayNanoType>(array, |v, out| put_interval(v.months, v.days, v.nanoseconds, out))
        }
        DataType::Utf8 => bytes!(array.as_string::<i32>(), Tag::Text),
        DataType::LargeUtf8 => bytes!(array.as_string::<i64>(), Tag::Text),
        DataType::Utf8View => bytes!(array.as_string_view(), Tag::Text),
        DataType::Binary => bytes!(array.as_binary::<i32>(), Tag::Binary),
        DataType::LargeBinary => bytes!(array.as_binary::<i64>(), Tag::Binary),
        DataType::BinaryView => bytes!(array.as_binary_view(), Tag::Binary),
        DataType::FixedSizeBinary(_) => bytes!(array.as_fixed_size_binary(), Tag::Binary),
        DataType::List(_) => offset_list::<i32>(array)?,
        DataType::LargeList(_) => offset_list::<i64>(array)?,
        DataType::ListView(_) => list_view::<i32>(array)?,
        DataType::LargeListView(_) => list_view::<i64>(array)?,
        &DataType::FixedSizeList(_, size) => {
            let size = size as usize;
            list(array.as_fixed_size_list().values(), move |row| row * size..(row + 1) * size)?
        }
        DataType::Struct(fields) => {
            let named = fields.iter().zip(array.as_struct().columns());
            let members = named.map(|(field, column)| Ok((fold_name(field.name()).into_bytes(), encoder(column)?)));
            let mut members = members.collect::<Result<Vec<_>>>()?;
            members.sort_by(|a, b| a.0.cmp(&b.0));
            Box::new(move |row, out| {
                out.push(Tag::Struct as u8);
                put_members(&members, row, out);
            })
        }
        DataType::Map(..) => map(array)?,
        DataType::Union(fields, _) => {
            let union = array.as_union().clone();
            let variants = fields.iter().map(|(id, _)| Ok((id, encoder(union.child(id))?)));
            let variants = variants.collect::<Result<std::collections::HashMap<_, _>>>()?;
            Box::new(move |row, out| variants[&union.type_id(row)](union.value_offset(row), out))
        }
        DataType::Null => Box::new(|_, _| {}),
        other => return Err(arrow::error::ArrowError::NotYetImplemented(format!("a checksum of {other}"))),
    })
}

fn primitive<T: ArrowPrimitiveType>(array: &ArrayRef, put: impl Fn(T::Native, &mut Vec<u8>) + 'static) -> Encoder {
    let values = array.as_primitive::<T>().values().clone();
    Box::new(move |row, out| put(values[row], out))
}

fn scaled<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef, tag: Tag, unit: i128) -> Encoder {
    primitive::<T>(array, move |value, out| put_integer(out, tag, value.into() * unit))
}

fn list(items: &ArrayRef, span: impl Fn(usize) -> std::ops::Range<usize> + 'static) -> Result<Encoder> {
    let encode = encoder(items)?;
    Ok(Box::new(move |row, out| {
        out.push(Tag::List as u8);
        span(row).for_each(|item| framed(out, |out| encode(item, out)));
    }))
}

fn offset_list<O: OffsetSizeTrait>(array: &ArrayRef) -> Result<Encoder> {
    let lists = array.as_list::<O>();
    let offsets = lists.offsets().clone();
    list(lists.values(), move |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn list_view<O: OffsetSizeTrait>(array: &ArrayRef) -> Result<Encoder> {
    let lists = array.as_list_view::<O>();
    let (offsets, sizes) = (lists.offsets().clone(), lists.sizes().clone());
    list(lists.values(), move |row| offsets[row].as_usize()..(offsets[row] + sizes[row]).as_usize())
}

fn map(array: &ArrayRef) -> Result<Encoder> {
    let maps = array.as_map();
    let (keys, values, offsets) = (encoder(maps.keys())?, encoder(maps.values())?, maps.offsets().clone());
    Ok(Box::new(move |row, out| {
        let entry = |index: i32| {
            let mut bytes = Vec::new();
            framed(&mut bytes, |out| keys(index as usize, out));
            framed(&mut bytes, |out| values(index as usize, out));
            bytes
        };
        let mut entries: Vec<_> = (offsets[row]..offsets[row + 1]).map(entry).collect();
        entries.sort_unstable();
        put(out, Tag::Map, &entries.concat());
    }))
}

fn put(out: &mut Vec<u8>, tag: Tag, payload: &[u8]) {
    out.push(tag as u8);
    out.extend_from_slice(payload);
}

fn put_integer(out: &mut Vec<u8>, tag: Tag, value: i128) {
    put(out, tag, &value.to_le_bytes());
}

fn put_interval(months: i32, days: i32, nanoseconds: i64, out: &mut Vec<u8>) {
    put(out, Tag::Interval, &months.to_le_bytes());
    out.extend_from_slice(&days.to_le_bytes());
    out.extend_from_slice(&nanoseconds.to_le_bytes());
}

fn put_float(value: f64, out: &mut Vec<u8>) {
    if value.is_nan() {
        put_integer(out, Tag::Fraction, QUIET_NAN.into());
    } else if value.is_infinite() || value.trunc() != value {
        put_integer(out, Tag::Fraction, value.to_bits().into());
    } else if value.abs() < 2_f64.powi(64) {
        put_integer(out, Tag::Number, value as i128 * ONE);
    } else {
        put_long_number(&format!("{value:.0}"), 0, out);
    }
}

fn put_decimal(mantissa: i256, scale: i8, out: &mut Vec<u8>) {
    match decimal_units(mantissa, scale).filter(|units| units.unsigned_abs() < NUMBER_BOUND as u128) {
        Some(units) => put_integer(out, Tag::Number, units),
        None => put_long_number(&mantissa.to_string(), scale, out),
    }
}

/// A decimal in units of 10^-PLACES, if that is a whole number of 128 bits.
fn decimal_units(mantissa: i256, scale: i8) -> Option<i128> {
    let shift = i32::from(PLACES) - i32::from(scale);
    if mantissa == i256::ZERO {
        Some(0)
    } else if shift >= 0 {
        mantissa.to_i128()?.checked_mul(10_i128.checked_pow(shift as u32)?)
    } else {
        let divisor = i256::from_i128(10).checked_pow(shift.unsigned_abs())?;
        (mantissa % divisor == i256::ZERO).then(|| (mantissa / divisor).to_i128())?
    }
}

/// Writes `digits` x 10^-`scale` as its digits without trailing zeros, `e`, and an exponent.
fn put_long_number(digits: &str, scale: i8, out: &mut Vec<u8>) {
    let significant = digits.trim_end_matches('0');
    let exponent = (digits.len() - significant.len()) as i32 - i32::from(scale);
    put(out, Tag::LongNumber, format!("{significant}e{exponent}").as_bytes());
}
