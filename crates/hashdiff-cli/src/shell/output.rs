//! Prints a result as it arrives.

use std::io::{IsTerminal, Write};
use std::str::FromStr;
use std::sync::Arc;

use hashdiff::datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use hashdiff::datafusion::arrow::datatypes::SchemaRef;
use hashdiff::datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use hashdiff::datafusion::arrow::util::pretty::pretty_format_batches_with_schema;
use hashdiff::datafusion::arrow::{csv, json};
use hashdiff::{Error, Result};

use super::Stop;
use crate::text::{harmless, harmless_delimited, harmless_json};

/// A longer result is printed as several tables, so that none of it has to be held.
const PAGE_ROWS: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    #[value(alias = "automatic")]
    Table,
    Csv,
    Tsv,
    Json,
    #[value(alias = "ndjson")]
    NdJson,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MaxRows(pub(super) usize);

impl FromStr for MaxRows {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "inf" | "infinite" | "none" => Ok(Self(usize::MAX)),
            number => number.parse().map(Self).map_err(|_| format!("'{text}' is neither a number of rows nor inf")),
        }
    }
}

pub(super) struct Printer {
    format: Format,
    max_rows: usize,
    schema: SchemaRef,
    rows: usize,
    /// The table's rows that wait for their columns' widths to be known.
    page: Vec<RecordBatch>,
}

impl Printer {
    pub(super) fn new(format: Format, max_rows: MaxRows, schema: SchemaRef) -> Self {
        let max_rows = if format == Format::Table { max_rows.0 } else { usize::MAX };
        Self { format, max_rows, schema, rows: 0, page: Vec::new() }
    }

    pub(super) fn print(&mut self, batch: &RecordBatch) -> Result<(), Stop> {
        let shown = batch.slice(0, batch.num_rows().min(self.max_rows.saturating_sub(self.rows)));
        if shown.num_rows() > 0 && shown.num_columns() > 0 {
            write(&self.render(&shown)?)?;
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    /// Gives the number of rows, and how many of them were not shown.
    pub(super) fn finish(mut self) -> Result<(u64, u64), Stop> {
        if !self.schema.fields().is_empty() {
            let nothing = RecordBatch::new_empty(self.schema.clone());
            let untouched = self.rows.min(self.max_rows) == 0;
            write(&match self.format {
                Format::Table if untouched => table(&[for_table(&nothing)?])?,
                Format::Table => table(&self.page)?,
                Format::Csv | Format::Tsv if untouched => self.render(&nothing)?,
                Format::Json => if untouched { "[]\n" } else { "]\n" }.into(),
                _ => Vec::new(),
            })?;
        }
        Ok((self.rows as u64, self.rows.saturating_sub(self.max_rows) as u64))
    }

    /// A file or pipe gets the text as it is, and a terminal nothing that could drive it.
    fn render(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let bytes = self.formatted(batch)?;
        let escape = match self.format {
            _ if !std::io::stdout().is_terminal() => return Ok(bytes),
            Format::Table => return Ok(bytes),
            Format::Csv | Format::Tsv => harmless_delimited,
            Format::Json | Format::NdJson => harmless_json,
        };
        Ok(escape(&String::from_utf8_lossy(&bytes)).as_bytes().to_vec())
    }

    fn formatted(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match self.format {
            Format::Table => {
                self.page.push(for_table(batch)?);
                let held: usize = self.page.iter().map(RecordBatch::num_rows).sum();
                let full = held >= PAGE_ROWS || self.rows + batch.num_rows() == self.max_rows;
                if full { table(&std::mem::take(&mut self.page)) } else { Ok(Vec::new()) }
            }
            Format::Csv => delimited(batch, b',', self.rows == 0),
            Format::Tsv => delimited(batch, b'\t', self.rows == 0),
            Format::NdJson => json_lines(batch),
            Format::Json => {
                let lines = json_lines(batch)?;
                let objects = lines.trim_ascii_end().iter().map(|&byte| if byte == b'\n' { b',' } else { byte });
                Ok(std::iter::once(if self.rows == 0 { b'[' } else { b',' }).chain(objects).collect())
            }
        }
    }
}

fn table(page: &[RecordBatch]) -> Result<Vec<u8>> {
    let Some(first) = page.first() else { return Ok(Vec::new()) };
    Ok(format!("{}\n", pretty_format_batches_with_schema(first.schema(), page)?).into())
}

fn for_table(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        Ok((harmless(field.name()), as_text(column, "NULL", |text| harmless(&text).into_owned())?))
    });
    Ok(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)
}

fn delimited(batch: &RecordBatch, separator: u8, header: bool) -> Result<Vec<u8>> {
    // The writer takes no lists or structs.
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        let flat = if column.data_type().is_nested() { as_text(column, "", |text| text)? } else { column.clone() };
        Ok((field.name(), flat))
    });
    let mut writer = csv::WriterBuilder::new().with_delimiter(separator).with_header(header).build(Vec::new());
    writer.write(&RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)?;
    Ok(writer.into_inner())
}

fn json_lines(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer: json::LineDelimitedWriter<_> =
        json::WriterBuilder::new().with_explicit_nulls(true).build(Vec::new());
    writer.write(batch)?;
    Ok(writer.into_inner())
}

/// Each cell as text, with `null` for a NULL one. A NULL inside a list or struct is always spelled out.
fn as_text(column: &ArrayRef, null: &str, finish: impl Fn(String) -> String) -> Result<ArrayRef> {
    let (options, nulls) = (FormatOptions::new().with_null("NULL"), column.logical_nulls());
    let formatter = ArrayFormatter::try_new(column, &options)?;
    let cell = |row| match nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
        true => Ok(null.to_owned()),
        false => formatter.value(row).try_to_string().map(&finish),
    };
    Ok(Arc::new(StringArray::from((0..column.len()).map(cell).collect::<Result<Vec<_>, _>>()?)))
}

/// Writes to standard output.
pub(super) fn write(bytes: &[u8]) -> Result<(), Stop> {
    let mut out = std::io::stdout().lock();
    out.write_all(bytes).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Stop::Quit,
        _ => Error::from(error).context("standard output").into(),
    })
}
