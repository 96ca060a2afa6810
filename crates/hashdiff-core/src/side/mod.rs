//! Sides: tables that can be read in parts, more than once, and by row.

mod agreement;
mod bound;
mod chain;
mod extended;
mod recipe;
mod rows;
mod selected;
mod spool;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, SchemaRef};

pub use agreement::common_type;
pub(crate) use agreement::{check_fit, objection};
pub(crate) use bound::reopen;
pub use bound::{bind, project, with_constants};
pub use chain::{chain, concat};
pub use extended::with_columns;
pub use recipe::{Decoder, Recipe};
pub use rows::{Rows, conform};
pub use selected::Selected;
pub use spool::{Spool, SpoolWriter};

pub use crate::names::check_names;
use crate::{Resources, Result};

/// A shared side.
pub type SideRef = Arc<dyn Side>;

/// The successive rows of a scan.
pub type Scan<'a> = Box<dyn Iterator<Item = Result<Rows>> + 'a>;

/// A table whose rows keep their order, so that a row's id is its position.
pub trait Side: Send + Sync {
    /// What messages call it, such as its path. Never holds a password.
    fn name(&self) -> &str;

    /// Its columns. A scan may give a cheaper layout of the same values, such as a dictionary, a view or
    /// a narrower decimal; [`conform`] gives the declared one.
    fn schema(&self) -> &SchemaRef;

    /// Its parts, which threads read independently.
    fn parts(&self) -> &Parts;

    /// Reads `columns` of a part, in the order given. `selection` has a bit for each of the part's rows.
    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>>;

    /// Where a user finds a row, such as `line 88`.
    fn locate(&self, row: u64) -> String {
        format!("row {}", row + 1)
    }

    /// Fails if what was read is no longer one consistent version.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }

    /// Two cells of a column's type, between which all of its values in a part lie, if that costs nothing to tell.
    fn bounds(&self, _part: usize, _column: usize) -> Option<arrow::array::ArrayRef> {
        None
    }

    /// A number that costs nothing to get, and is equal for parts whose [`Side::digest`] is.
    fn outline(&self, _part: usize, _columns: &[usize]) -> Option<u64> {
        None
    }

    /// A hash of the stored bytes of a part's columns and of how they are decoded, far cheaper than a scan.
    /// Parts with the same digest hold the same values.
    fn digest(&self, _part: usize, _columns: &[usize]) -> Result<Option<u128>> {
        Ok(None)
    }

    /// How another process can open some of the parts, of which there is at least one.
    fn recipe(&self, _parts: Range<usize>) -> Result<Recipe> {
        Err(crate::cluster::not_distributed(format_args!("reading {}, which is not stored as Parquet,", self.name())))
    }

    /// Whether a column was written as text, so that its type is inferred and [`Side::retyped`] can change it.
    fn is_inferred(&self, _column: usize) -> bool {
        false
    }

    /// For a side whose rows are elsewhere, the outcome there of `check_fit`.
    fn fit(&self, _column: usize, _to: &DataType) -> Option<Result<()>> {
        None
    }

    /// The same side with inferred columns parsed as other types, or `None` if it has none.
    /// A cell that would lose something is refused, here or when it is scanned.
    fn retyped(&self, _types: &[(usize, DataType)]) -> Result<Option<SideRef>> {
        Ok(None)
    }
}

