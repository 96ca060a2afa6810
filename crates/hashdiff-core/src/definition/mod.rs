//! A table's definition: its columns, the part that each plays, and how they are hashed.
//!
//! A history stores one. A diff makes one from its earlier side. Either way, [`Evolution`] then fits the
//! next source to it.

mod arrival;
mod column;
mod conventions;
mod evolution;
mod fitting;
mod options;
mod suggestion;

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, Schema, SchemaRef};
use hashdiff_checksum::{Algorithm, Normalisation, fold_name};
use serde::{Deserialize, Serialize};

pub use arrival::{Arrival, Authority};
pub use column::{Column, Gap, Role};
pub use conventions::Conventions;
pub use evolution::Evolution;
pub use options::{Assignment, CompareOptions, Names};
pub use suggestion::suggest_key;

use crate::diff::{Comparison, KeySet};
pub use crate::names::{find_field, no_such_column, same_name};
use crate::side::{SideRef, bind, project};
use crate::{Resources, Result, Time};

/// What a table holds and how it is compared. Columns are only ever added at the end, so their numbers last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// Every column that the table has had.
    pub columns: Vec<Column>,
    /// The names of source columns that are not read.
    pub excluded: Vec<String>,
    /// Whether a new column is carried along, because the compared ones were listed.
    pub ignores_new_columns: bool,
    /// The checksum's algorithm.
    pub algorithm: Algorithm,
    /// What is done to cells before they are hashed.
    pub normalisation: Normalisation,
}

impl Definition {
    /// Every column, dropped ones too.
    pub fn schema(&self) -> SchemaRef {
        let fields = self.columns.iter().map(|column| Field::new(&column.name, column.data_type.clone(), true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// The number of the column with this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| same_name(&column.name, name))
    }

    /// Like [`Self::find`], but also by an alias.
    pub fn resolve(&self, name: &str) -> Option<usize> {
        self.find(name).or_else(|| self.columns.iter().position(|column| column.has_alias(name)))
    }

    /// The key's columns.
    pub fn key(&self) -> Vec<usize> {
        self.columns_where(|column| column.role == Role::Key)
    }

    /// The names of the key's columns.
    pub fn key_names(&self) -> Vec<String> {
        self.key().into_iter().map(|column| self.columns[column].name.clone()).collect()
    }

    /// Whether these names, in any order, are those of the key.
    pub fn has_key(&self, names: &[String]) -> bool {
        let given: std::collections::BTreeSet<_> = names.iter().map(|name| self.resolve(name)).collect();
        given.into_iter().eq(self.key().into_iter().map(Some))
    }

    /// The columns that were not dropped at `time`.
    pub fn present_at(&self, time: Time) -> Vec<usize> {
        self.columns_where(|column| !column.is_dropped_at(time))
    }

    /// The compared columns that were never dropped.
    pub fn always_compared(&self) -> Vec<usize> {
        self.columns_where(|column| column.role == Role::Compared && column.gaps.is_empty())
    }

    /// How rows are compared today, which is what stored checksums follow.
    pub fn comparison(&self) -> Comparison {
        self.comparison_at(Time::MAX)
    }

    /// How a row of `time` is compared with the one before it.
    pub fn comparison_at(&self, time: Time) -> Comparison {
        Comparison {
            schema: self.schema(),
            key: self.key(),
            values: self.columns_where(|column| column.role == Role::Compared && !column.is_dropped_at(time)),
            algorithm: self.algorithm,
            normalisation: self.normalisation.clone(),
        }
    }

    /// Whether a row has the same key and the same checksum under both.
    pub fn compares_like(&self, other: &Self) -> bool {
        let rules = |definition: &Self| {
            let Comparison { key, values, algorithm, normalisation, .. } = definition.comparison();
            let names = |columns: Vec<usize>| -> Vec<String> {
                columns.into_iter().map(|column| fold_name(&definition.columns[column].name)).collect()
            };
            (names(key), names(values), algorithm, normalisation)
        };
        rules(self) == rules(other)
    }

    /// What has become of the columns since an `earlier` definition of the same table, in words.
    pub fn column_changes_since(&self, earlier: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        for (number, column) in self.columns.iter().enumerate() {
            let name = &column.name;
            let Some(was) = earlier.columns.get(number) else {
                changes.push(format!("new column {name}"));
                continue;
            };
            changes.extend((was.name != *name).then(|| format!("{} is now called {name}", was.name)));
            let data_type = (was.data_type != column.data_type).then(|| crate::types::type_name(&column.data_type));
            let role = if column.role == Role::Ignored { "ignored" } else { "compared" };
            let is_dropped = column.is_dropped_at(Time::MAX);
            let presence = if is_dropped { "dropped" } else { "back" };
            changes.extend(data_type.map(|data_type| format!("{name} is now {data_type}")));
            changes.extend((was.role != column.role).then(|| format!("{name} is now {role}")));
            changes.extend((was.is_dropped_at(Time::MAX) != is_dropped).then(|| format!("{name} is {presence}")));
        }
        changes
    }

    /// Which of `rows`, whose leading columns are these, have a key that is in `keys`, a side with the key's
    /// columns under any of their names.
    pub fn rows_with_keys(&self, rows: &SideRef, keys: &SideRef, resources: &Resources) -> Result<BooleanBuffer> {
        let comparison = self.comparison();
        let from = |&column: &usize| {
            keys.schema().fields().iter().position(|field| self.resolve(field.name()) == Some(column))
        };
        let from: Vec<_> = comparison.key.iter().map(from).collect();
        let keys = bind(keys.clone(), comparison.schema.project(&comparison.key)?.into(), &from)?;
        KeySet::of(&[keys], &comparison, resources)?.find_in(&project(rows.clone(), &comparison.key), resources)
    }

    fn columns_where(&self, holds: impl Fn(&Column) -> bool) -> Vec<usize> {
        (0..self.columns.len()).filter(|&column| holds(&self.columns[column])).collect()
    }
}
