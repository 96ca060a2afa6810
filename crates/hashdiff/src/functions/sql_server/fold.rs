//! The 32-bit value that SQL Server gives each type, and how it folds them into a checksum.

use std::convert::identity;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, Int32Array};
use arrow::compute::cast;
use arrow::datatypes::*;
use hashdiff_core::{Error, ErrorKind, Result};

use super::nvarchar::is_nvarchar;
use super::varchar::code_page_bytes;
use crate::functions::cells::{numbers, per_value};
use crate::functions::scalar::Call;

/// How text is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collation {
    Binary,
    /// SQL_Latin1_General_CP1_CI_AS.
    Default,
}

const NULL: i32 = i32::MAX;
const DAYS_FROM_1900_TO_1970: i32 = 25_567;
const TICKS_A_DAY: i128 = 864_000_000_000;
/// Longer text can only be `nvarchar(max)`, of which SQL Server reads [`MAX_UNITS_READ`].
const NVARCHAR_UNITS: usize = 4000;
const MAX_UNITS_READ: usize = 255;
/// SQL Server stores the first three groups of a UUID little-endian.
const UUID_ORDER: [usize; 16] = [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15];

/// The default collation's weight of each ASCII character.
const WEIGHTS: [u8; 128] = {
    let (mut weights, mut symbol, mut code) = ([0; 128], b' ', 0_u8);
    while code < 128 {
        weights[code as usize] = match code {
            0..b' ' => code,
            b'0'..=b'9' => code - b'0' + 132,
            b'a'..=b'z' | b'A'..=b'Z' => code.to_ascii_lowercase() - b'a' + 142,
            _ => {
                symbol += 1;
                symbol - 1
            }
        };
        code += 1;
    }
    weights
};

pub(super) fn fold_arguments(call: &Call, collation: Collation) -> Result<ArrayRef> {
    let mut checksums = vec![0; call.rows];
    for (position, field) in call.fields.iter().enumerate() {
        let values = per_value(&call.array(position)?, &|cells| values(cells, field, collation));
        let values = values.map_err(|error| error.context(format_args!("argument {}", position + 1)))?;
        for (checksum, value) in checksums.iter_mut().zip(values.as_primitive::<Int32Type>()) {
            *checksum = step(*checksum, value.unwrap_or(NULL));
        }
    }
    Ok(Arc::new(Int32Array::from(checksums)))
}

fn step(checksum: i32, value: i32) -> i32 {
    checksum.rotate_left(4) ^ value
}

fn fold(values: impl IntoIterator<Item = impl Into<i32>>) -> i32 {
    values.into_iter().fold(0, |checksum, value| step(checksum, value.into()))
}

/// The [`fold`] of `widen(weigh(byte))`. Eight steps rotate all the way round, and `widen` keeps XORs, so bytes
/// that lie eight apart are combined first.
fn fold_bytes<T: Into<i32>>(bytes: &[u8], weigh: impl Fn(u8) -> u8, widen: impl Fn(u8) -> T) -> i32 {
    let (head, words) = bytes.as_rchunks::<8>();
    let combined = words.iter().fold(0, |combined, word| combined ^ u64::from_le_bytes(word.map(&weigh)));
    fold(head.iter().map(|&byte| widen(weigh(byte)))) ^ fold(combined.to_le_bytes().map(&widen))
}

fn halves(value: i64) -> i32 {
    (value >> 32) as i32 ^ value as i32
}

