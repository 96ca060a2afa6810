//! What all of a column's cells have in common, and the type that follows from it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::array::{Array, StringArray};
use arrow::datatypes::{DataType, Field, TimeUnit};

use super::nested::Nested;
use super::number::{Mark, PLAIN_DIGITS, Plain, Spelled, special_float};
use super::parse::{Order, Reading, true_or_false};
use super::time::Moment;
use crate::Result;
use crate::source::ReadOptions;

/// The days either side of 1970 that 64 bits of nanoseconds cover.
const NANOSECOND_DAYS: i32 = 106_749;

/// The readings that every cell so far allows. Profiles merge in any order to the same result.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The cells that are not NULL.
    pub filled: u64,
    pub has_nulls: bool,
    pub(super) is_boolean: bool,
    pub(super) with_point: Option<Numbers>,
    with_comma: Option<Numbers>,
    pub(super) moments: Option<Moments>,
    pub(super) nested: Option<Nested>,
}

/// What must also hold before an inferred type loses nothing. Each takes another pass, and is seldom needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// No value is written in two ways, like `1.1` and `1.10`.
    OneSpellingEach,
    /// Every cell comes back from a float.
    FitsFloat,
}

impl Profile {
    /// The profile of cells that are text and nothing else.
    pub fn of_text(cells: &StringArray) -> Self {
        Self { filled: (cells.len() - cells.null_count()) as u64, has_nulls: cells.null_count() > 0, ..Self::default() }
    }

    /// The profile of cells that are known to be numbers, so that their spelling means nothing.
    pub fn of_numbers(cells: &StringArray) -> Self {
        let as_values = |numbers| Numbers { padded_scales: 0, has_bare_exponent: false, ..numbers };
        Self { with_point: Numbers::of(cells, Mark::Point).map(as_values), ..Self::of_text(cells) }
    }

    /// The profile of cells that may be anything.
    pub fn of(cells: &StringArray, options: &ReadOptions) -> Self {
        let with_point = Numbers::of(cells, Mark::Point);
        Self {
            is_boolean: cells.iter().flatten().all(|cell| true_or_false(cell).is_some()),
            with_point,
            with_comma: with_point.filter(Numbers::is_bare).or_else(|| Numbers::of(cells, Mark::Comma)),
            moments: Moments::of(cells, options),
            ..Self::of_text(cells)
        }
    }

    pub fn merge(&mut self, other: Self) {
        let has_nulls = self.has_nulls || other.has_nulls;
        if self.filled == 0 {
            *self = other;
        } else if other.filled > 0 {
            self.filled += other.filled;
            self.is_boolean &= other.is_boolean;
            self.with_point = self.with_point.zip(other.with_point).map(|(a, b)| a.merge(b));
            self.with_comma = self.with_comma.zip(other.with_comma).map(|(a, b)| a.merge(b));
            self.moments = self.moments.zip(other.moments).map(|(a, b)| a.merge(b));
            self.nested = self.nested.take().zip(other.nested).and_then(|(a, b)| a.merge(b));
        }
        self.has_nulls = has_nulls;
    }

    /// Whether it has fractions that can only be read with a decimal comma.
    pub fn has_decimal_commas(&self) -> bool {
        self.with_point.is_none() && self.with_comma.is_some_and(|numbers| numbers.scale > 0)
    }

    /// How the cells are spelled, as far as they and the options tell.
    pub fn reading(&self, options: &ReadOptions, beside_commas: bool) -> Reading {
        let mark = match (self.with_point, self.with_comma) {
            (Some(_), None) => Some(Mark::Point),
            (None, Some(_)) => Some(Mark::Comma),
            _ => options.decimal_comma.map(|comma| if comma { Mark::Comma } else { Mark::Point }),
        };
        let order = self.moments.and_then(|moments| match (moments.not_day_first, moments.not_month_first) {
            (false, true) => Some(Order::DayFirst),
            (true, false) => Some(Order::MonthFirst),
            _ => None,
        });
        Reading { mark, beside_commas, order, date_format: options.date_format.clone() }
    }

