//! A data file with columns that take more than a conversion to read.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use hashdiff_core::Result;
use hashdiff_core::side::{Parts, Recipe, Rows, Scan, Side, SideRef};
use hashdiff_core::types::plain;
use xxhash_rust::xxh3::xxh3_128;

use super::cells;

pub(super) struct Decoded {
    /// The file, with those columns as they are stored and all others as they are meant.
    pub(super) stored: SideRef,
    pub(super) logical: SchemaRef,
    /// The columns of `stored` behind each logical one.
    pub(super) spans: Vec<Range<usize>>,
}

/// The [`Decoder`](hashdiff_core::side::Decoder) of tables' data files.
pub fn reopen(stored: SideRef, logical: SchemaRef, spans: Vec<Range<usize>>) -> SideRef {
    std::sync::Arc::new(Decoded { stored, logical, spans })
}

impl Decoded {
    fn stored_columns(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().flat_map(|&column| self.spans[column].clone()).collect()
    }

    fn decode(&self, column: usize, stored: &[ArrayRef]) -> Result<ArrayRef> {
        let field = self.logical.field(column);
        let decoded = match stored {
            _ if self.stored.schema().field(self.spans[column].start) == field => return Ok(stored[0].clone()),
            [value, rest] => cells::join(value, rest, &plain(field.data_type())),
            _ => cells::decode(&stored[0], &plain(field.data_type())),
        };
        decoded.map_err(|error| error.context(format!("{}, column {}", self.name(), field.name())))
    }
}

impl Side for Decoded {
    fn name(&self) -> &str {
        self.stored.name()
    }

    fn schema(&self) -> &SchemaRef {
        &self.logical
    }

    fn parts(&self) -> &Parts {
        self.stored.parts()
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let columns = columns.to_vec();
        Ok(Box::new(self.stored.scan(part, &self.stored_columns(&columns), selection)?.map(move |rows| {
            let (rows, mut used) = (rows?, 0);
            let decode = |&column: &usize| {
                let start = used;
                used += self.spans[column].len();
                self.decode(column, &rows.columns[start..used])
            };
            Ok(Rows::new(columns.iter().map(decode).collect::<Result<_>>()?, rows.len()))
        })))
    }

    fn locate(&self, row: u64) -> String {
        self.stored.locate(row)
    }

    fn bounds(&self, part: usize, column: usize) -> Option<ArrayRef> {
        let stored = self.spans[column].clone().next()?;
        self.stored.bounds(part, stored).filter(|_| self.stored.schema().field(stored) == self.logical.field(column))
    }

    fn recipe(&self, parts: Range<usize>) -> Result<Recipe> {
        let (schema, spans) = (self.logical.clone(), self.spans.clone());
        Ok(Recipe::Decoded { stored: self.stored.recipe(parts)?.into(), schema, spans })
    }

    fn check_unchanged(&self) -> Result<()> {
        self.stored.check_unchanged()
    }

    fn outline(&self, part: usize, columns: &[usize]) -> Option<u64> {
        self.stored.outline(part, &self.stored_columns(columns))
    }

    fn digest(&self, part: usize, columns: &[usize]) -> Result<Option<u128>> {
        let types: Vec<_> = columns.iter().map(|&column| self.logical.field(column).data_type().to_string()).collect();
        let stored = self.stored.digest(part, &self.stored_columns(columns))?;
        Ok(stored.map(|stored| xxh3_128(format!("{stored:x}{types:?}").as_bytes())))
    }
}
