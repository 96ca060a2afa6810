//! Some of a side's rows, as a side.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, SchemaRef};

use super::{Parts, Recipe, Scan, Side, SideRef, bitmap};
use crate::Result;

/// The rows of a side whose bit is set, numbered afresh.
pub struct Selected {
    inner: SideRef,
    keep: BooleanBuffer,
    parts: Parts,
}

impl Selected {
    /// `keep` has a bit for each row of `inner`.
    pub fn new(inner: SideRef, keep: BooleanBuffer) -> Self {
        let parts = Parts::new((0..inner.parts().len()).map(|part| inner.parts().slice(part, &keep).count_set_bits()));
        Self { inner, keep, parts }
    }

    /// The ids in the whole side of the rows with these ascending `ids` here.
    pub fn original_ids(&self, ids: &[u64]) -> Vec<u64> {
        let mut original = Vec::with_capacity(ids.len());
        for part in 0..self.parts.len() {
            let (first, inner_first) = (self.parts.range(part).start, self.inner.parts().range(part).start);
            let ranks = ids[self.parts.span_of(part, ids)].iter().map(|id| (id - first) as usize);
            original.extend(positions(&self.kept(part), ranks).map(|position| inner_first + position as u64));
        }
        original
    }

    fn kept(&self, part: usize) -> BooleanBuffer {
        self.inner.parts().slice(part, &self.keep)
    }

    fn is_whole(&self, part: usize) -> bool {
        self.parts.rows_in(part) == self.inner.parts().rows_in(part)
    }
}

/// The positions of the set bits that have these ascending `ranks` among the set bits.
fn positions(bits: &BooleanBuffer, ranks: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    let (mut runs, mut run, mut before) = (bits.set_slices(), (0, 0), 0);
    ranks.map_while(move |rank| {
        while rank >= before + run.1 - run.0 {
            before += run.1 - run.0;
            run = runs.next()?;
        }
        Some(run.0 + rank - before)
    })
}

impl Side for Selected {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn schema(&self) -> &SchemaRef {
        self.inner.schema()
    }

    fn parts(&self) -> &Parts {
        &self.parts
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        if self.parts.rows_in(part) == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        if self.is_whole(part) {
            return self.inner.scan(part, columns, selection);
        }
        let kept = self.kept(part);
        let within = selection.map(|selection| bitmap(kept.len(), positions(&kept, selection.set_indices())));
        self.inner.scan(part, columns, Some(&within.unwrap_or(kept)))
    }

    fn locate(&self, row: u64) -> String {
        self.inner.locate(self.original_ids(&[row]).pop().unwrap_or(row))
    }

    fn bounds(&self, part: usize, column: usize) -> Option<arrow::array::ArrayRef> {
        self.inner.bounds(part, column)
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }

    fn outline(&self, part: usize, columns: &[usize]) -> Option<u64> {
        self.inner.outline(part, columns).filter(|_| self.is_whole(part))
    }

    fn digest(&self, part: usize, columns: &[usize]) -> Result<Option<u128>> {
        if self.is_whole(part) { self.inner.digest(part, columns) } else { Ok(None) }
    }

    fn recipe(&self, parts: std::ops::Range<usize>) -> Result<Recipe> {
        let (first, end) = (self.inner.parts().range(parts.start).start, self.inner.parts().range(parts.end - 1).end);
        let (inner, keep) = (self.inner.recipe(parts)?, self.keep.slice(first as usize, (end - first) as usize));
        Ok(if keep.count_set_bits() == keep.len() { inner } else { Recipe::selected(inner, &keep) })
    }

    fn is_inferred(&self, column: usize) -> bool {
        self.inner.is_inferred(column)
    }

    fn retyped(&self, types: &[(usize, DataType)]) -> Result<Option<SideRef>> {
        Ok(self.inner.retyped(types)?.map(|inner| Arc::new(Self::new(inner, self.keep.clone())) as SideRef))
    }
}
