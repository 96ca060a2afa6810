//! Loads a snapshot, by diffing it against the state at its time.

use std::sync::Arc;

use hashdiff_core::definition::find_field;
use hashdiff_core::diff::{Change, Changes, Comparison, Counts, Diff, Input, NO_ROW, Outcome, describe_key};
use hashdiff_core::side::{Selected, SideRef, bitmap, project};
use hashdiff_core::{Error, ErrorKind, Result, Time, system};
use parking_lot::Mutex;

use super::events::{Events, in_both, latest_of_each_key};
use super::splice::{Incoming, Splice};
use super::{Consignment, Effect, Fitted, Landing, in_scope};
use crate::history::{Appender, History, LiveRows, Mode};

const EXAMPLES: usize = 3;

/// The ids of the rows that a diff touched.
#[derive(Default)]
struct Touched {
    updated: Vec<u64>,
    deleted: Vec<u64>,
    arrived: Vec<u64>,
}

impl Touched {
    fn add(&mut self, changes: &Changes, with_arrived: bool) {
        if changes.are_deletes() {
            self.deleted.extend(&changes.old_ids);
        } else {
            self.updated.extend(changes.old_ids.iter().filter(|&&id| id != NO_ROW));
            self.arrived.extend(changes.new_ids.iter().filter(|_| with_arrived));
        }
    }

    fn deleted_keys(&self, old: &SideRef, comparison: &Comparison) -> Result<Vec<String>> {
        let mut first = self.deleted.clone();
        first.sort_unstable();
        first.iter().take(EXAMPLES).map(|&row| describe_key(old, &comparison.key, row)).collect()
    }
}

pub(super) fn apply(history: &mut History, fitted: &Fitted<'_>) -> Result<Effect> {
    let (Fitted { load, record, .. }, resources) = (fitted, &history.resources().clone());
    let time = record.as_of.unwrap_or(Time::MAX);
    let comparison = history.definition().comparison_at(time);
    let scope_of = |rows: &SideRef| {
        record.scope.as_deref().map(|sql| in_scope(history, rows, sql, load.predicates, false)).transpose()
    };
    // The latest row is chosen among all, or a key that has left the scope would stay in it with an older one.
    let latest = fitted.steering.sequence.map(|_| latest_of_each_key(fitted, &comparison, None, None, resources));
    let keep = in_both(latest.transpose()?, scope_of(&fitted.source)?);
    let source = keep.map_or(fitted.source.clone(), |keep| Arc::new(Selected::new(fitted.source.clone(), keep)));
    load.options.guards.check_not_empty(&record.source, source.rows(), record.scope.as_deref())?;

    let follows_stored = comparison.values == history.definition().comparison().values;
    let appends = follows_stored && history.latest_time().is_none_or(|latest| latest < time);
    // A diff alone tells whether it repeats the latest load or contradicts it.
    let meets_latest = fitted.same.is_some() && history.latest_time() == Some(time);
    if !appends && !meets_latest {
        resources.check_local("a load that is not later than the history's latest")?;
    }
    let state = history.live_at(time)?;
    let scope = scope_of(&state.side())?;
    let live = scope.as_ref().map_or(state.side().rows(), |scope| scope.count_set_bits() as u64);
    let rejected = load.rejected_keys.map(|keys| history.definition().rows_with_keys(&state.side(), keys, resources));
    let deletable = in_both(scope, rejected.transpose()?.map(|rejected| !&rejected));
    let old = Input { side: state.side(), checksums: follows_stored.then_some(history.system_columns().checksum) };
    let mut diff = Diff { exact: load.options.compare.exact, deletable, ..Diff::new(old, source, comparison) };
    if appends {
        diff.known_parts = Some(history.liveness()?.known_parts.clone());
        let counts = append(history, fitted, &diff, &state, live)?;
        return Ok(Effect::Changed { counts, latest: Some(time), is_late: false });
    }
    splice_in(history, fitted, &diff, live)
}

/// Loads a landed change set as the snapshot that it stands for.
pub(super) fn apply_landed(history: &mut History, fitted: &Fitted<'_>, landing: &Landing) -> Result<Effect> {
    let (file, resources) = (fitted.load.source, &history.resources().clone());
    fitted.load.options.guards.check_not_empty(&landing.source, landing.source_rows, None)?;
    let definition = history.definition();
    let comparison = definition.comparison();
    if !landing.definition.compares_like(definition) {
        let message = format!("{} was landed under other options than {} has", file.name(), history.location());
        let hint = "give this load the options that the diff had";
        return Err(Error::new(ErrorKind::InvalidOption, message).with_hint(hint));
    }
    let column = |name| find_field(file.schema(), name, "a landed change set", file.name());
    let is_delete = file.select(&[column(system::CHANGE)?], resources, |cells| {
        Ok(system::changes_in(&cells.columns[0])?.into_iter().map(|change| change == Change::Delete).collect())
    })?;
    let state = history.live_at(Time::MAX)?;
    let gone = project(Arc::new(Selected::new(fitted.source.clone(), is_delete.clone())), &comparison.key);
    let stored = Some(history.system_columns().checksum);
    // The file's own checksums are not copied: a tool that edits its values may well keep them, and its record.
    let new: SideRef = Arc::new(Selected::new(fitted.source.clone(), !&is_delete));
    let diff = Diff {
        deletable: Some(definition.rows_with_keys(&state.side(), &gone, resources)?),
        exact: landing.exact,
        ..Diff::new(Input { side: state.side(), checksums: stored }, new, comparison)
    };
    let counts = append(history, fitted, &diff, &state, state.side().rows())?;
    let counts = Counts { unchanged: landing.source_rows.saturating_sub(counts.inserted + counts.updated), ..counts };
    Ok(Effect::Changed { counts, latest: fitted.record.as_of, is_late: false })
}

