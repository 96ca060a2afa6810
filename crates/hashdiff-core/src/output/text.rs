//! Rows as delimited text or JSON Lines, spelled so that they read back as the same values.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StringBuilder};
use arrow::datatypes::{DataType, Schema};

use crate::Result;
use crate::format::Format;
use crate::types::{Nested, convert, members, plain};

pub(super) struct Text {
    /// None for JSON.
    delimiter: Option<char>,
    names: Vec<String>,
}

impl Text {
    pub fn new(format: Format, schema: &Schema) -> Self {
        let delimiter = (format != Format::Jsonl).then_some(if format == Format::Tsv { '\t' } else { ',' });
        Self { delimiter, names: schema.fields().iter().map(|field| field.name().clone()).collect() }
    }

    pub fn header(&self) -> String {
        let mut out = String::new();
        if let Some(delimiter) = self.delimiter {
            push_row(&mut out, self.names.iter().map(|name| Some(name.as_str())), delimiter);
        }
        out
    }

    pub fn rows(&self, batch: &RecordBatch) -> Result<String> {
        let spell = if self.delimiter.is_some() { cells } else { json };
        let named = batch.columns().iter().zip(&self.names);
        let columns =
            named.map(|(column, name)| spell(column).map_err(|error| error.context(format!("column {name}"))));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (mut out, names) = (String::new(), self.names.iter().map(|name| quoted(name)).collect::<Vec<_>>());
        for row in 0..batch.num_rows() {
            if let Some(delimiter) = self.delimiter {
                push_row(
                    &mut out,
                    columns.iter().map(|cells| cells.is_valid(row).then(|| cells.value(row))),
                    delimiter,
                );
            } else {
                push_object(&mut out, names.iter().zip(&columns).map(|(name, cells)| (name, value(cells, row))));
                out.push('\n');
            }
        }
        Ok(out)
    }
}

fn push_row<'a>(out: &mut String, cells: impl Iterator<Item = Option<&'a str>>, delimiter: char) {
    for (position, cell) in cells.enumerate() {
        out.extend((position > 0).then_some(delimiter));
        let is_mark = |byte: u8| byte == delimiter as u8 || matches!(byte, b'"' | b'\n' | b'\r');
        match cell {
            // Quotes let other readers tell an empty string from NULL.
            Some(cell) if cell.is_empty() || cell.bytes().any(is_mark) => {
                out.extend(["\"", &cell.replace('"', "\"\""), "\""]);
            }
            cell => out.extend(cell),
        }
    }
    out.push('\n');
}

fn push_object<'a>(out: &mut String, members: impl Iterator<Item = (impl AsRef<str>, &'a str)>) {
    out.push('{');
    for (position, (name, value)) in members.enumerate() {
        out.extend([if position > 0 { "," } else { "" }, name.as_ref(), ":", value]);
    }
    out.push('}');
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn value(json: &StringArray, row: usize) -> &str {
    if json.is_valid(row) { json.value(row) } else { "null" }
}

/// Each cell as plain text: binary in hex, and nested values as JSON.
fn cells(array: &ArrayRef) -> Result<StringArray> {
    match plain(array.data_type()) {
        data_type if data_type.is_nested() => json(array),
        DataType::Binary | DataType::FixedSizeBinary(_) => Ok(convert(array, &DataType::Binary)?
            .as_binary::<i32>()
            .iter()
            .map(|bytes| bytes.map(hex::encode))
            .collect()),
        _ => Ok(convert(array, &DataType::Utf8)?.as_string().clone()),
    }
}

/// Each cell that is not NULL as JSON. Numbers keep all their digits, and those that JSON lacks become strings.
fn json(array: &ArrayRef) -> Result<StringArray> {
    let data_type = plain(array.data_type());
    if !data_type.is_nested() {
        let is_bare = |cell: &str| {
            data_type == DataType::Boolean || data_type.is_numeric() && cell.ends_with(|c: char| c.is_ascii_digit())
        };
        let spell = |cell: &str| if is_bare(cell) { cell.to_owned() } else { quoted(cell) };
        return Ok(cells(array)?.iter().map(|cell| cell.map(spell)).collect());
    }
    let (nested, nulls) = (Nested::of(array)?, array.logical_nulls());
    let children = nested.children.iter().map(json).collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = members(&data_type).iter().map(|member| quoted(member.name())).collect();
    let (mut all, mut out) = (StringBuilder::new(), String::new());
    for row in 0..array.len() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            all.append_null();
            continue;
        }
        out.clear();
        match (&data_type, &children[..]) {
            (DataType::Map(..), [keys, values]) => {
                let name = |key: &str| if key.starts_with('"') { key.to_owned() } else { quoted(key) };
                push_object(&mut out, nested.items(row).map(|item| (name(value(keys, item)), value(values, item))));
            }
            (DataType::List(_) | DataType::FixedSizeList(..), [items]) => {
                let items: Vec<_> = nested.items(row).map(|item| value(items, item)).collect();
                out.extend(["[", &items.join(","), "]"]);
            }
            (DataType::Union(..), _) => out.extend(children.iter().map(|child| child.value(row))),
            _ => push_object(&mut out, names.iter().zip(&children).map(|(name, child)| (name, value(child, row)))),
        }
        all.append_value(&out);
    }
    Ok(all.finish())
}
