//! Turns partial loads, feeds and SCD2 tables into events: at most one for each key and time.

use std::sync::Arc;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
use hashdiff_core::diff::{Comparison, Counts, check_unique, condense, describe_key, words};
use hashdiff_core::side::{Selected, SideRef, bitmap, chain, joined};
use hashdiff_core::spill::Buckets;
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time, plural};

use super::splice::{Incoming, Splice};
use super::steering::{self, Operation};
use super::{Effect, Fitted, guards, in_scope};
use crate::bits::SharedBits;
use crate::history::{History, Mode};

const EXAMPLES: usize = 5;

/// What a load says of some keys at some times.
pub(super) struct Events {
    /// The values, with the definition's columns. Of a delete, only the key counts.
    pub(super) rows: SideRef,
    pub(super) times: Times,
    pub(super) is_delete: BooleanBuffer,
}

/// When each event took effect.
pub(super) enum Times {
    Same(Time),
    Each(Vec<i64>),
}

impl Times {
    pub(super) fn of(&self, row: usize) -> Time {
        match self {
            Self::Same(time) => *time,
            Self::Each(times) => Time(times[row]),
        }
    }
}

impl Events {
    pub(super) fn all_at(rows: SideRef, time: Time) -> Self {
        Self { times: Times::Same(time), is_delete: BooleanBuffer::new_unset(rows.rows() as usize), rows }
    }

    fn every_time(&self) -> impl Iterator<Item = Time> {
        (0..self.is_delete.len()).map(|row| self.times.of(row))
    }

    fn only(&self, keep: &BooleanBuffer) -> Self {
        Self {
            rows: Arc::new(Selected::new(self.rows.clone(), keep.clone())),
            times: match &self.times {
                Times::Same(time) => Times::Same(*time),
                Times::Each(times) => Times::Each(keep.set_indices().map(|row| times[row]).collect()),
            },
            is_delete: keep.set_indices().map(|row| self.is_delete.value(row)).collect(),
        }
    }
}

pub(super) fn apply(history: &mut History, fitted: &Fitted<'_>) -> Result<Effect> {
    let Fitted { load, record, same, .. } = fitted;
    let (events, rows) = read(history, fitted)?;
    let latest = events.every_time().max();
    latest
        .into_iter()
        .try_for_each(|latest| guards::check_not_ahead(latest, &format!("a time in {}", record.source)))?;
    let arrival = Some(Incoming { record, events: &events, absent: None });
    let plan = Splice { arrival, retired: *same, exact: load.options.compare.exact, predicates: load.predicates }
        .plan(history)?;
    let findings = &plan.findings;
    match (*same, findings.repeats) {
        (Some(of), _) if findings.disagreements == 0 => return Ok(Effect::Repeated { of, rows }),
        (Some(same), _) if !load.options.replace => {
            return Err(fitted.differs_from(same, format!("in {}", plural(findings.disagreements, "key"))));
        }
        (None, Some(of)) if record.as_of.is_none() && findings.news == 0 => return Ok(Effect::Repeated { of, rows }),
        _ => {}
    }
    let counts = Counts { unchanged: rows.saturating_sub(findings.counts.changed()), ..findings.counts };
    let live = history.liveness()?.rows.count_set_bits() as u64;
    load.options.guards.check_counts(&record.source, record.mode, counts, live, || Ok(Vec::new()))?;
    let is_late =
        events.every_time().min().zip(history.latest_time()).is_some_and(|(earliest, latest)| earliest < latest);
    if !load.options.dry_run {
        plan.apply(history)?;
    }
    Ok(Effect::Changed { counts, latest: if fitted.steering.has_own_times() { latest } else { record.as_of }, is_late })
}