    /// The type that loses nothing, provided that the proofs hold.
    pub fn data_type(&self, options: &ReadOptions) -> (DataType, Vec<Proof>) {
        if self.filled == 0 {
            return (DataType::Null, Vec::new());
        }
        let numbers = match self.reading(options, false).mark {
            Some(Mark::Comma) => self.with_comma,
            _ => self.with_point,
        };
        let other = (self.moments.and_then(Moments::data_type))
            .or(self.is_boolean.then_some(DataType::Boolean))
            .or_else(|| self.nested.as_ref()?.data_type(options));
        let number = || numbers?.data_type(options.decimal_comma.is_some());
        other.map(|data_type| (data_type, Vec::new())).or_else(number).unwrap_or((DataType::Utf8, Vec::new()))
    }

    /// A field for values within a list or object, where a number that fits no type is text.
    pub(super) fn inner_field(&self, name: &str, options: &ReadOptions) -> Arc<Field> {
        Arc::new(Field::new(name, self.data_type(options).0, true))
    }
}

impl Proof {
    /// Roughly what [`Proof::OneSpellingEach`] holds in memory for a cell.
    pub const BYTES_PER_CELL: usize = 64;

    /// Checks the cells that `scan` gives, each time that it is called. More `passes` take less memory.
    pub fn holds(
        self,
        reading: &Reading,
        passes: u64,
        scan: impl Fn(&mut dyn FnMut(&StringArray)) -> Result<()>,
    ) -> Result<bool> {
        let mut holds = true;
        if self == Self::FitsFloat {
            scan(&mut |cells| holds = holds && reading.parse(cells, &DataType::Float64).is_ok())?;
            return Ok(holds);
        }
        let (mark, hasher) = (reading.mark.unwrap_or(Mark::Point), RandomState::new());
        for pass in 0..passes {
            let mut scales = HashMap::new();
            scan(&mut |cells| {
                let numbers = cells.iter().flatten().filter_map(|cell| Spelled::parse(cell, mark));
                holds = holds
                    && numbers
                        .filter(|number| !number.has_exponent && hasher.hash_one(&number.value) % passes == pass)
                        .all(|number| *scales.entry(number.value).or_insert(number.scale) == number.scale);
            })?;
        }
        Ok(holds)
    }
}

/// Cells that are all numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Numbers {
    whole_digits: u32,
    scale: u32,
    /// A bit for each length of fraction that ends in a zero, and for each that does not.
    padded_scales: u64,
    tight_scales: u64,
    is_beyond_i64: bool,
    has_special: bool,
    has_uncommon: bool,
    has_bare_exponent: bool,
    has_loose_groups: bool,
}

impl Numbers {
    fn of(cells: &StringArray, mark: Mark) -> Option<Self> {
        let mut numbers = Self::default();
        for cell in cells.iter().flatten() {
            match Plain::parse(cell.as_bytes(), mark) {
                Some(plain) => numbers.add(plain.whole_digits, plain.scale, (plain.scale > 0) & cell.ends_with('0')),
                None => numbers = numbers.merge(Self::uncommon(cell, mark)?),
            }
        }
        Some(numbers)
    }

    #[inline(always)]
    fn add(&mut self, whole_digits: u32, scale: u32, is_padded: bool) {
        self.whole_digits = self.whole_digits.max(whole_digits);
        self.scale = self.scale.max(scale);
        self.padded_scales |= u64::from(is_padded) << scale.min(63);
        self.tight_scales |= u64::from(!is_padded) << scale.min(63);
    }

    #[inline(never)]
    fn uncommon(cell: &str, mark: Mark) -> Option<Self> {
        let mut numbers = Self { has_uncommon: true, ..Self::default() };
        let Some(number) = Spelled::parse(cell, mark) else {
            return special_float(cell).map(|_| Self { has_special: true, ..numbers });
        };
        numbers.add(number.value.whole_digits(), number.scale, number.is_padded());
        let fits = |units: arrow::datatypes::i256| units.to_i128().is_some_and(|units| i64::try_from(units).is_ok());
        Some(Self {
            is_beyond_i64: !number.value.at_scale(0).is_some_and(fits),
            has_bare_exponent: number.is_bare_exponent,
            has_loose_groups: number.is_loosely_grouped,
            ..numbers
        })
    }

