//! A dimension in a temporary folder, held after every integration to all that must be true of it.

use std::collections::BTreeMap;
use std::io::Cursor;

use clap::Parser;
use hashdiff_core::source::{self, ReadOptions};
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::dimension::{Dimension, IntegrateOptions, IntegrateSummary, Integration};
use tempfile::TempDir;

use crate::plain_tables::{folder, read_side, shown};
use crate::warehouse::{Warehouse, day};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: IntegrateOptions,
}

/// A row of a dimension, as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub key: String,
    pub from: String,
    pub to: String,
    /// The cells before the added columns, by name. NULLs are left out.
    pub cells: BTreeMap<String, String>,
    pub is_deleted: bool,
    pub is_current: bool,
    pub checksum: String,
}

impl Version {
    /// A row of `names`, which start with a dimension's columns, and its surrogate key.
    fn read(names: &[String], sk: usize, row: &str) -> (i64, Self) {
        let cells: Vec<&str> = row.split('|').collect();
        let short = |time: &str| time.replace("2026-01-0", "").replace("2026-01-", "").replace("T00:00:00Z", "");
        let named = names[..sk].iter().cloned().zip(cells.iter().map(|cell| cell.to_string()));
        let named: BTreeMap<_, _> = named.filter(|(_, cell)| !cell.is_empty()).collect();
        let version = Self {
            key: named.get("id").cloned().unwrap_or_default(),
            from: short(cells[sk + 1]),
            to: short(cells[sk + 2]),
            cells: named,
            is_current: cells[sk + 3] == "true",
            is_deleted: cells[sk + 4] == "true",
            checksum: cells[sk + 5].to_owned(),
        };
        (cells[sk].parse().unwrap(), version)
    }
}

pub struct Mart {
    folder: TempDir,
    pub location: Location,
    /// A copy by surrogate key, which has only had the change sets applied to it.
    pub copy: BTreeMap<i64, Version>,
    /// The actions and changes of the last change set, such as `close update`, sorted.
    pub actions: Vec<String>,
    runs: usize,
}

impl Mart {
    pub fn new() -> Self {
        let (folder, location) = folder();
        Self { folder, location, copy: BTreeMap::new(), actions: Vec::new(), runs: 0 }
    }

    pub fn open(&self) -> Dimension {
        Dimension::open(&self.location, &Resources::default().with_threads(2)).unwrap()
    }

    /// The paths of the files that hold its rows.
    pub fn files(&self) -> Vec<String> {
        let log = hashdiff_store::log::Log::open(&self.location).unwrap();
        log.iter().flat_map(|log| log.files()).map(|file| file.path.clone()).collect()
    }

    pub fn follow(&mut self, warehouse: &Warehouse, words: &str) -> Result<IntegrateSummary> {
        self.run(words, &warehouse.resources, |integration, dimension| {
            integration.follow(dimension, &warehouse.history())
        })
    }

    /// Takes a change set, given as CSV with `;` between its lines.
    pub fn take(&mut self, text: &str, words: &str) -> Result<IntegrateSummary> {
        let (text, resources) = (Cursor::new(text.replace(';', "\n") + "\n"), Resources::default().with_threads(2));
        let opened = source::open_stream("changes.csv", text, &[], &ReadOptions::default(), &resources)?;
        self.run(words, &resources, |integration, dimension| integration.take(dimension, &opened.side))
    }

