//! Conversion that loses nothing, or is refused.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, FixedSizeBinaryBuilder, new_null_array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Int8Type};
use arrow::util::display::array_value_to_string;
use hashdiff_checksum::{fold_name, unpack};

use super::nested::{Nested, members};
use super::{Digits, Family, numbers, times, type_name};
use crate::{Error, ErrorKind, Result};

/// The most characters of a value that a message quotes.
const QUOTED_CHARACTERS: usize = 80;

/// The same values as another type, or an error that quotes the first value that would lose something.
///
/// ```
/// use std::sync::Arc;
/// use arrow::array::{ArrayRef, Float64Array};
/// use arrow::datatypes::DataType;
/// use hashdiff_core::types::convert;
///
/// let prices: ArrayRef = Arc::new(Float64Array::from(vec![19.99]));
/// assert!(convert(&prices, &DataType::Decimal128(10, 2)).is_ok());
/// assert!(convert(&prices, &DataType::Int64).is_err());
/// ```
pub fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    if array.logical_null_count() == array.len() {
        return Ok(new_null_array(to, array.len()));
    }
    let array = unpack(array)?;
    let strict = CastOptions { safe: false, ..Default::default() };
    let converted = match to {
        DataType::Dictionary(_, values) => return Ok(cast_with_options(&convert(&array, values)?, to, &strict)?),
        DataType::RunEndEncoded(_, values) => {
            return Ok(cast_with_options(&convert(&array, values.data_type())?, to, &strict)?);
        }
        _ if Family::of(to).is_nested() && Family::of(to) == Family::of(array.data_type()) => {
            return convert_nested(&array, to);
        }
        _ => convert_or_null(&array, to)?,
    };
    if converted.logical_null_count() == array.logical_null_count() {
        return Ok(converted);
    }
    let (before, after) = (array.logical_nulls(), converted.logical_nulls());
    let is_null =
        |nulls: &Option<arrow::buffer::NullBuffer>, row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    Err(refusal(
        &array,
        (0..array.len()).position(|row| is_null(&after, row) && !is_null(&before, row)).unwrap_or(0),
        to,
    ))
}

/// Gives NULL for each cell that would lose something.
fn convert_or_null(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use Family::*;
    let (from, into) = (Family::of(array.data_type()), Family::of(to));
    Ok(match (from, into) {
        (Text | Binary, _) if let DataType::FixedSizeBinary(size) = to => fixed_or_null(array, *size)?,
        (Text, Text) | (Binary, Binary) => cast(array, to)?,
        (Decimal, Text) if Digits::of(array.data_type()).is_some_and(|digits| digits.scale < 0) => {
            cast(&numbers::spell_whole(array)?, to)?
        }
        (Text | Binary, Text | Binary) => cast(&cast(array, &DataType::LargeBinary)?, to)?,
        (Text, _) => parse_or_null(&cast(array, &DataType::Utf8)?, to)?,
        (_, Text) if !from.is_nested() => {
            // Arrow fails on a time outside its calendar, and has no way to give NULL for it.
            cast(&in_utc(array)?, to).map_err(|error| Error::new(ErrorKind::Schema, error.to_string()))?
        }
        (Boolean, Integer) => cast(array, to)?,
        (Integer, Boolean) => {
            let flags = cast(array, &DataType::Int8)?;
            let flag = |flag: Option<i8>| flag.filter(|flag| matches!(flag, 0 | 1)).map(|flag| flag == 1);
            Arc::new(flags.as_primitive::<Int8Type>().iter().map(flag).collect::<BooleanArray>())
        }
        (Boolean, Boolean) => array.clone(),
        (Integer | Decimal | Float, Integer | Decimal | Float) => numbers::convert_or_null(array, to)?,
        (Date | Timestamp, Date | Timestamp) | (Time, Time) | (Duration, Duration) => {
            times::convert_or_null(array, to)?
        }
        (Interval, _) if let DataType::Interval(unit) = to => times::intervals_or_null(array, *unit)?,
        _ => new_null_array(to, array.len()),
    })
}

