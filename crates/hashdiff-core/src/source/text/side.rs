//! Spooled text as a side, parsed as it is scanned.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::Lines;
use super::reread::Reread;
use crate::names::same_name;
use crate::side::{Parts, Rows, Scan, Side, SideRef, Spool};
use crate::source::cell::{Fault, Reading};
use crate::storage::File;
use crate::types::type_name;
use crate::{Error, ErrorKind, Result};

/// The characters of a cell that a message shows.
const SHOWN_CHARACTERS: usize = 60;

/// Where a part came from, and which columns it has.
pub(super) struct Piece {
    pub place: usize,
    pub origin: Arc<str>,
    pub first_line: Option<u64>,
    pub lines: Lines,
    /// For each column's id, its position in the part.
    pub slots: Vec<Option<usize>>,
    /// The way to the columns for which the spool has only a stand-in of the null type.
    pub reread: Option<Reread>,
}

/// The text, as it was written.
pub(super) struct Cells {
    pub spool: Spool,
    pub pieces: Vec<Piece>,
    pub files: Vec<File>,
}

impl Cells {
    pub fn scan(&self, part: usize, ids: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let slots: Vec<_> = ids.iter().map(|&id| self.pieces[part].slots.get(id).copied().flatten()).collect();
        let present: Vec<_> = slots.iter().flatten().copied().collect();
        let spooled = self.spool.scan(part, &present, selection)?;
        let (selection, mut reread, mut done) = (selection.cloned(), None, 0);
        Ok(Box::new(spooled.map(move |rows| {
            let rows = rows?;
            let (length, mut columns) = (rows.len(), rows.columns);
            for (cells, &slot) in columns.iter_mut().zip(&present).filter(|(cells, _)| cells.data_type().is_null()) {
                if let (None, Some(chunk)) = (&reread, &self.pieces[part].reread) {
                    let rows = chunk.rows()?;
                    reread =
                        Some(selection.as_ref().map(|selection| rows.filter(selection)).transpose()?.unwrap_or(rows));
                }
                reread.iter().for_each(|rows: &Rows| *cells = rows.columns[slot].slice(done, length));
            }
            done += length;
            let (mut present, absent) = (columns.into_iter(), || Arc::new(StringArray::new_null(length)) as ArrayRef);
            let columns = slots.iter().map(|slot| slot.and_then(|_| present.next()).unwrap_or_else(absent));
            Ok(Rows::new(columns.collect(), length))
        })))
    }

    fn line_or_row(&self, part: usize, row: usize) -> String {
        let piece = &self.pieces[part];
        match piece.first_line {
            Some(first) => format!("line {}", first + piece.lines.of(row)),
            None => format!("row {}", self.spool.parts().range(part).start + row as u64 + 1),
        }
    }
}

#[derive(Clone)]
pub(super) struct Column {
    pub id: usize,
    pub name: String,
    pub data_type: DataType,
    pub reading: Reading,
    pub is_inferred: bool,
    /// Why it may only be read once it has been declared as text.
    pub doubt: Option<Error>,
}

impl Column {
    fn refusal(&self, cell: &str, fault: Fault) -> Error {
        let (name, cell) = (&self.name, shown(cell));
        let as_text = format!("keep the column as written with --cast {name}=text");
        let (problem, hint) = match fault {
            Fault::AmbiguousDate => (
                "may have the day or the month first".to_owned(),
                format!("say which with --date-format %d/%m/%Y or --date-format %m/%d/%Y, or {as_text}"),
            ),
            Fault::AmbiguousNumber => (
                "may have a decimal mark or a thousands separator".to_owned(),
                format!("use --decimal-comma if 1,5 is one and a half and --decimal-comma=false if not, or {as_text}"),
            ),
            Fault::Misfit => (
                format!("cannot be read as {} without loss", type_name(&self.data_type)),
                match self.is_inferred {
                    true => format!("{as_text}, or use --null TEXT if the cell means that there is no value"),
                    false => format!("make the source a query that selects {name}::text"),
                },
            ),
        };
        Error::new(ErrorKind::BadInput, format!("{cell} in column {name} {problem}")).with_hint(hint)
    }
}

