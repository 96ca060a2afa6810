//! A diff summed up on the terminal, and the choices that the report shares with it.

use anstyle::Style;
use hashdiff::jobs::{Preview, SampleRow};
use hashdiff::{Change, Counts, Result, plural};

use crate::console::{self, ADDED, CHANGED, FAINT, REMOVED, STRONG};
use crate::text;

/// The rows that are printed of each kind of change.
const SAMPLE_ROWS: usize = 5;
const SAMPLE_COLUMNS: usize = 8;
/// Among fewer rows, it may be chance that all of them changed.
pub(crate) const TELLING_ROWS: u64 = 20;
const CELL_CHARACTERS: usize = 32;

/// The places of the columns that updates changed, the most often changed first.
pub(crate) fn updated_columns(preview: &Preview) -> Vec<usize> {
    let mut updated: Vec<usize> = preview.examples_by_column.keys().copied().collect();
    updated.sort_by_key(|&place| std::cmp::Reverse(preview.updates_by_column[place]));
    updated
}

/// The places of the key, of the columns in which `rows` changed, and of others until there are `enough`.
pub(crate) fn shown_columns(preview: &Preview, rows: &[&SampleRow], enough: usize) -> Vec<usize> {
    let is_needed =
        |place: &usize| preview.key.contains(place) || rows.iter().any(|row| row.before.contains_key(place));
    let (mut shown, others): (Vec<usize>, Vec<usize>) = (0..preview.columns.len()).partition(is_needed);
    shown.extend(others.iter().take(enough.saturating_sub(shown.len())));
    shown.sort_unstable();
    shown
}

/// The options that the user has likely forgotten.
pub(crate) fn advice(preview: &Preview) -> Vec<String> {
    let Counts { inserted, updated, deleted, unchanged } = preview.counts;
    if preview.key.is_empty() && inserted > 0 && deleted > 0 {
        return vec!["without --key, a changed row counts as one delete and one insert".to_owned()];
    }
    let is_always_changed = |place: &usize| preview.updates_by_column[*place] == updated + unchanged;
    let names = updated_columns(preview).into_iter().filter(is_always_changed).map(|place| &preview.columns[place]);
    let advise = |name| format!("{name} changed in every row; if that is no news, say --ignore '{name}'");
    names.filter(|_| updated >= TELLING_ROWS).take(3).map(advise).collect()
}

pub(crate) fn print(preview: &Preview) -> Result<()> {
    let name = |place: usize| text::line(&preview.columns[place], CELL_CHARACTERS);
    let updates = updated_columns(preview)
        .into_iter()
        .map(|place| vec![(Style::new(), name(place)), (CHANGED, console::number(preview.updates_by_column[place]))]);
    print_table(["column", "updates"].map(str::to_owned), updates)?;

    let of_kind = |change| preview.sample.iter().filter(move |row| row.change == change).take(SAMPLE_ROWS);
    let rows: Vec<&SampleRow> = Change::ALL.into_iter().flat_map(of_kind).collect();
    let shown = shown_columns(preview, &rows, SAMPLE_COLUMNS);
    let headings = std::iter::once(String::new()).chain(shown.iter().map(|&place| name(place)));
    print_table(headings, rows.iter().map(|row| sample_cells(row, &shown)))?;

    let left_out = [
        (preview.counts.changed() - rows.len() as u64, "more change"),
        ((preview.columns.len() - shown.len()) as u64, "more column"),
    ];
    let left_out: Vec<_> = left_out.iter().filter(|(count, _)| *count > 0).map(|(n, noun)| plural(*n, noun)).collect();
    if rows.is_empty() || left_out.is_empty() {
        return Ok(());
    }
    console::print(format_args!("{FAINT}{}; --output FILE writes them all{FAINT:#}", left_out.join(" and ")))
}

/// Prints nothing if there are no rows.
fn print_table(
    headings: impl IntoIterator<Item = String>,
    rows: impl Iterator<Item = Vec<(Style, String)>>,
) -> Result<()> {
    let headings = headings.into_iter().map(|heading| (STRONG, heading)).collect();
    let rows: Vec<_> = std::iter::once(headings).chain(rows).collect();
    if rows.len() > 1 { console::print(format_args!("\n{}", console::table(&rows))) } else { Ok(()) }
}

fn sample_cells(row: &SampleRow, shown: &[usize]) -> Vec<(Style, String)> {
    let (style, mark) = match row.change {
        Change::Insert => (ADDED, "+"),
        Change::Update => (Style::new(), "~"),
        Change::Delete => (REMOVED, "-"),
    };
    let or_null = |text: Option<String>| text.unwrap_or_else(|| "NULL".to_owned());
    let cell = |place: &usize| match (row.before.get(place), row.values[*place].as_deref()) {
        (Some(before), after) => {
            (CHANGED, text::change([before.as_deref(), after], CELL_CHARACTERS).map(or_null).join(" → "))
        }
        (None, value) => (style, or_null(value.map(|value| text::value(value, CELL_CHARACTERS)))),
    };
    std::iter::once((style, mark.to_owned())).chain(shown.iter().map(cell)).collect()
}