/// Checksums come this way from every file of a table, so views are not first copied to another layout.
fn fixed_or_null(array: &ArrayRef, size: i32) -> Result<ArrayRef> {
    fn collect<'a>(cells: impl ExactSizeIterator<Item = Option<&'a [u8]>>, size: i32) -> Result<ArrayRef> {
        let mut fixed = FixedSizeBinaryBuilder::with_capacity(cells.len(), size);
        for cell in cells {
            match cell.filter(|cell| cell.len() == size as usize) {
                Some(cell) => fixed.append_value(cell)?,
                None => fixed.append_null(),
            }
        }
        Ok(Arc::new(fixed.finish()))
    }
    match array.as_binary_view_opt() {
        Some(views) => collect(views.iter(), size),
        None => collect(cast(array, &DataType::LargeBinary)?.as_binary::<i64>().iter(), size),
    }
}

fn parse_or_null(texts: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use Family::*;
    let truth = |text: Option<&str>| match text?.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    };
    Ok(match Family::of(to) {
        Boolean => Arc::new(texts.as_string::<i32>().iter().map(truth).collect::<BooleanArray>()),
        Integer | Decimal | Float => numbers::convert_or_null(texts, to)?,
        Date | Timestamp | Time => times::parse_or_null(texts.as_string(), to)?,
        Interval if let DataType::Interval(unit) = to => times::intervals_or_null(texts, *unit)?,
        _ => new_null_array(to, texts.len()),
    })
}

/// Equal instants get one spelling, whatever their zone's label.
fn in_utc(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Timestamp(unit, Some(_)) => times::relabel(array, &DataType::Timestamp(*unit, Some("+00:00".into()))),
        _ => Ok(array.clone()),
    }
}

fn convert_nested(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let mut nested = Nested::of(array)?;
    match (array.data_type(), to) {
        (_, DataType::FixedSizeList(_, size)) if let Some(row) = nested.first_of_other_size(*size) => {
            return Err(refusal(array, row, to));
        }
        (DataType::Union(from, _), DataType::Union(into, _))
            if !from.iter().map(|(id, _)| id).eq(into.iter().map(|(id, _)| id)) =>
        {
            return Err(refusal(array, 0, to));
        }
        (DataType::Struct(from), DataType::Struct(into)) => {
            let places = places_by_name(from, into);
            for left_out in (0..from.len()).filter(|&place| !places.contains(&Some(place))) {
                if let Some(row) = first_value(&nested.children[left_out]) {
                    return Err(refusal(array, row, to));
                }
            }
            let absent = new_null_array(&DataType::Null, array.len());
            nested.children =
                places.iter().map(|place| place.map_or(&absent, |at| &nested.children[at]).clone()).collect();
        }
        _ => {}
    }
    for (child, member) in nested.children.iter_mut().zip(members(to)) {
        *child = convert(child, member.data_type())?;
    }
    nested.build(to).map_err(|error| error.blame(ErrorKind::Schema, format!("a value does not fit {}", type_name(to))))
}

/// The place among `from` of each field of `into`. An exact name wins, since `a` and `A` may be two fields.
pub(crate) fn places_by_name(from: &[FieldRef], into: &[FieldRef]) -> Vec<Option<usize>> {
    let place = |(own, field): (usize, &FieldRef)| {
        let exact = |other: &FieldRef| other.name() == field.name();
        let folded = |other: &FieldRef| {
            fold_name(other.name()) == fold_name(field.name()) && into.iter().all(|it| it.name() != other.name())
        };
        let in_place = from.get(own).is_some_and(exact).then_some(own);
        in_place.or_else(|| from.iter().position(exact)).or_else(|| from.iter().position(folded))
    };
    into.iter().enumerate().map(place).collect()
}

fn first_value(array: &ArrayRef) -> Option<usize> {
    array.logical_nulls().map_or((!array.is_empty()).then_some(0), |nulls| nulls.valid_indices().next())
}

/// A cell as a message shows it.
pub(crate) fn quote(array: &ArrayRef, row: usize) -> String {
    let mut value = array_value_to_string(array, row).unwrap_or_else(|_| "a value out of range".to_owned());
    if let Some((end, _)) = value.char_indices().nth(QUOTED_CHARACTERS) {
        value.replace_range(end.., "...");
    }
    if Family::of(array.data_type()) == Family::Text { format!("'{value}'") } else { value }
}

fn refusal(array: &ArrayRef, row: usize, to: &DataType) -> Error {
    Error::new(ErrorKind::Schema, format!("{} cannot become {} without loss", quote(array, row), type_name(to)))
}

/// The way forward when a column's values do not fit a type.
pub(crate) fn cast_hint(column: &str) -> String {
    format!("keep every value as it is spelled with --cast {column}=text, or name another type that holds them all")
}
