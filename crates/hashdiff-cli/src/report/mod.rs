//! `--report`: a diff summed up as one HTML page, which loads nothing and runs nothing.

use hashdiff::jobs::{Preview, SampleRow};
use hashdiff::{Change, Counts, Error, ErrorKind, Resources, Result, Time, plural};
use hashdiff_core::source::redact;
use hashdiff_core::storage::Location;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use crate::preview::{shown_columns, updated_columns};
use crate::{console, text};

/// The rows that are shown of each kind of change.
pub(crate) const SAMPLE_ROWS: usize = 25;
const SAMPLE_COLUMNS: usize = 40;
const CELL_CHARACTERS: usize = 80;
const NAME_CHARACTERS: usize = 300;

/// Reads the value of `--report`. The extension keeps a slip from overwriting data.
pub(crate) fn path(text: &str) -> Result<String, &'static str> {
    let is_page = [".html", ".htm"].iter().any(|extension| text.to_lowercase().ends_with(extension));
    is_page.then(|| text.to_owned()).ok_or("a report's name must end in .html")
}

/// The note for a `--where`.
pub(crate) fn scope(condition: Option<&str>) -> Option<String> {
    condition.map(|condition| format!("Only the rows where {condition}"))
}

/// What a command found.
pub(crate) struct Report<'a> {
    pub(crate) command: &'a str,
    pub(crate) sources: [&'a str; 2],
    pub(crate) counts: Counts,
    /// There is none if a digest stood in for a source.
    pub(crate) preview: Option<&'a Preview>,
    /// What a reader must know to take the counts rightly.
    pub(crate) notes: Vec<String>,
}

impl Report<'_> {
    pub(crate) fn write(&self, path: &str, resources: &Resources) -> Result<()> {
        let page = self.render().map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
        Location::parse(path, resources)?.write(page)
    }

    fn render(&self) -> Result<String, minijinja::Error> {
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::Html);
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.add_filter("number", console::number);
        templates.add_filter("percent", percent);
        let (Counts { inserted, updated, deleted, unchanged }, none) = (self.counts, Preview::default());
        let preview = self.preview.unwrap_or(&none);
        let samples = [(Change::Update, updated), (Change::Insert, inserted), (Change::Delete, deleted)];
        let page = context! {
            command => self.command,
            sources => self.sources.map(|source| text::line(&redact(source), NAME_CHARACTERS)),
            key => preview.key.iter().map(|&place| name(preview, place)).collect::<Value>(),
            has_rows => self.preview.is_some(),
            verdict => match self.counts.changed() {
                0 => "No differences".to_owned(),
                1 => "1 row differs".to_owned(),
                changed => format!("{} rows differ", console::number(changed)),
            },
            counts => [("inserted", inserted), ("updated", updated), ("deleted", deleted), ("unchanged", unchanged)],
            total => self.counts.changed() + unchanged,
            updated,
            notes => self.notes.iter().map(|note| text::harmless(note).into_owned()).collect::<Value>(),
            columns => updated_columns(preview).into_iter().map(|place| column(preview, place)).collect::<Value>(),
            samples => samples.into_iter().filter_map(|(change, all)| sample(preview, change, all)).collect::<Value>(),
            made => Time::now().whole_seconds().to_string(),
            version => env!("CARGO_PKG_VERSION"),
        };
        templates.render_str(include_str!("page.html"), page)
    }
}

/// A share that never rounds to none or to all.
fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        share if share > 0.0 && share < 0.1 => "<0.1%".to_owned(),
        share if share > 99.9 && share < 100.0 => ">99.9%".to_owned(),
        share => format!("{share:.1}%").replace(".0%", "%"),
    }
}

fn name(preview: &Preview, place: usize) -> String {
    text::line(&preview.columns[place], CELL_CHARACTERS)
}

fn column(preview: &Preview, place: usize) -> Value {
    let example = preview.examples_by_column[&place].each_ref().map(Option::as_deref);
    context! {
        name => name(preview, place),
        updates => preview.updates_by_column[place],
        example => text::change(example, CELL_CHARACTERS),
    }
}

/// The table of one kind of change, of which there are `all`.
fn sample(preview: &Preview, change: Change, all: u64) -> Option<Value> {
    let rows: Vec<&SampleRow> = preview.sample.iter().filter(|row| row.change == change).collect();
    let mut shown = shown_columns(preview, &rows, SAMPLE_COLUMNS);
    // What changed comes next to the key, where it is seen without scrolling.
    let is_changed = |place: &usize| rows.iter().any(|row| row.before.contains_key(place));
    shown.sort_by_key(|place| (!preview.key.contains(place), !is_changed(place)));
    let cell = |row: &SampleRow, place: usize| match (row.before.get(&place), row.values[place].as_deref()) {
        (Some(before), after) => context! { change => text::change([before.as_deref(), after], CELL_CHARACTERS) },
        (None, value) => context! {
            value => value.map(|value| text::value(value, CELL_CHARACTERS)),
            is_key => preview.key.contains(&place),
        },
    };
    let cells = |row: &&SampleRow| shown.iter().map(|&place| cell(row, place)).collect::<Value>();
    let hidden = (preview.columns.len() - shown.len()) as u64;
    (!rows.is_empty()).then(|| {
        context! {
            kind => match change {
                Change::Insert => "inserted",
                Change::Update => "updated",
                Change::Delete => "deleted",
            },
            all,
            hidden => (hidden > 0).then(|| plural(hidden, "more column")),
            names => shown.iter().map(|&place| name(preview, place)).collect::<Value>(),
            rows => rows.iter().map(cells).collect::<Value>(),
        }
    })
}
