//! Text as values of a given type, exactly or not at all.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::*;

use super::nested;
use super::number::{Mark, PLAIN_DIGITS, Plain, Spelled, Value, special_float};
use super::refusal::{Fault, Refusal};
use super::time::{Moment, time_of_day};
use crate::types::{DAY, Half, SECOND, convert, from_ticks, narrowed, tick};

/// Which number of `03/04/2026` is the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

/// How a column is spelled. What it leaves open, each cell must settle by itself.
#[derive(Clone, Debug, Default)]
pub(in crate::source) struct Reading {
    pub(super) mark: Option<Mark>,
    /// Another column has decimal commas, which puts `1.500` in doubt.
    pub(super) beside_commas: bool,
    pub(super) order: Option<Order>,
    pub(super) date_format: Option<String>,
}

impl Reading {
    /// The reading of what a program wrote, with decimal points.
    pub fn standard() -> Self {
        Self { mark: Some(Mark::Point), ..Self::default() }
    }

    /// The values of `cells` as `data_type`, perhaps in a cheaper layout.
    pub fn parse(&self, cells: &StringArray, data_type: &DataType) -> Result<ArrayRef, Refusal> {
        use DataType::*;
        match data_type {
            Utf8 | LargeUtf8 | Utf8View => Ok(Arc::new(cells.clone())),
            _ if cells.null_count() == cells.len() => Ok(arrow::array::new_null_array(data_type, cells.len())),
            Dictionary(_, values) => self.parse(cells, values),
            RunEndEncoded(_, values) => self.parse(cells, values.data_type()),
            Boolean => booleans(cells),
            Int8 => self.integers::<Int8Type>(cells),
            Int16 => self.integers::<Int16Type>(cells),
            Int32 => self.integers::<Int32Type>(cells),
            Int64 => self.integers::<Int64Type>(cells),
            UInt8 => self.integers::<UInt8Type>(cells),
            UInt16 => self.integers::<UInt16Type>(cells),
            UInt32 => self.integers::<UInt32Type>(cells),
            UInt64 => self.integers::<UInt64Type>(cells),
            Float16 => self.floats::<Float16Type>(cells, 0, Half::from_f64),
            Float32 => self.floats::<Float32Type>(cells, f32::DIGITS, |float| float as f32),
            Float64 => self.floats::<Float64Type>(cells, f64::DIGITS, |float| float),
            &(Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale))
            | &Decimal256(digits, scale) => self.decimals(cells, data_type, digits, scale),
            Date32 => primitives::<Date32Type>(cells, data_type, |cell| self.date(cell)),
            Date64 => primitives::<Date64Type>(cells, data_type, |cell| self.timestamp(cell, SECOND / 1000)),
            Timestamp(unit, _) => match unit {
                TimeUnit::Second => counts(cells, data_type, |cell| self.timestamp(cell, SECOND)),
                TimeUnit::Millisecond => counts(cells, data_type, |cell| self.timestamp(cell, SECOND / 1000)),
                TimeUnit::Microsecond => counts(cells, data_type, |cell| self.timestamp(cell, 1000)),
                TimeUnit::Nanosecond => counts(cells, data_type, |cell| self.timestamp(cell, 1)),
            },
            Time32(_) | Time64(_) => {
                let tick = tick(data_type);
                let ticks = |cell: &str| time_of_day(cell).filter(|nanos| nanos % tick == 0).map(|nanos| nanos / tick);
                counts(cells, data_type, |cell| ticks(cell).ok_or(Fault::Misfit))
            }
            Duration(_) => counts(cells, data_type, |cell| duration(cell, tick(data_type)).ok_or(Fault::Misfit)),
            Binary | LargeBinary | BinaryView => binaries(cells, None),
            FixedSizeBinary(width) => binaries(cells, Some(*width as usize)),
            List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) | Struct(_) | Map(..) => {
                nested::parse(cells, data_type)
            }
            Interval(_) => intervals(cells, data_type),
            Null | Union(..) => Err(Refusal::misfit(cells.iter().position(|cell| cell.is_some()).unwrap_or(0))),
        }
    }

    #[inline(always)]
    fn plain(&self, cell: &str) -> Option<Plain> {
        let is_sure = self.mark.is_some() || !self.beside_commas;
        Plain::parse(cell.as_bytes(), self.mark.unwrap_or(Mark::Point)).filter(|plain| is_sure || plain.scale == 0)
    }

    #[inline(never)]
    fn number(&self, cell: &str) -> Result<Value, Fault> {
        let under = |mark| Spelled::parse(cell.trim(), mark).map(|number| number.value);
        match self.mark {
            Some(mark) => under(mark),
            None => match (under(Mark::Point), under(Mark::Comma)) {
                (Some(a), Some(b)) if a != b && (self.beside_commas || cell.contains(',')) => {
                    return Err(Fault::AmbiguousNumber);
                }
                (point, comma) => point.or(comma),
            },
        }
        .ok_or(Fault::Misfit)
    }

    /// A cell in units of 10^-`scale`, narrowed by `small` or `large`.
    #[inline(always)]
    fn units<T>(
        &self,
        cell: &str,
        scale: i8,
        small: impl Fn(i128) -> Option<T>,
        large: impl Fn(i256) -> Option<T>,
    ) -> Result<T, Fault> {
        match self.plain(cell).and_then(|plain| plain.at_scale(scale)) {
            Some(units) => small(units),
            None => self.number(cell)?.at_scale(scale).and_then(large),
        }
        .ok_or(Fault::Misfit)
    }

    fn integers<T>(&self, cells: &StringArray) -> Result<ArrayRef, Refusal>
    where
        T: ArrowPrimitiveType<Native: TryFrom<i128>>,
    {
        primitives::<T>(cells, &T::DATA_TYPE, |cell| self.units(cell, 0, |units| units.try_into().ok(), narrowed))
    }

    fn decimals(&self, cells: &StringArray, data_type: &DataType, digits: u8, scale: i8) -> Result<ArrayRef, Refusal> {
        match data_type {
            DataType::Decimal256(..) => self.decimals_as::<Decimal256Type>(cells, digits, scale, Some),
            DataType::Decimal32(..) => self.decimals_as::<Decimal32Type>(cells, digits, scale, narrowed),
            _ if usize::from(digits) <= PLAIN_DIGITS => {
                self.decimals_as::<Decimal64Type>(cells, digits, scale, narrowed)
            }
            _ => self.decimals_as::<Decimal128Type>(cells, digits, scale, narrowed),
        }
    }

    fn decimals_as<T: DecimalType<Native: TryFrom<i128>>>(
        &self,
        cells: &StringArray,
        digits: u8,
        scale: i8,
        large: impl Fn(i256) -> Option<T::Native>,
    ) -> Result<ArrayRef, Refusal> {
        primitives::<T>(cells, &T::TYPE_CONSTRUCTOR(digits, scale), |cell| {
            let units = self.units(cell, scale, |units| units.try_into().ok(), &large)?;
            if T::is_valid_decimal_precision(units, digits) { Ok(units) } else { Err(Fault::Misfit) }
        })
    }

    /// Any number of up to `safe_digits` digits comes back from the float.
    fn floats<T: ArrowPrimitiveType<Native: Into<f64>>>(
        &self,
        cells: &StringArray,
        safe_digits: u32,
        round: impl Fn(f64) -> T::Native,
    ) -> Result<ArrayRef, Refusal> {
        primitives::<T>(cells, &T::DATA_TYPE, |cell| {
            let short = self.plain(cell).filter(|plain| plain.whole_digits + plain.scale <= safe_digits);
            // Both numbers are exact as floats, so their quotient is correctly rounded.
            let float = short.map(|plain| plain.units as f64 / 10_i64.pow(plain.scale) as f64);
            let float = match float.or_else(|| special_float(cell)) {
                Some(float) => float,
                None => self.number(cell)?.float(|float| round(float).into()).ok_or(Fault::Misfit)?,
            };
            Ok(round(if cell.starts_with('-') { -float.abs() } else { float }))
        })
    }

    /// Days since 1970, and nanoseconds after that.
    #[inline(always)]
    fn moment(&self, cell: &str) -> Result<(i32, i64), Fault> {
        match Moment::iso(cell.as_bytes()) {
            Some(Moment { day_first: Some(days), nanos, .. }) if self.date_format.is_none() => Ok((days, nanos)),
            _ => self.uncommon_moment(cell),
        }
    }

    #[inline(never)]
    fn uncommon_moment(&self, cell: &str) -> Result<(i32, i64), Fault> {
        let moment = Moment::parse(cell.trim(), self.date_format.as_deref()).ok_or(Fault::Misfit)?;
        let days = match (self.order, moment.day_first, moment.month_first) {
            (Some(Order::DayFirst), days, _) | (Some(Order::MonthFirst), _, days) => days,
            (None, Some(a), Some(b)) if a != b => return Err(Fault::AmbiguousDate),
            (None, a, b) => a.or(b),
        };
        Ok((days.ok_or(Fault::Misfit)?, moment.nanos))
    }

    #[inline(always)]
    fn date(&self, cell: &str) -> Result<i32, Fault> {
        let (days, nanos) = self.moment(cell)?;
        if nanos == 0 { Ok(days) } else { Err(Fault::Misfit) }
    }

    /// In units of `tick` nanoseconds.
    #[inline(always)]
    fn timestamp(&self, cell: &str, tick: i64) -> Result<i64, Fault> {
        let (days, nanos) = self.moment(cell)?;
        let ticks = i128::from(days) * i128::from(DAY / tick) + i128::from(nanos / tick);
        i64::try_from(ticks).ok().filter(|_| nanos % tick == 0).ok_or(Fault::Misfit)
    }
}

