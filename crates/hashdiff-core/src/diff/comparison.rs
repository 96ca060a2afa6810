//! Which columns are compared and how, and the fingerprints that follow from that.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use hashdiff_checksum::{Algorithm, ColumnId, Normalisation, RowHasher, differing_cells};

use crate::side::{Rows, conform};
use crate::{Error, ErrorKind, Result};

/// The columns that both sides have, and the part that each plays.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Comparison {
    /// The user's columns. One that is neither in `key` nor in `values` is only carried along.
    #[serde(with = "crate::wire::exact_schema")]
    pub schema: SchemaRef,
    /// The columns that identify a row. With none, rows are compared as multisets.
    pub key: Vec<usize>,
    /// The columns in the checksum.
    pub values: Vec<usize>,
    /// The checksum's algorithm.
    pub algorithm: Algorithm,
    /// What is done to cells, those of the key too, before they are compared.
    pub normalisation: Normalisation,
}

impl Comparison {
    /// The key's columns and then the compared ones.
    pub(crate) fn key_and_values(&self) -> Vec<usize> {
        [&self.key[..], &self.values].concat()
    }

    /// A hasher for one thread. `stored` is the column that already holds the checksums, if one does.
    pub fn fingerprinter(&self, stored: Option<usize>) -> Fingerprinter<'_> {
        Fingerprinter { comparison: self, stored, keys: None, values: None }
    }

    /// The identity of every row's key, in memory.
    pub fn identities(&self, side: &crate::side::SideRef, resources: &crate::Resources) -> Result<Vec<u128>> {
        let parts = side.each_part("reading", resources, |part| {
            let (mut fingerprinter, mut keys) = (self.fingerprinter(None), Vec::new());
            side.read(part, &self.key, resources, |_, cells| {
                fingerprinter.keys_of(&cells).map(|found| keys.extend(found))
            })?;
            Ok(keys)
        })?;
        Ok(parts.concat())
    }

    /// Which cells of a column differ between two equally long sets of rows.
    pub(crate) fn differing(&self, column: usize, left: &Rows, right: &Rows) -> Result<BooleanBuffer> {
        let field = self.schema.field(column);
        // In one layout, most types compare without being encoded.
        let normal = |rows: &Rows| -> Result<ArrayRef> {
            Ok(self.normalisation.apply(field.name(), &conform(&rows.columns[column], field.data_type())?)?)
        };
        Ok(differing_cells(&normal(left)?, &normal(right)?)?)
    }

    /// The columns that identify a row: the key, or every compared column if there is none.
    fn identifying_columns(&self) -> &[usize] {
        if self.key.is_empty() { &self.values } else { &self.key }
    }

    /// The bits of each identifying column, if they are integers that fit side by side in an identity.
    pub(super) fn packed_widths(&self) -> Option<Vec<u32>> {
        let widths =
            self.identifying_columns().iter().map(|&column| integer_bits(self.schema.field(column).data_type()));
        widths.collect::<Option<Vec<_>>>().filter(|widths| widths.iter().sum::<u32>() <= u128::BITS)
    }

    fn hasher(&self, algorithm: Algorithm, columns: &[usize]) -> RowHasher {
        RowHasher::new(algorithm, columns.iter().map(|&column| ColumnId::named(self.schema.field(column).name())))
    }

    /// `cells` are those of `columns`, in order.
    pub(crate) fn normalised(&self, columns: &[usize], cells: &Rows) -> Result<Vec<ArrayRef>> {
        let apply = |(&column, cells)| self.normalisation.apply(self.schema.field(column).name(), cells);
        Ok(columns.iter().zip(&cells.columns).map(apply).collect::<Result<_, _>>()?)
    }
}

/// Turns rows into key identities and checksums.
pub struct Fingerprinter<'a> {
    comparison: &'a Comparison,
    stored: Option<usize>,
    keys: Option<RowHasher>,
    values: Option<RowHasher>,
}

