//! `load --backfill`: many dated snapshots, loaded in time order.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use hashdiff_core::definition::{CompareOptions, Names, same_name};
use hashdiff_core::diff::Counts;
use hashdiff_core::side::{SideRef, bind, concat, project};
use hashdiff_core::source::{self, Opened, ReadOptions, Rejects};
use hashdiff_core::storage::{File, Location};
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time, plural};
use hashdiff_store::history::History;
use hashdiff_store::load::LoadSummary;
use serde::Serialize;

use super::LoadOptions;
use super::dated::{by_time, path_below};
use super::load::{commit, key_names};

/// The Hive partitions that spell a time between them.
const TIME_PARTS: [&str; 4] = ["year", "month", "day", "hour"];

/// What a backfill did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BackfillSummary {
    /// The rows of all its loads by kind of change.
    #[serde(flatten)]
    pub counts: Counts,
    /// Its loads, in time order.
    pub loads: Vec<LoadSummary>,
}

/// Loads every snapshot in a folder or glob as of the time in its path. Files with one time are one snapshot.
///
/// Each load is a commit of its own, and is given to `loaded` when it is done. Run again after a failure, a
/// backfill finds those already there and goes on.
pub fn backfill(
    sources: &str,
    into: &str,
    options: &LoadOptions,
    resources: &Resources,
    mut loaded: impl FnMut(&LoadSummary),
) -> Result<BackfillSummary> {
    if options.load.as_of.is_some() || options.load.dry_run {
        let message = "--backfill takes each time from a path and loads in turn, so it has no --as-of or --dry-run";
        return Err(Error::new(ErrorKind::InvalidOption, message));
    }
    options.read.check_spares(sources, resources)?;
    let location = Location::parse(into, resources)?;
    let key = key_names(History::open_if_exists(&location, resources)?.as_ref(), &options.load.compare);
    let mut snapshots = Vec::new();
    for (time, files) in by_time(sources, resources)? {
        snapshots.push((time, open_snapshot(sources, files, &key, &options.read, resources)?));
    }
    let sides: Vec<&SideRef> = snapshots.iter().map(|(_, snapshot)| &snapshot.side).collect();
    let types = united_types(sources, &sides, &options.load.compare, resources)?;
    Rejects::write_all(snapshots.iter().filter_map(|(_, snapshot)| snapshot.rejects.as_ref()))?;

    let (mut each, mut summary) = (options.load.clone(), BackfillSummary::default());
    each.compare.columns_elsewhere = sides.iter().flat_map(|side| names_of(side)).cloned().collect();
    each.compare.columns_elsewhere.sort_unstable();
    each.compare.columns_elsewhere.dedup();
    for (done, (time, snapshot)) in snapshots.iter().enumerate() {
        // A column is dropped only once the last snapshot that has it is in.
        let is_gone = |name: &String| !sides[done..].iter().any(|side| names_of(side).any(|own| same_name(own, name)));
        each.compare.drop = Names::of(Names::flatten(&options.load.compare.drop).into_iter().filter(is_gone));
        each.as_of = Some(*time);
        let load = with_types(&snapshot.side, &types)
            .and_then(|side| commit(&side, snapshot.rejects.as_ref(), &location, None, &each, resources));
        let load = load.map_err(|error| {
            error.context(format_args!("stopped after {done} of {}", plural(snapshots.len() as u64, "snapshot")))
        })?;
        loaded(&load);
        summary.counts += load.counts;
        summary.loads.push(load);
    }
    Ok(summary)
}

fn names_of(side: &SideRef) -> impl Iterator<Item = &String> {
    side.schema().fields().iter().map(|field| field.name())
}

/// Partitions that give the time are not columns, since every row would change with them.
fn open_snapshot(
    sources: &str,
    files: Vec<File>,
    key: &[String],
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Opened> {
    let below = path_below(sources, &files[0]);
    let partitions = below.rsplit('/').skip(1).filter_map(|folder| folder.split_once('='));
    let (dating, others): (Vec<_>, Vec<_>) =
        partitions.partition(|(name, value)| TIME_PARTS.contains(name) || Time::in_path(value).is_ok());
    // The name decides which partitions become columns, and is what the load's record calls its source.
    let first = files[0].location().to_string();
    let holds_all =
        |folder: &&str| files.iter().all(|file| file.location().to_string().starts_with(&format!("{folder}/")));
    let name = match files.len() {
        _ if !others.is_empty() => sources,
        1 => &first,
        _ => first.rmatch_indices('/').map(|(slash, _)| &first[..slash]).find(holds_all).unwrap_or(sources),
    };
    let Opened { side, rejects } = source::open_files(name, files, key, options, resources)?;
    let is_dating = |column: &str| name == sources && dating.iter().any(|(name, _)| same_name(name, column));
    Ok(Opened { side: without(&side, is_dating), rejects })
}

fn without(side: &SideRef, is_unwanted: impl Fn(&str) -> bool) -> SideRef {
    let wanted = names_of(side).enumerate().filter(|(_, name)| !is_unwanted(name));
    project(side.clone(), &wanted.map(|(column, _)| column).collect::<Vec<_>>())
}

/// For each column whose type the options leave open, the one that holds it in every snapshot.
fn united_types(
    name: &str,
    sides: &[&SideRef],
    options: &CompareOptions,
    resources: &Resources,
) -> Result<Vec<FieldRef>> {
    let mut settled = Names::flatten(&options.exclude);
    settled.extend(options.cast.iter().map(|cast| cast.column.clone()));
    let open = sides.iter().map(|side| without(side, |column| settled.iter().any(|name| same_name(name, column))));
    Ok(concat(name, open.collect(), resources)?.schema().fields().to_vec())
}

fn with_types(side: &SideRef, types: &[FieldRef]) -> Result<SideRef> {
    let typed = |own: &FieldRef| {
        let united = types.iter().find(|field| same_name(field.name(), own.name())).unwrap_or(own);
        own.as_ref().clone().with_data_type(united.data_type().clone())
    };
    let schema = Schema::new(side.schema().fields().iter().map(typed).collect::<Vec<_>>());
    bind(side.clone(), Arc::new(schema), &side.all_columns().into_iter().map(Some).collect::<Vec<_>>())
}
