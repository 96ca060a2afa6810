//! What the commands print: results on standard output, and everything else on standard error.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use hashdiff::{Counts, Error, Result};
use serde::Serialize;

pub(crate) use crate::shell::harmless;

pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const ADDED: Style = AnsiColor::Green.on_default();
pub(crate) const CHANGED: Style = AnsiColor::Yellow.on_default();
pub(crate) const REMOVED: Style = AnsiColor::Red.on_default();

/// Prints a result. Users' text in it must have been made [`harmless`]. A closed pipe is no error.
pub(crate) fn print(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub(crate) fn print_json(result: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(result)?)
}

pub(crate) fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub(crate) fn error_json(error: &Error) -> serde_json::Value {
    serde_json::json!({"kind": error.kind(), "message": error.message(), "hint": error.hint(), "retryable": error.is_retryable()})
}

pub(crate) fn report(error: &Error, as_json: bool) {
    let red = REMOVED.bold();
    note(format_args!("{red}error:{red:#} {}", harmless(error.message())));
    error.hint().into_iter().for_each(|hint| note(format_args!("{STRONG}hint:{STRONG:#} {}", harmless(hint))));
    if as_json {
        let _ = print_json(&serde_json::json!({"error": error_json(error)}));
    }
}

/// A number with its thousands set apart.
pub(crate) fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

pub(crate) fn counts(counts: &Counts) -> String {
    let [inserted, updated, deleted, unchanged] =
        [counts.inserted, counts.updated, counts.deleted, counts.unchanged].map(number);
    format!(
        "{ADDED}{inserted} inserted{ADDED:#}, {CHANGED}{updated} updated{CHANGED:#}, {REMOVED}{deleted} deleted{REMOVED:#}, {unchanged} unchanged"
    )
}

/// Rows of styled cells in columns that line up, under the first row as a heading.
pub(crate) fn table(rows: &[Vec<(Style, String)>]) -> String {
    let width = |text: &str| unicode_width::UnicodeWidthStr::width(text);
    let columns = rows.first().map_or(0, Vec::len);
    let widths: Vec<usize> =
        (0..columns).map(|column| rows.iter().map(|row| width(&row[column].1)).max().unwrap_or(0)).collect();
    let line = |row: &Vec<(Style, String)>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|((style, text), most)| format!("{style}{text}{style:#}{}", " ".repeat(most - width(text))));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Users' text as one short line of a table.
pub(crate) fn cell(text: &str, most_characters: usize) -> String {
    let text = harmless(text).replace('\n', "\\n");
    match text.char_indices().nth(most_characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