impl Fingerprinter<'_> {
    /// The columns that identify a row: the key, or every compared column if there is none.
    pub(crate) fn identifying_columns(&self) -> &[usize] {
        self.comparison.identifying_columns()
    }

    /// The columns that the checksum comes from.
    pub fn checksum_columns(&self) -> &[usize] {
        if self.stored.is_some() { self.stored.as_slice() } else { &self.comparison.values }
    }

    /// The 128-bit identity of each whole row's key. It depends on the key's types, so it must not be stored.
    pub fn keys(&mut self, rows: &Rows) -> Result<Vec<u128>> {
        self.keys_of(&rows.project(self.identifying_columns()))
    }

    /// Like [`Self::keys`], given only the columns that identify a row.
    pub fn keys_of(&mut self, cells: &Rows) -> Result<Vec<u128>> {
        let (comparison, columns) = (self.comparison, self.identifying_columns().to_vec());
        let mut hashed = || {
            let hasher = self.keys.get_or_insert_with(|| comparison.hasher(comparison.algorithm.for_keys(), &columns));
            Ok(hasher.identities(&comparison.normalised(&columns, cells)?, cells.len())?)
        };
        let Some(widths) = comparison.packed_widths() else { return hashed() };
        let mut identities = packed(cells, &widths)?;
        for nulls in cells
            .columns
            .iter()
            .filter(|column| column.logical_null_count() > 0)
            .filter_map(|column| column.logical_nulls())
        {
            let hashed = hashed()?;
            (!nulls.inner()).set_indices().for_each(|row| identities[row] = hashed[row]);
        }
        Ok(identities)
    }

    /// The checksum of each whole row.
    pub fn checksums(&mut self, rows: &Rows) -> Result<FixedSizeBinaryArray> {
        self.checksums_of(&rows.project(self.checksum_columns()))
    }

    /// Like [`Self::checksums`], given only the [`Self::checksum_columns`].
    pub fn checksums_of(&mut self, cells: &Rows) -> Result<FixedSizeBinaryArray> {
        let comparison = self.comparison;
        if self.stored.is_some() {
            return fixed_width(&cells.columns[0], comparison.algorithm.width());
        }
        let hasher = self.values.get_or_insert_with(|| comparison.hasher(comparison.algorithm, &comparison.values));
        Ok(hasher.checksums(&comparison.normalised(&comparison.values, cells)?, cells.len())?)
    }
}

/// The width of a type whose values are signed integers.
fn integer_bits(data_type: &DataType) -> Option<u32> {
    let is_integer = data_type.is_signed_integer() || matches!(data_type, DataType::Date32);
    data_type.primitive_width().filter(|_| is_integer).map(|bytes| bytes as u32 * 8)
}

/// Integer keys side by side, which is cheaper than a hash and keeps their order.
fn packed(cells: &Rows, widths: &[u32]) -> Result<Vec<u128>> {
    let (mut identities, mut shift) = (Vec::<u128>::new(), u128::BITS);
    for (column, &bits) in cells.columns.iter().zip(widths) {
        shift -= bits;
        let (values, bias) = (conform(column, &DataType::Int64)?, 1_u64 << (bits - 1));
        let words = values.as_primitive::<Int64Type>().values().iter().map(|&value| (value as u64).wrapping_add(bias));
        // The first column always lies in the high word, and a shift within one word is far cheaper.
        if shift + bits == u128::BITS {
            identities = words.map(|word| u128::from(word << (u64::BITS - bits)) << u64::BITS).collect();
        } else if shift + bits <= u64::BITS {
            identities.iter_mut().zip(words).for_each(|(identity, word)| *identity |= u128::from(word << shift));
        } else {
            identities.iter_mut().zip(words).for_each(|(identity, word)| *identity |= u128::from(word) << shift);
        }
    }
    identities.resize(cells.len(), 0);
    Ok(identities)
}

fn fixed_width(stored: &ArrayRef, width: usize) -> Result<FixedSizeBinaryArray> {
    let views = match stored.data_type() {
        DataType::BinaryView => Arc::clone(stored),
        _ => conform(stored, &DataType::BinaryView)?,
    };
    let views = views.as_binary_view();
    if views.null_count() > 0 || views.lengths().any(|length| length as usize != width) {
        return Err(Error::new(ErrorKind::Corrupt, format!("a stored _checksum is not {width} bytes long")));
    }
    let mut bytes = vec![0; views.len() * width];
    if width == 16 {
        bytes
            .as_chunks_mut::<16>()
            .0
            .iter_mut()
            .zip(views.bytes_iter())
            .for_each(|(to, from)| to.copy_from_slice(from));
    } else {
        bytes.chunks_exact_mut(width).zip(views.bytes_iter()).for_each(|(to, from)| to.copy_from_slice(from));
    }
    Ok(FixedSizeBinaryArray::try_new(width as i32, bytes.into(), None)?)
}

/// Checksums of any width as 128 bits each, to be compared within this process.
pub fn condense(checksums: &FixedSizeBinaryArray) -> Vec<u128> {
    condense_with(checksums, secret_seed())
}

/// A secret seed keeps a long digest as hard to collide as it was. Each process has its own.
pub fn secret_seed() -> u64 {
    static SEED: LazyLock<u64> = LazyLock::new(|| uuid::Uuid::new_v4().as_u64_pair().0);
    *SEED
}

pub(super) fn condense_with(checksums: &FixedSizeBinaryArray, seed: u64) -> Vec<u128> {
    let bytes = &checksums.value_data()[..checksums.len() * checksums.value_length() as usize];
    match checksums.value_length() as usize {
        16 => bytes.as_chunks().0.iter().map(|bytes| u128::from_ne_bytes(*bytes)).collect(),
        width => bytes.chunks_exact(width).map(|bytes| xxhash_rust::xxh3::xxh3_128_with_seed(bytes, seed)).collect(),
    }
}

/// A 128-bit number as the two words of a spilled record.
pub fn words(value: u128) -> [u64; 2] {
    [(value >> 64) as u64, value as u64]
}
