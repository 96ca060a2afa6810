//! The spellings of dates and times.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Month, NaiveTime, Timelike};

use super::number::leading_digits;
use crate::types::SECOND;

/// A date, with or without a time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Moment {
    /// Days since 1970 if `03/04` is in April, and if it is in March. Most spellings give both the same.
    pub day_first: Option<i32>,
    pub month_first: Option<i32>,
    /// Since the date's midnight in UTC, so an offset can take it outside the day.
    pub nanos: i64,
    pub has_clock: bool,
    pub has_zone: bool,
}

impl Moment {
    /// Reads `text` by `format` if it fits that, and otherwise in any of the usual spellings.
    #[inline(never)]
    pub fn parse(text: &str, format: Option<&str>) -> Option<Self> {
        format.and_then(|format| Self::formatted(text, format)).or_else(|| Self::spelled(text))
    }

    #[inline(always)]
    fn on(days: i32) -> Self {
        Self { day_first: Some(days), month_first: Some(days), nanos: 0, has_clock: false, has_zone: false }
    }

    /// The common case: `2026-01-31`, or `2026-01-31 23:59:59`, perhaps with a fraction and in UTC.
    #[inline(always)]
    pub fn iso(text: &[u8]) -> Option<Self> {
        let (&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = text.split_first_chunk()? else { return None };
        let date = Self::on(days(pair(y0, y1)? * 100 + pair(y2, y3)?, pair(m0, m1)?, pair(d0, d1)?)?);
        match *rest {
            [] => Some(date),
            [b' ' | b'T', h0, h1, b':', m0, m1, b':', s0, s1, ref rest @ ..] => {
                let (fraction, zone) = match rest {
                    [b'.', rest @ ..] => match leading_digits(rest, 0) {
                        (count @ 1..=9, units) => (units as i64 * 10_i64.pow(9 - count as u32), &rest[count..]),
                        _ => return None,
                    },
                    _ => (0, rest),
                };
                let nanos = clock(pair(h0, h1)?, pair(m0, m1)?, pair(s0, s1)?)? + fraction;
                let moment = Self { nanos, has_clock: true, has_zone: !zone.is_empty(), ..date };
                matches!(zone, [] | b"Z" | b"+00" | b"+00:00").then_some(moment)
            }
            _ => None,
        }
    }

    fn formatted(text: &str, format: &str) -> Option<Self> {
        let mut parsed = Parsed::new();
        let rest = chrono::format::parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        // `%Y` also takes two digits, and would put 1/2/26 in the first century.
        if parsed.year().is_some_and(|year| year < 100) && !text.contains("000") {
            return None;
        }
        let date = Self::on(parsed.to_naive_date().ok()?.to_epoch_days());
        if parsed.hour_mod_12().is_none() {
            return date.with_clock(Text(rest));
        }
        let nanos = since_midnight(parsed.to_naive_time().ok()?) - i64::from(parsed.offset().unwrap_or(0)) * SECOND;
        rest.is_empty().then_some(Self { nanos, has_clock: true, has_zone: parsed.offset().is_some(), ..date })
    }

    fn spelled(text: &str) -> Option<Self> {
        let mut text = Text(text);
        let date = if let Some(month) = text.month() {
            text.take(" ")?;
            let day = text.number(1, 2)?;
            text.take(", ").or_else(|| text.take(" "))?;
            Self::on(days(text.number(4, 4)?, month, day)?)
        } else if let Some(year) = text.number(4, 4) {
            let separator = text.any(&["-", "/", "."])?;
            // Three numbers such as 2026.1.5 are more often a release.
            let least = if separator == "." { 2 } else { 1 };
            let month = text.number(least, 2)?;
            text.take(separator)?;
            Self::on(days(year, month, text.number(least, 2)?)?)
        } else {
            let (first, separator) = (text.number(1, 2)?, text.any(&["-", "/", ".", " "])?);
            let named = text.month();
            let second = named.or_else(|| text.number(1, 2).filter(|_| separator != " "))?;
            text.take(separator)?;
            let year = text.number(4, 4)?;
            let (day_first, month_first) = (days(year, second, first), days(year, first, second));
            if named.is_some() || separator == "." {
                Self::on(day_first?)
            } else {
                Self { day_first, month_first, ..Self::on(day_first.or(month_first)?) }
            }
        };
        date.with_clock(text)
    }

    fn with_clock(self, mut text: Text) -> Option<Self> {
        if text.0.is_empty() {
            return Some(self);
        }
        text.any(&["T", " ", ", "])?;
        let nanos = text.clock()?;
        let offset = if text.0.is_empty() { None } else { Some(text.offset()?) };
        let nanos = nanos - offset.unwrap_or(0);
        text.0.is_empty().then_some(Self { nanos, has_clock: true, has_zone: offset.is_some(), ..self })
    }
}

/// A time of day, in nanoseconds.
pub(super) fn time_of_day(text: &str) -> Option<i64> {
    let mut text = Text(text);
    text.clock().filter(|_| text.0.is_empty())
}

#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens.max(ones) < 10).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// Days since 1970. Chrono's calls for this cannot be inlined, and took a tenth of the time to read a file.
#[inline(always)]
fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    const BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    /// The years are counted from -400, so that none is negative.
    const BEFORE_1970: u32 = 865_625;
    let (before, after) = (BEFORE_MONTH.get(month.wrapping_sub(1) as usize)?, BEFORE_MONTH.get(month as usize)?);
    let leap_days = |years: u32| years / 4 - years / 100 + years / 400;
    let years = year + 400;
    let is_leap_day = || month == 2 && day == 29 && leap_days(years) > leap_days(years - 1);
    if day.wrapping_sub(1) >= after - before && !is_leap_day() {
        return None;
    }
    Some((years * 365 + leap_days(years - u32::from(month <= 2)) + before + day) as i32 - BEFORE_1970 as i32)
}

