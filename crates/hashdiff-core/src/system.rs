//! The columns that hashdiff adds to the user's.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, FixedSizeBinaryArray, StringArray};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Int64Type};

use crate::side::conform;
use crate::{Error, ErrorKind, Result};

/// `insert`, `update` or `delete`.
pub const CHANGE: &str = "_change";
/// The checksum of the compared columns.
pub const CHECKSUM: &str = "_checksum";
/// When a change took effect.
pub const AS_OF: &str = "_as_of";
/// The load that brought a change.
pub const LOAD_ID: &str = "_load_id";
/// The names of the compared columns that an update changed.
pub(crate) const CHANGED_COLUMNS: &str = "_changed_columns";
/// What to do to a version in an SCD2 table.
pub const ACTION: &str = "_action";
/// When a version began.
pub const VALID_FROM: &str = "_valid_from";
/// When a version ended, or NULL.
pub const VALID_TO: &str = "_valid_to";
/// Whether a version is open and not deleted.
pub const IS_CURRENT: &str = "_is_current";
/// Whether a version stands for a deleted key.
pub const IS_DELETED: &str = "_is_deleted";
/// A version's surrogate key.
pub const SK: &str = "_sk";

/// The names that a source's column cannot have.
pub(crate) const RESERVED: [&str; 11] =
    [CHANGE, CHECKSUM, AS_OF, LOAD_ID, CHANGED_COLUMNS, ACTION, VALID_FROM, VALID_TO, IS_CURRENT, IS_DELETED, SK];

/// What happened to a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    /// It was not live, and is now.
    Insert,
    /// Its compared values differ.
    Update,
    /// It was live, and is not now.
    Delete,
}

impl Change {
    /// All three, in the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Insert, Self::Update, Self::Delete];

    /// Its spelling in the `_change` column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// A `_change` column.
pub fn change_column(changes: impl IntoIterator<Item = Change>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(changes.into_iter().map(Change::name)))
}

/// A `_checksum` column. Its type is `Binary` whatever the algorithm.
pub fn checksum_column(checksums: &FixedSizeBinaryArray) -> ArrayRef {
    let offsets = OffsetBuffer::from_repeated_length(checksums.value_length() as usize, checksums.len());
    Arc::new(BinaryArray::new(offsets, checksums.values().clone(), None))
}

/// The changes in a `_change` column of any layout.
pub fn changes_in(column: &ArrayRef) -> Result<Vec<Change>> {
    let unknown = || Error::new(ErrorKind::Corrupt, "a stored _change is not insert, update or delete");
    if let Some(dictionary) = column.as_any_dictionary_opt().filter(|_| column.null_count() == 0 && !column.is_empty())
    {
        let changes = changes_in(dictionary.values())?;
        return Ok(dictionary.normalized_keys().into_iter().map(|key| changes[key]).collect());
    }
    let change =
        |name: Option<&str>| Change::ALL.into_iter().find(|change| Some(change.name()) == name).ok_or_else(unknown);
    conform(column, &DataType::Utf8)?.as_string::<i32>().iter().map(change).collect()
}

/// The numbers behind a system column of times or of 64-bit integers.
pub fn integers_in(column: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    Ok(conform(column, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone())
}
