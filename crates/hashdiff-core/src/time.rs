//! Points in time, as tables store them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// Microseconds since 1970 in UTC. It is written as a date, an RFC 3339 timestamp or `now`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(pub i64);

impl Time {
    /// Before every other time.
    pub const MIN: Self = Self(i64::MIN);
    /// After every other time.
    pub const MAX: Self = Self(i64::MAX);

    /// The clock's time.
    pub fn now() -> Self {
        Utc::now().into()
    }

    /// The time without its fraction of a second.
    pub fn whole_seconds(self) -> Self {
        Self(self.0 - self.0.rem_euclid(1_000_000))
    }

    /// The type of a column of times.
    pub fn data_type() -> DataType {
        DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
    }

    /// A column of times, given in microseconds.
    pub fn column(times: impl Into<TimestampMicrosecondArray>) -> ArrayRef {
        Arc::new(times.into().with_timezone("UTC"))
    }

    /// A word that sorts as the time does.
    pub fn to_word(self) -> u64 {
        self.0 as u64 ^ 1 << 63
    }

    /// The reverse of [`Self::to_word`].
    pub fn from_word(word: u64) -> Self {
        Self((word ^ 1 << 63) as i64)
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        Self(time.timestamp_micros())
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("now") {
            return Ok(Self::now());
        }
        // The form without dashes, as in file names and schedulers' templates.
        let is_compact = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
        if let Some(date) =
            NaiveDate::parse_from_str(text, "%Y%m%d").ok().filter(|_| is_compact && text.starts_with("20"))
        {
            return Ok(date.and_time(Default::default()).and_utc().into());
        }
        let with_t = text.replacen(' ', "T", 1);
        let naive = |format| NaiveDateTime::parse_from_str(with_t.trim_end_matches(['Z', 'z']), format);
        let time = (with_t.parse::<DateTime<Utc>>())
            .or_else(|_| DateTime::parse_from_str(&with_t, "%Y-%m-%dT%H:%M%:z").map(|time| time.to_utc()))
            .or_else(|_| naive("%Y-%m-%dT%H:%M:%S%.f").or_else(|_| naive("%Y-%m-%dT%H:%M")).map(|time| time.and_utc()))
            .or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(Default::default()).and_utc()));
        // The parser also takes short years, which would make 01-02-26 a day of the year 1.
        let has_whole_year = text.find('-').is_some_and(|digits| digits == 4);
        let time = time.ok().filter(|_| has_whole_year);
        time.map(Self::from)
            .ok_or_else(|| format!("'{text}' is not a time such as 2026-01-31, 2026-01-31T09:30:00Z or now"))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match DateTime::from_timestamp_micros(self.0) {
            Some(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            None => write!(f, "{} microseconds from 1970", self.0),
        }
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}
