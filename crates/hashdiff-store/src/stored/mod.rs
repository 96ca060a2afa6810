//! Every Arrow type in the few that Delta Lake has, and back again unchanged.
//!
//! Three schemas are in play: the *logical* one that users see, that of the Parquet *files*, and the *Delta*
//! one in the log, whose field metadata remembers the first. `docs/types.md` lists the stored form of each type.

mod cells;
mod decoded;
mod delta;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use deltalake_core::kernel::StructType;
use hashdiff_checksum::fold_name;
use hashdiff_core::side::{Rows, SideRef, bind, check_names, conform};
use hashdiff_core::types::{convert, members, plain};
use hashdiff_core::{Error, ErrorKind, Result};

pub use decoded::reopen;

/// A table's columns, and how they are stored.
#[derive(Clone, Debug)]
pub struct StoredSchema {
    logical: SchemaRef,
    file: SchemaRef,
    delta: StructType,
    /// The file columns of each logical column.
    spans: Vec<Range<usize>>,
}

impl StoredSchema {
    /// Chooses how to store these columns.
    pub fn new(logical: SchemaRef) -> Result<Self> {
        check_names("the table", &logical)?;
        let (mut file, mut delta, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        for field in logical.fields() {
            let (start, data_type) = (file.len(), plain(field.data_type()));
            let stored = cells::stored_type(&data_type);
            if cells::has_rest(&data_type) {
                let names = [field.name().clone(), rest_name(field.name(), &logical)?];
                file.extend(names.iter().zip(members(&stored)).map(|(name, part)| Field::clone(&part).with_name(name)));
                delta.extend([delta::field(&file[start], &data_type)?, delta::rest_field(&file[start + 1])?]);
            } else {
                let stored = Field::new(field.name(), stored, true);
                delta.push(delta::field(&stored, &data_type)?);
                match field.data_type() {
                    // No file then has to be rewritten when the column gets a type.
                    _ if data_type.is_null() => {}
                    view @ (DataType::Utf8View | DataType::BinaryView) => {
                        file.push(stored.with_data_type(view.clone()))
                    }
                    _ => file.push(stored),
                }
            }
            spans.push(start..file.len());
        }
        Ok(Self { logical, file: Arc::new(Schema::new(file)), delta: delta::schema(delta)?, spans })
    }

    /// The columns of a Delta table, ours or not, in their [`plain`] types.
    pub fn from_delta(schema: &StructType) -> Result<Self> {
        Self::new(Arc::new(delta::logical(schema)?))
    }

    /// The columns that users see.
    pub(crate) fn logical(&self) -> &SchemaRef {
        &self.logical
    }

    /// The columns of a data file. A logical column that is declared as a view is one here too.
    pub(crate) fn file_schema(&self) -> &SchemaRef {
        &self.file
    }

    /// The columns that the log declares.
    pub fn delta_schema(&self) -> &StructType {
        &self.delta
    }

    /// Where a logical column is in a data file: usually in one column, in two if it is finer than
    /// Delta's type for it, and in none if it has no type yet.
    pub fn file_columns(&self, logical_column: usize) -> Range<usize> {
        self.spans[logical_column].clone()
    }

    /// Rows of the logical columns, in any layout, as rows of a file.
    pub fn encode(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.encode_rows(&batch.clone().into())?.to_batch(&self.file)
    }

    /// Like [`Self::encode`], but a column that is stored as it is keeps its layout.
    pub(crate) fn encode_rows(&self, rows: &Rows) -> Result<Rows> {
        let mut columns = Vec::with_capacity(self.file.fields().len());
        for (column, (cells, field)) in rows.columns.iter().zip(self.logical.fields()).enumerate() {
            match &self.file.fields()[self.file_columns(column)] {
                [stored] if stored.data_type() == field.data_type() => columns.push(cells.clone()),
                _ => {
                    let stored = self.encode_column(column, &conform(cells, field.data_type())?);
                    columns.extend(
                        stored.map_err(|error| error.context(format!("cannot store column {}", field.name())))?,
                    );
                }
            }
        }
        Ok(Rows::new(columns, rows.len()))
    }

    /// The cells of one logical column, as those of its [`Self::file_columns`].
    pub(crate) fn encode_column(&self, column: usize, given: &ArrayRef) -> Result<Vec<ArrayRef>> {
        let data_type = self.logical.field(column).data_type();
        match &self.file.fields()[self.file_columns(column)] {
            [] => convert(given, &DataType::Null).map(|_| Vec::new()),
            [stored] if stored.data_type() == data_type => Ok(vec![convert(given, data_type)?]),
            [_] => Ok(vec![cells::encode(&convert(given, &plain(data_type))?)?]),
            _ => cells::split(&convert(given, &plain(data_type))?),
        }
    }

    /// A data file as a side of the logical columns. They are found by name, and NULL if the file lacks them.
    /// Of two with one name, the later counts.
    pub fn decode(&self, file: SideRef) -> Result<SideRef> {
        let names = file.schema().fields().iter().map(|field| fold_name(field.name()));
        let places: HashMap<_, _> = names.zip(0..).collect();
        let (mut fields, mut spans) = (Vec::new(), Vec::new());
        for (column, field) in self.logical.fields().iter().enumerate() {
            let start = fields.len();
            if cells::is_converted(&plain(field.data_type())) {
                fields.push(field.clone());
            } else {
                fields.extend_from_slice(&self.file.fields()[self.file_columns(column)]);
            }
            spans.push(start..fields.len());
        }
        let from: Vec<_> = fields.iter().map(|field| places.get(&fold_name(field.name())).copied()).collect();
        if fields[..] == self.logical.fields()[..] {
            return bind(file, self.logical.clone(), &from);
        }
        let stored = bind(file, Arc::new(Schema::new(fields)), &from)?;
        Ok(Arc::new(decoded::Decoded { stored, logical: self.logical.clone(), spans }))
    }
}

/// The name of the column that keeps what is finer than Delta's type for `column`.
fn rest_name(column: &str, schema: &Schema) -> Result<String> {
    let name = format!("_rest_{}", column.trim());
    if schema.fields().iter().any(|field| fold_name(field.name()) == fold_name(&name)) {
        let message = format!("column {name} has the name under which the finest digits of column {column} are stored");
        return Err(Error::new(ErrorKind::Schema, message).with_hint(format!("use --rename {name}=NEW")));
    }
    Ok(name)
}
