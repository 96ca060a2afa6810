//! A history in a temporary folder, driven with the command line's words.
//!
//! A source is CSV with `;` between its lines, or `columns | JSON rows` as [`batch`] takes them. `@3` stands for
//! `--as-of 2026-01-03`, and the key is `id`.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use clap::Parser;
use hashdiff_core::definition::{Names, find_field};
use hashdiff_core::side::{SideRef, Spool};
use hashdiff_core::source::{Opened, ReadOptions, Rejects, open_stream};
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result, Time};
use hashdiff_store::history::{History, LoadId};
use hashdiff_store::load::{Load, LoadOptions, LoadSummary, Predicates, UndoSummary};
use tempfile::TempDir;

use crate::plain_tables::{batch, folder, read_side, shown};

/// Conditions of the form `column=value`.
pub struct Equality;

impl Predicates for Equality {
    fn canonical(&self, sql: &str) -> Result<String> {
        Ok(sql.to_owned())
    }

    fn select(&self, sql: &str, side: &SideRef) -> Result<BooleanBuffer> {
        let (name, value) = sql.split_once('=').unwrap();
        let column = find_field(side.schema(), name, "--where", side.name())?;
        let cells = side.column(column, &DataType::Utf8, &Resources::default())?;
        Ok(cells.as_string::<i32>().iter().map(|cell| cell == Some(value)).collect())
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    load: LoadOptions,
    #[command(flatten)]
    read: ReadOptions,
}

fn flags(text: &str) -> Flags {
    let word = |word: &str| {
        word.strip_prefix('@').map_or(word.to_owned(), |at| format!("--as-of={}", day(at.parse().unwrap())))
    };
    let mut flags = Flags::parse_from(["load".to_owned()].into_iter().chain(text.split_whitespace().map(word)));
    if flags.load.compare.key.is_empty() {
        flags.load.compare.key = Names::of(["id"]);
    }
    flags
}

/// Midnight on a day of January 2026.
pub fn day(day: i64) -> Time {
    Time("2026-01-01".parse::<Time>().unwrap().0 + (day - 1) * 86_400_000_000)
}

/// A side with a part for each batch.
pub fn side_of(batches: Vec<RecordBatch>) -> SideRef {
    Arc::new(Spool::of("source", batches[0].schema(), batches, &Resources::default()).unwrap())
}

pub struct Warehouse {
    pub folder: TempDir,
    pub location: Location,
    pub resources: Resources,
}

impl Warehouse {
    pub fn new() -> Self {
        let (folder, location) = folder();
        Self { folder, location, resources: Resources::default().with_threads(2) }
    }

    pub fn history(&self) -> History {
        History::open(&self.location, &self.resources).unwrap()
    }

    /// Every file and folder that there is.
    pub fn paths(&self) -> Vec<PathBuf> {
        let (mut paths, mut next) = (vec![self.folder.path().to_owned()], 0);
        while let Some(path) = paths.get(next) {
            paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            next += 1;
        }
        paths.sort();
        paths
    }

    /// The newest file whose name starts with `prefix`.
    pub fn newest(&self, prefix: &str) -> PathBuf {
        self.paths().into_iter().rfind(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix)).unwrap()
    }

    pub fn load(&self, source: &str, words: &str) -> Result<LoadSummary> {
        let Flags { load, read } = flags(words);
        let opened = match source.split_once(" | ") {
            Some((columns, rows)) => Opened { side: side_of(vec![batch(columns, rows)]), rejects: None },
            None => {
                let text = Cursor::new(source.replace(';', "\n") + "\n");
                open_stream("source.csv", text, &Names::flatten(&load.compare.key), &read, &self.resources)?
            }
        };
        self.run(&opened.side, opened.rejects.as_ref().map(Rejects::keys), &load)
    }

    pub fn load_side(&self, source: &SideRef, words: &str) -> Result<LoadSummary> {
        self.run(source, None, &flags(words).load)
    }

    fn run(&self, source: &SideRef, rejected_keys: Option<&SideRef>, options: &LoadOptions) -> Result<LoadSummary> {
        let (before, history) = (self.paths(), History::open_if_exists(&self.location, &self.resources)?);
        let load = Load { source, rejected_keys, options, predicates: &Equality };
        let outcome = load.run(history, &self.location, &self.resources);
        if outcome.is_err() || options.dry_run {
            assert_eq!(self.paths(), before, "files changed, though the outcome is {outcome:?}");
        }
        outcome
    }

    /// Checks a load's status and its inserts, updates and deletes, written as `late 0 1 0`.
    #[track_caller]
    pub fn loads(&self, source: &str, words: &str, expected: &str) -> &Self {
        let LoadSummary { status, counts, .. } = self.load(source, words).unwrap();
        assert_eq!(format!("{} {} {} {}", status.name(), counts.inserted, counts.updated, counts.deleted), expected);
        self
    }

    /// Checks that a load is refused with all of `phrases`, and changes nothing.
    #[track_caller]
    pub fn refuses(&self, source: &str, words: &str, phrases: &[&str]) -> &Self {
        let error = self.load(source, words).unwrap_err().to_string();
        assert!(phrases.iter().all(|phrase| error.contains(phrase)), "{phrases:?} are not all in: {error}");
        self
    }

    pub fn undo(&self, load: u64) -> Result<UndoSummary> {
        self.history().undo(LoadId(load), &Equality)
    }

    /// Checks that the history is sound and has these versions, such as `1|a[1,3) -1|a[3,)`. A `-` marks a delete.
    #[track_caller]
    pub fn holds(&self, expected: &str) -> &Self {
        let history = self.history();
        assert_eq!(history.verify().unwrap().findings, []);
        let short = |time: &str| time.trim_start_matches("2026-01-0").replace("T00:00:00Z", "");
        let version = |row: &String| {
            let cells: Vec<&str> = row.split('|').collect();
            let (values, added) = cells.split_at(history.definition().columns.len());
            let is_deleted = added[3] == "true";
            assert_eq!(added[2] == "true", added[1].is_empty() && !is_deleted, "_is_current of {row}");
            let mark = if is_deleted { "-" } else { "" };
            let text = format!("{mark}{}[{},{})", values.join("|"), short(added[0]), short(added[1]));
            (values[0].to_owned(), added[0].to_owned(), text)
        };
        let mut versions: Vec<_> = shown(&read_side(&history.versions().unwrap())).iter().map(version).collect();
        versions.sort();
        assert_eq!(versions.into_iter().map(|(.., text)| text).collect::<Vec<_>>().join(" "), expected);
        self
    }

    /// Checks the rows that were live on a day, such as `1|a 2|b`.
    #[track_caller]
    pub fn shows(&self, at: i64, expected: &str) -> &Self {
        let mut rows = shown(&read_side(&self.history().as_of(day(at)).unwrap()));
        rows.sort();
        assert_eq!(rows.join(" "), expected);
        self
    }
}
