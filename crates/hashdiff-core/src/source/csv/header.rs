//! Finding the header, and with it the separator.

use std::cmp::Reverse;

use hashdiff_checksum::fold_name;

use super::tokens::{Span, Tokens};
use crate::source::limits::MAX_COLUMNS;
use crate::source::text::{Dialect, after_lines};

/// The rows among which the header is sought.
const SAMPLE_ROWS: usize = 200;

/// The row that names the columns.
pub(super) struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// Where it starts, and where the data does.
    pub start: usize,
    pub end: usize,
}

impl Header {
    /// Finds the header at the start of a file, if the file is not blank. The first of `delimiters` wins a tie.
    pub fn find(text: &str, delimiters: &[u8], key: &[String], skip_lines: usize) -> Option<Self> {
        let skipped = after_lines(text.as_bytes(), skip_lines);
        let sample = |from| delimiters.iter().map(|&delimiter| Sample::new(text, from, delimiter)).collect::<Vec<_>>();
        let (below, whole) = (sample(skipped), if skipped > 0 { sample(0) } else { Vec::new() });
        // A header among the skipped lines stays, and one more line goes in its place.
        let among_skipped = |header: Self| {
            let end = header.end.max(after_lines(text.as_bytes(), skip_lines.saturating_add(1)));
            (header.start < skipped).then_some(Self { end, ..header })
        };
        let looks_named = |header: &Self| header.names.iter().all(|name| name.starts_with(|c: char| !c.is_numeric()));
        (by_key(&below, key))
            .or_else(|| by_key(&whole, key).and_then(among_skipped))
            .or_else(|| by_width(&below).filter(looks_named))
            .or_else(|| by_width(&whole).and_then(among_skipped))
            .or_else(|| by_width(&below))
            .map(|header| header.with_spacing(text.as_bytes()))
    }

    /// Keeps the spaces after separators unless the header and the rows below it all have one.
    fn with_spacing(mut self, text: &[u8]) -> Self {
        let rows = [self.start, self.end].map(|from| Sample::rows(&text[from..], self.dialect));
        let follows_space = |text: &[u8], cell: &Span| {
            let before = &text[..cell.start as usize];
            before.ends_with(b" ") || before.ends_with(b" \"")
        };
        let (header, data) = (&text[self.start..], &text[self.end..]);
        let mut names = rows[0].iter().take(1).flat_map(|row| &row.cells[1..]);
        let mut cells = rows[1].iter().flat_map(|row| &row.cells[1..]);
        self.dialect.spaced = self.dialect.delimiter != b' '
            && names.clone().any(|name| follows_space(header, name))
            && names.all(|name| follows_space(header, name) || name.len() == 0 || name.is_quoted(header))
            && cells.all(|cell| follows_space(data, cell) || cell.len() == 0 || cell.is_quoted(data));
        self
    }
}

/// The first row that holds the key's names.
fn by_key(samples: &[Sample], key: &[String]) -> Option<Header> {
    let key: Vec<_> = key.iter().map(|name| fold_name(name)).collect();
    let holds_key = |header: &Header| key.iter().all(|part| header.names.iter().any(|name| fold_name(name) == *part));
    let mut best: Option<Header> = None;
    for sample in samples.iter().filter(|_| !key.is_empty()) {
        let rank = |header: &Header| (header.start, Reverse(header.names.len()));
        let limit = best.as_ref().map_or(usize::MAX, |best| best.start - sample.from);
        let rows = sample.rows.iter().take_while(|row| row.start <= limit);
        best = best.into_iter().chain(rows.map(|row| sample.header(row)).find(holds_key)).min_by_key(rank);
    }
    best
}

/// The first row of the commonest width, under the separator that gives the most rows one width.
fn by_width(samples: &[Sample]) -> Option<Header> {
    let widths = samples.iter().filter_map(|sample| Some((sample, sample.commonest_width()?)));
    let (sample, (_, width)) =
        widths.min_by_key(|&(_, (rows, width))| Reverse((width > 1).then_some((rows, width))))?;
    let rows = sample.rows.iter().filter(|row| row.cells.len() == width);
    // Spreadsheets pad a title to the table's width.
    let reach = |row: &Row| row.cells.iter().rposition(|cell| cell.len() > 0).map_or(0, |last| last + 1);
    let furthest = rows.clone().map(reach).max()?;
    rows.into_iter().find(|row| 2 * reach(row) > furthest).map(|row| sample.header(row))
}

struct Row {
    start: usize,
    end: usize,
    cells: Vec<Span>,
}

/// The first rows that are not blank, under one separator.
struct Sample<'a> {
    text: &'a [u8],
    from: usize,
    dialect: Dialect,
    rows: Vec<Row>,
}

impl<'a> Sample<'a> {
    fn new(text: &'a str, from: usize, delimiter: u8) -> Self {
        let (text, dialect) = (&text.as_bytes()[from..], Dialect { delimiter, spaced: delimiter != b' ' });
        Self { text, from, dialect, rows: Self::rows(text, dialect) }
    }

    fn rows(text: &[u8], dialect: Dialect) -> Vec<Row> {
        let (mut tokens, mut rows) = (Tokens::new(text, dialect), Vec::new());
        while !tokens.is_done() && rows.len() < SAMPLE_ROWS {
            let (start, mut cells) = (tokens.position, Vec::new());
            tokens.row(&mut cells);
            if !cells.iter().all(|cell| cell.is_blank(text)) {
                cells.truncate(MAX_COLUMNS + 1);
                rows.push(Row { start, end: tokens.position, cells });
            }
        }
        rows
    }

    /// The number of rows that have the commonest width, and that width. The first with a separator wins a tie.
    fn commonest_width(&self) -> Option<(usize, usize)> {
        let widths = self.rows.iter().map(|row| row.cells.len());
        let counted = widths.clone().map(|width| (widths.clone().filter(|&other| other == width).count(), width));
        counted.min_by_key(|&(rows, width)| Reverse((rows, width > 1)))
    }

    fn header(&self, row: &Row) -> Header {
        let name = |cell: &Span| String::from_utf8_lossy(&cell.unescaped(self.text)).trim().to_owned();
        let names = row.cells.iter().map(name).collect();
        Header { dialect: self.dialect, names, start: self.from + row.start, end: self.from + row.end }
    }
}
