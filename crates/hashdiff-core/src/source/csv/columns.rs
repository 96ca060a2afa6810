//! Copying cells from rows into columns.

use arrow::array::StringArray;
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use super::tokens::Span;

/// Most cells are copied as this many bytes and then cut, which spares a call and a branch on their length.
const SHORT_CELL: usize = 32;

/// The columns of a chunk, filled a few rows at a time while those are in cache.
pub(super) struct Columns<'a> {
    text: &'a str,
    columns: Vec<Column>,
    /// Where a column's cells are laid end to end.
    scratch: Vec<u8>,
}

#[derive(Clone)]
struct Column {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
}

impl<'a> Columns<'a> {
    pub fn new(text: &'a str, width: usize) -> Self {
        Self { text, columns: vec![Column { bytes: Vec::new(), offsets: vec![0] }; width], scratch: Vec::new() }
    }

    /// Adds whole rows, the last of which ends at `position`. Each span must lie on character boundaries.
    pub fn extend(&mut self, cells: &[Span], position: usize, has_escapes: bool) {
        let (text, width) = (self.text.as_bytes(), self.columns.len());
        let Some((first, last)) = cells.first().zip(cells.last()) else { return };
        self.scratch.resize(self.scratch.len().max((last.end - first.start) as usize + SHORT_CELL), 0);
        for (index, Column { bytes, offsets }) in self.columns.iter_mut().enumerate() {
            let (rows, before) = (cells.len() / width, offsets.len());
            reserve(offsets, rows, position, text.len());
            offsets.resize(before + rows, 0);
            let (ends, cells) = (&mut offsets[before..], cells[index..].iter().step_by(width));
            let length = match has_escapes {
                true => gather::<true>(text, cells, &mut self.scratch, ends, bytes.len()),
                false => gather::<false>(text, cells, &mut self.scratch, ends, bytes.len()),
            };
            reserve(bytes, length, position, text.len());
            bytes.extend_from_slice(&self.scratch[..length]);
        }
    }

    /// The columns, in which an empty cell is NULL.
    pub fn finish(self) -> Vec<StringArray> {
        self.columns.into_iter().map(Column::finish).collect()
    }
}

impl Column {
    fn finish(self) -> StringArray {
        let (starts, ends) = (&self.offsets[..self.offsets.len() - 1], &self.offsets[1..]);
        let has_empty = starts.iter().zip(ends).fold(false, |found, (start, end)| found | (start == end));
        let filled = || NullBuffer::new(BooleanBuffer::collect_bool(ends.len(), |row| starts[row] != ends[row]));
        let nulls = has_empty.then(filled);
        // SAFETY: the offsets are successive lengths of the bytes, which are pieces of a `str` that were cut beside
        // ASCII characters. A chunk is far shorter than `i32::MAX`.
        #[allow(unsafe_code)]
        unsafe {
            StringArray::new_unchecked(OffsetBuffer::new_unchecked(self.offsets.into()), self.bytes.into(), nulls)
        }
    }
}

/// Copies `cells` to `out` and gives their length. `ends` gets the end of each, counted from `base`.
#[inline(never)]
fn gather<'a, const ESCAPES: bool>(
    text: &[u8],
    cells: impl Iterator<Item = &'a Span>,
    out: &mut [u8],
    ends: &mut [i32],
    base: usize,
) -> usize {
    let mut length = 0;
    for (cell, end) in cells.zip(ends) {
        let start = cell.start as usize;
        length += match text.get(start..start + SHORT_CELL) {
            _ if ESCAPES => copy(&cell.unescaped(text), &mut out[length..]),
            Some(short) if cell.len() <= SHORT_CELL => {
                out[length..length + SHORT_CELL].copy_from_slice(short);
                cell.len()
            }
            _ => copy(cell.raw(text), &mut out[length..]),
        };
        *end = (base + length) as i32;
    }
    length
}

#[inline(never)]
fn copy(cell: &[u8], out: &mut [u8]) -> usize {
    out[..cell.len()].copy_from_slice(cell);
    cell.len()
}

/// Makes room for `more`, and for the rest of a chunk at the rate seen in the part of it that is `done`.
fn reserve<T>(items: &mut Vec<T>, more: usize, done: usize, total: usize) {
    let needed = items.len() + more;
    if needed > items.capacity() {
        let rest = needed as f64 * (total - done) as f64 / done.max(1) as f64;
        items.reserve_exact(more + (rest * 1.05) as usize);
    }
}
