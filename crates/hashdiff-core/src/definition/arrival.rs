//! A source on its way into a table.

use super::CompareOptions;
use crate::Time;
use crate::side::SideRef;

/// Whose word counts when the options or the source disagree with the definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    /// The definition is stored, and options may not contradict it.
    Stored,
    /// The definition is stored, and the options replace what they name.
    Redefining,
    /// The definition only describes the earlier side of a diff.
    Neither,
}

/// A source that is to be compared under a definition.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    /// The source, as it was opened.
    pub source: &'a SideRef,
    /// The options given with it.
    pub options: &'a CompareOptions,
    /// The time of its columns.
    pub time: Time,
    /// From when its columns hold, which for a feed is before its last event.
    pub since: Time,
    /// The time of the next source, if this one is late. What that one settled is kept.
    pub next: Option<Time>,
    /// Columns that steer the load and are not stored, such as a change indicator.
    pub consumed: &'a [usize],
    /// Columns that, if they are new, are carried along and may be absent later.
    pub incidental: &'a [usize],
    /// Whether its rows only name keys, as deletes do, so that it needs no other column.
    pub only_names_keys: bool,
}

impl<'a> Arrival<'a> {
    /// A source for which time plays no part.
    pub fn new(source: &'a SideRef, options: &'a CompareOptions) -> Self {
        Self {
            source,
            options,
            time: Time(0),
            since: Time(0),
            next: None,
            consumed: &[],
            incidental: &[],
            only_names_keys: false,
        }
    }
}
