//! The entry point: batches of columns in, one checksum a row out.

use arrow::array::{Array, ArrayRef, FixedSizeBinaryArray};
use arrow::error::ArrowError;
use xxhash_rust::xxh3::xxh3_128;

use crate::digest::digests;
use crate::modular::TILE;
use crate::terms::{Column, Constants, DictionaryTerms, Tile};
use crate::{Algorithm, ColumnId, Result};

/// Which instructions the kernels use. Every choice gives the same checksums.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Instructions {
    /// The widest that this processor has.
    #[default]
    Widest,
    /// Only those that every processor of its architecture has.
    Portable,
}

/// Hashes the rows of successive batches. Clone it for each thread.
#[derive(Clone, Debug)]
pub struct RowHasher {
    algorithm: Algorithm,
    instructions: Instructions,
    ids: Vec<ColumnId>,
    constants: std::sync::Arc<[Constants]>,
    dictionaries: Vec<Option<DictionaryTerms>>,
}

impl RowHasher {
    /// A hasher for rows of these columns.
    pub fn new(algorithm: Algorithm, columns: impl IntoIterator<Item = ColumnId>) -> Self {
        let ids: Vec<ColumnId> = columns.into_iter().collect();
        let constants = ids.iter().map(Constants::new).collect();
        Self { algorithm, instructions: Instructions::default(), dictionaries: vec![None; ids.len()], constants, ids }
    }

    /// Limits the instructions used, for tests and benchmarks.
    pub fn with_instructions(self, instructions: Instructions) -> Self {
        Self { instructions, ..self }
    }

    /// The checksum of each of `rows` rows. `columns` are in the order given to [`Self::new`].
    pub fn checksums(&mut self, columns: &[ArrayRef], rows: usize) -> Result<FixedSizeBinaryArray> {
        self.check(columns, rows)?;
        let bytes = if self.algorithm == Algorithm::Xxh3 {
            let mut sums = self.accumulate(columns, rows)?;
            sums.iter_mut().for_each(|sum| *sum = xxh3_128(&sum.to_le_bytes()).to_be());
            arrow::buffer::Buffer::from_vec(sums)
        } else {
            digests(self.algorithm, &self.ids, columns, rows)?.into()
        };
        FixedSizeBinaryArray::try_new(self.algorithm.width() as i32, bytes, None)
    }

    /// 128 bits that tell rows apart as well as their checksums do, but are not evenly spread and must
    /// not be stored or summed. For matching keys, where this saves the finishing hash.
    pub fn identities(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u128>> {
        self.check(columns, rows)?;
        if self.algorithm == Algorithm::Xxh3 {
            return self.accumulate(columns, rows);
        }
        let leading = |digest: &[u8]| digest.iter().take(16).fold(0, |value, &byte| value << 8 | u128::from(byte));
        let digests = digests(self.algorithm, &self.ids, columns, rows)?;
        Ok(digests.chunks_exact(self.algorithm.width()).map(leading).collect())
    }

    fn check(&self, columns: &[ArrayRef], rows: usize) -> Result<()> {
        if columns.len() == self.ids.len() && columns.iter().all(|column| column.len() == rows) {
            return Ok(());
        }
        Err(ArrowError::InvalidArgumentError(format!("a checksum needs {} columns of {rows} rows", self.ids.len())))
    }

    fn accumulate(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u128>> {
        let prepared = self.constants.iter().zip(columns).zip(&mut self.dictionaries);
        let prepared = prepared.map(|((constants, array), known)| Column::new(constants, array, known));
        let prepared = prepared.collect::<Result<Vec<_>>>()?;
        let mut sums = vec![0; rows];
        #[cfg(target_arch = "x86_64")]
        if self.instructions == Instructions::Widest
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi2")
        {
            #[allow(unsafe_code)]
            // SAFETY: the processor has the features that the function is compiled for.
            unsafe {
                add_terms_avx2(&prepared, &mut sums)
            };
            return Ok(sums);
        }
        add_terms(&prepared, &mut sums);
        Ok(sums)
    }
}

#[inline(always)]
fn add_terms(columns: &[Column<'_>], sums: &mut [u128]) {
    let any_linear = columns.iter().any(Column::is_linear);
    let mut tile = Tile::new();
    for (index, sums) in sums.chunks_mut(TILE).enumerate() {
        for column in columns {
            column.add_to(&mut tile, index * TILE, sums.len());
        }
        tile.drain(any_linear, sums);
    }
}

/// The same code, which the compiler turns into 256-bit instructions.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi2")]
fn add_terms_avx2(columns: &[Column<'_>], sums: &mut [u128]) {
    add_terms(columns, sums);
}
