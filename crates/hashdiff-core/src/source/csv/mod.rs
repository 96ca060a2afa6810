//! Delimited text.

mod columns;
mod header;
mod tokens;

use std::sync::Arc;

use arrow::array::StringArray;

use self::columns::Columns;
use self::header::Header;
use self::tokens::{Flaw, Span, Tokens};
use super::text::{BadRow, Chunks, Collector, Lines, Origin, Splitter, check_names, count_lines};
use super::{Format, ReadOptions};
use crate::names::same_name;
use crate::{Error, ErrorKind, Result, plural};

/// Cells are gathered for this many at a time before they are copied.
const CELLS_AT_A_TIME: usize = 4096;

/// Reads one file into `collector`.
pub(super) fn read(mut chunks: Chunks, format: Format, origin: &Origin, collector: &Collector) -> Result<()> {
    let (options, key) = (collector.options, collector.key);
    let delimiters = match options.separator()? {
        Some(delimiter) => vec![delimiter],
        None if format == Format::Tsv => b"\t,;|".to_vec(),
        None => b",\t;|".to_vec(),
    };
    let start = chunks.peek(options.skip_rows)?;
    let header = Header::find(start, &delimiters, key, options.skip_rows).ok_or_else(|| origin.empty())?;
    let line = count_lines(&start.as_bytes()[..header.start]) + 1;
    check_names(&header.names).map_err(|error| origin.at_line(line, error))?;
    chunks.skip(header.end);
    let position = |part: &String| header.names.iter().position(|name| same_name(name, part));
    let key = key.iter().map(position).collect::<Option<Vec<_>>>();
    // A stray or missing separator shifts every cell after it.
    let key = key.filter(|positions| positions.iter().all(|&position| position < positions.len()));
    let reader = Arc::new(Reader { header, leading_key: key, options: options.clone() });
    let same = reader.clone();
    let again: Splitter = Arc::new(move |text| Ok(same.split(text, |_| Ok(()))?.0));
    collector.read(origin, chunks, Some(reader.header.dialect), Some(again), |chunk| {
        let (columns, lines, line_count) = reader.split(chunk.text, |row| chunk.set_aside(row))?;
        chunk.line = line_count;
        Ok(collector.untyped_batch(chunk, reader.header.names.clone(), columns, lines))
    })
}

struct Reader {
    header: Header,
    /// The key's positions, if no other column comes before them.
    leading_key: Option<Vec<usize>>,
    options: ReadOptions,
}

impl Reader {
    /// A chunk's columns, the line of each row, and how many lines there are.
    fn split(
        &self,
        chunk: &str,
        mut set_aside: impl FnMut(BadRow) -> Result<()>,
    ) -> Result<(Vec<StringArray>, Lines, u64)> {
        let (text, width) = (chunk.as_bytes(), self.header.names.len());
        let (mut tokens, mut columns) = (Tokens::new(text, self.header.dialect), Columns::new(chunk, width));
        let (mut cells, mut lines) = (Vec::with_capacity(CELLS_AT_A_TIME + width), Lines::default());
        while !tokens.is_done() {
            while cells.len() < CELLS_AT_A_TIME && !tokens.is_done() {
                let (before, start, line) = (cells.len(), tokens.position, tokens.line);
                let flaw = tokens.row(&mut cells);
                let row = &cells[before..];
                let is_blank = flaw.is_none() && row.iter().all(|cell| cell.is_blank(text));
                if !is_blank && flaw.is_none() && row.len() == width {
                    lines.push(line);
                    continue;
                }
                if !is_blank {
                    set_aside(self.bad_row(chunk, start..tokens.position, line, row, flaw))?;
                }
                cells.truncate(before);
            }
            if !self.options.null.is_empty() {
                let nulls = cells.iter_mut().filter(|cell| self.options.spells_null(cell.raw(text)));
                nulls.for_each(|cell| cell.end = cell.start);
            }
            columns.extend(&cells, tokens.position, std::mem::take(&mut tokens.has_escapes));
            cells.clear();
        }
        Ok((columns.finish(), lines, tokens.line))
    }

    #[cold]
    fn bad_row(&self, text: &str, at: std::ops::Range<usize>, line: u64, row: &[Span], flaw: Option<Flaw>) -> BadRow {
        let width = self.header.names.len();
        let quoting = "quote the whole cell and double each quote within it";
        let (reason, hint) = match flaw {
            Some(Flaw::Unclosed) => ("a quote is never closed".into(), "check that the file is whole"),
            Some(Flaw::TextAfterQuote) => ("text follows a closing quote".into(), quoting),
            None => (
                format!("the row has {}, but the header has {width}", plural(row.len() as u64, "field")),
                "check that the file is whole and that cells with separators are quoted; \
                 --skip-footer N skips closing lines",
            ),
        };
        let written = text[at].trim_end_matches(['\r', '\n']);
        let may_hide_rows = written.contains(['\r', '\n']) || row.len() + 1 >= 2 * width && row.len() > width + 1;
        let cell = |&position: &usize| {
            let cell = row[position].unescaped(text.as_bytes());
            let is_whole = !cell.is_empty() && !cell.contains(&b'"') && !self.options.spells_null(&cell);
            is_whole.then(|| String::from_utf8_lossy(&cell).into_owned())
        };
        let positions = self.leading_key.as_ref().filter(|key| key.len() < row.len() && !may_hide_rows);
        BadRow {
            line,
            error: Error::new(ErrorKind::BadInput, reason).with_hint(hint),
            text: written.to_owned(),
            key: positions.and_then(|positions| positions.iter().map(cell).collect()),
        }
    }
}
