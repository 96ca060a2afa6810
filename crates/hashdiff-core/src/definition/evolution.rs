//! A definition meets its next source.

use arrow::datatypes::DataType;
use hashdiff_checksum::{Normalisation, fold_name};

use super::fitting::Fitting;
use super::{Arrival, Authority, Column, CompareOptions, Definition, Role, same_name};
use crate::side::{SideRef, bind, project};
use crate::types::{hash_alike, plain};
use crate::{Resources, Result, Time};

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
        Self::finish(fitting, &Definition::default(), None, resources)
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
        Self::finish(fitting, definition, Some(earlier), resources)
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
        let earlier = project(old.clone(), &first.from.iter().flatten().copied().collect::<Vec<_>>());
        let mut second =
            Fitting::new(first.definition.clone(), Arrival::new(new, options), Authority::Neither, old.name());
        second.seen = first.seen;
        second.declare()?;
        second.check_option_names()?;
        second.check_missing(&earlier, resources)?;
        let evolution = Self::finish(second, &first.definition, Some(&earlier), resources)?;
        first.from.resize(evolution.definition.columns.len(), None);
        Ok((bind(old.clone(), evolution.definition.schema(), &first.from)?, evolution))
    }

    /// Settles the types, and works out what the step from `before` means for the `earlier` rows.
    fn finish(
        mut fitting: Fitting<'_>,
        before: &Definition,
        earlier: Option<&SideRef>,
        resources: &Resources,
    ) -> Result<Self> {
        fitting.choose_types(earlier, resources)?;
        let after = fitting.definition;
        let pairs = || before.columns.iter().zip(&after.columns);
        let is_hashed = |column: &Column| column.role == Role::Compared && !column.is_dropped_at(Time::MAX);
        let rules = |definition: &Definition| {
            let Normalisation { trim, fold_case, empty_as_null, round } = &definition.normalisation;
            let places: Vec<_> = definition.columns[..before.columns.len()]
                .iter()
                .map(|column| round.get(&fold_name(&column.name)).copied())
                .collect();
            (definition.algorithm, *trim, *fold_case, *empty_as_null, places)
        };
        let rehashes = earlier.is_some()
            && (rules(before) != rules(&after)
                || pairs().any(|(old, new)| {
                    let hashes_alike = same_name(&old.name, &new.name) && hash_alike(&old.data_type, &new.data_type);
                    is_hashed(old) != is_hashed(new) || (is_hashed(new) && !hashes_alike)
                }));
        Ok(Self {
            rewrites: rehashes || pairs().any(|(old, new)| old.name != new.name || old.data_type != new.data_type),
            rehashes,
            source: bind(fitting.arrival.source.clone(), after.schema(), &fitting.from)?,
            definition: after,
        })
    }
}