impl dyn Side + '_ {
    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.parts().total_rows()
    }

    /// The numbers of all columns.
    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.schema().fields().len()).collect()
    }

    /// Runs `task` on each part, on all threads, and reports progress as `verb`.
    pub fn each_part<T: Send>(
        &self,
        verb: &str,
        resources: &Resources,
        task: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (stage, done) = (format!("{verb} {}", self.name()), AtomicU64::new(0));
        if self.rows() > 0 {
            resources.check_local(format_args!("{stage}, which this step needs,"))?;
        }
        resources.run(self.parts().len(), |part| {
            let result = task(part)?;
            let rows = self.parts().rows_in(part) as u64;
            resources.report(&stage, done.fetch_add(rows, Relaxed) + rows, self.rows());
            Ok(result)
        })
    }

    /// Gives `each` the successive rows of a whole part, with the id of the first.
    pub fn read(
        &self,
        part: usize,
        columns: &[usize],
        resources: &Resources,
        mut each: impl FnMut(u64, Rows) -> Result<()>,
    ) -> Result<()> {
        let mut first = self.parts().range(part).start;
        for rows in self.scan(part, columns, None)? {
            resources.check_cancelled()?;
            let rows = rows?;
            let next = first + rows.len() as u64;
            each(first, rows)?;
            first = next;
        }
        Ok(())
    }

    /// A bit for each row, from what `test` says of its cells in `columns`.
    pub fn select(
        &self,
        columns: &[usize],
        resources: &Resources,
        test: impl Fn(Rows) -> Result<BooleanBuffer> + Sync,
    ) -> Result<BooleanBuffer> {
        let parts = self.each_part("reading", resources, |part| {
            let mut bits = Vec::new();
            self.read(part, columns, resources, |_, rows| test(rows).map(|tested| bits.push(tested)))?;
            Ok(bits)
        })?;
        Ok(joined(parts.iter().flatten()))
    }

    /// A whole column, in memory, as `data_type`.
    pub fn column(&self, column: usize, data_type: &DataType, resources: &Resources) -> Result<arrow::array::ArrayRef> {
        let parts = self.each_part("reading", resources, |part| {
            let mut cells = Vec::new();
            self.read(part, &[column], resources, |_, rows| {
                conform(&rows.columns[0], data_type).map(|array| cells.push(array))
            })?;
            Ok(cells)
        })?;
        let empty = arrow::array::new_empty_array(data_type);
        Ok(arrow::compute::concat(&parts.iter().flatten().chain([&empty]).map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    /// Gives `each` the rows of a part whose `ids` are given in ascending order, with the span of `ids` that they are.
    pub fn take(
        &self,
        part: usize,
        columns: &[usize],
        ids: &[u64],
        mut each: impl FnMut(Range<usize>, Rows) -> Result<()>,
    ) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let first = self.parts().range(part).start;
        let selection = bitmap(self.parts().rows_in(part), ids.iter().map(|id| (id - first) as usize));
        let mut done = 0;
        for rows in self.scan(part, columns, (ids.len() < selection.len()).then_some(&selection))? {
            let rows = rows?;
            let span = done..done + rows.len();
            done = span.end;
            each(span, rows)?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for dyn Side {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// `length` bits, of which those at `positions` are set.
pub fn bitmap(length: usize, positions: impl IntoIterator<Item = usize>) -> BooleanBuffer {
    let mut bits = arrow::array::BooleanBufferBuilder::new(length);
    bits.append_n(length, false);
    positions.into_iter().for_each(|position| bits.set_bit(position, true));
    bits.finish()
}

/// Bitmaps end to end.
pub fn joined<'a>(bitmaps: impl IntoIterator<Item = &'a BooleanBuffer>) -> BooleanBuffer {
    let mut bits = arrow::array::BooleanBufferBuilder::new(0);
    bitmaps.into_iter().for_each(|bitmap| bits.append_buffer(bitmap));
    bits.finish()
}

/// How a side's rows are divided.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parts {
    /// The id after each part's last row.
    ends: Vec<u64>,
}

impl Parts {
    /// Parts with these numbers of rows.
    pub fn new(rows: impl IntoIterator<Item = usize>) -> Self {
        let running = |end: &mut u64, rows: usize| {
            *end += rows as u64;
            Some(*end)
        };
        Self { ends: rows.into_iter().scan(0, running).collect() }
    }

    /// The number of parts.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no parts.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The rows in all parts.
    pub fn total_rows(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The ids of a part's rows.
    pub fn range(&self, part: usize) -> Range<u64> {
        part.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[part]
    }

    /// The number of rows in a part.
    pub fn rows_in(&self, part: usize) -> usize {
        let range = self.range(part);
        (range.end - range.start) as usize
    }

    /// The part that holds a row.
    pub fn part_of(&self, row: u64) -> usize {
        self.ends.partition_point(|&end| end <= row)
    }

    /// The span of ascending `ids` that lies in a part.
    pub fn span_of(&self, part: usize, ids: &[u64]) -> Range<usize> {
        let range = self.range(part);
        ids.partition_point(|&id| id < range.start)..ids.partition_point(|&id| id < range.end)
    }

    /// A part's share of a bitmap over all rows.
    pub fn slice(&self, part: usize, bits: &BooleanBuffer) -> BooleanBuffer {
        bits.slice(self.range(part).start as usize, self.rows_in(part))
    }
}
