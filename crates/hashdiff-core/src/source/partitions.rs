//! Hive partitions: folders called `name=value`, which become columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Field, FieldRef};

use super::ReadOptions;
use super::cell::Profile;
use super::listing::{WILDCARDS, split_glob};
use crate::Result;
use crate::names::same_name;
use crate::side::{SideRef, conform, with_constants};
use crate::storage::File;

/// A column's name and value, from a folder called `name=value`.
pub(super) type Partition = (String, Option<String>);

/// The Hive partitions of a file. Those that `source` itself spells out are not columns, so that two can be compared.
pub(super) fn partitions(source: &str, file: &File) -> Vec<Partition> {
    let path = file.location().to_string();
    let in_glob = || path.strip_prefix(split_glob(source).0).filter(|_| source.contains(WILDCARDS));
    let below = path.strip_prefix(source).or_else(in_glob).unwrap_or_default();
    let folders = below.rsplit_once('/').map_or("", |(folders, _)| folders);
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
    let pairs = folders.split('/').filter_map(|folder| folder.split_once('=')).filter(|(name, _)| !name.is_empty());
    let is_null = |value| matches!(value, "" | "__HIVE_DEFAULT_PARTITION__");
    pairs.map(|(name, value)| (decode(name), (!is_null(value)).then(|| decode(value)))).collect()
}

/// Adds to each side the partitions that it has no column for, each in the type that loses nothing in any folder.
pub(super) fn with_partitions(sides: Vec<(SideRef, &[Partition])>, options: &ReadOptions) -> Result<Vec<SideRef>> {
    let mut constants = vec![Vec::<(FieldRef, ArrayRef)>::new(); sides.len()];
    let mut names: Vec<_> = Vec::new();
    for (name, _) in sides.iter().flat_map(|(_, partitions)| *partitions) {
        if !names.iter().any(|known: &&String| same_name(known, name)) {
            names.push(name);
        }
    }
    for name in names {
        let is_it = |other: &str| same_name(other, name);
        let value = |partitions: &[Partition]| partitions.iter().find(|(other, _)| is_it(other))?.1.clone();
        let cells: StringArray = sides.iter().map(|(_, partitions)| value(partitions)).collect();
        let profile = Profile::of(&cells, options);
        let (data_type, proofs) = profile.data_type(options);
        let values = match profile.reading(options, false).parse(&cells, &data_type) {
            Ok(values) if proofs.is_empty() => conform(&values, &data_type)?,
            _ => Arc::new(cells),
        };
        let field = Arc::new(Field::new(name, values.data_type().clone(), true));
        for (index, (side, _)) in sides.iter().enumerate() {
            if !side.schema().fields().iter().any(|field| is_it(field.name())) {
                constants[index].push((field.clone(), values.slice(index, 1)));
            }
        }
    }
    Ok(sides.into_iter().zip(constants).map(|((side, _), constants)| with_constants(side, constants)).collect())
}
