//! A definition meets its next source.

use arrow::datatypes::DataType;

use super::fitting::Fitting;
use super::{CompareOptions, Definition};
use crate::side::{SideRef, bind};
use crate::types::plain;
use crate::{Resources, Result, Time};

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

/// A definition after a source has been fitted to it.
pub struct Evolution {
    /// The definition that holds from now on.
    pub definition: Definition,
    /// The source, with exactly the definition's columns.
    pub source: SideRef,
    /// Whether the earlier rows must be stored again, under other names or types or with other checksums.
    pub rewrites: bool,
    /// Whether the earlier rows' checksums no longer hold.
    pub rehashes: bool,
}

impl Evolution {
    /// The definition that a first source and its options make.
    pub fn first(arrival: Arrival<'_>, resources: &Resources) -> Result<Self> {
        let mut fitting = Fitting::new(Definition::default(), arrival, Authority::Redefining, arrival.source.name());
        fitting.declare()?;
        fitting.choose_key()?;
        fitting.check_option_names()?;
        fitting.finish(&Definition::default(), None, resources)
    }

    /// Fits a later source. `earlier` has the definition's columns first, and every row held so far.
    pub fn next(
        definition: &Definition,
        earlier: &SideRef,
        arrival: Arrival<'_>,
        authority: Authority,
        resources: &Resources,
    ) -> Result<Self> {
        let mut fitting = Fitting::new(definition.clone(), arrival, authority, earlier.name());
        fitting.declare()?;
        fitting.check_option_names()?;
        fitting.check_key()?;
        fitting.check_missing(earlier, resources)?;
        fitting.finish(definition, Some(earlier), resources)
    }

    /// Fits two sources to each other, and gives the earlier one with the definition's columns too.
    pub fn between(
        old: &SideRef,
        new: &SideRef,
        options: &CompareOptions,
        resources: &Resources,
    ) -> Result<(SideRef, Self)> {
        let mut first = Fitting::new(Definition::default(), Arrival::new(old, options), Authority::Neither, old.name());
        first.declare()?;
        first.choose_key()?;
        // Types wait for both sides, since an inferred one may give way to the other's.
        for (column, from) in first.definition.columns.iter_mut().zip(&first.from) {
            column.data_type = from.map_or(DataType::Null, |from| plain(old.schema().field(from).data_type()));
        }
        let earlier = crate::side::project(old.clone(), &first.from.iter().flatten().copied().collect::<Vec<_>>());
        let mut second =
            Fitting::new(first.definition.clone(), Arrival::new(new, options), Authority::Neither, old.name());
        second.seen = first.seen;
        second.declare()?;
        second.check_option_names()?;
        second.check_missing(&earlier, resources)?;
        let evolution = second.finish(&first.definition, Some(&earlier), resources)?;
        first.from.resize(evolution.definition.columns.len(), None);
        Ok((bind(old.clone(), evolution.definition.schema(), &first.from)?, evolution))
    }
}
