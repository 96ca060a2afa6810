//! What a diff finds.

use arrow::array::AsArray;
use arrow::array::{BooleanArray, FixedSizeBinaryArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::side::Rows;
use crate::system::Change;

/// In place of the id of a row that one side does not have.
pub const NO_ROW: u64 = u64::MAX;

/// Rows by kind of change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Keys that are new.
    pub inserted: u64,
    /// Keys whose compared values differ.
    pub updated: u64,
    /// Keys that are gone.
    pub deleted: u64,
    /// Rows of the later side that changed nothing.
    pub unchanged: u64,
}

impl Counts {
    /// Inserts, updates and deletes together.
    pub fn changed(&self) -> u64 {
        self.inserted + self.updated + self.deleted
    }

    /// Counts one more change.
    pub fn add(&mut self, change: Change) {
        match change {
            Change::Insert => self.inserted += 1,
            Change::Update => self.updated += 1,
            Change::Delete => self.deleted += 1,
        }
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.unchanged += other.unchanged;
    }
}

/// Rows of one side, with all of its columns and their checksums.
#[derive(Clone, Debug)]
pub struct Version {
    /// The values.
    pub rows: Rows,
    /// The checksum of each row.
    pub checksums: FixedSizeBinaryArray,
}

impl Version {
    pub(super) fn take(&self, positions: &UInt32Array) -> Result<Self> {
        let checksums = arrow::compute::take(&self.checksums, positions, None)?;
        Ok(Self { rows: self.rows.take(positions)?, checksums: checksums.as_fixed_size_binary().clone() })
    }

    fn filter(&self, keep: &BooleanBuffer) -> Result<Self> {
        let checksums = arrow::compute::filter(&self.checksums, &BooleanArray::new(keep.clone(), None))?;
        Ok(Self { rows: self.rows.filter(keep)?, checksums: checksums.as_fixed_size_binary().clone() })
    }
}

/// A batch of changes: all deletes, all updates with their old values, or inserts and updates without.
#[derive(Clone, Debug)]
pub struct Changes {
    /// The new values, or the last known ones of a delete.
    pub values: Version,
    /// The old values of updates, if [`super::Diff::with_before`] asked for them.
    pub before: Option<Version>,
    /// Each row's id in the earlier side, or [`NO_ROW`] for an insert.
    pub old_ids: Vec<u64>,
    /// Each row's id in the later side, or [`NO_ROW`] for a delete.
    pub new_ids: Vec<u64>,
}

impl Changes {
    pub(super) fn deletes(values: Version, old_ids: Vec<u64>) -> Self {
        Self { values, before: None, new_ids: vec![NO_ROW; old_ids.len()], old_ids }
    }

    /// The number of changes.
    pub fn len(&self) -> usize {
        self.old_ids.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.old_ids.is_empty()
    }

    /// The kind of each change.
    pub fn kinds(&self) -> impl ExactSizeIterator<Item = Change> + '_ {
        self.old_ids.iter().zip(&self.new_ids).map(|ids| match ids {
            (&NO_ROW, _) => Change::Insert,
            (_, &NO_ROW) => Change::Delete,
            _ => Change::Update,
        })
    }

    /// Whether these are deletes.
    pub fn are_deletes(&self) -> bool {
        self.new_ids.first() == Some(&NO_ROW)
    }

    pub(super) fn filter(&self, keep: &BooleanBuffer) -> Result<Self> {
        let kept = |ids: &[u64]| keep.set_indices().map(|row| ids[row]).collect();
        Ok(Self {
            values: self.values.filter(keep)?,
            before: self.before.as_ref().map(|before| before.filter(keep)).transpose()?,
            old_ids: kept(&self.old_ids),
            new_ids: kept(&self.new_ids),
        })
    }
}