fn values(cells: &ArrayRef, field: &Field, collation: Collation) -> Result<ArrayRef> {
    let ticks = |count: i64, unit: TimeUnit| match unit {
        TimeUnit::Second => i128::from(count) * 10_000_000,
        TimeUnit::Millisecond => i128::from(count) * 10_000,
        TimeUnit::Microsecond => i128::from(count) * 10,
        TimeUnit::Nanosecond => count.div_euclid(100).into(),
    };
    match *cells.data_type() {
        DataType::Null | DataType::Boolean | DataType::UInt8 | DataType::Int32 => Ok(cast(cells, &DataType::Int32)?),
        DataType::Int8 if arrow::compute::min(cells.as_primitive::<Int8Type>()).is_none_or(|least| least >= 0) => {
            Ok(cast(cells, &DataType::Int32)?)
        }
        DataType::Int16 => map::<Int16Type>(cells, |value| (value as u16).into()),
        DataType::Int64 => map::<Int64Type>(cells, halves),
        DataType::Float32 => map::<Float32Type>(cells, |value| value.to_bits() as i32),
        DataType::Float64 => map::<Float64Type>(cells, |value| halves(value.to_bits() as i64)),
        DataType::Date32 | DataType::Date64 => {
            map::<Date32Type>(&cast(cells, &DataType::Date32)?, |days| days.wrapping_add(DAYS_FROM_1900_TO_1970))
        }
        DataType::Time32(_) | DataType::Time64(_) => {
            let times = cast(cells, &DataType::Time64(TimeUnit::Nanosecond))?;
            map::<Time64NanosecondType>(&times, |nanoseconds| halves(nanoseconds / 100))
        }
        DataType::Timestamp(unit, _) => map::<Int64Type>(&cast(cells, &DataType::Int64)?, |count| {
            let ticks = ticks(count, unit);
            let days = (ticks.div_euclid(TICKS_A_DAY) as i32).wrapping_add(DAYS_FROM_1900_TO_1970);
            days ^ halves(ticks.rem_euclid(TICKS_A_DAY) as i64)
        }),
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision @ ..=38, scale)
            if scale >= 0 =>
        {
            let decimals = cast(cells, &DataType::Decimal128(precision, scale))?;
            map::<Decimal128Type>(&decimals, |mantissa| decimal(mantissa.unsigned_abs(), scale as u32))
        }
        DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => {
            numbers::<Int32Type>(cells, |uuid| Ok(fold(UUID_ORDER.map(|place| uuid[place]))))
        }
        _ if is_nvarchar(field) => match collation {
            Collation::Binary => numbers::<Int32Type>(cells, |bytes| Ok(nvarchar(bytes.as_chunks().0))),
            Collation::Default => Err(unknown("nvarchar").with_hint("use binary_checksum or hashbytes")),
        },
        ref binary if binary.is_binary() => {
            numbers::<Int32Type>(cells, |bytes| Ok(fold_bytes(without_trailing(bytes, 0), identity, identity)))
        }
        ref text if text.is_string() => numbers::<Int32Type>(cells, |text| varchar(text, collation)),
        DataType::Int8 => Err(unknown("a negative tinyint").with_hint("write CAST(value AS SMALLINT)")),
        ref other => Err(unknown(other).with_hint("cast it to the type that the column has in SQL Server")),
    }
}

fn map<T: ArrowPrimitiveType>(cells: &ArrayRef, value: impl Fn(T::Native) -> i32) -> Result<ArrayRef> {
    Ok(Arc::new(cells.as_primitive::<T>().unary::<_, Int32Type>(value)))
}

/// The digits are moved to the left of 38 places, and the sign is lost.
fn decimal(mantissa: u128, scale: u32) -> i32 {
    let digits = mantissa.checked_ilog10().map_or(0, |log| log + 1);
    let aligned = mantissa * 10_u128.pow(38_u32.saturating_sub(digits.max(scale)));
    let words = (128 - aligned.leading_zeros()).div_ceil(32);
    fold((0..words).map(|word| (aligned >> (32 * word)) as i32))
}

fn varchar(text: &[u8], collation: Collation) -> Result<i32> {
    let text = without_trailing(text, b' ');
    match collation {
        Collation::Binary => Ok(fold_bytes(&code_page_bytes(text)?, identity, u8::cast_signed)),
        Collation::Default if text.is_ascii() => {
            Ok(fold_bytes(text, |byte| WEIGHTS[usize::from(byte & 127)], identity))
        }
        Collation::Default => Err(unknown("text outside ASCII").with_hint("use binary_checksum or hashbytes")),
    }
}

fn nvarchar(units: &[[u8; 2]]) -> i32 {
    let read = if units.len() > NVARCHAR_UNITS { &units[..MAX_UNITS_READ] } else { units };
    fold(without_trailing(read, [b' ', 0]).iter().map(|&unit| u16::from_le_bytes(unit)))
}

fn without_trailing<T: PartialEq>(items: &[T], padding: T) -> &[T] {
    &items[..items.iter().rposition(|item| *item != padding).map_or(0, |last| last + 1)]
}

fn unknown(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("SQL Server's value for {what} is not known"))
}