/// Reads ISO 8601 seconds, such as `-PT1.5S`, in units of `tick` nanoseconds.
fn duration(cell: &str, tick: i64) -> Option<i64> {
    let seconds =
        if cell == "P0D" { "0" } else { cell.trim_start_matches('-').strip_prefix("PT")?.strip_suffix('S')? };
    let ticks = Spelled::parse(seconds, Mark::Point)?.value.at_scale((SECOND / tick).ilog10() as i8)?;
    narrowed(if cell.starts_with('-') { ticks.wrapping_neg() } else { ticks })
}

#[inline(never)]
fn values<T: Clone + Default>(
    cells: &StringArray,
    parse: impl Fn(&str) -> Result<T, Fault>,
) -> Result<Vec<T>, Refusal> {
    let mut values = vec![T::default(); cells.len()];
    for (row, (value, cell)) in values.iter_mut().zip(cells).enumerate() {
        if let Some(cell) = cell {
            *value = parse(cell).map_err(|fault| Refusal { row, fault })?;
        }
    }
    Ok(values)
}

#[inline(always)]
fn primitives<T: ArrowPrimitiveType>(
    cells: &StringArray,
    data_type: &DataType,
    parse: impl Fn(&str) -> Result<T::Native, Fault>,
) -> Result<ArrayRef, Refusal> {
    let values = PrimitiveArray::<T>::new(values(cells, parse)?.into(), cells.nulls().cloned());
    Ok(Arc::new(values.with_data_type(data_type.clone())))
}

