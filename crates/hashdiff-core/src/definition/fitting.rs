//! Fits a source to a definition: binds its columns, and applies the changes that it or its options bring.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use hashdiff_checksum::{Normalisation, fold_name};

use super::{Arrival, Authority, Column, Definition, Gap, Names, Role, no_such_column, same_name};
use crate::side::{SideRef, check_names, common_type, objection};
use crate::types::{plain, type_name};
use crate::{Error, ErrorKind, Resources, Result, Time, system};

pub(super) struct Fitting<'a> {
    pub(super) definition: Definition,
    pub(super) arrival: Arrival<'a>,
    authority: Authority,
    /// What holds the earlier rows, for messages.
    owner: &'a str,
    /// The columns that there were before this source.
    known: usize,
    /// The source's column for each of the definition's.
    pub(super) from: Vec<Option<usize>>,
    /// Every name that an option may use.
    pub(super) seen: Vec<String>,
}

impl<'a> Fitting<'a> {
    pub(super) fn new(definition: Definition, arrival: Arrival<'a>, authority: Authority, owner: &'a str) -> Self {
        Self {
            known: definition.columns.len(),
            seen: [&definition.excluded[..], &arrival.options.columns_elsewhere].concat(),
            definition,
            arrival,
            authority,
            owner,
            from: Vec::new(),
        }
    }

    pub(super) fn declare(&mut self) -> Result<()> {
        let source = self.arrival.source;
        check_names(source.name(), source.schema())?;
        self.seen.extend(source.schema().fields().iter().map(|field| field.name().clone()));
        self.rename()?;
        self.drop_and_exclude()?;
        self.bind_columns()?;
        self.assign_roles()?;
        self.choose_hashing()
    }

