//! Where a dimension's changes come from: the loads of a history that it has not seen, or a change set.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use hashdiff_core::definition::{Authority, CompareOptions, Definition, Names};
use hashdiff_core::diff::{Comparison, check_unique, condense};
use hashdiff_core::parquet::RowGroup;
use hashdiff_core::side::{Selected, SideRef, bind};
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time};
use serde::{Deserialize, Serialize};

use super::{Dimension, IntegrateOptions};
use crate::history::History;
use crate::load::change_set::ChangeSet;

/// How far a dimension has followed a history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Position {
    pub(super) id: String,
    pub(super) url: String,
    pub(super) loads: u64,
    /// When the last of those ran, which tells it from another load with its number in a restored history.
    last_loaded_at: Option<Time>,
    restatements: u64,
    /// A version of the history that had no other loads.
    version: u64,
}

impl Position {
    fn of(history: &History) -> Self {
        Self {
            id: history.id().to_owned(),
            url: history.location().url().to_string(),
            loads: history.loads().len() as u64,
            last_loaded_at: history.loads().last().map(|load| load.loaded_at),
            restatements: history.restatements(),
            version: history.table.log().map_or(0, |log| log.version()),
        }
    }

    /// Whether the history has only been added to since.
    pub(super) fn leads_to(&self, history: &History) -> bool {
        let last = (self.loads as usize).checked_sub(1).and_then(|last| history.loads().get(last));
        self.restatements == history.restatements() && last.map(|load| load.loaded_at) == self.last_loaded_at
    }
}

/// A change set that a dimension has taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Taken {
    until: Time,
    /// A sum of hashes of its rows, by which a repeat is known.
    digest: String,
}

/// What a dimension has been given so far.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Upstream {
    History(Position),
    ChangeSets(Vec<Taken>),
}

/// Changes on their way into a dimension.
pub(super) struct Feed {
    /// Its leading columns are those of the source's definition.
    pub(super) rows: SideRef,
    pub(super) change: usize,
    pub(super) as_of: usize,
    /// The row group of each part, if they are a history's.
    pub(super) row_groups: Vec<RowGroup>,
    pub(super) is_history: bool,
    /// Whether they are all the changes that there have been, although the dimension has had some.
    pub(super) restates: bool,
}

/// A source that a dimension may take changes from, before those are read.
pub(super) struct Offer {
    pub(super) name: String,
    pub(super) definition: Definition,
    /// What the dimension has been given once it has taken them.
    pub(super) upstream: Upstream,
    /// The latest time that the source speaks of.
    pub(super) until: Option<Time>,
}

fn refusal(message: String, hint: &str) -> Error {
    Error::new(ErrorKind::InvalidOption, message).with_hint(hint)
}

impl Offer {
    pub(super) fn of_history(
        history: &History,
        dimension: Option<&Dimension>,
        options: &IntegrateOptions,
    ) -> Result<Self> {
        let name = history.location().to_string();
        check_history_options(history, options)?;
        if let Some(dimension) = dimension {
            let (location, hint) = (dimension.location(), "give --into a folder of its own");
            match dimension.position() {
                None => {
                    return Err(refusal(format!("{location} is fed change sets, so it cannot follow {name}"), hint));
                }
                Some(Position { id, url, .. }) if id != history.id() => {
                    return Err(refusal(
                        format!("{location} follows another history than {name}, last seen at {url}"),
                        hint,
                    ));
                }
                Some(_) => {}
            }
        }
        let upstream = Upstream::History(Position::of(history));
        Ok(Self { name, definition: history.definition().clone(), upstream, until: history.latest_time() })
    }

    /// Fits a change set to the dimension. One that it has had already gives no rows.
    pub(super) fn of_change_set(
        source: &SideRef,
        dimension: Option<&Dimension>,
        options: &IntegrateOptions,
        resources: &Resources,
    ) -> Result<(Self, Feed)> {
        let mut taken = match dimension.map(|dimension| (dimension.location(), &dimension.table.state.upstream)) {
            Some((location, Upstream::History(Position { url, .. }))) => {
                let message = format!("{location} follows the history at {url}, so it cannot take {}", source.name());
                return Err(refusal(message, "load the change set into that history, with --mode changes"));
            }
            Some((_, Upstream::ChangeSets(taken))) => taken.clone(),
            None => Vec::new(),
        };
        let change_set = ChangeSet::read(source, options.as_of, options.change_column.clone(), resources)?;
        // These two choose among the dimension's columns, and say nothing of the source.
        let compare = CompareOptions { columns: Vec::new(), ignore: Vec::new(), ..options.compare.clone() };
        let earlier = dimension.map(Dimension::source_rows).transpose()?;
        let authority = if options.redefine { Authority::Redefining } else { Authority::Stored };
        let stored = dimension.map(|dimension| &dimension.table.state.definition.source);
        let evolution = change_set.fit(
            stored.zip(earlier.as_ref()).map(|(stored, rows)| (stored, rows, authority)),
            &compare,
            resources,
        )?;
        let (mut rows, mut definition) = (change_set.rows(&evolution)?, evolution.definition);
        let (change, as_of) = (definition.columns.len(), definition.columns.len() + 1);

        let mut comparison = Comparison { schema: rows.schema().clone(), ..definition.comparison() };
        if change_set.span.is_some_and(|(first, last)| first < last) {
            comparison.key.push(as_of);
        }
        check_unique(&rows, &comparison, resources)?;
        let own = change_set
            .span
            .map(|(_, until)| Ok::<_, Error>(Taken { until, digest: digest(&rows, comparison, resources)? }));
        match (own.transpose()?, change_set.span, taken.last()) {
            (Some(own), ..) if taken.contains(&own) => {
                rows = Arc::new(Selected::new(rows.clone(), BooleanBuffer::new_unset(rows.rows() as usize)));
                definition = stored.cloned().unwrap_or(definition);
            }
            (_, Some((first, _)), Some(last)) if first <= last.until => {
                let message = format!(
                    "{} has changes at {first}, and the dimension has had others up to {}",
                    source.name(),
                    last.until
                );
                return Err(Error::new(ErrorKind::Contradiction, message).with_hint(
                    "give change sets in time order; a dimension that follows a history also takes late data",
                ));
            }
            (own, ..) => taken.extend(own),
        }
        let until = taken.last().map(|last| last.until);
        let offer = Self { name: source.name().to_owned(), definition, upstream: Upstream::ChangeSets(taken), until };
        Ok((offer, Feed { rows, change, as_of, row_groups: Vec::new(), is_history: false, restates: false }))
    }
}