/// Values of a type that counts units of time.
#[inline(always)]
fn counts(
    cells: &StringArray,
    data_type: &DataType,
    parse: impl Fn(&str) -> Result<i64, Fault>,
) -> Result<ArrayRef, Refusal> {
    let counts = PrimitiveArray::new(values(cells, parse)?.into(), cells.nulls().cloned());
    from_ticks(&counts, data_type).map_err(|_| Refusal::misfit(0))
}

/// Reads `1 year 2 mons 3 days 4 hours`, whose end may also be written `04:00:00`.
fn intervals(cells: &StringArray, data_type: &DataType) -> Result<ArrayRef, Refusal> {
    let in_words = |cell: &str| {
        let cell = cell.replace('+', "");
        let (days, clock) = cell.rsplit_once(' ').unwrap_or(("", &cell));
        let sign = if clock.starts_with('-') { "-" } else { "" };
        match clock.trim_start_matches('-').split(':').collect::<Vec<_>>()[..] {
            [hours, minutes, seconds] => {
                format!("{days} {sign}{hours} hours {sign}{minutes} mins {sign}{seconds} secs")
            }
            _ => cell.clone(),
        }
    };
    let words: ArrayRef = Arc::new(cells.iter().map(|cell| cell.map(in_words)).collect::<StringArray>());
    convert(&words, data_type).map_err(|_| {
        Refusal::misfit((0..words.len()).position(|row| convert(&words.slice(row, 1), data_type).is_err()).unwrap_or(0))
    })
}

/// Reads `true` or `false` in any case, with no branch on which it is.
#[inline(always)]
pub(super) fn true_or_false(cell: &str) -> Option<bool> {
    const LOWER_CASE: u32 = 0x2020_2020;
    let (start, end) = (cell.as_bytes().first_chunk()?, cell.as_bytes().last_chunk()?);
    let is = |bytes: &[u8; 4], word: &[u8; 4]| u32::from_le_bytes(*bytes) | LOWER_CASE == u32::from_le_bytes(*word);
    let is_true = (cell.len() == 4) & is(start, b"true");
    (is_true | (cell.len() == 5) & is(start, b"fals") & is(end, b"alse")).then_some(is_true)
}

fn booleans(cells: &StringArray) -> Result<ArrayRef, Refusal> {
    const WORDS: [[&str; 6]; 2] = [["false", "f", "no", "n", "off", "0"], ["true", "t", "yes", "y", "on", "1"]];
    let other = |cell: &str| WORDS.iter().position(|words| words.iter().any(|it| it.eq_ignore_ascii_case(cell.trim())));
    let truth = |cell: &str| true_or_false(cell).or_else(|| Some(other(cell)? == 1)).ok_or(Fault::Misfit);
    let values = values(cells, truth)?;
    Ok(Arc::new(BooleanArray::new(
        BooleanBuffer::collect_bool(values.len(), |row| values[row]),
        cells.nulls().cloned(),
    )))
}

fn binaries(cells: &StringArray, width: Option<usize>) -> Result<ArrayRef, Refusal> {
    let decode = |cell: &str| {
        let digits = cell.strip_prefix("\\x").or(cell.strip_prefix("0x")).unwrap_or(cell);
        // Other tools print 16 bytes as a UUID.
        let uuid = || Some(uuid::Uuid::try_parse(cell).ok()?.as_bytes().to_vec());
        hex::decode(digits).ok().or_else(uuid).filter(|bytes| width.is_none_or(|width| bytes.len() == width))
    };
    let decoded = |(row, cell): (_, Option<_>)| cell.map(|cell| decode(cell).ok_or(Refusal::misfit(row))).transpose();
    let values: BinaryArray = cells.iter().enumerate().map(decoded).collect::<Result<_, _>>()?;
    match width {
        Some(width) => cast(&values, &DataType::FixedSizeBinary(width as i32)).map_err(|_| Refusal::misfit(0)),
        None => Ok(Arc::new(values)),
    }
}
