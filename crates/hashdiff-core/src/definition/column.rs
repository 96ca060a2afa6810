//! One of a table's columns, and the times in which sources had it.

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use crate::Time;
use crate::names::same_name;

/// The part that a column plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It identifies the row.
    Key,
    /// A change to it is a change to the row.
    Compared,
    /// It is carried along.
    Ignored,
}

/// A time in which sources did not have a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// When it was dropped.
    pub from: Time,
    /// When it came back.
    pub to: Option<Time>,
}

impl Gap {
    fn lasts_past(&self, time: Time) -> bool {
        self.to.is_none_or(|to| time < to)
    }
}

/// One of the user's columns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// Its name, as first written.
    pub name: String,
    /// Its type. A stored table keeps this in its Delta schema.
    #[serde(skip, default = "untyped")]
    pub data_type: DataType,
    /// The part that it plays.
    pub role: Role,
    /// Other names under which it may arrive, its former ones among them.
    pub aliases: Vec<String>,
    /// The time from which a source must have it, unless none has to.
    pub required_from: Option<Time>,
    /// The times in which it was dropped, in order.
    pub gaps: Vec<Gap>,
}

fn untyped() -> DataType {
    DataType::Null
}

impl Column {
    /// Whether it was dropped at `time`.
    pub fn is_dropped_at(&self, time: Time) -> bool {
        self.gaps.iter().any(|gap| gap.from <= time && gap.lasts_past(time))
    }

    /// Notes that sources lack it in `gap`, which swallows the gaps that it touches.
    pub(super) fn drop_in(&mut self, mut gap: Gap) {
        let end = |gap: &Gap| gap.to.unwrap_or(Time::MAX);
        for other in std::mem::take(&mut self.gaps) {
            if other.from <= end(&gap) && gap.from <= end(&other) {
                gap = Gap { from: gap.from.min(other.from), to: gap.to.zip(other.to).map(|(a, b)| a.max(b)) };
            } else {
                self.gaps.push(other);
            }
        }
        self.gaps.insert(self.gaps.partition_point(|other| other.from < gap.from), gap);
    }

    /// Notes that sources have it from `since`, at least until the `next` one.
    pub(super) fn restore(&mut self, since: Time, next: Option<Time>) {
        let Some(gap) = self.gaps.iter_mut().find(|gap| gap.from < since && gap.lasts_past(since)) else { return };
        let rest = next.filter(|&next| gap.lasts_past(next)).map(|from| Gap { from, to: gap.to });
        gap.to = Some(since);
        rest.into_iter().for_each(|rest| self.drop_in(rest));
    }

    pub(super) fn has_alias(&self, name: &str) -> bool {
        self.aliases.iter().any(|alias| same_name(alias, name))
    }
}
