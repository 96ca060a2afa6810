//! Removes keys for good from a history and its dimensions.
//!
//! ```text
//! find the keys ─▶ each dimension ─▶ the history ─▶ each dimension again ─▶ purge every folder
//! ```
//!
//! The history goes after its dimensions, so that a run which is cut short leaves it able to name the keys again.
//! The second visit catches an integration that ran in between. The last commit to each table is made even if it
//! removes nothing: any writer that read the table before it must then start again, and whatever a crashed one
//! left behind can be removed.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use hashdiff_core::diff::{Comparison, KeySet, describe_key};
use hashdiff_core::side::{Selected, SideRef, bind};
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Resources, Result};
use serde::Serialize;

use crate::compact::{Compactable, remove};
use crate::dimension::Dimension;
use crate::history::{Fate, History};
use crate::load::{Predicates, in_scope};
use crate::table::{FileSet, is_temporary, retrying, version_in};

const EXAMPLES: usize = 10;

/// Takes values out of the SQL of `--where`, which this crate cannot do alone.
pub trait Redaction: Predicates {
    /// `sql` without the values that `is_erased` picks, and with the same meaning for rows that have none of them.
    /// `is_erased` is given a condition of the form `column = value`.
    fn redact(&self, sql: &str, is_erased: &dyn Fn(&str) -> Result<bool>) -> Result<String>;
}

/// Everything that `erase` can be told, apart from its history.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct EraseOptions {
    /// Erase every version of each key that has a version of which this is true
    #[arg(long = "where", value_name = "SQL")]
    pub condition: String,
    /// Show what would be erased, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// What one table loses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ErasedRows {
    /// Where it is.
    pub table: String,
    /// Its rows of the erased keys.
    pub rows: u64,
}

/// What `erase` did, or with `--dry-run` would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EraseSummary {
    /// The keys that were found.
    pub keys: u64,
    /// The first of them. Only a dry run has any, so that a job's log does not keep what was erased.
    pub examples: Vec<String>,
    /// The history, and then its dimensions.
    pub tables: Vec<ErasedRows>,
    /// The files that were removed.
    pub removed_files: u64,
    /// Places that may still hold the keys.
    pub notes: Vec<String>,
    /// Whether nothing was changed.
    pub dry_run: bool,
}

/// Erases the keys that a condition picks. If it fails part of the way, running it again finishes the work.
pub fn erase(
    location: &Location,
    options: &EraseOptions,
    predicates: &dyn Redaction,
    resources: &Resources,
) -> Result<EraseSummary> {
    let mut summary = EraseSummary { dry_run: options.dry_run, ..EraseSummary::default() };
    let history = History::open(location, resources)?;
    let dimensions = followers(&history, &mut summary.notes)?;
    let comparison = history.definition().comparison();
    let layout = KeyLayout(Arc::new(comparison.schema.project(&comparison.key)?));
    let mut tables = vec![(location, layout.of_history(&history)?)];
    for dimension in &dimensions {
        tables.push((dimension.location(), layout.of_dimension(dimension)?));
    }

    let matches = in_scope(&history, &history.rows()?, &options.condition, predicates, true)?;
    let mut found = vec![only(&tables[0].1, matches)];
    let echoes = layout.of_echoes(&history.echoes()?)?;
    // A condition on the key alone also finds keys that the history has no rows of, as after an undo.
    if predicates.select(&options.condition, &only(&echoes, BooleanBuffer::new_unset(echoes.rows() as usize))).is_ok() {
        for keys in tables[1..].iter().map(|(_, keys)| keys).chain([&echoes]) {
            found.push(only(keys, predicates.select(&options.condition, keys)?));
        }
    }
    count_keys(&found, &comparison, &mut summary, resources)?;
    let eraser = Eraser { keys: KeySet::of(&found, &comparison, resources)?, layout, predicates, resources };
    for (table, keys) in &tables {
        let rows = eraser.keys.find_in(keys, resources)?.count_set_bits() as u64;
        summary.tables.push(ErasedRows { table: table.to_string(), rows });
    }
    if !options.dry_run {
        let places: Vec<&Location> = dimensions.iter().map(Dimension::location).collect();
        eraser.run(location, &places, &mut summary).map_err(|error| match error.is_retryable() {
            true => error.with_hint("the erasure is not complete; run the same command again to finish it"),
            false => error.context("the erasure is not complete"),
        })?;
    }
    Ok(summary)
}

