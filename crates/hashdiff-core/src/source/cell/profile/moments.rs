//! The profile of a column of dates or timestamps.

use arrow::array::StringArray;
use arrow::datatypes::{DataType, TimeUnit};

use crate::source::ReadOptions;
use crate::source::cell::time::Moment;

/// The days either side of 1970 that 64 bits of nanoseconds cover.
const NANOSECOND_DAYS: i32 = 106_749;

/// Cells that are all dates or timestamps.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    pub not_day_first: bool,
    pub not_month_first: bool,
    has_clock: bool,
    has_zoned: bool,
    has_local: bool,
    has_nanos: bool,
    has_distant: bool,
}

impl Moments {
    pub fn of(cells: &StringArray, options: &ReadOptions) -> Option<Self> {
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
    pub fn merge(self, other: Self) -> Self {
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

    pub fn data_type(self) -> Option<DataType> {
        let is_mixed = self.not_day_first && self.not_month_first || self.has_zoned && self.has_local;
        if is_mixed || self.has_nanos && self.has_distant {
            return None;
        }
        let unit = if self.has_nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let timestamp = DataType::Timestamp(unit, self.has_zoned.then(|| "UTC".into()));
        Some(if self.has_clock { timestamp } else { DataType::Date32 })
    }
}