/// Options that describe a source may repeat what its history has, and no more.
fn check_history_options(history: &History, options: &IntegrateOptions) -> Result<()> {
    let (compare, definition) = (&options.compare, history.definition());
    let (key, normalisation) = (Names::flatten(&compare.key), &definition.normalisation);
    let misfits = [
        ("--key", !key.is_empty() && !definition.has_key(&key)),
        ("--algorithm", compare.algorithm.is_some_and(|given| given != definition.algorithm)),
        ("--trim", compare.trim.is_some_and(|given| given != normalisation.trim)),
        ("--fold-case", compare.fold_case.is_some_and(|given| given != normalisation.fold_case)),
        ("--empty-as-null", compare.empty_as_null.is_some_and(|given| given != normalisation.empty_as_null)),
        ("--round", !compare.round.is_empty()),
        ("--rename", !compare.rename.is_empty()),
        ("--drop", !compare.drop.is_empty()),
        ("--cast", !compare.cast.is_empty()),
        ("--alias", !compare.alias.is_empty()),
        ("--as-of", options.as_of.is_some()),
        ("--change-column", options.change_column.is_some()),
    ];
    misfits.into_iter().find(|(_, is_misfit)| *is_misfit).map_or(Ok(()), |(option, _)| {
        let message = format!("{option} is for {} to say, and its dimensions follow it", history.location());
        Err(refusal(message, &format!("leave {option} out, or give it to hashdiff load")))
    })
}

fn digest(rows: &SideRef, comparison: Comparison, resources: &Resources) -> Result<String> {
    let whole = Comparison { values: rows.all_columns(), algorithm: hashdiff_checksum::Algorithm::Xxh3, ..comparison };
    let sums = rows.each_part("reading", resources, |part| {
        let (mut fingerprinter, mut sum) = (whole.fingerprinter(None), 0_u128);
        rows.read(part, &whole.values, resources, |_, cells| {
            sum = condense(&fingerprinter.checksums_of(&cells)?)
                .into_iter()
                .map(u128::from_be)
                .fold(sum, u128::wrapping_add);
            Ok(())
        })?;
        Ok(sum)
    })?;
    Ok(format!("{:032x}", sums.into_iter().fold(0, u128::wrapping_add)))
}

impl Feed {
    /// The rows of the loads after `seen`.
    pub(super) fn after(history: &History, seen: &Position) -> Result<Self> {
        let files = history.table.data.files().iter().enumerate();
        let files = files.filter(|(_, file)| file.version().is_none_or(|version| version > seen.version));
        Self::of_loads(history, files.map(|(number, _)| number).collect(), seen.loads as i64 + 1..=i64::MAX)
    }

    /// The rows of the first so many loads.
    pub(super) fn up_to(history: &History, loads: u64, restates: bool) -> Result<Self> {
        let files = history.table.data.every_file();
        Ok(Self { restates, ..Self::of_loads(history, files, 1..=loads as i64)? })
    }

    fn of_loads(history: &History, files: Vec<usize>, loads: RangeInclusive<i64>) -> Result<Self> {
        let ((rows, row_groups), added) = (history.rows_of_loads(&files, loads)?, history.system_columns());
        Ok(Self { rows, change: added.change, as_of: added.as_of, row_groups, is_history: true, restates: false })
    }
}

impl Dimension {
    /// Every version, with the columns of the source's definition.
    fn source_rows(&self) -> Result<SideRef> {
        let source = &self.table.state.definition.source;
        let from: Vec<_> = (0..source.columns.len()).map(|number| self.columns.place_of(number)).collect();
        bind(self.rows()?, source.schema(), &from)
    }
}

impl Upstream {
    /// Whether `later` brings no load or change set that this lacks.
    pub(super) fn has_seen(&self, later: &Self) -> bool {
        match (self, later) {
            (Self::History(seen), Self::History(later)) => seen.loads == later.loads,
            _ => self == later,
        }
    }
}
