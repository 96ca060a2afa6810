//! The columns, types and rules under which both sites hash.

use std::hash::{BuildHasher, RandomState};

use arrow::datatypes::{Schema, SchemaRef};
use hashdiff_checksum::{Algorithm, Normalisation, fold_name};
use serde::{Deserialize, Serialize};

use crate::definition::{Assignment, CompareOptions, Names, Role};
use crate::diff::Comparison;
use crate::{Result, wire};

/// How a row becomes a bucket and a checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Scheme {
    /// By hashdiff's own checksums.
    Native,
    /// By what plain SQL can compute in PostgreSQL, with a seed for each half of a checksum.
    Postgres([u64; 2]),
}

impl Scheme {
    /// With new seeds, so that no two rows can be known to collide.
    pub fn postgres() -> Self {
        Self::Postgres([0, 1].map(|half| RandomState::new().hash_one(half)))
    }
}

/// What is compared, and how. It is the same at both sites.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Terms {
    #[serde(with = "super::plain_schema")]
    pub schema: SchemaRef,
    pub roles: Vec<Role>,
    pub excluded: Vec<String>,
    pub algorithm: Algorithm,
    pub normalisation: Normalisation,
    #[serde(rename = "where")]
    pub condition: Option<String>,
}

impl Terms {
    /// Refuses what no site would send.
    pub fn check(&self) -> Result<()> {
        let is_sound = self.roles.len() == self.schema.fields().len();
        if is_sound { Ok(()) } else { Err(wire::malformed("the roles do not fit the columns")) }
    }

    fn columns(&self, role: Role) -> Vec<usize> {
        let columns = self.roles.iter().enumerate();
        columns.filter(|(_, own)| **own == role).map(|(column, _)| column).collect()
    }

    fn names(&self, role: Role) -> Vec<Names> {
        Names::of(self.columns(role).into_iter().map(|column| self.schema.field(column).name()))
    }

    pub fn comparison(&self) -> Comparison {
        Comparison {
            schema: self.schema.clone(),
            key: self.columns(Role::Key),
            values: self.columns(Role::Compared),
            // A sum needs all 128 bits.
            algorithm: self.algorithm.for_keys(),
            normalisation: self.normalisation.clone(),
        }
    }

    /// The options that compare two sides with these columns in this way.
    pub fn options(&self) -> CompareOptions {
        let Normalisation { trim, fold_case, empty_as_null, round } = self.normalisation.clone();
        CompareOptions {
            key: self.names(Role::Key),
            ignore: self.names(Role::Ignored),
            algorithm: Some(self.algorithm),
            trim: Some(trim),
            fold_case: Some(fold_case),
            empty_as_null: Some(empty_as_null),
            round: round.into_iter().map(|(column, places)| Assignment { column, value: Some(places) }).collect(),
            ..CompareOptions::default()
        }
    }

    /// Fills in what `given` leaves out. Unlike a table's conventions, these add nothing to a list that was given, and
    /// also say what is off: a digest's sums cannot be made again, so any other choice has to show as a departure.
    pub fn complete(&self, given: &mut CompareOptions) {
        let own = self.options();
        if given.key.is_empty() {
            given.key = own.key;
        }
        if given.columns.is_empty() && given.ignore.is_empty() {
            given.ignore = own.ignore;
        }
        if given.exclude.is_empty() {
            given.exclude = Names::of(&self.excluded);
        }
        if given.round.is_empty() {
            given.round = own.round;
        }
        given.algorithm = given.algorithm.or(own.algorithm);
        given.trim = given.trim.or(own.trim);
        given.fold_case = given.fold_case.or(own.fold_case);
        given.empty_as_null = given.empty_as_null.or(own.empty_as_null);
    }
}

/// The terms as they apply to one site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub terms: Terms,
    /// The site's column for each of the terms'.
    pub from: Vec<Option<usize>>,
    pub scheme: Scheme,
}

impl Plan {
    /// Refuses what no client would send to a site with these `columns`.
    pub fn check(&self, columns: &Schema) -> Result<&Self> {
        self.terms.check()?;
        let is_sound = self.from.len() == self.terms.roles.len()
            && self.from.iter().flatten().all(|&from| from < columns.fields().len());
        if is_sound { Ok(self) } else { Err(wire::malformed("the plan does not fit the source")) }
    }

    /// The columns that are hashed, and those that choose a row's bucket, each in the order of their names.
    pub fn hashed_and_identifying(&self) -> (Vec<usize>, Vec<usize>) {
        let (comparison, schema) = (self.terms.comparison(), &self.terms.schema);
        let by_name = |mut columns: Vec<usize>| {
            columns.sort_by_cached_key(|&column| fold_name(schema.field(column).name()));
            columns
        };
        let identifying = comparison.fingerprinter(None).identifying_columns().to_vec();
        (by_name(comparison.key_and_values()), by_name(identifying))
    }
}
