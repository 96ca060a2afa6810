//! `row_checksum`.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::prelude::Expr;
use hashdiff_checksum::{ColumnId, Normalisation, RowHasher};
use hashdiff_core::Result;

use super::options::position_name;
use super::scalar::{Call, Scalar, result};
use super::{ChecksumOptions, Manual, Modifiers, cells, misuse};

pub(super) const ARGUMENTS: &[(&str, &str)] = &[
    ("value", "A value of any type. A list is hashed by position; *, t.*, * EXCLUDE (...) or one struct, by name."),
    ("algorithm", "'xxh3' (the default), 'sha256', 'sha1', 'md5', 'crc64' or 'crc32'."),
    ("trim, fold_case, empty_as_null", "Whether to normalise text first. All are false by default."),
    ("round", "'COLUMN=PLACES', or a list of them."),
    ("exclude", "Columns that * or t.* leaves out."),
];

pub(super) static ROW_CHECKSUM: Scalar = Scalar {
    name: "row_checksum",
    arity: None,
    returns: |_| result(DataType::Binary),
    invoke,
    manual: Manual {
        syntax: "row_checksum(value, ... [, option => setting, ...])",
        description: "A checksum of a row's logical values: equal values hash alike however they are stored. \
                      By name, over a history's compared columns, it is the stored _checksum.",
        arguments: ARGUMENTS,
        example: "SELECT id, row_checksum(* EXCLUDE (id), trim => true) FROM (VALUES (1, ' Ada')) AS t(id, name);",
    },
};

/// The checksum of each row: of `arguments` by position, or of one struct, such as [`by_name`](super::by_name)
/// gives, by name.
pub fn row_checksum(arguments: Vec<Expr>, options: &ChecksumOptions) -> Result<Expr> {
    Ok(ROW_CHECKSUM.udf().call(options.after(arguments)?))
}

fn invoke(call: &Call) -> Result<ArrayRef> {
    let mut arguments = call.arrays_from(0)?;
    for argument in &mut arguments {
        *argument = without_large_dictionaries(argument)?;
    }
    let (checksums, nulls) = ArgumentHasher::new(&call.fields)?.checksums(&arguments)?;
    cells::checksums(checksums.values().clone(), checksums.value_length() as usize, nulls)
}

/// A scalar function remembers nothing between batches, so a dictionary repays hashing only if it is the smaller.
fn without_large_dictionaries(array: &ArrayRef) -> Result<ArrayRef> {
    if let Some(dictionary) = array.as_any_dictionary_opt().filter(|it| it.values().len() > it.len()) {
        return Ok(take(dictionary.values(), dictionary.keys(), None)?);
    }
    let Some(members) = array.as_struct_opt().filter(|members| members.num_columns() > 0) else {
        return Ok(array.clone());
    };
    let columns = members.columns().iter().map(without_large_dictionaries).collect::<Result<Vec<_>>>()?;
    let fields = members.fields().iter().zip(&columns);
    let fields =
        fields.map(|(field, column)| FieldRef::new(result(column.data_type().clone()).with_name(field.name())));
    Ok(std::sync::Arc::new(arrow::array::StructArray::try_new(fields.collect(), columns, array.nulls().cloned())?))
}

/// Hashes the arguments of `row_checksum` or `table_checksum`.
#[derive(Clone, Debug)]
pub(super) struct ArgumentHasher {
    hasher: RowHasher,
    normalisation: Normalisation,
    names: Vec<String>,
    by_name: bool,
}

impl ArgumentHasher {
    pub(super) fn new(arguments: &[FieldRef]) -> Result<Self> {
        let modifiers = arguments.last().and_then(|last| Modifiers::of(last.data_type()));
        let arguments = &arguments[..arguments.len() - usize::from(modifiers.is_some())];
        let ChecksumOptions { algorithm, normalisation } = modifiers.unwrap_or_default().checksum;
        let (names, ids, by_name): (Vec<_>, Vec<_>, _) = match arguments {
            [] => return Err(misuse("there is nothing to hash").with_hint("give columns, or *")),
            [only] if let DataType::Struct(fields) = only.data_type() => {
                let names = fields.iter().map(|field| field.name());
                (names.clone().cloned().collect(), names.map(|name| ColumnId::named(name)).collect(), true)
            }
            _ => {
                let positions = 0..arguments.len();
                (positions.clone().map(position_name).collect(), positions.map(ColumnId::at).collect(), false)
            }
        };
        let mut seen = HashSet::new();
        if let Some(repeated) = ids.iter().position(|id| !seen.insert(id)) {
            return Err(misuse(format!("two fields are named '{}', but for case or spaces", names[repeated])));
        }
        Ok(Self { hasher: RowHasher::new(algorithm, ids), normalisation, names, by_name })
    }

    /// A checksum for every row, and which rows are a NULL struct and so no row at all.
    pub(super) fn checksums(&mut self, arguments: &[ArrayRef]) -> Result<(FixedSizeBinaryArray, Option<NullBuffer>)> {
        let (columns, nulls) = match arguments[0].as_struct_opt().filter(|_| self.by_name) {
            Some(members) => (members.columns(), members.nulls().cloned()),
            None => (arguments, None),
        };
        let columns = self.names.iter().zip(columns).map(|(name, column)| self.normalisation.apply(name, column));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        Ok((self.hasher.checksums(&columns, arguments[0].len())?, nulls))
    }
}