/// The load's events, and the number of source rows that they come from.
fn read(history: &History, fitted: &Fitted<'_>) -> Result<(Events, u64)> {
    let (Fitted { load, record, steering, source, .. }, resources) = (fitted, history.resources());
    let comparison = history.definition().comparison();
    let mut all = Events::all_at(source.clone(), record.as_of.unwrap_or(Time::MAX));
    if let Some(column) = steering.time {
        all.times = Times::Each(steering::time_of_each_row(load.source, column, resources)?);
    }
    if record.mode == Mode::Scd2 {
        return Ok((from_versions(all, fitted, &comparison, resources)?, source.rows()));
    }
    let mut keep: Option<BooleanBuffer> = None;
    if let Some(operations) = &steering.operations {
        all.is_delete = operations.iter().map(|&operation| operation == Operation::Delete).collect();
        keep = Some(operations.iter().map(|&operation| operation != Operation::Preimage).collect());
    }
    let scope = record.scope.as_deref().map(|sql| in_scope(history, source, sql, load.predicates, true)).transpose()?;
    let rows = keep.as_ref().or(scope.as_ref()).map_or(source.rows(), |keep| keep.count_set_bits() as u64);
    if steering.sequence.is_some() {
        keep = Some(latest_of_each_key(fitted, &comparison, keep, Some(&all), resources)?);
    }
    let keep = in_both(keep, scope);
    let events = keep.map(|keep| all.only(&keep)).unwrap_or(all);
    if steering.sequence.is_none() {
        check_unique(&events.rows, &comparison, resources)?;
    }
    Ok((events, rows))
}

/// The rows that both selections hold, where `None` holds all.
pub(super) fn in_both(a: Option<BooleanBuffer>, b: Option<BooleanBuffer>) -> Option<BooleanBuffer> {
    a.into_iter().chain(b).reduce(|a, b| &a & &b)
}

/// Puts a record for each row in its key's bucket: the key's identity, and then what `rest` gives for the row's
/// id and checksum.
fn by_key<const WORDS: usize>(
    rows: &SideRef,
    comparison: &Comparison,
    resources: &Resources,
    rest: impl Fn(usize, u128) -> Option<[u64; WORDS]> + Sync,
) -> Result<Buckets<WORDS>> {
    let buckets = Buckets::by_key(rows.rows(), resources);
    rows.each_part("ordering", resources, |part| {
        let mut fingerprinter = comparison.fingerprinter(None);
        buckets.fill(|buckets| {
            rows.read(part, &rows.all_columns(), resources, |first, rows| {
                let checksums = condense(&fingerprinter.checksums(&rows)?);
                for ((key, checksum), id) in fingerprinter.keys(&rows)?.into_iter().zip(checksums).zip(first as usize..)
                {
                    let Some(mut record) = rest(id, checksum) else { continue };
                    record[..2].copy_from_slice(&words(key));
                    buckets.add_by_key(record)?;
                }
                Ok(())
            })
        })
    })?;
    Ok(buckets)
}

/// Of the rows in `keep`, the last by `--sequence-by` for each key and, if there are `events`, each time.
pub(super) fn latest_of_each_key(
    fitted: &Fitted<'_>,
    comparison: &Comparison,
    keep: Option<BooleanBuffer>,
    events: Option<&Events>,
    resources: &Resources,
) -> Result<BooleanBuffer> {
    let (original, source) = (fitted.load.source, &fitted.source);
    let column = fitted.steering.sequence.unwrap_or_default();
    let field = original.schema().field(column);
    let sequence = original.column(column, &hashdiff_core::types::plain(field.data_type()), resources)?;
    steering::require_values(original, column, &sequence)?;
    let ranks = if sequence.is_empty() { Ok(Vec::new()) } else { arrow::compute::rank(&sequence, None) };
    let ranks = ranks.map_err(|error| {
        Error::from(error).blame(ErrorKind::Schema, format_args!("cannot order by {}", field.name()))
    })?;
    // Ties are settled by the values, which a narrow checksum must not stand for.
    let comparison = &Comparison { algorithm: comparison.algorithm.for_keys(), ..comparison.clone() };
    let records = by_key(source, comparison, resources, |row, checksum| {
        let (time, is_delete) =
            events.map_or((0, false), |events| (events.times.of(row).0, events.is_delete.value(row)));
        let [high, low] = words(if is_delete { 0 } else { checksum });
        keep.as_ref().is_none_or(|keep| keep.value(row)).then_some([
            0,
            0,
            time as u64,
            ranks[row].into(),
            high,
            low,
            row as u64,
        ])
    })?;
    let latest = SharedBits::new(source.rows());
    let ties = resources.run(records.count(), |bucket| {
        let (records, mut ties) = (records.take_sorted(bucket)?, Vec::new());
        for rivals in records.chunk_by(|a, b| a[..3] == b[..3]) {
            let last = &rivals[rivals.len() - 1];
            latest.set(last[6] as usize);
            ties.extend(
                rivals
                    .iter()
                    .find(|other| other[3] == last[3] && other[4..6] != last[4..6])
                    .map(|other| (other[6].min(last[6]), other[6].max(last[6]))),
            );
        }
        Ok(ties)
    })?;
    let problem = format!("different rows with the same {}", field.name());
    refuse_pairs(source, comparison, ties.concat(), &problem, "order by a column that tells them apart")?;
    Ok(latest.finish())
}