#[inline(always)]
fn clock(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * SECOND)
}

fn since_midnight(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * SECOND + i64::from(time.nanosecond())
}

/// What is left to read. Its simple steps consume nothing when they fail.
struct Text<'a>(&'a str);

impl Text<'_> {
    fn take<'w>(&mut self, word: &'w str) -> Option<&'w str> {
        let (start, rest) = self.0.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then(|| {
            self.0 = rest;
            word
        })
    }

    fn any<'w>(&mut self, words: &[&'w str]) -> Option<&'w str> {
        words.iter().find_map(|word| self.take(word))
    }

    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let (digits, rest) = self.0.split_at(self.0.bytes().take(most).take_while(u8::is_ascii_digit).count());
        let number = digits.parse().ok().filter(|_| digits.len() >= least)?;
        self.0 = rest;
        Some(number)
    }

    fn month(&mut self) -> Option<u32> {
        let (name, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        let month = name.parse::<Month>().ok()?;
        self.0 = rest;
        Some(month.number_from_month())
    }

    fn clock(&mut self) -> Option<i64> {
        let mut hour = self.number(1, 2)?;
        self.take(":")?;
        let minute = self.number(2, 2)?;
        let (mut second, mut nanos) = (0, 0);
        if self.take(":").is_some() {
            second = self.number(2, 2)?;
            if self.any(&[".", ","]).is_some() {
                let before = self.0.len();
                nanos = self.number(1, 9)? * 10_u32.pow(9 - (before - self.0.len()) as u32);
            }
        }
        if let Some(half) = self.any(&[" am", " pm", "am", "pm"]) {
            hour = (1..=12).contains(&hour).then(|| hour % 12 + if half.ends_with("pm") { 12 } else { 0 })?;
        }
        Some(clock(hour, minute, second)? + i64::from(nanos))
    }

    fn offset(&mut self) -> Option<i64> {
        self.take(" ");
        if self.any(&["Z", "UTC", "GMT"]).is_some() {
            return Some(0);
        }
        let (sign, hours) = (self.any(&["+", "-"])?, self.number(2, 2)?);
        let minutes = if self.take(":").is_some() { self.number(2, 2)? } else { self.number(2, 2).unwrap_or(0) };
        clock(hours, minutes, 0).map(|nanos| if sign == "-" { -nanos } else { nanos })
    }
}

#[cfg(test)]
mod tests {
    use super::Moment;

    #[test]
    fn the_common_case_agrees_with_the_general_one() {
        for fraction in ["", ".", ".5", ".000120", ".123456789", ".1234567890", ",5"] {
            for zone in ["", "Z", "+00", "+00:00", "+00:30", "Zulu"] {
                let text = format!("2026-01-31T23:59:58{fraction}{zone}");
                let is_common = !matches!(fraction, "." | ".1234567890" | ",5") && !matches!(zone, "+00:30" | "Zulu");
                assert_eq!(Moment::iso(text.as_bytes()), Moment::spelled(&text).filter(|_| is_common), "{text}");
            }
        }
    }

    #[test]
    fn days_agree_with_chrono() {
        for year in [0, 1, 1899, 1900, 1969, 1970, 2000, 2023, 2024, 2100, 9999] {
            for (month, day) in (0..14).flat_map(|month| (0..33).map(move |day| (month, day))) {
                let expected =
                    chrono::NaiveDate::from_ymd_opt(year as i32, month, day).map(|date| date.to_epoch_days());
                assert_eq!(super::days(year, month, day), expected, "{year}-{month}-{day}");
            }
        }
    }
}
