//! Splices a load into a history or out of it, by folding again every key that it touches.
//!
//! Only fingerprints are folded. The values of the rows that result are fetched afterwards, part by part.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Int64Array, NullArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use hashdiff_checksum::Algorithm;
use hashdiff_core::definition::Role;
use hashdiff_core::diff::{Change, Comparison, Counts, condense, describe_key, words};
use hashdiff_core::side::{Rows, Selected, SideRef, chain, project};
use hashdiff_core::spill::Buckets;
use hashdiff_core::{Error, ErrorKind, Result, Time, system};

use super::events::Events;
use super::fold::{Clash, DatedColumn, Event, Kind, NewRow, Rules, Snapshot, Verdict, fold};
use super::{Predicates, in_scope};
use crate::bits::{SharedBits, among};
use crate::history::{Appender, History, LoadId, LoadRecord, Mode, wide_enough};
use crate::table::FileSet;

/// The load that arrives.
pub(super) struct Incoming<'a> {
    pub(super) record: &'a LoadRecord,
    /// Of a snapshot, only the rows that differ from the state at its time.
    pub(super) events: &'a Events,
    /// The rows of that state which a snapshot lacks.
    pub(super) absent: Option<SideRef>,
}

pub(super) struct Splice<'a> {
    pub(super) arrival: Option<Incoming<'a>>,
    pub(super) retired: Option<LoadId>,
    pub(super) exact: bool,
    pub(super) predicates: &'a dyn Predicates,
}

/// What the fold found, over all keys.
#[derive(Default)]
pub(super) struct Findings {
    /// The rows that belong to the arriving load.
    pub(super) counts: Counts,
    pub(super) added: u64,
    pub(super) removed: u64,
    /// The keys of which the arriving load and the retired one say different things.
    pub(super) disagreements: u64,
    /// The arriving events that no feed has had before, and a load that had one of the others.
    pub(super) news: u64,
    pub(super) repeats: Option<LoadId>,
    /// Whether a row goes in before one that stays.
    restates: bool,
    clash: Option<Clash>,
}

/// A splice that is worked out and not yet written.
pub(super) struct Plan {
    pub(super) findings: Findings,
    /// The stored rows of the keys that were folded.
    touched: BooleanBuffer,
    /// For each of those, whether it stays, and whether it is then live.
    kept: BooleanBuffer,
    kept_live: BooleanBuffer,
    /// Those rows and then the arriving ones, with the user's columns.
    values: SideRef,
    /// By part of `values`: a row id, a time, a load, a change and whether it is live or else `ECHO`, and the time
    /// whose dropped columns the row lacks.
    to_write: Buckets<5>,
}

const LIVE: u64 = 4;
const ECHO: u64 = 8;
const KIND_SHIFT: u32 = 61;

/// A key's identity, a time, a kind and a row, a load, and a checksum.
type Record = [u64; 7];

fn record(key: u128, event: Event) -> Record {
    let kind = Kind::ALL.iter().position(|&kind| kind == event.kind).unwrap_or_default() as u64;
    let (key, checksum) = (words(key), words(event.checksum));
    [
        key[0],
        key[1],
        event.time.to_word(),
        kind << KIND_SHIFT | event.row as u64,
        event.load.0,
        checksum[0],
        checksum[1],
    ]
}

fn event(record: &Record) -> Event {
    Event {
        time: Time::from_word(record[2]),
        kind: Kind::ALL[(record[3] >> KIND_SHIFT) as usize],
        row: (record[3] & ((1 << KIND_SHIFT) - 1)) as usize,
        load: LoadId(record[4]),
        checksum: u128::from(record[5]) << 64 | u128::from(record[6]),
    }
}

