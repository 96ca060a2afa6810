//! A side with more columns, which are held in memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};

use super::{Parts, Rows, Scan, Side, SideRef};
use crate::Result;

/// The side with the columns of `more`, which has a row for each of its rows, after its own.
pub fn with_columns(side: SideRef, more: RecordBatch) -> SideRef {
    let fields = side.schema().fields().iter().chain(more.schema_ref().fields()).cloned();
    Arc::new(Extended { schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())), inner: side, more: more.into() })
}

struct Extended {
    inner: SideRef,
    more: Rows,
    schema: SchemaRef,
}

impl Side for Extended {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn parts(&self) -> &Parts {
        self.inner.parts()
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let (columns, width) = (columns.to_vec(), self.inner.schema().fields().len());
        let own: Vec<usize> = columns.iter().copied().filter(|&column| column < width).collect();
        let more = self.more.slice(self.parts().range(part).start as usize, self.parts().rows_in(part));
        let (more, mut done) = (selection.map(|selection| more.filter(selection)).transpose()?.unwrap_or(more), 0);
        Ok(Box::new(self.inner.scan(part, &own, selection)?.map(move |rows| {
            let rows = rows?;
            let (length, mut own) = (rows.len(), rows.columns.into_iter());
            let cells = |&column: &usize| match column.checked_sub(width) {
                Some(added) => Some(more.columns[added].slice(done, length)),
                None => own.next(),
            };
            let columns: Vec<ArrayRef> = columns.iter().filter_map(cells).collect();
            done += length;
            Ok(Rows::new(columns, length))
        })))
    }

    fn locate(&self, row: u64) -> String {
        self.inner.locate(row)
    }

    fn bounds(&self, part: usize, column: usize) -> Option<ArrayRef> {
        if column < self.inner.schema().fields().len() { self.inner.bounds(part, column) } else { None }
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }
}