/// A cell for a message: quoted, escaped, and not too long.
pub(super) fn shown(cell: &str) -> String {
    let start: String = cell.chars().take(SHOWN_CHARACTERS).collect();
    format!("'{}{}'", start.escape_debug(), if start.len() < cell.len() { "…" } else { "" })
}

/// Text with a type for each column.
pub(in crate::source) struct TextSide {
    cells: Arc<Cells>,
    columns: Vec<Column>,
    schema: SchemaRef,
}

impl TextSide {
    pub(super) fn new(cells: Arc<Cells>, columns: Vec<Column>) -> Self {
        let fields = columns.iter().map(|column| Field::new(&column.name, column.data_type.clone(), true));
        Self { schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())), cells, columns }
    }

    /// The same text with the types that its source declares, where it declares one.
    pub fn declared(mut self, types: &[Option<DataType>]) -> Self {
        for column in &mut self.columns {
            if let Some(data_type) = types[column.id].clone() {
                (column.data_type, column.reading, column.is_inferred) = (data_type, Reading::standard(), false);
            }
        }
        Self::new(self.cells, self.columns)
    }

    /// The same text, of which some columns are only a spelling and may be parsed as another type.
    pub fn with_spellings(mut self, is_spelling: impl Fn(usize) -> bool) -> Self {
        self.columns.iter_mut().for_each(|column| column.is_inferred |= is_spelling(column.id));
        self
    }

    /// The same text, read as `model` reads its columns of the same names.
    pub fn read_like(mut self, model: &Self) -> Self {
        for column in &mut self.columns {
            if let Some(like) = model.columns.iter().find(|like| same_name(&like.name, &column.name)) {
                let data_type = if like.data_type.is_null() { &column.data_type } else { &like.data_type }.clone();
                *column = Column { id: column.id, data_type, doubt: None, ..like.clone() };
            }
        }
        Self::new(self.cells, self.columns)
    }
}

impl Side for TextSide {
    fn name(&self) -> &str {
        self.cells.spool.name()
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn parts(&self) -> &Parts {
        self.cells.spool.parts()
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let columns: Vec<_> = columns.iter().map(|&column| &self.columns[column]).collect();
        if let Some(doubt) = columns.iter().find_map(|column| column.doubt.clone()) {
            return Err(doubt);
        }
        let ids: Vec<_> = columns.iter().map(|column| column.id).collect();
        let (text, selection, mut done) = (self.cells.scan(part, &ids, selection)?, selection.cloned(), 0);
        Ok(Box::new(text.map(move |rows| {
            let rows = rows?;
            let parsed = columns.iter().zip(&rows.columns).map(|(column, cells)| {
                let cells = cells.as_string();
                column.reading.parse(cells, &column.data_type).map_err(|refusal| {
                    let nth = done + refusal.row;
                    let row = selection.as_ref().and_then(|bits| bits.set_indices().nth(nth)).unwrap_or(nth);
                    let place = format!("{}, {}", self.cells.pieces[part].origin, self.cells.line_or_row(part, row));
                    column.refusal(cells.value(refusal.row), refusal.fault).context(place)
                })
            });
            let parsed = parsed.collect::<Result<_>>()?;
            done += rows.len();
            Ok(Rows::new(parsed, rows.len()))
        })))
    }

    fn locate(&self, row: u64) -> String {
        let part = self.parts().part_of(row);
        let Some(Piece { origin, .. }) = self.cells.pieces.get(part) else { return format!("row {}", row + 1) };
        let place = self.cells.line_or_row(part, (row - self.parts().range(part).start) as usize);
        if **origin == *self.name() { place } else { format!("{place} of {origin}") }
    }

    fn check_unchanged(&self) -> Result<()> {
        self.cells.files.iter().try_for_each(File::check_unchanged)
    }

    fn is_inferred(&self, column: usize) -> bool {
        self.columns[column].is_inferred
    }

    fn retyped(&self, types: &[(usize, DataType)]) -> Result<Option<SideRef>> {
        let mut columns = self.columns.clone();
        for (column, data_type) in types {
            columns[*column].data_type = data_type.clone();
            columns[*column].doubt.take_if(|_| data_type.is_string());
        }
        Ok(Some(Arc::new(Self::new(self.cells.clone(), columns))))
    }
}
