//! Column names, which letter case and outer spaces do not tell apart.

use std::collections::HashMap;

use arrow::datatypes::Schema;
use hashdiff_checksum::fold_name;

use crate::{Error, ErrorKind, Result};

/// Whether two column names are the same but for case and outer spaces.
pub fn same_name(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim(), b.trim());
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { fold_name(a) == fold_name(b) }
}

/// Refuses two columns whose names differ only in case or outer spaces. `name` is the side's.
pub fn check_names(name: &str, schema: &Schema) -> Result<()> {
    let mut seen = HashMap::new();
    for (place, field) in schema.fields().iter().enumerate() {
        if let Some(first) = seen.insert(fold_name(field.name()), place) {
            let message = format!(
                "{name} has more than one column named {} (columns {} and {})",
                field.name().trim(),
                first + 1,
                place + 1
            );
            let hint = "give each column its own name; letter case and outer spaces do not tell names apart";
            return Err(Error::new(ErrorKind::Schema, message).with_hint(hint));
        }
    }
    Ok(())
}

/// The number of the field that `option` names, or an error that suggests the nearest name.
pub fn find_field(schema: &Schema, name: &str, option: &str, owner: &str) -> Result<usize> {
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    names().position(|field| same_name(field, name)).ok_or_else(|| no_such_column(name, option, owner, names()))
}

/// The error for an option that names a column which `owner` does not have.
pub fn no_such_column<'a>(name: &str, option: &str, owner: &str, known: impl Iterator<Item = &'a str>) -> Error {
    const LISTED: usize = 30;
    let known: Vec<&str> = known.collect();
    let likeness = |other: &str| strsim::jaro_winkler(&fold_name(name), &fold_name(other));
    let nearest = known.iter().filter(|other| likeness(other) > 0.8).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match nearest {
        Some(nearest) => format!("did you mean {nearest}?"),
        None if known.len() > LISTED => {
            format!("its columns are {} and {} more", known[..LISTED].join(", "), known.len() - LISTED)
        }
        None => format!("its columns are {}", known.join(", ")),
    };
    Error::new(ErrorKind::Schema, format!("{owner} has no column {name}, which {option} names")).with_hint(hint)
}
