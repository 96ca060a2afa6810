//! Reads a snapshot's time from its path.

use chrono::{FixedOffset, NaiveDate, NaiveTime, TimeDelta};

use crate::{Error, ErrorKind, Result, Time};

const DATES: [&str; 5] = ["%Y-%m-%d", "%Y_%m_%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"];
/// Longest first. Four bare digits are a time only after `T`, since they may also number a part.
const CLOCKS: [&str; 6] = ["%H:%M:%S%.f", "%H-%M-%S", "%H_%M_%S", "%H.%M.%S", "%H%M%S", "%H:%M"];
const SHORT_CLOCKS: [&str; 2] = ["%H-%M", "%H%M"];

/// A date in a path, and the time that it stands for if a time of day follows it.
type Stamp = (NaiveDate, Option<Time>);

impl Time {
    /// The one time that a path spells, year first. It is in UTC unless it has an offset.
    ///
    /// ```
    /// # use hashdiff_core::Time;
    /// assert_eq!(Time::in_path("dt=2026-01-31/part-0.parquet")?.to_string(), "2026-01-31T00:00:00Z");
    /// assert_eq!(Time::in_path("orders_20241202T004311Z.csv")?.to_string(), "2024-12-02T00:43:11Z");
    /// assert!(Time::in_path("2026-01-30_to_2026-01-31.csv").is_err());
    /// # Ok::<(), hashdiff_core::Error>(())
    /// ```
    pub fn in_path(path: &str) -> Result<Self> {
        let refusal = |problem: String| {
            Error::new(ErrorKind::BadInput, format!("the path {path} {problem}"))
                .with_hint("it must hold one time, such as 2026-01-31, 20260131 or 2026-01-31T093000Z")
        };
        let text = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let text = text.replace("/month=", "-").replace("/day=", "-");
        let (mut rest, mut stamps) = (text.as_str(), Vec::new());
        while let Some(start) = rest.find(|character: char| character.is_ascii_digit()) {
            let after = stamp_at(&rest[start..]).map(|(stamp, after)| {
                stamps.push(stamp);
                after
            });
            rest = after.unwrap_or_else(|| rest[start..].trim_start_matches(|digit: char| digit.is_ascii_digit()));
            if after.and_then(|after| after.strip_prefix('T')).is_some_and(starts_with_digit) {
                return Err(refusal("has a time of day that cannot be read".to_owned()));
            }
        }
        let time_of = |&(date, time): &Stamp| time.unwrap_or(date.and_time(NaiveTime::MIN).and_utc().into());
        // A day's folder may hold files that also give the time of day.
        let Some(best) = stamps.iter().max_by_key(|(_, time)| time.is_some()) else {
            return Err(refusal("holds no date".to_owned()));
        };
        match stamps.iter().find(|(date, time)| *date != best.0 || time.is_some() && *time != best.1) {
            Some(other) => Err(refusal(format!("holds two times, {} and {}", time_of(other), time_of(best)))),
            None => Ok(time_of(best)),
        }
    }
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|character: char| character.is_ascii_digit())
}

/// The stamp that `text` starts with, and what follows it.
fn stamp_at(text: &str) -> Option<(Stamp, &str)> {
    let date = |format: &&str| {
        let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        // Without separators, only the full eight digits say where the month ends.
        (*format != "%Y%m%d" || text.len() - rest.len() == 8).then_some((date, rest))
    };
    let (date, rest) = DATES.iter().find_map(date).filter(|_| text.starts_with("19") || text.starts_with("20"))?;
    let (time, rest) = match clock_at(rest) {
        Some((clock, rest)) => {
            let (offset, rest) = offset_at(rest).unwrap_or((0, rest));
            (Some((date.and_time(clock).and_utc() - TimeDelta::seconds(offset.into())).into()), rest)
        }
        None => (None, rest),
    };
    (!starts_with_digit(rest)).then_some(((date, time), rest))
}

fn clock_at(text: &str) -> Option<(NaiveTime, &str)> {
    if let Some(hour) = text.strip_prefix("/hour=") {
        let (hour, rest) = hour.split_at(hour.find('/').unwrap_or(hour.len()));
        return Some((NaiveTime::from_hms_opt(hour.parse().ok()?, 0, 0)?, rest));
    }
    let short = if text.starts_with('T') { &SHORT_CLOCKS[..] } else { &[] };
    let text = text.strip_prefix(['T', '_', '-', ' ']).unwrap_or(text);
    CLOCKS.iter().chain(short).find_map(|format| {
        let (clock, rest) = NaiveTime::parse_and_remainder(text, format).ok()?;
        let has_all_digits = text.starts_with(&clock.format(format.trim_end_matches("%.f")).to_string());
        (has_all_digits && !starts_with_digit(rest)).then_some((clock, rest))
    })
}

/// Seconds east of UTC. Only real zones count, so that `-0001` can still number a part.
fn offset_at(text: &str) -> Option<(i32, &str)> {
    let (offset, rest) = text.split_at_checked(if text.get(3..4) == Some(":") { 6 } else { 5 })?;
    let seconds = offset.parse::<FixedOffset>().ok()?.local_minus_utc();
    (offset.starts_with(['+', '-']) && seconds % 900 == 0 && !starts_with_digit(rest)).then_some((seconds, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_read() {
        for (path, time) in [
            ("2026-01-31.csv", "2026-01-31"),
            ("v2/orders20260131.csv.gz", "2026-01-31"),
            ("2026/01/31/part-00001.parquet", "2026-01-31"),
            ("year=2026/month=1/day=3/a.parquet", "2026-01-03"),
            ("dt=2026-01-31/hour=9/a.parquet", "2026-01-31T09:00"),
            ("2026_01_31_0001.csv", "2026-01-31"),
            ("2024-12-02T004311Z.csv", "2024-12-02T00:43:11"),
            ("20260131093000.csv", "2026-01-31T09:30"),
            ("2026-01-31_09-30-00.csv", "2026-01-31T09:30"),
            ("2026-01-31T0930+0530.csv", "2026-01-31T04:00"),
            ("2026-01-31T09:30:00.5-05:00.csv", "2026-01-31T14:30:00.5"),
            ("2026-01-31T093000-0001.csv", "2026-01-31T09:30"),
            ("at=2026-01-31 09%3A30%3A00/a.csv", "2026-01-31T09:30"),
            ("2026-01-31/20260131T093000.csv", "2026-01-31T09:30"),
        ] {
            assert_eq!(Time::in_path(path), Ok(time.parse().unwrap()), "{path}");
        }
    }

    #[test]
    fn a_missing_or_ambiguous_time_is_refused() {
        for (path, problem) in [
            ("orders.csv", "no date"),
            ("03-04-2026.csv", "no date"),
            ("2026131.csv", "no date"),
            ("2026-02-30.csv", "no date"),
            ("120260131.csv", "no date"),
            ("2026-01-31T99.csv", "cannot be read"),
            ("2026-01-30/2026-01-31.csv", "two times"),
            ("20260131T0900/20260131T1000.csv", "two times"),
        ] {
            assert!(Time::in_path(path).unwrap_err().message().contains(problem), "{path}");
        }
    }
}