/// The registered dimensions that still follow `history`.
fn followers(history: &History, notes: &mut Vec<String>) -> Result<Vec<Dimension>> {
    let is_unfinished = |path: &str| version_in(path).is_some() || is_temporary(path);
    let mut dimensions = Vec::new();
    for registration in history.dimensions()? {
        let location = Location::from_url(&registration.url, history.resources())?;
        let dimension = match Dimension::open_if_exists(&location, history.resources()) {
            Ok(None) if location.list_with_paths()?.iter().any(|(path, _)| is_unfinished(path)) => {
                // Removing them could ruin a first integration that is still running.
                let message = format!("{location} holds the files of an integration that has not finished");
                return Err(Error::new(ErrorKind::InvalidOption, message)
                    .with_hint("run that integration to its end, or remove the folder, and then erase"));
            }
            // Some other kind of table has taken its place.
            Err(error) if error.kind() == ErrorKind::InvalidOption => None,
            opened => opened?,
        };
        match dimension.filter(|dimension| dimension.history().is_some_and(|(id, _)| id == history.id())) {
            Some(dimension) => dimensions.push(dimension),
            None => notes.push(format!(
                "the dimension at {location} is gone; if it has moved, integrate into its new place and erase again"
            )),
        }
    }
    Ok(dimensions)
}

fn only(rows: &SideRef, keep: BooleanBuffer) -> SideRef {
    Arc::new(Selected::new(rows.clone(), keep))
}

fn count_keys(
    found: &[SideRef],
    comparison: &Comparison,
    summary: &mut EraseSummary,
    resources: &Resources,
) -> Result<()> {
    let (mut seen, mut fingerprinter) = (HashSet::new(), comparison.fingerprinter(None));
    for (keys, part) in found.iter().flat_map(|keys| (0..keys.parts().len()).map(move |part| (keys, part))) {
        keys.read(part, &keys.all_columns(), resources, |first, cells| {
            for (row, key) in (first..).zip(fingerprinter.keys_of(&cells)?) {
                if seen.insert(key) && summary.dry_run && seen.len() <= EXAMPLES {
                    summary.examples.push(describe_key(keys, &keys.all_columns(), row)?);
                }
            }
            Ok(())
        })?;
    }
    summary.keys = seen.len() as u64;
    Ok(())
}

/// The key's columns as the history has them. A dimension that is behind may have older names and types.
struct KeyLayout(SchemaRef);

impl KeyLayout {
    fn of(&self, rows: SideRef, key: impl IntoIterator<Item = usize>) -> Result<SideRef> {
        bind(rows, self.0.clone(), &key.into_iter().map(Some).collect::<Vec<_>>())
    }

    fn of_history(&self, history: &History) -> Result<SideRef> {
        self.of(history.rows()?, history.definition().key())
    }

    fn of_echoes(&self, echoes: &FileSet) -> Result<SideRef> {
        self.of(echoes.side()?, 0..self.0.fields().len())
    }

    fn of_dimension(&self, dimension: &Dimension) -> Result<SideRef> {
        self.of(dimension.rows()?, dimension.key())
    }
}

struct Eraser<'a> {
    keys: KeySet<'a>,
    layout: KeyLayout,
    predicates: &'a dyn Redaction,
    resources: &'a Resources,
}