    fn rename(&mut self) -> Result<()> {
        for rename in &self.arrival.options.rename {
            let (old, new) = (&rename.column, &rename.value);
            match (self.definition.find(old), self.definition.find(new)) {
                (Some(from), Some(to)) if from != to && !self.definition.columns[to].has_alias(old) => {
                    let message = format!("cannot rename {old} to {new}: {} already has that column", self.owner);
                    return Err(Error::new(ErrorKind::Schema, message));
                }
                // A late file repeats a rename that a later one has already taken back.
                (Some(from), None) if self.arrival.next.is_some() && self.definition.columns[from].has_alias(new) => {}
                (Some(from), None) => {
                    let column = &mut self.definition.columns[from];
                    column.aliases.retain(|alias| !same_name(alias, new));
                    column.aliases.push(std::mem::replace(&mut column.name, new.clone()));
                    let round = &mut self.definition.normalisation.round;
                    if let Some(places) = round.remove(&fold_name(old)) {
                        round.insert(fold_name(new), places);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn drop_and_exclude(&mut self) -> Result<()> {
        let Arrival { source, options, since, next, .. } = self.arrival;
        let mut excluded = Names::flatten(&options.exclude);
        if let Some(name) = excluded.iter().find(|name| self.authority == Authority::Stored && self.is_present(name)) {
            let message = format!("{} holds column {name}, which --exclude names", self.owner);
            return Err(Error::new(ErrorKind::InvalidOption, message)
                .with_hint(format!("stop keeping it with --drop '{name}'")));
        }
        for name in [Names::flatten(&options.drop), excluded.clone()].concat() {
            let still_arrives = source.schema().fields().iter().any(|field| same_name(field.name(), &name));
            if still_arrives {
                excluded.push(name.clone());
            }
            let Some(column) = self.definition.resolve(&name).map(|column| &mut self.definition.columns[column]) else {
                continue;
            };
            if column.role == Role::Key {
                return Err(key_is_needed(&name));
            }
            // An option that every run repeats must not drop the column again for a late file that still had it.
            let is_done = column.is_dropped_at(if still_arrives { Time::MAX } else { since });
            if !is_done {
                // That a late source lacks it says nothing of the later ones.
                column.drop_in(Gap { from: since, to: next.filter(|_| !still_arrives) });
            }
        }
        for name in excluded {
            if !self.is_excluded(&name) {
                self.definition.excluded.push(name);
            }
        }
        Ok(())
    }

    fn is_present(&self, name: &str) -> bool {
        self.definition.find(name).is_some_and(|column| !self.definition.columns[column].is_dropped_at(Time::MAX))
    }

    fn is_excluded(&self, name: &str) -> bool {
        self.definition.excluded.iter().any(|excluded| same_name(excluded, name))
    }

    fn bind_columns(&mut self) -> Result<()> {
        let Arrival { source, options, time, since, next, consumed, incidental, .. } = self.arrival;
        let fields = source.schema().fields();
        let declared = || options.rename.iter().chain(&options.alias);
        for other in declared() {
            if let Some(column) =
                self.definition.resolve(&other.value).map(|column| &mut self.definition.columns[column])
                && !column.has_alias(&other.column)
                && !same_name(&column.name, &other.column)
            {
                column.aliases.push(other.column.clone());
            }
        }
        // A late file from before a column was dropped still supplies it.
        let is_wanted = |name: &str| {
            let supplies = self
                .definition
                .resolve(name)
                .is_some_and(|column| !self.definition.columns[column].is_dropped_at(time));
            supplies || !self.is_excluded(name)
        };
        let wanted = (0..fields.len()).filter(|from| !consumed.contains(from) && is_wanted(fields[*from].name()));
        let mut unbound: HashMap<String, usize> = wanted.map(|from| (fold_name(fields[from].name()), from)).collect();
        self.from = self.definition.columns.iter().map(|column| unbound.remove(&fold_name(&column.name))).collect();
        for (column, from) in self.definition.columns.iter_mut().zip(&mut self.from) {
            *from = from.or_else(|| column.aliases.iter().rev().find_map(|alias| unbound.remove(&fold_name(alias))));
            if from.is_some() {
                column.required_from = column.required_from.map(|required| required.min(time));
                column.restore(since, next);
            }
        }
        let mut added: Vec<usize> = unbound.into_values().collect();
        added.sort_unstable();
        for from in added {
            let arrived_as = fields[from].name().trim();
            let name =
                declared().find(|other| same_name(&other.column, arrived_as)).map_or(arrived_as, |other| &other.value);
            self.check_new_name(name)?;
            let is_incidental = incidental.contains(&from);
            self.from.push(Some(from));
            self.definition.columns.push(Column {
                name: name.to_owned(),
                data_type: DataType::Null,
                role: if is_incidental || self.definition.ignores_new_columns { Role::Ignored } else { Role::Compared },
                aliases: declared()
                    .filter(|other| same_name(&other.value, name))
                    .map(|other| other.column.clone())
                    .collect(),
                required_from: (!is_incidental).then_some(time),
                gaps: Vec::new(),
            });
        }
        Ok(())
    }

    fn check_new_name(&self, name: &str) -> Result<()> {
        let source = self.arrival.source.name();
        if system::RESERVED.iter().any(|reserved| same_name(reserved, name)) {
            let message = format!("{source} has a column {name}, which is a name that hashdiff adds");
            let hint =
                format!("give it another with --rename {name}=source{name}, or leave it out with --exclude {name}");
            let modes = [(system::CHANGE, "changes"), (system::VALID_FROM, "scd2")];
            let mode = modes.iter().find(|(steering, _)| same_name(steering, name));
            let mode = mode.map(|(_, mode)| format!("; to load by it, say --mode {mode}")).unwrap_or_default();
            return Err(Error::new(ErrorKind::Schema, message).with_hint(hint + &mode));
        }
        if self.definition.find(name).is_some() {
            return Err(Error::new(ErrorKind::Schema, format!("two columns of {source} would both be {name}")));
        }
        Ok(())
    }

    fn named(&self, lists: &[Names]) -> Vec<usize> {
        Names::flatten(lists).iter().filter_map(|name| self.definition.resolve(name)).collect()
    }

    fn assign_roles(&mut self) -> Result<()> {
        let options = self.arrival.options;
        let (listed, ignored) = (self.named(&options.columns), self.named(&options.ignore));
        self.definition.ignores_new_columns |= !options.columns.is_empty();
        for number in 0..self.definition.columns.len() {
            let column = &self.definition.columns[number];
            let role = match column.role {
                Role::Key => Role::Key,
                _ if ignored.contains(&number) => Role::Ignored,
                _ if listed.contains(&number) => Role::Compared,
                _ if !options.columns.is_empty() && !column.is_dropped_at(Time::MAX) => Role::Ignored,
                unchanged => unchanged,
            };
            if role != column.role && number < self.known {
                let verb = if role == Role::Ignored { "compares" } else { "ignores" };
                self.allow_change(&format!("{verb} column {}", column.name))?;
            }
            self.definition.columns[number].role = role;
        }
        Ok(())
    }

    fn choose_hashing(&mut self) -> Result<()> {
        let (options, before) = (self.arrival.options, &self.definition.normalisation);
        let mut after = Normalisation {
            trim: options.trim.unwrap_or(before.trim),
            fold_case: options.fold_case.unwrap_or(before.fold_case),
            empty_as_null: options.empty_as_null.unwrap_or(before.empty_as_null),
            round: before.round.clone(),
        };
        let mut is_changed = after != *before;
        for round in &options.round {
            let Some(column) = self.definition.resolve(&round.column) else { continue };
            let name = fold_name(&self.definition.columns[column].name);
            let earlier = round.value.map_or(after.round.remove(&name), |_| before.round.get(&name).copied());
            after.round.extend(round.value.map(|places| (name, places)));
            is_changed |= earlier != round.value && column < self.known;
        }
        if is_changed {
            self.allow_change("normalises values in another way")?;
        }
        if options.algorithm.is_some_and(|algorithm| algorithm != self.definition.algorithm) {
            self.allow_change(&format!("uses {}", self.definition.algorithm))?;
        }
        self.definition.normalisation = after;
        self.definition.algorithm = options.algorithm.unwrap_or(self.definition.algorithm);
        Ok(())
    }

    fn allow_change(&self, fact: &str) -> Result<()> {
        if self.authority != Authority::Stored {
            return Ok(());
        }
        Err(Error::new(ErrorKind::InvalidOption, format!("the options contradict {}, which {fact}", self.owner))
            .with_hint("leave the option out, or add --redefine to change the table's definition"))
    }

    pub(super) fn choose_key(&mut self) -> Result<()> {
        for name in Names::flatten(&self.arrival.options.key) {
            let column = self.definition.resolve(&name).ok_or_else(|| match self.is_excluded(&name) {
                true => key_is_needed(&name),
                false => self.unknown(&name, "--key"),
            })?;
            self.definition.columns[column].role = Role::Key;
        }
        Ok(())
    }

    pub(super) fn check_key(&self) -> Result<()> {
        let given = Names::flatten(&self.arrival.options.key);
        if given.is_empty() || self.definition.has_key(&given) {
            return Ok(());
        }
        let message = format!("the key of {} is {}", self.owner, self.definition.key_names().join(", "));
        Err(Error::new(ErrorKind::InvalidOption, message).with_hint("leave --key out; another key needs a new history"))
    }

    /// A misspelt option must not pass for one that had nothing to do.
    pub(super) fn check_option_names(&self) -> Result<()> {
        let options = self.arrival.options;
        let exists =
            |name: &str| self.definition.resolve(name).is_some() || self.seen.iter().any(|seen| same_name(seen, name));
        let lists = [
            ("--columns", &options.columns),
            ("--ignore", &options.ignore),
            ("--exclude", &options.exclude),
            ("--drop", &options.drop),
        ];
        let named = lists
            .into_iter()
            .flat_map(|(option, lists)| Names::flatten(lists).into_iter().map(move |name| (option, name)));
        let named = named
            .chain(options.round.iter().map(|round| ("--round", round.column.clone())))
            .chain(options.cast.iter().map(|cast| ("--cast", cast.column.clone())))
            .chain(options.rename.iter().map(|rename| ("--rename", rename.column.clone())))
            .chain(options.alias.iter().map(|alias| ("--alias", alias.value.clone())));
        named
            .into_iter()
            .find(|(_, name)| !exists(name))
            .map_or(Ok(()), |(option, name)| Err(self.unknown(&name, option)))
    }

    fn unknown(&self, name: &str, option: &str) -> Error {
        let source = self.arrival.source;
        no_such_column(name, option, source.name(), source.schema().fields().iter().map(|field| field.name().as_str()))
    }

    pub(super) fn check_missing(&self, earlier: &SideRef, resources: &Resources) -> Result<()> {
        let Arrival { source, time, .. } = self.arrival;
        for (number, column) in
            self.definition.columns.iter().enumerate().filter(|(number, _)| self.from[*number].is_none())
        {
            if column.role == Role::Key {
                return Err(self.unknown(&column.name, "the key"));
            }
            let is_required = column.required_from.is_some_and(|since| since <= time) && !column.is_dropped_at(time);
            if !is_required || self.arrival.only_names_keys || is_all_null(earlier, number, resources)? {
                continue;
            }
            let name = &column.name;
            let new_name = self.definition.columns.get(self.known).map_or("NEW", |added| &added.name);
            let message = format!("{} lacks column {name}, which {} has", source.name(), self.owner);
            let hint =
                format!("if it is gone, say --drop '{name}'; if it has a new name, say --rename '{name}={new_name}'");
            return Err(Error::new(ErrorKind::Schema, message).with_hint(hint));
        }
        Ok(())
    }

    pub(super) fn choose_types(&mut self, earlier: Option<&SideRef>, resources: &Resources) -> Result<()> {
        let source = self.arrival.source;
        let casts = self
            .arrival
            .options
            .cast
            .iter()
            .filter_map(|cast| Some((self.definition.resolve(&cast.column)?, plain(&cast.value))));
        let casts: HashMap<usize, DataType> = casts.collect();
        for (number, column) in self.definition.columns.iter_mut().enumerate() {
            column.data_type = match (casts.get(&number), self.from[number], earlier.filter(|_| number < self.known)) {
                (Some(cast), ..) => cast.clone(),
                (None, Some(from), Some(earlier)) => {
                    common_type((earlier, number), (source, from), self.authority != Authority::Neither, resources)?
                }
                (None, Some(from), None) => plain(source.schema().field(from).data_type()),
                (None, None, _) => continue,
            };
            let is_number = column.data_type.is_numeric() || column.data_type.is_null();
            if !is_number && self.definition.normalisation.round.contains_key(&fold_name(&column.name)) {
                let message = format!(
                    "--round names {}, which is {} and not a number",
                    column.name,
                    type_name(&column.data_type)
                );
                return Err(Error::new(ErrorKind::InvalidOption, message));
            }
        }
        Ok(())
    }
}

fn key_is_needed(name: &str) -> Error {
    Error::new(ErrorKind::Schema, format!("cannot do without {name}, which is part of the key"))
}

/// A column that never had a value loses nothing by going, and some formats leave it out.
fn is_all_null(side: &SideRef, column: usize, resources: &Resources) -> Result<bool> {
    if let Some(outcome) = side.fit(column, &DataType::Null) {
        return Ok(objection(outcome)?.is_none());
    }
    for part in 0..side.parts().len() {
        for rows in side.scan(part, &[column], None)? {
            resources.check_cancelled()?;
            let rows = rows?;
            if rows.columns[0].logical_null_count() < rows.len() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