impl Splice<'_> {
    pub(super) fn plan(&self, history: &History) -> Result<Plan> {
        let (definition, resources) = (history.definition(), history.resources());
        let all_echoes = history.echoes()?;
        let [touched, touched_echoes] = self.touched(history, &all_echoes)?;
        let (stored, echoes) = (history.table.data.selected(&touched)?, all_echoes.selected(&touched_echoes)?);
        let user_columns: Vec<usize> = (0..definition.columns.len()).collect();
        let sides = std::iter::once(project(stored.clone(), &user_columns))
            .chain(self.arrival.iter().map(|arrival| arrival.events.rows.clone()));
        let values = chain(stored.name(), definition.schema(), sides.collect());

        let records = self.gather(history, &stored, &echoes)?;
        let rules = self.rules(history, &values)?;
        let to_write = Buckets::new(values.parts().len(), values.rows() * 2, resources);
        let arriving = self.arrival.as_ref().map(|arrival| arrival.record.id);
        let (kept, kept_live) = (SharedBits::new(stored.rows()), SharedBits::new(stored.rows()));
        let found = resources.run(records.count(), |bucket| {
            let (mut findings, mut verdict, mut events) = (Findings::default(), Verdict::default(), Vec::new());
            to_write.fill(|to_write| {
                for same_key in records.take_sorted(bucket)?.chunk_by(|a, b| a[..2] == b[..2]) {
                    events.clear();
                    events.extend(same_key.iter().map(event));
                    if let Err(clash) = fold(&events, &rules, &mut verdict) {
                        findings.clash = findings.clash.into_iter().chain([clash]).min();
                    }
                    findings.add(&verdict, &events, arriving);
                    verdict.kept.iter().for_each(|&row| kept.set(row));
                    verdict.kept_live.iter().for_each(|&row| kept_live.set(row));
                    let rows = verdict.added.iter().map(|row| {
                        let what = row.change as u64 | (u64::from(row.is_live) * LIVE);
                        [row.values as u64, row.time.to_word(), row.load.0, what, row.columns_at.to_word()]
                    });
                    let echoes =
                        verdict.echoes.iter().map(|echo| [echo.row as u64, echo.time.to_word(), echo.load.0, ECHO, 0]);
                    rows.chain(echoes)
                        .try_for_each(|record| to_write.add(values.parts().part_of(record[0]), record))?;
                }
                Ok(findings)
            })
        })?;
        let mut findings = found.into_iter().fold(Findings::default(), Findings::merge);
        let (kept, kept_live) = (kept.finish(), kept_live.finish());
        findings.removed = stored.rows() - kept.count_set_bits() as u64;
        match findings.clash {
            Some(clash) => Err(self.refuse(history, &values, clash)?),
            None => Ok(Plan { findings, touched, kept, kept_live, values, to_write }),
        }
    }

    /// The stored rows and the echoes of every key that the arriving load or the retired one speaks of. There may be
    /// those of other keys too, since folding a key that nothing disturbs leaves it as it is.
    fn touched(&self, history: &History, echoes: &FileSet) -> Result<[BooleanBuffer; 2]> {
        let (data, resources) = (&history.table.data, history.resources());
        let arriving =
            self.arrival.iter().flat_map(|arrival| std::iter::once(&arrival.events.rows).chain(&arrival.absent));
        let mut keys: Vec<SideRef> = arriving.map(|side| project(side.clone(), &data.tagger().columns)).collect();
        if let Some(retired) = self.retired.map(|load| load.0 as i64) {
            let (rows, _) = history.rows_of_loads(&data.every_file(), retired..=retired)?;
            let (all, key) = (echoes.side()?, &echoes.tagger().columns);
            let of_retired = all.select(&[key.len() + 1], resources, |loads| {
                Ok(system::integers_in(&loads.columns[0])?.iter().map(|&load| load == retired).collect())
            })?;
            keys.extend([
                project(rows, &data.tagger().columns),
                project(Arc::new(Selected::new(all, of_retired)), key),
            ]);
        }
        let is_empty = data.files().is_empty() && echoes.files().is_empty();
        Ok(match if is_empty { None } else { data.tagger().of_sides(&keys, resources)? } {
            Some(tags) => [data.find(&data.every_file(), &tags)?, echoes.find(&echoes.every_file(), &tags)?],
            None => [data.every_row(), echoes.every_row()],
        })
    }

    /// How the columns that were never dropped are compared, and whether the stored checksums do that.
    fn lasting_comparison(&self, history: &History) -> (Comparison, bool) {
        let definition = history.definition();
        let stored = definition.comparison();
        let values = definition.always_compared();
        let algorithm = if self.exact { Algorithm::Sha256 } else { wide_enough(definition.algorithm) };
        let is_stored = values == stored.values && algorithm == stored.algorithm;
        (Comparison { values, algorithm, ..stored }, is_stored)
    }

    fn gather(&self, history: &History, stored: &SideRef, echoes: &SideRef) -> Result<Buckets<7>> {
        let (resources, added) = (history.resources(), history.system_columns());
        let (comparison, is_stored) = self.lasting_comparison(history);
        let arriving = self
            .arrival
            .iter()
            .map(|arrival| arrival.events.rows.rows() + arrival.absent.as_ref().map_or(0, |absent| absent.rows()));
        let records = Buckets::by_key(stored.rows() + echoes.rows() + arriving.sum::<u64>(), resources);
        // Reads a side's `key`, its checksums if it has `values`, and the `more` columns from which `describe` makes events.
        let add = |side: &SideRef,
                   key: &[usize],
                   values: Option<Option<usize>>,
                   more: &[usize],
                   describe: &(dyn Fn(usize, &Rows) -> Result<Vec<Event>> + Sync)| {
            side.each_part("reading", resources, |part| {
                let mut fingerprinter = comparison.fingerprinter(values.flatten());
                let checksum_columns = if values.is_some() { fingerprinter.checksum_columns() } else { &[] };
                let (columns, more_from) = ([key, checksum_columns, more].concat(), key.len() + checksum_columns.len());
                records.fill(|records| {
                    side.read(part, &columns, resources, |first, mut rows| {
                        let mut events =
                            describe(first as usize, &Rows::new(rows.columns.split_off(more_from), rows.len()))?;
                        let cells = Rows::new(rows.columns.split_off(key.len()), rows.len());
                        if values.is_some() {
                            events
                                .iter_mut()
                                .zip(condense(&fingerprinter.checksums_of(&cells)?))
                                .for_each(|(event, checksum)| event.checksum = checksum);
                        }
                        fingerprinter
                            .keys_of(&rows)?
                            .into_iter()
                            .zip(events)
                            .try_for_each(|(key, event)| records.add_by_key(record(key, event)))
                    })
                })
            })
        };
        let stamped = |first: usize, cells: &Rows| -> Result<Vec<Event>> {
            let (times, loads) = (system::integers_in(&cells.columns[0])?, system::integers_in(&cells.columns[1])?);
            let changes = cells.columns.get(2).map(system::changes_in).transpose()?;
            let kind = |row: usize| changes.as_ref().map_or(Kind::Echo, |changes| Kind::Stored(changes[row]));
            Ok((0..cells.len())
                .map(|row| Event {
                    time: Time(times[row]),
                    kind: kind(row),
                    row: first + row,
                    load: LoadId(loads[row] as u64),
                    checksum: 0,
                })
                .collect())
        };
        let width = comparison.key.len();
        add(
            stored,
            &comparison.key,
            Some(is_stored.then_some(added.checksum)),
            &[added.as_of, added.load_id, added.change],
            &stamped,
        )?;
        add(echoes, &(0..width).collect::<Vec<_>>(), None, &[width, width + 1], &stamped)?;
        if let Some(Incoming { record, events, absent }) = &self.arrival {
            let arriving = |row: usize, time: Time, kind| Event {
                time,
                kind,
                row: stored.rows() as usize + row,
                load: record.id,
                checksum: 0,
            };
            add(&events.rows, &comparison.key, Some(None), &[], &|first, cells| {
                let kind = |row| if events.is_delete.value(row) { Kind::Delete } else { Kind::Value };
                Ok((first..first + cells.len()).map(|row| arriving(row, events.times.of(row), kind(row))).collect())
            })?;
            if let (Some(absent), Some(as_of)) = (absent, record.as_of) {
                add(absent, &comparison.key, None, &[], &|_, cells| {
                    Ok(vec![arriving(0, as_of, Kind::Absent); cells.len()])
                })?;
            }
        }
        Ok(records)
    }

    fn rules(&self, history: &History, values: &SideRef) -> Result<Rules> {
        let (definition, resources) = (history.definition(), history.resources());
        let loads = || history.standing_loads().chain(self.arrival.iter().map(|arrival| arrival.record));
        let mut is_feed = vec![false; history.loads().len() + 2];
        loads().for_each(|load| is_feed[load.id.0 as usize] = load.mode != Mode::Snapshot);

        let (mut scopes, mut snapshots) = (HashMap::new(), Vec::new());
        for load in loads().filter(|load| load.mode == Mode::Snapshot && Some(load.id) != self.retired) {
            if let Some(sql) = load.scope.as_ref().filter(|sql| !scopes.contains_key(sql)) {
                scopes.insert(sql, in_scope(history, values, sql, self.predicates, true)?);
            }
            let scope = load.scope.as_ref().map(|sql| scopes[sql].clone());
            snapshots.extend(load.as_of.map(|time| Snapshot { time, load: load.id, scope }));
        }
        snapshots.sort_by_key(|snapshot| snapshot.time);

        let mut dated = Vec::new();
        for (number, column) in definition
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.role == Role::Compared && !column.gaps.is_empty())
        {
            let alone = Comparison { key: vec![number], ..definition.comparison() };
            let null = alone.fingerprinter(None).keys_of(&Rows::new(vec![Arc::new(NullArray::new(1))], 1))?[0];
            dated.push(DatedColumn { column: column.clone(), null, cells: alone.identities(values, resources)? });
        }
        Ok(Rules { snapshots, is_feed, retired: self.retired, dated })
    }

    fn refuse(&self, history: &History, values: &SideRef, clash: Clash) -> Result<Error> {
        let key = describe_key(values, &history.definition().key(), clash.row as u64)?;
        let [first, second] = clash.loads.map(|load| match &self.arrival {
            Some(arrival) if arrival.record.id == load => arrival.record.source.clone(),
            _ => format!("load {load}"),
        });
        let message = format!("{first} and {second} disagree about {key} at {}", clash.time);
        let hint = format!(
            "give the later one a later time, or take the other back with hashdiff undo --load {}",
            clash.loads[0]
        );
        Ok(Error::new(ErrorKind::Contradiction, message).with_hint(hint))
    }
}