impl Eraser<'_> {
    fn run(&self, history: &Location, dimensions: &[&Location], summary: &mut EraseSummary) -> Result<()> {
        let visit = |location: &Location, is_last| retrying(self.resources, || self.clear_dimension(location, is_last));
        dimensions.iter().try_for_each(|location| visit(location, false))?;
        retrying(self.resources, || self.clear_history(history))?;
        // A dimension may have been made meanwhile.
        let followers =
            retrying(self.resources, || followers(&History::open(history, self.resources)?, &mut Vec::new()))?;
        let dimensions: Vec<&Location> = followers.iter().map(Dimension::location).collect();
        dimensions.iter().try_for_each(|location| visit(location, true))?;
        self.purge::<History>(history, summary)?;
        dimensions.iter().try_for_each(|location| self.purge::<Dimension>(location, summary))
    }

    fn clear_dimension(&self, location: &Location, is_last: bool) -> Result<()> {
        let mut dimension = Dimension::open(location, self.resources)?;
        let erased = self.keys.find_in(&self.layout.of_dimension(&dimension)?, self.resources)?;
        let files = files_to_rewrite(&dimension.table.data, &erased);
        if files.is_empty() && !is_last {
            return Ok(());
        }
        dimension.rewrite_files(&dimension.by_class(files), &!&erased)?;
        dimension.table.commit("erase", true)
    }

    fn clear_history(&self, location: &Location) -> Result<()> {
        let mut history = History::open(location, self.resources)?;
        let echoes = history.echoes()?;
        let erased = self.keys.find_in(&self.layout.of_history(&history)?, self.resources)?;
        let erased_echoes = self.keys.find_in(&self.layout.of_echoes(&echoes)?, self.resources)?;
        self.redact_scopes(&mut history, &erased)?;
        let files = [files_to_rewrite(&history.table.data, &erased), files_to_rewrite(&echoes, &erased_echoes)];
        history.rewrite_files(&files, &[!&erased, !&erased_echoes])?;
        history.table.state.restatements += u64::from(erased.count_set_bits() > 0);
        history.commit("erase", true)
    }

    /// Takes out of each load's `--where` the values that only erased rows have.
    fn redact_scopes(&self, history: &mut History, erased: &BooleanBuffer) -> Result<()> {
        let (rows, mut loads) = (history.rows()?, history.loads().to_vec());
        let verdicts = std::cell::RefCell::new(std::collections::HashMap::new());
        let rows_having = |condition: &str| -> Result<(usize, usize)> {
            if let Some(counts) = verdicts.borrow().get(condition) {
                return Ok(*counts);
            }
            let having = in_scope(history, &rows, condition, self.predicates, true)?;
            let counts = (having.count_set_bits(), (&having & erased).count_set_bits());
            verdicts.borrow_mut().insert(condition.to_owned(), counts);
            Ok(counts)
        };
        for load in &mut loads {
            // The rows of a load that no longer stands are gone already, so nothing can tell whose its values were.
            let is_standing = load.fate == Fate::Standing;
            let is_erased = |condition: &str| {
                rows_having(condition).map(|(all, erased)| all == erased && (erased > 0 || !is_standing))
            };
            load.scope = load.scope.as_deref().map(|sql| self.predicates.redact(sql, &is_erased)).transpose()?;
        }
        history.table.state.loads = loads;
        Ok(())
    }

    /// Leaves nothing of any version but the latest.
    fn purge<T: Compactable>(&self, location: &Location, summary: &mut EraseSummary) -> Result<()> {
        let table = retrying(self.resources, || T::reopen(location, self.resources))?;
        let files = table.table().remains_of_earlier_versions()?;
        remove(&files, self.resources)?;
        summary.removed_files += files.len() as u64;
        Ok(())
    }
}

/// The files with erased rows, and those of another tool, whose statistics the log may hold.
fn files_to_rewrite(files: &FileSet, erased: &BooleanBuffer) -> Vec<usize> {
    let spans = files.spans();
    let is_affected =
        |&file: &usize| files.files()[file].xxh3.is_none() || spans.slice(file, erased).count_set_bits() > 0;
    (0..spans.len()).filter(is_affected).collect()
}
