//! What the commands print: results on standard output, and everything else on standard error.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use hashdiff::{Counts, Result};
use serde::Serialize;

use crate::text::{harmless, harmless_json};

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
    print(harmless_json(&serde_json::to_string(result)?))
}

/// Writes a line to standard error. If that is closed, there is nowhere to say so.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Tells what is worth knowing beside a result.
pub(crate) fn notes(notes: impl IntoIterator<Item = impl AsRef<str>>) {
    notes.into_iter().for_each(|text| note(format_args!("{STRONG}note:{STRONG:#} {}", harmless(text.as_ref()))));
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