impl Findings {
    fn add(&mut self, verdict: &Verdict, events: &[Event], arriving: Option<LoadId>) {
        verdict.added.iter().filter(|row| Some(row.load) == arriving).for_each(|row| self.counts.add(row.change));
        let latest_stored = events.iter().rfind(|event| matches!(event.kind, Kind::Stored(_)));
        let is_earlier =
            |row: &NewRow| Some(row.load) != arriving || latest_stored.is_some_and(|stored| row.time <= stored.time);
        self.restates |= verdict.added.iter().any(is_earlier);
        self.added += verdict.added.len() as u64;
        self.disagreements += u64::from(verdict.disagrees);
        self.news += verdict.news;
        self.repeats = self.repeats.max(verdict.repeats);
    }

    fn merge(mut self, other: Self) -> Self {
        self.counts += other.counts;
        self.restates |= other.restates;
        self.added += other.added;
        self.disagreements += other.disagreements;
        self.news += other.news;
        self.repeats = self.repeats.max(other.repeats);
        self.clash = self.clash.into_iter().chain(other.clash).min();
        self
    }
}

impl Plan {
    /// Writes the new rows and echoes, and writes again the files that lose rows.
    pub(super) fn apply(self, history: &mut History) -> Result<()> {
        let (appender, mut echoes) = (Appender::new(history)?, history.echoes()?);
        let (definition, values, echo_writer) = (history.definition(), &self.values, echoes.writer(&[])?);
        let comparison = definition.comparison();
        values.each_part("writing", history.resources(), |part| {
            let (records, mut fingerprinter) = (self.to_write.take_sorted(part)?, comparison.fingerprinter(None));
            let mut ids: Vec<u64> = records.iter().map(|record| record[0]).collect();
            ids.dedup();
            values.take(part, &values.all_columns(), &ids, |span, rows| {
                let ids = &ids[span];
                let records = &records[records.partition_point(|record| record[0] < ids[0])
                    ..records.partition_point(|record| record[0] <= ids[ids.len() - 1])];
                let (echoes, changes): (Vec<&[u64; 5]>, Vec<_>) = records.iter().partition(|record| record[3] == ECHO);
                let expand = |rows: &Rows, records: &[&[u64; 5]]| {
                    let positions = UInt32Array::from_iter_values(
                        records.iter().map(|record| ids.partition_point(|&id| id < record[0]) as u32),
                    );
                    let stamps: (Vec<i64>, Vec<i64>) =
                        records.iter().map(|record| (Time::from_word(record[1]).0, record[2] as i64)).unzip();
                    rows.take(&positions).map(|rows| (rows, stamps))
                };
                let (mut keys, (times, loads)) = expand(&rows.project(&comparison.key), &echoes)?;
                keys.columns.extend([Time::column(times), Arc::new(Int64Array::from(loads))]);
                echo_writer.write(&keys)?;

                let (mut rows, (times, loads)) = expand(&rows, &changes)?;
                let kinds = changes.iter().map(|record| Change::ALL[(record[3] % LIVE) as usize]);
                let columns = rows.columns.iter_mut().zip(&definition.columns);
                for (cells, column) in columns.filter(|(_, column)| !column.gaps.is_empty()) {
                    let is_gone = changes.iter().map(|record| column.is_dropped_at(Time::from_word(record[4])));
                    *cells = arrow::compute::nullif(cells, &is_gone.collect::<Vec<bool>>().into())?;
                }
                let (checksums, live) =
                    (fingerprinter.checksums(&rows)?, changes.iter().map(|record| record[3] & LIVE != 0).collect());
                appender.write_mixed(&Appender::stamp(rows, kinds, &checksums, times, loads), &live)
            })
        })?;
        echoes.extend(echo_writer.finish()?);
        history.set_echoes(&echoes);

        let untouched = !&self.touched;
        let stay = &untouched | &among(&self.touched, &self.kept);
        let live = &(&untouched & &history.liveness()?.rows) | &among(&self.touched, &self.kept_live);
        let losing = history.table.data.files_with(&!&stay);
        appender.copy_files(history, &history.table.data, &losing, &stay, &live)?;
        appender.finish(history, &live, &losing)?;
        history.table.state.restatements += u64::from(self.findings.restates || !losing.is_empty());
        Ok(())
    }
}
