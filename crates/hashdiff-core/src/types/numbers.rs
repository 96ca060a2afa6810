//! Integers, decimals and floats, converted through their exact decimal value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, PrimitiveArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::*;

use super::{Digits, Family, stands_for};
use crate::Result;

pub(crate) type Half = <Float16Type as ArrowPrimitiveType>::Native;

const TEN: i256 = i256::from_i128(10);
/// The powers of ten that a float holds exactly.
const EXACT_POWERS: [f64; 23] = {
    let (mut powers, mut exponent) = ([1.0; 23], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

fn exact_power(exponent: i32) -> Option<f64> {
    EXACT_POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// `digits` x 10^`exponent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Exact {
    digits: i256,
    exponent: i32,
}

impl Exact {
    /// Reads a number whose spelling carries nothing else, as that of `007` or `+44` does.
    fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = number.strip_prefix('-').unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if unsigned.is_empty() || unsigned.ends_with('.') || (whole.len() > 1 && whole.starts_with('0')) {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let append = |digits: i256, byte: u8| {
            let digit = char::from(byte).to_digit(10)?;
            digits.checked_mul(TEN)?.checked_add((digit as i32).into())
        };
        let zeros = if fraction.is_empty() { whole.len() - whole.trim_end_matches('0').len() } else { 0 };
        let digits = whole[..whole.len() - zeros].bytes().chain(fraction.bytes()).try_fold(i256::ZERO, append)?;
        let shift = i16::try_from(zeros as i64 - fraction.len() as i64).ok()?;
        let exponent = i32::from(exponent.parse::<i16>().ok()?) + i32::from(shift);
        Some(Self { digits: if number.starts_with('-') { -digits } else { digits }, exponent })
    }

    /// The one spelling of this value, without trailing zeros.
    fn reduced(mut self) -> Self {
        if self.digits == i256::ZERO {
            self.exponent = 0;
        }
        while self.digits != i256::ZERO && self.digits % TEN == i256::ZERO {
            self = Self { digits: self.digits / TEN, exponent: self.exponent + 1 };
        }
        self
    }

    /// The value in units of 10^-`scale`, if that is a whole number.
    fn at_scale(self, scale: i32) -> Option<i256> {
        let shift = self.exponent + scale;
        if shift == 0 || self.digits == i256::ZERO {
            return Some(self.digits);
        }
        let power = TEN.checked_pow(shift.unsigned_abs())?;
        if shift > 0 {
            self.digits.checked_mul(power)
        } else {
            (self.digits % power == i256::ZERO).then(|| self.digits / power)
        }
    }
}

/// A width of float. The values of each are handled as `f64`s.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Float {
    Half,
    Single,
    Double,
}

impl Float {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Float16 => Self::Half,
            DataType::Float32 => Self::Single,
            _ => Self::Double,
        }
    }

    fn round(self, value: f64) -> f64 {
        match self {
            Self::Half => Half::from_f64(value).to_f64(),
            Self::Single => (value as f32).into(),
            Self::Double => value,
        }
    }

    /// The float of `digits` x 10^-`scale`, where they are too few for it to stand for any other decimal.
    fn of_few_digits(self, digits: f64, scale: i32) -> Option<f64> {
        exact_power(scale).filter(|_| self == Self::Double && digits.abs() < 1e15).map(|power| digits / power)
    }

    fn shortest(self, value: f64) -> Option<Exact> {
        Exact::parse(&match self {
            Self::Double => format!("{value:e}"),
            Self::Single => format!("{:e}", value as f32),
            Self::Half => (0..5)
                .map(|places| format!("{value:.places$e}"))
                .find(|text| text.parse().is_ok_and(|parsed| self.round(parsed) == value))?,
        })
    }

    /// What a float stands for: its integer, as in a checksum, or else its shortest round-trip decimal.
    fn exact(self, value: f64, likely_scale: i32) -> Option<Exact> {
        if value.trunc() == value && value.abs() < 2_f64.powi(64) {
            return Some(Exact { digits: i256::from_i128(value as i128), exponent: 0 });
        }
        let digits = (value * exact_power(likely_scale).unwrap_or(1.0)).round();
        if self.of_few_digits(digits, likely_scale) == Some(value) {
            return Some(Exact { digits: (digits as i64).into(), exponent: -likely_scale });
        }
        self.shortest(value)
    }

    /// The float that stands for `number`. Text may also be the shortest spelling of a large whole float.
    fn holding(self, number: Exact, is_spelling: bool) -> Option<f64> {
        let quick = number.digits.to_i128().and_then(|digits| self.of_few_digits(digits as f64, -number.exponent));
        quick.or_else(|| {
            let nearest = format!("{}e{}", number.digits, number.exponent);
            let value = match self {
                Self::Single => nearest.parse::<f32>().ok()?.into(),
                _ => self.round(nearest.parse().ok()?),
            };
            let same = |other: Option<Exact>| other.map(Exact::reduced) == Some(number.reduced());
            (same(self.exact(value, 0)) || (is_spelling && same(self.shortest(value)))).then_some(value)
        })
    }
}

type Reader = Box<dyn Fn(usize) -> Option<Exact>>;