    fn run(
        &mut self,
        words: &str,
        resources: &Resources,
        step: impl FnOnce(Integration<'_>, Option<Dimension>) -> Result<IntegrateSummary>,
    ) -> Result<IntegrateSummary> {
        let word = |word: &str| {
            word.strip_prefix('@').map_or(word.to_owned(), |at| format!("--as-of={}", day(at.parse().unwrap())))
        };
        let options = Flags::parse_from([String::new()].into_iter().chain(words.split_whitespace().map(word))).options;
        self.runs += 1;
        let path = self.folder.path().join(format!("{}.arrow", self.runs));
        let (output, before) = (Location::parse(path.to_str().unwrap(), resources)?, self.files());
        let integration = Integration { into: &self.location, options: &options, output: Some(&output), resources };
        let outcome = step(integration, Dimension::open_if_exists(&self.location, resources)?);
        assert_eq!(path.exists(), outcome.is_ok(), "{outcome:?}");
        match &outcome {
            Ok(summary) if !options.dry_run => self.check(path.to_str().unwrap(), summary),
            _ => assert_eq!(self.files(), before),
        }
        outcome
    }

    /// Applies a change set to the copy, where an action may change only what it says.
    fn check(&mut self, change_set: &str, summary: &IntegrateSummary) {
        let (dimension, resources) = (self.open(), Resources::default().with_threads(1));
        let (rows, sk) = (read_side(&dimension.rows().unwrap()), dimension.added_columns().sk);
        let names: Vec<String> = rows.schema().fields().iter().map(|field| field.name().clone()).collect();
        let changes = read_side(&source::open(change_set, &[], &ReadOptions::default(), &resources).unwrap().side);
        self.actions.clear();
        for row in shown(&changes) {
            let ((number, new), action) = (Version::read(&names, sk, &row), row.split('|').nth(names.len()).unwrap());
            match (action, self.copy.insert(number, new.clone())) {
                ("open", None) => {}
                ("close", Some(old)) => assert_eq!(Version { to: new.to.clone(), is_current: false, ..old }, new),
                ("amend" | "retract", Some(old)) => {
                    assert_eq!((old.key.trim(), &old.from), (new.key.trim(), &new.from), "{number} is reused");
                    assert!(
                        summary.redefined || old != new || !new.cells.keys().all(|name| !name.ends_with("_previous"))
                    );
                    assert!(action == "amend" || new.from == new.to);
                }
                other => panic!("{row} meets {other:?}"),
            }
            self.actions.push(row.split('|').skip(names.len()).collect::<Vec<_>>().join(" "));
        }
        self.actions.sort();
        let count = |action| self.actions.iter().filter(|both| both.starts_with(action)).count() as u64;
        assert_eq!(
            ["open", "close", "amend", "retract"].map(count),
            [summary.opened, summary.closed, summary.amended, summary.retracted]
        );

        let stored: BTreeMap<i64, Version> = shown(&rows).iter().map(|row| Version::read(&names, sk, row)).collect();
        assert_eq!((stored.len(), &stored), (rows.num_rows(), &self.copy));
        let starts: std::collections::BTreeSet<_> =
            stored.values().map(|version| (&version.key, &version.from)).collect();
        assert_eq!(starts.len(), stored.len(), "a key and a start have had two surrogate keys");
        let found = dimension.verify().unwrap();
        assert_eq!((found.findings, found.notes), (vec![], vec![]));
    }

    /// The versions that are not of zero length, in order.
    pub fn versions(&self) -> Vec<Version> {
        let mut versions: Vec<_> = self.copy.values().filter(|version| version.from != version.to).cloned().collect();
        versions.sort();
        versions
    }

    /// Checks every row, written as `1:a,x[1,3) -1:a,x[3,)` with the cells in the order of their names. A `-`
    /// marks a deleted key.
    #[track_caller]
    pub fn holds(&mut self, expected: &str) -> &mut Self {
        let mut versions: Vec<_> = self.copy.values().collect();
        versions.sort();
        let text = |Version { key, from, to, cells, is_deleted, .. }: &Version| {
            let cells: Vec<&str> =
                cells.iter().filter(|(name, _)| *name != "id").map(|(_, cell)| cell.as_str()).collect();
            format!("{}{key}:{}[{from},{to})", if *is_deleted { "-" } else { "" }, cells.join(","))
        };
        assert_eq!(versions.into_iter().map(text).collect::<Vec<_>>().join(" "), expected);
        self
    }

    /// Integrates, and then checks every row.
    #[track_caller]
    pub fn follows(&mut self, warehouse: &Warehouse, words: &str, expected: &str) -> &mut Self {
        self.follow(warehouse, words).unwrap();
        self.holds(expected)
    }
}

/// Checks that a step was refused with `phrase`.
#[track_caller]
pub fn assert_refused(outcome: Result<IntegrateSummary>, phrase: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(phrase), "{phrase:?} is not in: {error}");
}
