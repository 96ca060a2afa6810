//! A set of keys, for finding their rows in another side.

use arrow::buffer::BooleanBuffer;

use super::{Comparison, KeyTable, MISSING};
use crate::side::{Parts, SideRef};
use crate::{Error, ErrorKind, Resources, Result};

/// The keys that some sides have, which may repeat.
pub struct KeySet<'a> {
    table: KeyTable,
    comparison: &'a Comparison,
}

impl<'a> KeySet<'a> {
    /// Reads the keys of `sides`, each of which has exactly the key's columns.
    pub fn of(sides: &[SideRef], comparison: &'a Comparison, resources: &Resources) -> Result<Self> {
        let starts = Parts::new(sides.iter().map(|side| side.rows() as usize));
        if starts.total_rows() >= KeyTable::MAX_ROWS {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("cannot look up more than {} keys at once", KeyTable::MAX_ROWS),
            ));
        }
        let table = KeyTable::builder(starts.total_rows() as usize, comparison);
        for (index, side) in sides.iter().enumerate() {
            table.read(side, &side.all_columns(), starts.range(index).start, comparison, resources)?;
        }
        Ok(Self { table: table.build(resources)?, comparison })
    }

    /// Which rows of `keys`, a side with exactly the key's columns, are in the set.
    pub fn find_in(&self, keys: &SideRef, resources: &Resources) -> Result<BooleanBuffer> {
        let parts = keys.each_part("searching", resources, |part| {
            let (mut fingerprinter, mut next, mut found) = (self.comparison.fingerprinter(None), 0, Vec::new());
            keys.read(part, &keys.all_columns(), resources, |_, cells| {
                let rows = self.table.find(&fingerprinter.keys_of(&cells)?, &mut next);
                found.push(BooleanBuffer::collect_bool(rows.len(), |row| rows[row] != MISSING));
                Ok(())
            })?;
            Ok(found)
        })?;
        Ok(crate::side::joined(parts.iter().flatten()))
    }
}
