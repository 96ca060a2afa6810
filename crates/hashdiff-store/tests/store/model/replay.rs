//! The model: what the loads said, replayed in time order.

use std::collections::{BTreeMap, BTreeSet};

use hashdiff_core::diff::Change;
use hashdiff_store::history::Mode;

/// A day of the month.
pub type Day = i64;

/// A key, which may be NULL.
pub type Key = Option<i64>;

/// A row's compared cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Values {
    pub region: i64,
    pub amount: i64,
    /// In a column that is dropped at some time, and may return.
    pub old: Option<i64>,
    /// In a column that is added at some time.
    pub new: Option<i64>,
}

/// One load.
#[derive(Clone, Debug)]
pub struct Input {
    pub mode: Mode,
    /// `None` if its rows carry their own times.
    pub as_of: Option<Day>,
    pub region: Option<i64>,
    /// What it says of a key at a time. `None` is a delete.
    pub says: BTreeMap<(Key, Day), Option<Values>>,
}

/// A stored row.
pub type Row = (Key, Day, Change, Values);

/// What a load should turn out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Added,
    Repeated,
    Replaced,
    Refused,
}

#[derive(Clone, Default)]
pub struct Model {
    /// By load id, from 1. `None` once undone or replaced.
    pub loads: Vec<Option<Input>>,
    /// When sources lose the column `old`, and when they have it again.
    pub dropped_on: Option<Day>,
    pub restored_on: Option<Day>,
}

impl Model {
    pub fn standing(&self) -> impl Iterator<Item = &Input> {
        self.loads.iter().flatten()
    }

    pub fn last_day(&self) -> Day {
        self.standing().map(Input::last_day).chain(self.dropped_on).max().unwrap_or(0)
    }

    pub fn has_old(&self, day: Day) -> bool {
        self.dropped_on.is_none_or(|dropped| day < dropped) || self.restored_on.is_some_and(|restored| restored <= day)
    }

    pub fn load(&mut self, input: Input, replace: bool) -> Verdict {
        let identity = |input: &Input| (input.as_of, input.mode, input.region);
        let is_same = |other: &Input| input.as_of.is_some() && identity(other) == identity(&input);
        let same = self.loads.iter().position(|other| other.as_ref().is_some_and(is_same));
        let feeds = || self.standing().filter(|other| other.mode != Mode::Snapshot);
        let is_repeat = match same.and_then(|same| self.loads[same].as_ref()) {
            Some(same) => same.says == input.says,
            None => {
                input.as_of.is_none()
                    && input.says.iter().all(|(at, said)| feeds().any(|feed| feed.says.get(at) == Some(said)))
            }
        };
        if is_repeat {
            return Verdict::Repeated;
        }
        let mut next = self.clone();
        same.into_iter().for_each(|same| next.loads[same] = None);
        next.loads.push(Some(input));
        if same.is_some() && !replace || next.replay().is_none() {
            return Verdict::Refused;
        }
        *self = next;
        if same.is_some() { Verdict::Replaced } else { Verdict::Added }
    }

    /// The history's rows in order, or `None` if two loads contradict each other.
    pub fn replay(&self) -> Option<Vec<Row>> {
        let spoken = || self.standing().flat_map(|input| input.says.keys().copied());
        let keys: BTreeSet<Key> = spoken().map(|(key, _)| key).collect();
        let days: BTreeSet<Day> =
            spoken().map(|(_, day)| day).chain(self.standing().filter_map(|input| input.as_of)).collect();
        let mut rows = Vec::new();
        for key in keys {
            let mut live: Option<Values> = None;
            for &day in &days {
                let said: BTreeSet<_> =
                    self.standing().filter_map(|input| input.says.get(&(key, day)).copied()).collect();
                let rules_out = |values: &Values| {
                    self.standing().any(|input| {
                        (input.mode, input.as_of) == (Mode::Snapshot, Some(day))
                            && !input.says.contains_key(&(key, day))
                            && input.region.is_none_or(|region| region == values.region)
                    })
                };
                if said.len() > 1 || said.iter().flatten().any(rules_out) {
                    return None;
                }
                let counted = |values: Values| Values { old: values.old.filter(|_| self.has_old(day)), ..values };
                let now = said.first().copied().unwrap_or(live.filter(|values| !rules_out(values)));
                let row = match (live, now) {
                    (None, Some(now)) => Some((key, day, Change::Insert, now)),
                    (Some(live), Some(now)) if counted(live) != counted(now) => Some((key, day, Change::Update, now)),
                    (Some(live), None) => Some((key, day, Change::Delete, live)),
                    _ => None,
                };
                live = if row.is_some() { now } else { live };
                rows.extend(row);
            }
        }
        Some(rows)
    }
}
