//! The shapes in which changes leave as Arrow batches.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListBuilder, RecordBatch, StringArray, StringBuilder, StructArray, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::{Change, Changes, Comparison, Version};
use crate::side::Rows;
use crate::system::{self, change_column, checksum_column};
use crate::{Result, Time};

/// The shape of a change set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Emit {
    /// One row for each change: the new values, or the last known ones of a delete
    #[default]
    Changes,
    /// One row for each change, with its values before and after and the names of the changed columns
    Pairs,
    /// The versions to close and to open in an SCD2 table
    Scd2,
}

impl Emit {
    /// Whether it needs the old values of updates.
    pub fn needs_before(self) -> bool {
        self != Self::Changes
    }
}

/// Turns [`Changes`] into batches of one shape.
#[derive(Clone, Debug)]
pub struct Shape {
    emit: Emit,
    comparison: Comparison,
    /// The user's columns that are shown, and their schema.
    shown: Vec<usize>,
    shown_schema: SchemaRef,
    as_of: Time,
    old_valid_from: Option<usize>,
    schema: SchemaRef,
}

impl Shape {
    /// `as_of` is when the changes take effect. `old_valid_from` is the earlier side's column that says when each
    /// of its rows did, if it has one.
    pub fn new(
        emit: Emit,
        comparison: Comparison,
        shown: Vec<usize>,
        as_of: Time,
        old_valid_from: Option<usize>,
    ) -> Result<Self> {
        let shown_schema = Arc::new(comparison.schema.project(&shown)?);
        let field = |name: &str, data_type, nullable| Arc::new(Field::new(name, data_type, nullable));
        let (change, checksum) =
            (field(system::CHANGE, DataType::Utf8, false), field(system::CHECKSUM, DataType::Binary, false));
        let values = shown_schema.fields().iter().cloned();
        let fields: Vec<FieldRef> = match emit {
            Emit::Changes => values.chain([change, checksum]).collect(),
            Emit::Pairs => {
                let key = comparison.key.iter().map(|&column| comparison.schema.fields()[column].clone());
                let names = field(system::CHANGED_COLUMNS, DataType::new_list(DataType::Utf8, true), true);
                let [before, after] =
                    ["before", "after"].map(|name| field(name, DataType::Struct(shown_schema.fields().clone()), true));
                key.chain([change, names, before, after]).collect()
            }
            Emit::Scd2 => {
                let [from, to] =
                    [system::VALID_FROM, system::VALID_TO].map(|name| field(name, Time::data_type(), true));
                values.chain([field(system::ACTION, DataType::Utf8, false), change, from, to, checksum]).collect()
            }
        };
        let schema = Arc::new(Schema::new(fields));
        crate::side::check_names("the change set", &schema)?;
        Ok(Self { emit, comparison, shown, shown_schema, as_of, old_valid_from, schema })
    }

    /// The columns of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The user's columns that the batches show.
    pub fn shown(&self) -> &[usize] {
        &self.shown
    }

    /// The batches for some changes. A version's `close` comes before the `open` of the next.
    pub fn batches(&self, changes: &Changes) -> Result<Vec<RecordBatch>> {
        let values = &changes.values;
        Ok(match self.emit {
            Emit::Changes => {
                vec![self.batch(&values.rows, [change_column(changes.kinds()), checksum_column(&values.checksums)])?]
            }
            Emit::Pairs => vec![self.pairs(changes)?],
            Emit::Scd2 if changes.are_deletes() => vec![self.close(values, changes)?],
            Emit::Scd2 => {
                let (from, to) = (self.times(changes), new_null_array(&Time::data_type(), changes.len()));
                let closes = changes.before.iter().map(|before| self.close(before, changes));
                closes.chain([self.version("open", values, changes, from, to)]).collect::<Result<_>>()?
            }
        })
    }

    /// For each compared column, which of these updates changed it.
    pub fn changed_cells(&self, before: &Version, after: &Version) -> Result<Vec<(usize, BooleanBuffer)>> {
        self.comparison
            .values
            .iter()
            .map(|&column| Ok((column, self.comparison.differing(column, &before.rows, &after.rows)?)))
            .collect()
    }

    fn batch(&self, rows: &Rows, added: impl IntoIterator<Item = ArrayRef>) -> Result<RecordBatch> {
        let mut rows = rows.project(&self.shown);
        rows.columns.extend(added);
        rows.to_batch(&self.schema)
    }

    fn times(&self, changes: &Changes) -> ArrayRef {
        Time::column(vec![self.as_of.0; changes.len()])
    }

    fn close(&self, old: &Version, changes: &Changes) -> Result<RecordBatch> {
        let from = self.old_valid_from.map(|column| old.rows.columns[column].clone());
        let from = from.unwrap_or_else(|| new_null_array(&Time::data_type(), changes.len()));
        self.version("close", old, changes, from, self.times(changes))
    }

    fn version(
        &self,
        action: &str,
        version: &Version,
        changes: &Changes,
        from: ArrayRef,
        to: ArrayRef,
    ) -> Result<RecordBatch> {
        let action = Arc::new(StringArray::new_repeated(action, changes.len()));
        self.batch(
            &version.rows,
            [action, change_column(changes.kinds()), from, to, checksum_column(&version.checksums)],
        )
    }

    fn pairs(&self, changes: &Changes) -> Result<RecordBatch> {
        let values = &changes.values;
        let (before, after) =
            if changes.are_deletes() { (Some(values), None) } else { (changes.before.as_ref(), Some(values)) };
        let as_struct = |version: Option<&Version>| -> Result<ArrayRef> {
            Ok(Arc::new(match version {
                Some(version) => StructArray::from(version.rows.project(&self.shown).to_batch(&self.shown_schema)?),
                None => StructArray::new_null(self.shown_schema.fields().clone(), changes.len()),
            }))
        };
        let changed =
            changes.before.as_ref().map(|before| self.changed_cells(before, values)).transpose()?.unwrap_or_default();
        let mut names = ListBuilder::new(StringBuilder::new());
        for (row, kind) in changes.kinds().enumerate() {
            for (column, _) in changed.iter().filter(|(_, cells)| cells.value(row)) {
                names.values().append_value(self.comparison.schema.field(*column).name());
            }
            names.append(kind == Change::Update);
        }
        let mut rows = values.rows.project(&self.comparison.key);
        rows.columns.extend([
            change_column(changes.kinds()),
            Arc::new(names.finish()),
            as_struct(before)?,
            as_struct(after)?,
        ]);
        rows.to_batch(&self.schema)
    }
}