/// Each version begins with an event. One that ends before any other begins also makes a delete.
fn from_versions(
    mut versions: Events,
    fitted: &Fitted<'_>,
    comparison: &Comparison,
    resources: &Resources,
) -> Result<Events> {
    let (original, steering) = (fitted.load.source, &fitted.steering);
    let end_column = steering.valid_to.unwrap_or_default();
    let ends = steering::times(original, end_column, resources)?;
    // Many warehouses mark an open version with a date such as 9999-12-31.
    let ends: Vec<i64> =
        ends.iter().map(|end| end.filter(|&end| !guards::is_far_ahead(Time(end))).unwrap_or(Time::MAX.0)).collect();
    if let Some(row) = (0..ends.len()).find(|&row| ends[row] < versions.times.of(row).0) {
        return Err(steering::bad_cell(original, end_column, row, "is before the version begins"));
    }
    if let Some(column) = steering.is_deleted {
        versions.is_delete = steering::flags(original, column, resources)?;
    }
    let has_length = BooleanBuffer::collect_bool(ends.len(), |row| versions.times.of(row).0 < ends[row]);
    let keys_only = &Comparison { values: Vec::new(), ..comparison.clone() };
    let records = by_key(&versions.rows, keys_only, resources, |row, _| {
        has_length.value(row).then_some([0, 0, versions.times.of(row).to_word(), row as u64])
    })?;
    let found = resources.run(records.count(), |bucket| {
        let (records, mut closing, mut overlaps) = (records.take_sorted(bucket)?, Vec::new(), Vec::new());
        for (index, record) in records.iter().enumerate() {
            let (row, next) = (record[3] as usize, records.get(index + 1).filter(|next| next[..2] == record[..2]));
            match next.map_or(Time::MAX, |next| Time::from_word(next[2])).0.cmp(&ends[row]) {
                std::cmp::Ordering::Less => overlaps.extend(next.map(|next| (record[3], next[3]))),
                std::cmp::Ordering::Greater if !versions.is_delete.value(row) => closing.push(row),
                _ => {}
            }
        }
        Ok((closing, overlaps))
    })?;
    let (closing, overlaps): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    refuse_pairs(
        &versions.rows,
        comparison,
        overlaps.concat(),
        "versions that overlap or are both open",
        "correct them in the source table",
    )?;
    let opening = versions.only(&has_length);
    let closing =
        Events { times: Times::Each(ends), ..versions }.only(&bitmap(has_length.len(), closing.into_iter().flatten()));
    Ok(Events {
        is_delete: joined([&opening.is_delete, &BooleanBuffer::new_set(closing.is_delete.len())]),
        times: Times::Each(opening.every_time().chain(closing.every_time()).map(|time| time.0).collect()),
        rows: chain(original.name(), comparison.schema.clone(), vec![opening.rows, closing.rows]),
    })
}

fn refuse_pairs(
    source: &SideRef,
    comparison: &Comparison,
    mut pairs: Vec<(u64, u64)>,
    problem: &str,
    hint: &str,
) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    pairs.sort_unstable();
    let mut message = format!("{} has {} of {problem}", source.name(), plural(pairs.len() as u64, "pair"));
    for &(first, second) in pairs.iter().take(EXAMPLES) {
        message += &format!(
            "\n  {} ({} and {})",
            describe_key(source, &comparison.key, first)?,
            source.locate(first),
            source.locate(second)
        );
    }
    Err(Error::new(ErrorKind::DuplicateKey, message).with_hint(hint))
}
