//! Text in a project file that is filled in: `${VARIABLE}` from the environment, and `{date}` from a run's time.

use std::fmt::Write;

use chrono::DateTime;
use hashdiff_core::{Result, Time};

use crate::settings::invalid;

/// Fills in `${NAME}` and `${NAME:-default}`. `$${` stands for `${`.
pub(super) fn with_variables(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            filled.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (inside, after) = after.split_once('}').ok_or_else(|| invalid("a ${ has no }"))?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = variable(name).filter(|value| !value.is_empty()).or(default.map(str::to_owned));
        filled += before;
        filled += &value.ok_or_else(|| invalid(format!("the environment variable {name} is not set")))?;
        rest = after;
    }
    Ok(filled + rest)
}

/// A path in which `{date}`, or a format such as `{%Y/%m/%d}`, stands for a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatedPath(pub(super) String);

impl DatedPath {
    /// Where the first time is spelled, if one is.
    fn start(&self) -> Option<usize> {
        placeholder(&self.0).map(|(before, ..)| before.len())
    }

    /// Whether it spells a time.
    pub(super) fn is_dated(&self) -> bool {
        self.start().is_some()
    }

    /// The path for a time, of which one that spells none has no need.
    pub fn at(&self, time: Option<Time>) -> Result<String> {
        self.fill(|format| spell(time.ok_or_else(|| invalid(format!("{} needs --as-of", self.0)))?, format))
    }

    /// A glob of the paths for all times.
    pub(super) fn glob(&self) -> Result<String> {
        self.fill(|format| Ok(spell(Time(0), format)?.replace(|digit: char| digit.is_ascii_digit(), "[0-9]")))
    }

    /// The time as exactly as the path spells it.
    pub(super) fn round(&self, time: Time) -> Result<Time> {
        Time::in_path(&self.at(Some(time))?[self.start().unwrap_or(0)..])
    }

    fn fill(&self, spell: impl Fn(&str) -> Result<String>) -> Result<String> {
        let (mut filled, mut rest) = (String::new(), self.0.as_str());
        while let Some((before, format, after)) = placeholder(rest) {
            filled.extend([before, &spell(format)?]);
            rest = after;
        }
        Ok(filled + rest)
    }
}

/// The text before the first placeholder, its format, and the text after it.
fn placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(start, _)| match text[start + 1..].split_once('}')? {
        ("date", after) => Some((&text[..start], "%Y-%m-%d", after)),
        (format, after) => format.starts_with('%').then_some((&text[..start], format, after)),
    })
}

fn spell(time: Time, format: &str) -> Result<String> {
    let mut text = String::new();
    let spelled = DateTime::from_timestamp_micros(time.0).and_then(|time| write!(text, "{}", time.format(format)).ok());
    spelled.map(|()| text).ok_or_else(|| invalid(format!("{{{format}}} is not a format such as {{%Y%m%d}}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let fill = |text| with_variables(text, |name| (name == "A").then(|| "${B}".to_owned()));
        assert_eq!(fill("x${A}y${B:-z}$5 $${A}").unwrap(), "x${B}yz$5 ${A}");
        assert_eq!(fill("${B}").unwrap_err().message(), "the environment variable B is not set");
        assert!(fill("${A").is_err());
    }

    #[test]
    fn times_are_spelled_and_found() {
        let (path, time) =
            (DatedPath("2020-02-02/{a}/{%Y/%m}/x_{date}.csv".to_owned()), "2026-01-31T09:30".parse().unwrap());
        assert_eq!(path.at(Some(time)).unwrap(), "2020-02-02/{a}/2026/01/x_2026-01-31.csv");
        assert_eq!(path.round(time).unwrap(), "2026-01-31".parse().unwrap());
        assert_eq!(DatedPath("x{%d}".to_owned()).glob().unwrap(), "x[0-9][0-9]");
        assert!(path.at(None).is_err() && DatedPath("{%Q}".to_owned()).at(Some(time)).is_err());
    }
}
