//! JSON values, taken apart a level at a time into columns of text, so that no number passes through a float.

use std::borrow::Cow;
use std::collections::HashMap;

use arrow::array::{Array, ArrayBuilder, StringArray, StringBuilder};
use arrow::buffer::OffsetBuffer;
use hashdiff_checksum::fold_name;
use serde_json::value::RawValue;

use super::flat;
use super::json::{Kind, Member, members, unquote};
use super::refusal::Refusal;
use crate::source::limits;
use crate::{Error, ErrorKind, Result};

/// A column of JSON values.
pub(in crate::source) struct Values {
    text: StringBuilder,
    pub(super) kind: Option<Kind>,
}

impl Values {
    pub(super) fn new() -> Self {
        Self { text: StringBuilder::with_capacity(0, 0), kind: None }
    }

    pub(super) fn push(&mut self, value: &RawValue, nulls: &[String]) -> Result<()> {
        let text = unquote(value)?;
        let kind = match value.get().bytes().next() {
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'[') => Kind::Array,
            Some(b'{') => Kind::Object,
            _ => Kind::Number,
        };
        self.push_cell((value.get() != "null").then_some((kind, &text)), nulls);
        Ok(())
    }

    #[inline]
    fn push_cell(&mut self, cell: Option<(Kind, &str)>, nulls: &[String]) {
        let Some((kind, text)) = cell.filter(|(_, text)| nulls.iter().all(|null| null != text)) else {
            return self.text.append_null();
        };
        self.kind = Some(if self.kind.is_none_or(|seen| seen == kind) { kind } else { Kind::Mixed });
        self.text.append_value(text);
    }

    pub(super) fn finish(mut self) -> StringArray {
        self.text.finish()
    }

    fn pad_to(&mut self, rows: usize) {
        if rows > self.text.len() {
            self.text.append_nulls(rows - self.text.len());
        }
    }
}

/// Objects, as a column for each name.
#[derive(Default)]
pub(in crate::source) struct Objects {
    columns: Vec<(String, Values)>,
    /// Each column's name as JSON spells it.
    labels: Vec<String>,
    by_name: HashMap<String, usize>,
    folds_names: bool,
    rows: usize,
}

impl Objects {
    /// The rows of a table, whose columns bind whatever their case and outer spaces.
    pub fn rows() -> Self {
        Self { folds_names: true, ..Self::default() }
    }

    /// Adds a row. After a failure, the objects are of no further use.
    pub fn push(&mut self, members: &[Member], nulls: &[String]) -> Result<()> {
        for (position, (name, value)) in members.iter().enumerate() {
            let name = unquote(name)?;
            // Most objects list their members in one order.
            let in_place = self.columns.get(position).is_some_and(|(known, _)| *known == name).then_some(position);
            let bound = || if self.folds_names { Cow::Owned(fold_name(&name)) } else { Cow::Borrowed(&*name) };
            let column = in_place.or_else(|| self.by_name.get(&*bound()).copied()).unwrap_or(self.columns.len());
            if column == self.columns.len() {
                limits::check_columns(column + 1)?;
                self.by_name.insert(bound().into_owned(), column);
                self.labels.push(serde_json::to_string(&name)?);
                self.columns.push((name.to_string(), Values::new()));
            }
            let values = &mut self.columns[column].1;
            if values.text.len() > self.rows {
                return Err(Error::new(ErrorKind::Schema, format!("the object names {name} twice")));
            }
            values.pad_to(self.rows);
            values.push(value, nulls)?;
        }
        self.rows += 1;
        Ok(())
    }

    /// Adds a row if it is of the common, flat kind, and says whether it was. `cells` is scratch space.
    pub fn push_flat<'a>(&mut self, object: &'a str, cells: &mut Vec<flat::Cell<'a>>, nulls: &[String]) -> bool {
        if flat::cells(object, &self.labels, cells).is_none() {
            return false;
        }
        for &(column, cell) in &*cells {
            let values = &mut self.columns[column].1;
            values.pad_to(self.rows);
            values.push_cell(cell, nulls);
        }
        self.rows += 1;
        true
    }

    /// The columns, in the order in which they first appeared.
    pub fn finish(self) -> impl Iterator<Item = (String, Values)> {
        self.columns.into_iter().map(move |(name, mut values)| {
            values.pad_to(self.rows);
            (name, values)
        })
    }
}

pub(super) fn split_arrays(cells: &StringArray) -> Result<(Values, OffsetBuffer<i32>), Refusal> {
    let (mut items, mut lengths) = (Values::new(), Vec::with_capacity(cells.len()));
    for (row, cell) in cells.iter().enumerate() {
        let array: Vec<&RawValue> = serde_json::from_str(cell.unwrap_or("[]")).map_err(|_| Refusal::misfit(row))?;
        array.iter().try_for_each(|item| items.push(item, &[])).map_err(|_| Refusal::misfit(row))?;
        lengths.push(array.len());
    }
    Ok((items, OffsetBuffer::from_lengths(lengths)))
}

pub(super) fn split_objects(cells: &StringArray, max_fields: usize) -> Result<Objects, Refusal> {
    let (mut objects, mut found) = (Objects::default(), Vec::new());
    for (row, cell) in cells.iter().enumerate() {
        let is_read = members(cell.unwrap_or("{}"), &mut found).is_ok() && objects.push(&found, &[]).is_ok();
        if !is_read || objects.columns.len() > max_fields {
            return Err(Refusal::misfit(row));
        }
    }
    Ok(objects)
}