/// Reads the cells of numbers or of plain text. It does not look at NULLs.
fn reader(array: &ArrayRef, likely_scale: i32) -> Result<Reader> {
    fn scaled<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef, scale: i8) -> Reader {
        let values = array.as_primitive::<T>().values().clone();
        Box::new(move |row| Some(Exact { digits: i256::from_i128(values[row].into()), exponent: -i32::from(scale) }))
    }
    Ok(match *array.data_type() {
        DataType::Utf8 => {
            let texts = array.as_string::<i32>().clone();
            Box::new(move |row| Exact::parse(texts.value(row)))
        }
        DataType::Float16 | DataType::Float32 | DataType::Float64 => {
            let (float, values) = (Float::of(array.data_type()), doubles(array)?);
            Box::new(move |row| float.exact(values.value(row), likely_scale))
        }
        DataType::Decimal32(_, scale) => scaled::<Decimal32Type>(array, scale),
        DataType::Decimal64(_, scale) => scaled::<Decimal64Type>(array, scale),
        DataType::Decimal128(_, scale) => scaled::<Decimal128Type>(array, scale),
        DataType::Decimal256(_, scale) => {
            let values = array.as_primitive::<Decimal256Type>().values().clone();
            Box::new(move |row| Some(Exact { digits: values[row], exponent: -i32::from(scale) }))
        }
        DataType::UInt64 => scaled::<UInt64Type>(array, 0),
        _ => scaled::<Int64Type>(&cast(array, &DataType::Int64)?, 0),
    })
}

fn doubles(floats: &ArrayRef) -> Result<Float64Array> {
    Ok(cast(floats, &DataType::Float64)?.as_primitive().clone())
}

/// Numbers or plain text as numbers of another type, with NULL wherever that would lose something.
pub(super) fn convert_or_null(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let families = (Family::of(array.data_type()), Family::of(to));
    // Arrow's own cast gives NULL for an integer that is out of range.
    if families == (Family::Integer, Family::Integer) || stands_for(array.data_type(), to) {
        return Ok(cast(array, to)?);
    }
    if let (Family::Float, Family::Float | Family::Integer) = families {
        let (values, float) = (doubles(array)?, Float::of(to));
        let fits = |value: f64| match families.1 {
            Family::Integer => value.trunc() == value,
            _ => float.round(value) == value || value.is_nan(),
        };
        return Ok(cast(&values.unary_opt::<_, Float64Type>(|value| fits(value).then_some(value)), to)?);
    }
    let scale = Digits::of(to).map_or(0, |digits| digits.scale);
    let read = reader(array, scale)?;
    let units = |row| read(row)?.at_scale(scale);
    Ok(match *to {
        DataType::Float16 | DataType::Float32 | DataType::Float64 => {
            let texts = array.as_string_opt::<i32>();
            let value = |row| match read(row) {
                Some(number) => Float::of(to).holding(number, texts.is_some()),
                None => not_a_number(texts?.value(row)),
            };
            cast(&cells::<Float64Type>(array, value), to)?
        }
        DataType::Decimal32(precision, _) => {
            decimals::<Decimal32Type>(array, to, precision, |row| narrowed(units(row)?))
        }
        DataType::Decimal64(precision, _) => {
            decimals::<Decimal64Type>(array, to, precision, |row| narrowed(units(row)?))
        }
        DataType::Decimal128(precision, _) => {
            decimals::<Decimal128Type>(array, to, precision, |row| units(row)?.to_i128())
        }
        DataType::Decimal256(precision, _) => decimals::<Decimal256Type>(array, to, precision, units),
        DataType::UInt64 => Arc::new(cells::<UInt64Type>(array, |row| narrowed(units(row)?))),
        _ => cast(&cells::<Int64Type>(array, |row| narrowed(units(row)?)), to)?,
    })
}

/// Decimals of a negative scale as text. Arrow would spell their zero `000`.
pub(super) fn spell_whole(array: &ArrayRef) -> Result<StringArray> {
    let read = reader(array, 0)?;
    let spell = |Exact { digits, exponent }| format!("{digits}{}", "0".repeat(exponent as usize));
    Ok((0..array.len()).map(|row| read(row).filter(|_| array.is_valid(row)).map(Exact::reduced).map(spell)).collect())
}

/// Reads `NaN` and the infinities, but no number too large for a float.
fn not_a_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| !text.contains(|c: char| c.is_ascii_digit()))
}

fn cells<T: ArrowPrimitiveType>(like: &ArrayRef, cell: impl Fn(usize) -> Option<T::Native>) -> PrimitiveArray<T> {
    let nulls = like.nulls();
    (0..like.len()).map(|row| nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| cell(row)).flatten()).collect()
}

fn decimals<T: DecimalType>(
    like: &ArrayRef,
    to: &DataType,
    precision: u8,
    units: impl Fn(usize) -> Option<T::Native>,
) -> ArrayRef {
    let cell = |row| units(row).filter(|&units| T::is_valid_decimal_precision(units, precision));
    Arc::new(cells::<T>(like, cell).with_data_type(to.clone()))
}

/// What the finite numbers in an array need.
pub(crate) fn digits_needed_by(array: &ArrayRef) -> Result<Digits> {
    let read = reader(array, 0)?;
    let needed = (0..array.len()).filter(|&row| array.is_valid(row)).filter_map(read).map(|number| {
        let Exact { digits, exponent } = number.reduced();
        Digits { whole: digits.to_string().trim_start_matches(['-', '0']).len() as i32 + exponent, scale: -exponent }
    });
    Ok(needed.fold(Digits::default(), Digits::max))
}

/// A number as an integer of a narrower type, if it fits.
#[inline]
pub(crate) fn narrowed<T: TryFrom<i128>>(units: i256) -> Option<T> {
    units.to_i128()?.try_into().ok()
}
