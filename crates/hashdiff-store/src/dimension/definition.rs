//! A dimension's definition: what becomes of each of its source's columns, and the columns that follow from that.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashdiff_checksum::fold_name;
use hashdiff_core::definition::{Column, Conventions, Definition, Names, Role, no_such_column, same_name};
use hashdiff_core::diff::Comparison;
use hashdiff_core::side::{SideRef, bind};
use hashdiff_core::{Error, ErrorKind, Result, Time, system};
use serde::{Deserialize, Serialize};

use super::{Deletes, IntegrateOptions, NameOptions, Scd};
use crate::history::wide_enough;
use crate::load::Preset;

const USUAL_NAMES: [&str; 6] =
    [system::SK, system::VALID_FROM, system::VALID_TO, system::IS_CURRENT, system::IS_DELETED, system::CHECKSUM];
const DBT_NAMES: [&str; 6] =
    ["dbt_scd_id", "dbt_valid_from", "dbt_valid_to", system::IS_CURRENT, "dbt_is_deleted", system::CHECKSUM];

/// What becomes of a source's column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Tracking {
    Key,
    Scd(Scd),
    /// It is shown as it was when each version opened.
    Carried,
    Omitted,
}

impl Tracking {
    fn describe(self) -> &'static str {
        match self {
            Self::Key => "in its key",
            Self::Scd(Scd::Type1) => "as type 1",
            Self::Scd(Scd::Type2) => "as type 2",
            Self::Scd(Scd::Type3) => "as type 3",
            Self::Carried => "carried along",
            Self::Omitted => "left out",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DimensionDefinition {
    /// That of the history, or of the change sets.
    pub(super) source: Definition,
    /// For each of its columns, what an option said of it.
    chosen: Vec<Option<Tracking>>,
    scd: Scd,
    /// Whether a new column is left out, because the wanted ones were listed.
    omits_new_columns: bool,
    pub(super) deletes: Deletes,
    pub(super) open_start: Option<Time>,
    pub(super) open_end: Option<Time>,
    /// The names of the added columns, in their order.
    names: [String; 6],
}

impl Default for DimensionDefinition {
    fn default() -> Self {
        Self {
            source: Definition::default(),
            chosen: Vec::new(),
            scd: Scd::default(),
            omits_new_columns: false,
            deletes: Deletes::default(),
            open_start: None,
            open_end: None,
            names: USUAL_NAMES.map(str::to_owned),
        }
    }
}

impl DimensionDefinition {
    /// The same choices for a later definition of the source.
    pub(super) fn following(&self, source: &Definition) -> Self {
        let mut chosen = self.chosen.clone();
        chosen.resize(source.columns.len(), self.omits_new_columns.then_some(Tracking::Omitted));
        Self { source: source.clone(), chosen, ..self.clone() }
    }

    /// The columns that every integration reads whole.
    pub(super) fn scanned(&self, columns: &Columns) -> Vec<usize> {
        self.comparison(columns).key.into_iter().chain(columns.added.sk..columns.added.checksum).collect()
    }

    /// The definition with what `options` say. `owner` is the source's name.
    pub(super) fn with_options(mut self, options: &IntegrateOptions, owner: &str) -> Result<Self> {
        if !options.compare.columns.is_empty() {
            let listed = self.named(&options.compare.columns, "--columns", owner)?;
            for (column, chosen) in self.chosen.iter_mut().enumerate() {
                *chosen = match listed.contains(&column) {
                    true => chosen.filter(|&chosen| chosen != Tracking::Omitted),
                    false => chosen.or(Some(Tracking::Omitted)),
                };
            }
            self.omits_new_columns = true;
        }
        let mut named_by = vec![None; self.chosen.len()];
        for (names, option, tracking) in [
            (&options.scd1, "--scd1", Tracking::Scd(Scd::Type1)),
            (&options.scd2, "--scd2", Tracking::Scd(Scd::Type2)),
            (&options.scd3, "--scd3", Tracking::Scd(Scd::Type3)),
            (&options.compare.ignore, "--ignore", Tracking::Carried),
            (&options.compare.exclude, "--exclude", Tracking::Omitted),
        ] {
            for number in self.named(names, option, owner)? {
                let (name, role) = (&self.source.columns[number].name, self.source.columns[number].role);
                let refusal = |message| Error::new(ErrorKind::InvalidOption, message);
                match named_by[number].replace(option) {
                    _ if role == Role::Key => {
                        return Err(refusal(format!("{option} names {name}, which is part of the key")));
                    }
                    Some(other) if other != option => {
                        return Err(refusal(format!("both {other} and {option} name column {name}")));
                    }
                    _ if role == Role::Ignored && tracking == Tracking::Scd(Scd::Type2) => {
                        return Err(refusal(format!("--scd2 names {name}, whose changes {owner} does not record"))
                            .with_hint("have the history compare it, with hashdiff load --columns and --redefine"));
                    }
                    _ => self.chosen[number] = Some(tracking),
                }
            }
        }
        self.scd = options.scd.unwrap_or(self.scd);
        self.deletes = options.deletes.unwrap_or(self.deletes);
        self.open_start = options.open_start.or(self.open_start);
        self.open_end = options.open_end.or(self.open_end);
        self.rename(&options.names).map(|()| self)
    }

    fn named(&self, lists: &[Names], option: &str, owner: &str) -> Result<Vec<usize>> {
        let is_unread =
            |name: &str| option == "--exclude" && self.source.excluded.iter().any(|other| same_name(other, name));
        let known = || self.source.columns.iter().map(|column| column.name.as_str());
        let find = |name: String| match self.source.resolve(&name) {
            None if is_unread(&name) => None,
            found => Some(found.ok_or_else(|| no_such_column(&name, option, owner, known()))),
        };
        Names::flatten(lists).into_iter().filter_map(find).collect()
    }

    fn rename(&mut self, options: &NameOptions) -> Result<()> {
        let NameOptions { preset, surrogate_key, valid_from, valid_to, is_current, is_deleted, checksum } = options;
        let given = [surrogate_key, valid_from, valid_to, is_current, is_deleted, checksum];
        for (place, (name, given)) in self.names.iter_mut().zip(given).enumerate() {
            let of_preset = (*preset == Some(Preset::Dbt) && name == USUAL_NAMES[place]).then_some(DBT_NAMES[place]);
            match given.as_deref().map(str::trim).or(of_preset) {
                Some("") => return Err(Error::new(ErrorKind::InvalidOption, "a column's name is empty")),
                Some(new) => *name = new.to_owned(),
                None => {}
            }
        }
        Ok(())
    }

    pub(super) fn tracking(&self, column: usize) -> Tracking {
        match (self.source.columns[column].role, self.chosen[column], self.scd) {
            (Role::Key, ..) => Tracking::Key,
            (Role::Ignored, Some(Tracking::Scd(Scd::Type2)), _) | (Role::Ignored, None, Scd::Type2) => {
                Tracking::Carried
            }
            (Role::Ignored, None, _) => Tracking::Scd(Scd::Type1),
            (_, chosen, scd) => chosen.unwrap_or(Tracking::Scd(scd)),
        }
    }

    /// Those of its source, and that it has no omitted column and no change to a carried one.
    pub(super) fn conventions(&self) -> Conventions {
        let mut source = self.source.clone();
        source.ignores_new_columns |= self.omits_new_columns;
        for (number, column) in source.columns.iter_mut().enumerate() {
            if self.tracking(number) == Tracking::Carried {
                column.role = Role::Ignored;
            }
        }
        Conventions::of(&source, |number| self.tracking(number) != Tracking::Omitted)
    }

    /// Whether every change that a history records opens a version.
    pub(super) fn mirrors_source(&self) -> bool {
        let compared = self.source.columns.iter().enumerate().filter(|(_, column)| column.role == Role::Compared);
        compared.map(|(number, _)| self.tracking(number)).all(|tracking| tracking == Tracking::Scd(Scd::Type2))
    }

    /// The first of its choices that `other` makes differently, among its first `known` columns.
    pub(super) fn contradiction(&self, other: &Self, known: usize) -> Option<String> {
        let time =
            |option: &str, time: Option<Time>| time.map_or(format!("no {option}"), |time| format!("{option} {time}"));
        if let Some(column) = (0..known).find(|&column| self.tracking(column) != other.tracking(column)) {
            Some(format!("column {} {}", self.source.columns[column].name, self.tracking(column).describe()))
        } else if self.deletes != other.deletes {
            Some(format!("--deletes {}", if self.deletes == Deletes::Flag { "flag" } else { "close" }))
        } else if self.open_start != other.open_start {
            Some(time("--open-start", self.open_start))
        } else if self.open_end != other.open_end {
            Some(time("--open-end", self.open_end))
        } else {
            let renamed = self.names.iter().zip(&other.names).find(|(own, other)| own != other);
            renamed.map(|(own, other)| format!("a column {own}, not {other}"))
        }
    }

    /// Whether rows that were stored under it are still right under `later`, which may only add columns.
    pub(super) fn holds_under(&self, later: &Self) -> bool {
        let (before, after) = (&self.source, &later.source);
        let is_same = |(number, (old, new)): (usize, (&Column, &Column))| {
            self.tracking(number) == Tracking::Omitted
                || (&old.name, &old.data_type, &old.gaps) == (&new.name, &new.data_type, &new.gaps)
        };
        before.columns.len() <= after.columns.len()
            && self.contradiction(later, before.columns.len()).is_none()
            && self.mirrors_source() == later.mirrors_source()
            && (before.algorithm, &before.normalisation) == (after.algorithm, &after.normalisation)
            && before.columns.iter().zip(&after.columns).enumerate().all(is_same)
    }

    /// The dimension's columns.
    pub(super) fn columns(&self) -> Result<Columns> {
        let kept: Vec<usize> =
            (0..self.source.columns.len()).filter(|&column| self.tracking(column) != Tracking::Omitted).collect();
        let tracking: Vec<Tracking> = kept.iter().map(|&column| self.tracking(column)).collect();
        let type3: Vec<usize> =
            (0..kept.len()).filter(|&column| tracking[column] == Tracking::Scd(Scd::Type3)).collect();
        let field = |column: usize, suffix: &str| {
            let column = &self.source.columns[kept[column]];
            Field::new(format!("{}{suffix}", column.name), column.data_type.clone(), true)
        };
        let types = [
            DataType::Int64,
            Time::data_type(),
            Time::data_type(),
            DataType::Boolean,
            DataType::Boolean,
            DataType::Binary,
        ];
        let fields = (0..kept.len())
            .map(|column| field(column, ""))
            .chain(type3.iter().map(|&column| field(column, "_previous")))
            .chain(self.names.iter().zip(types).map(|(name, data_type)| Field::new(name, data_type, true)));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        check_no_collision(&schema)?;
        let sk = kept.len() + type3.len();
        let added = AddedColumns {
            sk,
            valid_from: sk + 1,
            valid_to: sk + 2,
            is_current: sk + 3,
            is_deleted: sk + 4,
            checksum: sk + 5,
        };
        Ok(Columns { schema, kept, tracking, type3, added })
    }

    /// The key, and the columns behind `_checksum`: those of type 2 that are not dropped, and the deleted flag.
    pub(super) fn comparison(&self, columns: &Columns) -> Comparison {
        let is_present = |&column: &usize| !self.source.columns[columns.kept[column]].is_dropped_at(Time::MAX);
        let tracked = columns.with(&[Tracking::Scd(Scd::Type2)]).into_iter().filter(is_present);
        Comparison {
            schema: columns.schema.clone(),
            key: columns.with(&[Tracking::Key]),
            values: tracked.chain([columns.added.is_deleted]).collect(),
            algorithm: wide_enough(self.source.algorithm),
            normalisation: self.source.normalisation.clone(),
        }
    }
}

fn check_no_collision(schema: &Schema) -> Result<()> {
    let mut seen = std::collections::HashSet::from([system::ACTION, system::CHANGE].map(str::to_owned));
    let Some(field) = schema.fields().iter().find(|field| !seen.insert(fold_name(field.name()))) else { return Ok(()) };
    let name = field.name();
    Err(Error::new(ErrorKind::Schema, format!("the dimension, or its change set, would have two columns named {name}"))
        .with_hint(format!("leave the source's out with --exclude {name}, rename it, or name the added one otherwise")))
}

/// The places of the columns that a dimension adds.
#[derive(Clone, Copy, Debug)]
pub struct AddedColumns {
    /// `_sk`.
    pub sk: usize,
    /// `_valid_from`.
    pub valid_from: usize,
    /// `_valid_to`.
    pub valid_to: usize,
    /// `_is_current`.
    pub is_current: usize,
    /// `_is_deleted`.
    pub is_deleted: usize,
    /// `_checksum`.
    pub checksum: usize,
}

/// The source's columns that are kept, then a `COL_previous` for each of type 3, then the added ones.
#[derive(Clone)]
pub(super) struct Columns {
    pub(super) schema: SchemaRef,
    /// The number in the source of each kept column.
    pub(super) kept: Vec<usize>,
    tracking: Vec<Tracking>,
    pub(super) type3: Vec<usize>,
    pub(super) added: AddedColumns,
}

impl Columns {
    pub(super) fn with(&self, wanted: &[Tracking]) -> Vec<usize> {
        (0..self.kept.len()).filter(|&column| wanted.contains(&self.tracking[column])).collect()
    }

    /// The columns that a version takes from the change that opens it.
    pub(super) fn versioned(&self) -> Vec<usize> {
        self.with(&[Tracking::Key, Tracking::Scd(Scd::Type2), Tracking::Carried])
    }

    /// The columns that all of a key's versions take from its latest change.
    pub(super) fn overwritten(&self) -> Vec<usize> {
        self.with(&[Tracking::Scd(Scd::Type1), Tracking::Scd(Scd::Type3)])
    }

    /// The `COL_previous` of the `nth` column of type 3.
    pub(super) fn previous(&self, nth: usize) -> usize {
        self.kept.len() + nth
    }

    /// Where the source's column with this number is, if it is kept.
    pub(super) fn place_of(&self, number: usize) -> Option<usize> {
        self.kept.binary_search(&number).ok()
    }

    /// Rows that have the columns `before`, with these.
    pub(super) fn adopt(&self, rows: SideRef, before: &Self) -> Result<SideRef> {
        let previous = |&column: &usize| {
            let nth = before.type3.binary_search(&before.place_of(self.kept[column])?).ok()?;
            Some(before.previous(nth))
        };
        let from = (self.kept.iter().map(|&number| before.place_of(number)))
            .chain(self.type3.iter().map(previous))
            .chain((before.added.sk..=before.added.checksum).map(Some));
        bind(rows, self.schema.clone(), &from.collect::<Vec<_>>())
    }
}