    /// Whether they are nothing but digits, which read the same under either mark.
    fn is_bare(&self) -> bool {
        self.scale == 0 && !self.has_uncommon
    }

    fn merge(self, other: Self) -> Self {
        Self {
            whole_digits: self.whole_digits.max(other.whole_digits),
            scale: self.scale.max(other.scale),
            padded_scales: self.padded_scales | other.padded_scales,
            tight_scales: self.tight_scales | other.tight_scales,
            is_beyond_i64: self.is_beyond_i64 || other.is_beyond_i64,
            has_special: self.has_special || other.has_special,
            has_uncommon: self.has_uncommon || other.has_uncommon,
            has_bare_exponent: self.has_bare_exponent || other.has_bare_exponent,
            has_loose_groups: self.has_loose_groups || other.has_loose_groups,
        }
    }

    fn data_type(self, is_mark_given: bool) -> Option<(DataType, Vec<Proof>)> {
        let is_code = self.scale == 0 && (self.has_bare_exponent || self.has_loose_groups && !is_mark_given);
        if is_code {
            return None;
        }
        // A padded fraction can only equal a shorter one.
        let shortest = (self.padded_scales | self.tight_scales).trailing_zeros();
        let may_repeat = self.padded_scales.checked_ilog2().is_some_and(|longest| longest > shortest);
        let mut proofs = Vec::from_iter(may_repeat.then_some(Proof::OneSpellingEach));
        let (digits, scale) = ((self.whole_digits + self.scale) as usize, self.scale as i8);
        let data_type = match digits {
            _ if !self.has_special && self.scale == 0 && !self.is_beyond_i64 => DataType::Int64,
            ..=PLAIN_DIGITS if !self.has_special => DataType::Decimal128(PLAIN_DIGITS as u8, scale),
            ..=38 if !self.has_special => DataType::Decimal128(38, scale),
            ..=76 if !self.has_special => DataType::Decimal256(76, scale),
            _ => {
                proofs.push(Proof::FitsFloat);
                DataType::Float64
            }
        };
        Some((data_type, proofs))
    }
}

/// Cells that are all dates or timestamps.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    not_day_first: bool,
    not_month_first: bool,
    has_clock: bool,
    has_zoned: bool,
    has_local: bool,
    has_nanos: bool,
    has_distant: bool,
}

impl Moments {
    pub(super) fn of(cells: &StringArray, options: &ReadOptions) -> Option<Self> {
        let format = options.date_format.as_deref();
        let mut moments = Self::default();
        for cell in cells.iter().flatten() {
            moments = match Moment::iso(cell.as_bytes()) {
                Some(moment) if format.is_none() => moments.with(moment),
                _ => moments.with(Moment::parse(cell, format)?),
            };
        }
        Some(moments)
    }

    #[inline(always)]
    fn with(self, moment: Moment) -> Self {
        self.merge(Self {
            not_day_first: moment.day_first.is_none(),
            not_month_first: moment.month_first.is_none(),
            has_clock: moment.has_clock,
            has_zoned: moment.has_zone,
            has_local: !moment.has_zone,
            has_nanos: moment.nanos % 1000 != 0,
            has_distant: moment.day_first.or(moment.month_first).is_some_and(|days| days.abs() > NANOSECOND_DAYS),
        })
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self {
            not_day_first: self.not_day_first | other.not_day_first,
            not_month_first: self.not_month_first | other.not_month_first,
            has_clock: self.has_clock | other.has_clock,
            has_zoned: self.has_zoned | other.has_zoned,
            has_local: self.has_local | other.has_local,
            has_nanos: self.has_nanos | other.has_nanos,
            has_distant: self.has_distant | other.has_distant,
        }
    }

    fn data_type(self) -> Option<DataType> {
        let is_mixed = self.not_day_first && self.not_month_first || self.has_zoned && self.has_local;
        if is_mixed || self.has_nanos && self.has_distant {
            return None;
        }
        let unit = if self.has_nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let timestamp = DataType::Timestamp(unit, self.has_zoned.then(|| "UTC".into()));
        Some(if self.has_clock { timestamp } else { DataType::Date32 })
    }
}
