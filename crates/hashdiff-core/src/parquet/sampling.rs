//! Tells from a column's first rows which steps of encoding will repay their time.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher};

use crate::Result;
use crate::side::conform;

/// The rows that are looked at.
pub(super) const SAMPLE_ROWS: usize = 1024;

/// How a column is best encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Texture {
    /// Enough values repeat for a dictionary.
    Repetitive,
    /// Few values repeat, but their bytes do.
    Compressible,
    /// Compression would save less than a quarter, as with hashes, measurements and random ids.
    Dense,
}

impl Texture {
    /// `page_bytes` are as many as will be compressed together.
    pub(super) fn of(column: &ArrayRef, page_bytes: usize) -> Result<Self> {
        let sample = column.slice(0, column.len().min(SAMPLE_ROWS));
        if sample.data_type().is_nested() || sample.data_type() == &DataType::Boolean || is_repetitive(&sample)? {
            return Ok(Self::Repetitive);
        }
        let plain = plain_bytes(&sample)?;
        let page = &plain[..plain.len().min(page_bytes)];
        let compressed = snap::raw::Encoder::new().compress_vec(page).map_or(0, |compressed| compressed.len());
        Ok(if compressed * 4 > page.len() * 3 && !page.is_empty() { Self::Dense } else { Self::Compressible })
    }
}

fn is_repetitive(sample: &ArrayRef) -> Result<bool> {
    let mut hasher = RowHasher::new(Algorithm::Xxh3, [ColumnId::at(0)]);
    let identities = hasher.identities(std::slice::from_ref(sample), sample.len())?;
    let mut distinct: Vec<u64> = identities.into_iter().map(|identity| identity as u64).collect();
    distinct.sort_unstable();
    distinct.dedup();
    // A thousand draws from 8,000 values repeat about this often.
    Ok(distinct.len() * 100 <= (sample.len() - sample.logical_null_count()) * 94 + 100)
}

/// About what a plain page of the sample holds, or nothing for a type whose page looks different.
fn plain_bytes(sample: &ArrayRef) -> Result<Vec<u8>> {
    let values = sample.as_any_dictionary_opt().map_or(sample, |dictionary| dictionary.values()).data_type();
    if values.is_string() || matches!(values, DataType::Binary | DataType::LargeBinary | DataType::BinaryView) {
        let cells = conform(sample, &DataType::LargeBinary)?;
        let framed = cells
            .as_binary::<i64>()
            .iter()
            .flatten()
            .map(|cell| [&(cell.len() as u32).to_le_bytes()[..], cell].concat());
        return Ok(framed.collect::<Vec<_>>().concat());
    }
    Ok(match sample.data_type().primitive_width() {
        Some(width @ (4 | 8)) if sample.null_count() == 0 => {
            let data = sample.to_data();
            data.buffers()[0][data.offset() * width..][..data.len() * width].to_vec()
        }
        _ => Vec::new(),
    })
}
