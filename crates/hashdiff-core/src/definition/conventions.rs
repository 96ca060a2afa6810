//! What a stored table asks of any comparison with it.

use hashdiff_checksum::Normalisation;
use serde::{Deserialize, Serialize};

use super::{Assignment, CompareOptions, Definition, Names, Role, same_name};
use crate::Time;

/// The parts of a table's definition without which it would seem to differ from its own source: it does not store
/// a change to an ignored column or a normalised spelling, and has no excluded column. A plain source has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conventions {
    /// The names of the key's columns.
    pub key: Vec<String>,
    /// The compared columns, if no others are ever to be.
    listed: Vec<String>,
    ignored: Vec<String>,
    excluded: Vec<String>,
    /// Other names, each with its column's own.
    aliases: Vec<(String, String)>,
    normalisation: Normalisation,
}

impl Conventions {
    /// Those of a table that keeps a definition's columns for which `is_kept` holds.
    pub fn of(definition: &Definition, is_kept: impl Fn(usize) -> bool) -> Self {
        let mut own = Self { normalisation: definition.normalisation.clone(), ..Self::default() };
        for number in definition.present_at(Time::MAX) {
            let column = &definition.columns[number];
            let aliases = column.aliases.iter().filter(|alias| definition.resolve(alias) == Some(number));
            if !is_kept(number) {
                own.excluded.extend(aliases.chain([&column.name]).cloned());
                continue;
            }
            own.aliases.extend(aliases.map(|alias| (alias.clone(), column.name.clone())));
            match column.role {
                Role::Key => own.key.push(column.name.clone()),
                Role::Ignored => own.ignored.push(column.name.clone()),
                Role::Compared => own.listed.extend(definition.ignores_new_columns.then(|| column.name.clone())),
            }
        }
        let is_gone = |name: &&String| {
            definition.find(name).is_none_or(|column| definition.columns[column].is_dropped_at(Time::MAX))
        };
        own.excluded.extend(definition.excluded.iter().filter(is_gone).cloned());
        own
    }

    /// Adds them to the options that were given, which win where the two disagree.
    pub fn complete(&self, given: &mut CompareOptions) {
        if given.key.is_empty() {
            given.key = Names::of(&self.key);
        }
        if given.columns.is_empty() {
            given.columns = Names::of(&self.listed);
            given.ignore.extend(Names::of(&self.ignored));
        }
        given.exclude.extend(Names::of(&self.excluded));
        for (alias, name) in &self.aliases {
            let names_it =
                |other: &Assignment<String>| same_name(&other.column, alias) || same_name(&other.value, alias);
            if !given.rename.iter().chain(&given.alias).any(names_it) {
                given.alias.push(Assignment { column: alias.clone(), value: name.clone() });
            }
        }
        let Normalisation { trim, fold_case, empty_as_null, round } = &self.normalisation;
        given.trim = given.trim.or(trim.then_some(true));
        given.fold_case = given.fold_case.or(fold_case.then_some(true));
        given.empty_as_null = given.empty_as_null.or(empty_as_null.then_some(true));
        let own = round.iter().map(|(column, &places)| Assignment { column: column.clone(), value: Some(places) });
        given.round.splice(..0, own);
        // Neither side need have these.
        given.columns_elsewhere.extend(self.excluded.iter().chain(round.keys()).cloned());
    }
}
