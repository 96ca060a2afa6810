//! Dates, timestamps, times, durations and intervals. A zone is only a label, and no zone means UTC.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray, make_array};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::{string_to_datetime, string_to_time_nanoseconds};
use arrow::datatypes::*;

use super::Family;
use crate::Result;

const MILLISECOND: i64 = 1_000_000;
pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;

/// The nanoseconds that 1 stands for in a date, timestamp, time or duration.
pub(crate) fn tick(data_type: &DataType) -> i64 {
    use DataType::*;
    match data_type {
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => MILLISECOND,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        Date64 => MILLISECOND,
        _ => DAY,
    }
}

/// The same bits under another type of their width.
pub(super) fn relabel(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(to.clone()).build()?))
}

fn integer_behind(data_type: &DataType) -> DataType {
    if data_type.primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 }
}

/// Times of type `to` from their counts of its [`tick`].
pub(crate) fn from_ticks(ticks: &Int64Array, to: &DataType) -> Result<ArrayRef> {
    relabel(&cast(ticks, &integer_behind(to))?, to)
}

/// The same times in another unit, with NULL wherever that would lose something.
pub(super) fn convert_or_null(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let ticks = cast(&relabel(array, &integer_behind(array.data_type()))?, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    let (from_tick, to_tick) = (tick(array.data_type()), tick(to));
    let ratio = from_tick.max(to_tick) / from_tick.min(to_tick);
    let converted = match from_tick.cmp(&to_tick) {
        std::cmp::Ordering::Equal => ticks.clone(),
        std::cmp::Ordering::Greater => ticks.unary_opt(|ticks| ticks.checked_mul(ratio)),
        std::cmp::Ordering::Less => ticks.unary_opt(|ticks| (ticks % ratio == 0).then_some(ticks / ratio)),
    };
    if to == &DataType::Date64 && Family::of(array.data_type()) == Family::Timestamp {
        return from_ticks(&converted.unary_opt(|ticks| (ticks % (DAY / MILLISECOND) == 0).then_some(ticks)), to);
    }
    from_ticks(&converted, to)
}

/// Reads ISO 8601 dates, timestamps or times, with NULL wherever that would lose something.
pub(super) fn parse_or_null(texts: &StringArray, to: &DataType) -> Result<ArrayRef> {
    let family = Family::of(to);
    let step = if family == Family::Date { DAY } else { tick(to) };
    let ticks = |text: &str| {
        let nanoseconds = nanoseconds(text, family).filter(|nanoseconds| nanoseconds % i128::from(step) == 0)?;
        i64::try_from(nanoseconds / i128::from(tick(to))).ok()
    };
    from_ticks(&texts.iter().map(|text| ticks(text?)).collect(), to)
}

fn nanoseconds(text: &str, family: Family) -> Option<i128> {
    // Arrow drops the digits past the ninth, and runs a leap second into the next.
    let fraction = text.split_once('.').map_or("", |(_, rest)| rest);
    if fraction.bytes().take_while(u8::is_ascii_digit).skip(9).any(|digit| digit != b'0') || text.contains(":60") {
        return None;
    }
    if family == Family::Time {
        return string_to_time_nanoseconds(text).ok().map(i128::from);
    }
    let time = string_to_datetime(&chrono::Utc, text).ok()?;
    Some(i128::from(time.timestamp()) * i128::from(SECOND) + i128::from(time.timestamp_subsec_nanos()))
}

/// The same intervals in another unit, with NULL wherever that would lose something.
pub(super) fn intervals_or_null(array: &ArrayRef, to: IntervalUnit) -> Result<ArrayRef> {
    let full = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let intervals = full.as_primitive::<IntervalMonthDayNanoType>();
    Ok(match to {
        IntervalUnit::MonthDayNano => full,
        IntervalUnit::YearMonth => Arc::new(intervals.unary_opt::<_, IntervalYearMonthType>(|interval| {
            (interval.days == 0 && interval.nanoseconds == 0).then_some(interval.months)
        })),
        IntervalUnit::DayTime => Arc::new(intervals.unary_opt::<_, IntervalDayTimeType>(|interval| {
            let milliseconds = i32::try_from(interval.nanoseconds / MILLISECOND).ok()?;
            (interval.months == 0 && interval.nanoseconds % MILLISECOND == 0)
                .then(|| IntervalDayTime::new(interval.days, milliseconds))
        })),
    })
}