/// Writes the changes as the diff finds them. `live` are the rows that it could delete.
fn append(history: &mut History, fitted: &Fitted<'_>, diff: &Diff, state: &LiveRows, live: u64) -> Result<Counts> {
    let (Fitted { load, record, .. }, touched) = (fitted, Mutex::new(Touched::default()));
    let (mut appender, width) = (Appender::new(history)?, history.definition().columns.len());
    let time = record.as_of.unwrap_or(Time::MAX);
    let Outcome { counts, known_parts, .. } = match history.resources().cluster() {
        Some(cluster) => {
            let found = match load.options.dry_run {
                true => cluster.apply(diff, None, history.resources())?,
                false => Consignment::new(history, time, record.id).send(cluster, diff, history, &mut appender)?,
            };
            *touched.lock() = Touched { updated: found.updated, deleted: found.deleted, arrived: Vec::new() };
            Outcome { counts: found.counts, ..Outcome::default() }
        }
        None => diff.run(history.resources(), &|changes| {
            touched.lock().add(&changes, false);
            if load.options.dry_run { Ok(()) } else { appender.write_changes(&changes, width, time, record.id) }
        })?,
    };
    let touched = touched.into_inner();
    load.options.guards.check_counts(&record.source, Mode::Snapshot, counts, live, || {
        touched.deleted_keys(&diff.old.side, &diff.comparison)
    })?;

    let mut superseded = [touched.updated, touched.deleted].concat();
    superseded.sort_unstable();
    let before = history.liveness()?.rows.clone();
    let superseded = bitmap(before.len(), state.stored_ids(&superseded).into_iter().map(|id| id as usize));
    appender.finish(history, &(&before & &!&superseded), &[])?;
    history.set_liveness(history.liveness()?.rows.clone(), known_parts);
    Ok(counts)
}

/// A snapshot that is not the latest: only the keys in which it differs from the state at its time can change.
fn splice_in(history: &mut History, fitted: &Fitted<'_>, diff: &Diff, live: u64) -> Result<Effect> {
    let (Fitted { load, record, same, .. }, touched) = (fitted, Mutex::new(Touched::default()));
    let found = diff.run(history.resources(), &|changes| {
        touched.lock().add(&changes, true);
        Ok(())
    })?;
    let (touched, counts) = (touched.into_inner(), found.counts);
    match *same {
        Some(of) if counts.changed() == 0 => return Ok(Effect::Repeated { of, rows: counts.unchanged }),
        Some(same) if !load.options.replace => {
            let detail =
                format!("{} inserted, {} updated, {} deleted", counts.inserted, counts.updated, counts.deleted);
            return Err(fitted.differs_from(same, detail));
        }
        _ => {}
    }
    let only = |side: &SideRef, ids: &[u64]| -> SideRef {
        Arc::new(Selected::new(side.clone(), bitmap(side.rows() as usize, ids.iter().map(|&id| id as usize))))
    };
    let time = record.as_of.unwrap_or(Time::MAX);
    let events = Events::all_at(only(&diff.new.side, &touched.arrived), time);
    let absent = Some(only(&diff.old.side, &touched.deleted));
    let arrival = Some(Incoming { record, events: &events, absent });
    let plan = Splice { arrival, retired: *same, exact: diff.exact, predicates: load.predicates }.plan(history)?;
    // A replacement is judged against the state before the load that it replaces.
    let own = plan.findings.counts;
    let counts = Counts { unchanged: diff.new.side.rows().saturating_sub(own.inserted + own.updated), ..own };
    let live = if same.is_some() { counts.unchanged + counts.updated + counts.deleted } else { live };
    load.options.guards.check_counts(&record.source, Mode::Snapshot, counts, live, || {
        touched.deleted_keys(&diff.old.side, &diff.comparison)
    })?;
    let is_late = history.latest_time().is_some_and(|latest| time < latest);
    if !load.options.dry_run {
        plan.apply(history)?;
    }
    Ok(Effect::Changed { counts, latest: Some(time), is_late })
}
