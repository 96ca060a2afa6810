//! The columns, types and rules under which both sites hash.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use hashdiff_checksum::{Algorithm, Normalisation, fold_name};
use serde::{Deserialize, Serialize};

use super::SiteOptions;
use super::site::{Host, SiteRef, stand_in};
use crate::definition::{Assignment, CompareOptions, Definition, Evolution, Names, Role, same_name};
use crate::diff::Comparison;
use crate::side::chain;
use crate::wire;
use crate::{Resources, Result, Time};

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
    #[serde(with = "wire::schema")]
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

    /// Fills in what `given` leaves out.
    fn complete(&self, given: &mut CompareOptions) {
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
    /// Fits two sites to each other as a diff would. A digest or history supplies what `options` leave out.
    pub fn agree(
        sites: [&SiteRef; 2],
        options: &SiteOptions,
        host: &dyn Host,
        resources: &Resources,
    ) -> Result<[Self; 2]> {
        let (mut compare, outlines) = (options.compare.clone(), sites.map(|site| site.outline()));
        let mut condition = options.condition.as_deref().map(|sql| host.canonical(sql)).transpose()?;
        for terms in outlines.iter().filter_map(|outline| outline.made_under.as_ref()) {
            terms.check()?;
            terms.complete(&mut compare);
            condition = condition.or_else(|| terms.condition.clone());
            // A digest's columns have their new names, and lack the excluded ones.
            let renamed = compare.rename.iter().map(|rename| rename.column.clone());
            compare.columns_elsewhere.extend(renamed.chain(terms.excluded.clone()));
        }
        outlines.iter().for_each(|outline| outline.conventions.complete(&mut compare));
        let (_, evolution) = Evolution::between(&stand_in(sites[0]), &stand_in(sites[1]), &compare, resources)?;
        let definition = evolution.definition;
        let present = definition.present_at(Time::MAX);
        let terms = Terms {
            schema: Arc::new(definition.schema().project(&present)?),
            roles: present.iter().map(|&column| definition.columns[column].role).collect(),
            excluded: definition.excluded.clone(),
            algorithm: definition.algorithm,
            normalisation: definition.normalisation.clone(),
            condition,
        };
        if let Some(condition) = &terms.condition {
            // A server may be handed the condition, so a mistake in it is found here.
            host.select(condition, &chain(&outlines[0].name, terms.schema.clone(), Vec::new()))?;
        }
        Ok(outlines.map(|outline| Self {
            terms: terms.clone(),
            from: present.iter().map(|&column| origin(&definition, column, &outline.schema)).collect(),
            scheme: Scheme::Native,
        }))
    }

    /// Refuses what no client would send to `site`.
    pub fn check(&self, site: &SiteRef) -> Result<&Self> {
        self.terms.check()?;
        let is_sound = self.from.len() == self.terms.roles.len()
            && self.from.iter().flatten().all(|&from| from < site.outline().schema.fields().len());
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

/// The field that supplies a column, by its name or else its latest alias.
fn origin(definition: &Definition, column: usize, schema: &SchemaRef) -> Option<usize> {
    let column = &definition.columns[column];
    let find = |name: &String| schema.fields().iter().position(|field| same_name(field.name(), name));
    find(&column.name)
        .or_else(|| column.aliases.iter().rev().filter(|alias| definition.find(alias).is_none()).find_map(find))
}
