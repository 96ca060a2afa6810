//! Tags: short hashes of keys, by which each file indexes its rows.
//!
//! Rows of one key have one tag, and now and then two keys share one. So a search gives all rows of the keys that
//! were asked for, and perhaps all rows of a few others.

use hashdiff_checksum::{Algorithm, ColumnId, Normalisation, RowHasher};
use hashdiff_core::diff::Comparison;
use hashdiff_core::parquet::TAG_BITS;
use hashdiff_core::side::{Rows, SideRef};
use hashdiff_core::{Resources, Result};

/// The tags that are searched for take at most one part in this many of the memory limit.
const MEMORY_SHARE: usize = 4;

/// Makes the tags of one table's keys. The default knows of no key.
#[derive(Clone, Default)]
pub(crate) struct Tagger {
    /// Where the key is among the table's columns.
    pub(crate) columns: Vec<usize>,
    names: Vec<String>,
    normalisation: Normalisation,
}

/// The tags of some keys, in ascending order.
pub(crate) struct Tags(pub(super) Vec<u32>);

impl Tagger {
    pub(crate) fn new(comparison: &Comparison) -> Self {
        let names = comparison.key.iter().map(|&column| comparison.schema.field(column).name().clone());
        Self {
            columns: comparison.key.clone(),
            names: names.collect(),
            normalisation: comparison.normalisation.clone(),
        }
    }

    /// The tag of each row of `keys`, which are the key's columns.
    pub(crate) fn each(&self, keys: &Rows) -> Result<Vec<u32>> {
        let normal = self.names.iter().zip(&keys.columns).map(|(name, cells)| self.normalisation.apply(name, cells));
        let mut hasher = RowHasher::new(Algorithm::Xxh3, (0..self.names.len()).map(ColumnId::at));
        let checksums = hasher.checksums(&normal.collect::<Result<Vec<_>, _>>()?, keys.len())?;
        let tag = |checksum: &[u8; 16]| (u128::from_be_bytes(*checksum) >> (u128::BITS - TAG_BITS)) as u32;
        Ok(checksums.value_data().as_chunks().0[..keys.len()].iter().map(tag).collect())
    }

    /// The tag of each row in a part of `rows`, whose `key` columns those are.
    pub(crate) fn each_in(
        &self,
        rows: &SideRef,
        part: usize,
        key: &[usize],
        resources: &Resources,
    ) -> Result<Vec<u32>> {
        let mut tags = Vec::with_capacity(rows.parts().rows_in(part));
        rows.read(part, key, resources, |_, keys| self.each(&keys).map(|each| tags.extend(each)))?;
        Ok(tags)
    }

    /// The tags of sides that have exactly the key's columns, unless there are too many to hold.
    pub(crate) fn of_sides(&self, sides: &[SideRef], resources: &Resources) -> Result<Option<Tags>> {
        let (memory, count) = (resources.reservation(), sides.iter().map(|side| side.rows() as usize).sum::<usize>());
        if !memory.try_grow_within_share(count * size_of::<u32>(), MEMORY_SHARE) {
            return Ok(None);
        }
        let tags = parking_lot::Mutex::new(Vec::with_capacity(count));
        for side in sides {
            side.each_part("reading", resources, |part| {
                self.each_in(side, part, &side.all_columns(), resources).map(|each| tags.lock().extend(each))
            })?;
        }
        Ok(Some(Tags::new(tags.into_inner())))
    }
}

impl Tags {
    pub(crate) fn new(mut tags: Vec<u32>) -> Self {
        tags.sort_unstable();
        tags.dedup();
        Self(tags)
    }
}
