//! The columns that a source's files name, united as they are seen.

use std::collections::{HashMap, HashSet};

use hashdiff_checksum::fold_name;

use crate::source::cell::Profile;
use crate::source::limits;
use crate::{Error, ErrorKind, Result};

/// Refuses names that cannot be told apart.
pub(in crate::source) fn check_names(names: &[String]) -> Result<()> {
    limits::check_columns(names.len())?;
    if names.iter().any(|name| name.contains('\0')) {
        return Err(Error::new(ErrorKind::BadInput, "a column's name holds a NUL character")
            .with_hint("name the encoding if it is not UTF-8, as in --encoding utf-16le"));
    }
    let mut seen = HashSet::new();
    let repeated = names.iter().enumerate().find(|(position, name)| !seen.insert(fold_name(&label(name, *position))));
    repeated.map_or(Ok(()), |(position, name)| {
        Err(Error::new(ErrorKind::Schema, format!("the column {} is named twice", label(name, position)))
            .with_hint("give each column its own name; letter case and outer spaces do not count"))
    })
}

fn label(name: &str, position: usize) -> String {
    if name.trim().is_empty() { format!("column_{}", position + 1) } else { name.trim().to_owned() }
}

/// A column, as far as it has been seen.
pub(super) struct Seen {
    /// The place of the first batch to have it, and its position there.
    pub first: (usize, usize),
    pub name: String,
    pub is_named: bool,
    pub profile: Profile,
}

/// Every column so far. A column's id is its place here.
#[derive(Default)]
pub(super) struct SeenColumns {
    pub columns: Vec<Seen>,
    by_name: HashMap<String, usize>,
}

impl SeenColumns {
    /// Adds a batch's column, and gives its id.
    pub fn see(&mut self, name: &str, at: (usize, usize), profile: Profile) -> usize {
        let (is_named, name) = (!name.trim().is_empty(), label(name, at.1));
        let id = *self.by_name.entry(fold_name(&name)).or_insert(self.columns.len());
        match self.columns.get_mut(id) {
            None => self.columns.push(Seen { first: at, name, is_named, profile }),
            Some(column) => {
                column.profile.merge(profile);
                column.is_named |= is_named;
                if at < column.first {
                    (column.first, column.name) = (at, name);
                }
            }
        }
        id
    }
}
