//! Copying cells from rows into columns.

use arrow::array::StringArray;
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use super::tokens::Span;

/// Most cells are copied as this many bytes and then cut, which spares a call and a branch on their length.
const SHORT_CELL: usize = 32;

/// The columns of a chunk, filled a few rows at a time while those are in cache.
pub struct Columns<'a> {
    text: &'a str,
    columns: Vec<Column>,
}

#[derive(Clone)]
struct Column {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
}

impl<'a> Columns<'a> {
    pub fn new(text: &'a str, width: usize) -> Self {
        Self { text, columns: vec![Column { bytes: Vec::new(), offsets: vec![0] }; width] }
    }

    /// Adds whole rows, the last of which ends at `position`. Each span must lie on character boundaries.
    pub fn extend(&mut self, cells: &[Span], position: usize, has_escapes: bool) {
        let (text, width) = (self.text.as_bytes(), self.columns.len());
        for (index, Column { bytes, offsets }) in self.columns.iter_mut().enumerate() {
            let cells = cells.chunks_exact(width).map(|row| row[index]);
            let length: usize = cells.clone().map(Span::len).sum();
            reserve(bytes, length + SHORT_CELL, position, text.len());
            reserve(offsets, cells.len(), position, text.len());
            // On the stack, its length stays in a register.
            let mut copied = std::mem::take(bytes);
            offsets.extend(cells.map(|cell| {
                let before = copied.len();
                match text[cell.start as usize..].first_chunk::<SHORT_CELL>() {
                    _ if has_escapes => copied.extend_from_slice(&cell.unescaped(text)),
                    Some(short) if cell.len() <= SHORT_CELL => {
                        copied.extend_from_slice(short);
                        copied.truncate(before + cell.len());
                    }
                    _ => copied.extend_from_slice(cell.raw(text)),
                }
                copied.len() as i32
            }));
            *bytes = copied;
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

/// Makes room for `more`, and for the rest of a chunk at the rate seen in the part of it that is `done`.
fn reserve<T>(items: &mut Vec<T>, more: usize, done: usize, total: usize) {
    let needed = items.len() + more;
    if needed > items.capacity() {
        let rest = needed as f64 * (total - done) as f64 / done.max(1) as f64;
        items.reserve_exact(more + (rest * 1.1) as usize);
    }
}
