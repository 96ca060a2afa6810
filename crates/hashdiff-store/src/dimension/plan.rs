//! Works out an integration without writing it: gathers fingerprints by key, folds them, and sorts the edits by part.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field};
use hashdiff_core::diff::{Change, condense, words};
use hashdiff_core::side::{Rows, SideRef, bind, chain, with_constants};
use hashdiff_core::spill::Buckets;
use hashdiff_core::{Resources, Result, Time, system};
use parking_lot::Mutex;

use super::definition::{Columns, DimensionDefinition};
use super::feed::Feed;
use super::fold::{Action, Edit, Entry, FIRST_PREVIOUS, Fold, Key, Rules, is_settled};
use super::hashes::{self, Probe};
use super::validity::{ends_in, flags_in};

/// What is folded.
pub(super) struct Inputs<'a> {
    pub(super) definition: &'a DimensionDefinition,
    pub(super) columns: &'a Columns,
    /// The stored versions that the changes could affect, with those columns.
    pub(super) stored: SideRef,
    /// Those of them that the fold needs, unless it takes all. Folding a key that has no changes leaves it as it is.
    pub(super) affected: Option<BooleanBuffer>,
    /// How they spell an open end.
    pub(super) stored_open_end: Option<Time>,
    /// Whether they were stored under a definition that no longer holds.
    pub(super) rewrites: bool,
    pub(super) feed: &'a Feed,
    pub(super) resources: &'a Resources,
}

/// What the fold found in one part.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// Its edits, by action.
    pub(super) actions: [u64; 4],
    /// Its settled rows, before the edits and after.
    pub(super) settled_before: u64,
    pub(super) settled_change: i64,
}

impl Tally {
    pub(super) fn edits(&self) -> u64 {
        self.actions.iter().sum()
    }

    pub(super) fn settled_after(&self) -> u64 {
        self.settled_before.saturating_add_signed(self.settled_change)
    }
}

/// The edits that bring a dimension up to date.
pub(super) struct Plan<'a> {
    pub(super) inputs: Inputs<'a>,
    /// The stored versions and then the changes, with the dimension's columns.
    pub(super) values: SideRef,
    /// For each of its parts.
    pub(super) tallies: Vec<Tally>,
    /// For each group of columns, the rows that are its donors.
    pub(super) donors: Vec<BooleanBuffer>,
    /// The earliest time at which versions differ from what they were.
    pub(super) earliest: Option<Time>,
    edits: Buckets<4>,
    donations: Buckets<3>,
}

/// Records that start with a key's identity, a time, and a row with its flags. All sort into one order.
struct Gathered {
    /// Then a version's end.
    entries: Buckets<5>,
    /// Then a hash.
    hashes: Vec<Buckets<6>>,
    settled: Vec<u64>,
}

const IS_DELETED: u64 = 1;
const IS_STORED: u64 = 2;

fn entry(record: &[u64; 5]) -> Entry {
    Entry {
        row: record[3] >> 2,
        time: Time::from_word(record[2]),
        end: (record[3] & IS_STORED != 0).then_some(Time(record[4] as i64)),
        is_deleted: record[3] & IS_DELETED != 0,
    }
}

impl Edit {
    fn pack(&self) -> [u64; 4] {
        let flags = [self.action as u8, self.change as u8, self.is_deleted.into(), self.was_settled.into()];
        [self.row, self.from.0 as u64, self.to.0 as u64, u32::from_le_bytes(flags).into()]
    }

    fn unpack([row, from, to, flags]: [u64; 4]) -> Self {
        let [action, change, is_deleted, was_settled] = (flags as u32).to_le_bytes();
        Self {
            row,
            from: Time(from as i64),
            to: Time(to as i64),
            is_deleted: is_deleted != 0,
            was_settled: was_settled != 0,
            action: Action::ALL[usize::from(action)],
            change: Change::ALL[usize::from(change)],
        }
    }
}

impl<'a> Inputs<'a> {
    pub(super) fn plan(self) -> Result<Plan<'a>> {
        let (values, (probes, hashes)) =
            (self.values()?, hashes::choose(self.definition, self.columns, self.feed, self.rewrites)?);
        let gathered = self.gather(&values, &probes)?;
        let rules = Rules {
            restates: self.feed.restates,
            amends_all: self.rewrites,
            deletes_have_values: self.feed.is_history,
            deletes: self.definition.deletes,
            open_start: self.definition.open_start,
            hashes,
            previous_offset: values.rows(),
        };
        self.fold(values, gathered, &rules)
    }

    /// A change has no added columns, except that it is hashed as a live version is.
    fn values(&self) -> Result<SideRef> {
        let Self { columns, feed, .. } = self;
        let live: ArrayRef = Arc::new(BooleanArray::from(vec![false]));
        let changes = with_constants(feed.rows.clone(), vec![(Field::new("", DataType::Boolean, true).into(), live)]);
        let mut from: Vec<_> = columns.kept.iter().copied().map(Some).collect();
        from.resize(columns.schema.fields().len(), None);
        from[columns.added.is_deleted] = Some(feed.rows.schema().fields().len());
        let changes = bind(changes, columns.schema.clone(), &from)?;
        Ok(chain(self.stored.name(), columns.schema.clone(), vec![self.stored.clone(), changes]))
    }

    fn gather(&self, values: &SideRef, probes: &[Probe]) -> Result<Gathered> {
        let Self { stored, feed, resources, .. } = self;
        let (comparison, added) = (self.definition.comparison(self.columns), self.columns.added);
        let count = self.folded_rows();
        let entries = Buckets::<5>::by_key(count, resources);
        let hashes: Vec<_> = probes.iter().map(|_| Buckets::<6>::new(entries.count(), count, resources)).collect();
        let add = |part: usize, records: Vec<[u64; 5]>| {
            entries.fill(|entries| records.iter().try_for_each(|&record| entries.add_by_key(record)))?;
            add_hashes(values, part, part < stored.parts().len(), &records, probes, &hashes)
        };

        let mut read: Vec<usize> = comparison.key.iter().map(|&column| self.columns.kept[column]).collect();
        read.extend([feed.as_of, feed.change]);
        feed.rows.each_part("reading", resources, |part| {
            let mut fingerprinter = comparison.fingerprinter(None);
            let mut records = Vec::with_capacity(feed.rows.parts().rows_in(part));
            feed.rows.read(part, &read, resources, |first, mut cells| {
                let stamps = cells.columns.split_off(comparison.key.len());
                let (times, changes) = (system::integers_in(&stamps[0])?, system::changes_in(&stamps[1])?);
                let keys = fingerprinter.keys_of(&cells)?;
                records.extend(keys.into_iter().map(words).enumerate().map(|(at, [high, low])| {
                    let row = (stored.rows() + first + at as u64) << 2 | u64::from(changes[at] == Change::Delete);
                    [high, low, Time(times[at]).to_word(), row, 0]
                }));
                Ok(())
            })?;
            add(stored.parts().len() + part, records)
        })?;

        let read = [&comparison.key[..], &[added.valid_from, added.valid_to, added.is_deleted]].concat();
        let settled = stored.each_part("reading", resources, |part| {
            let rows = stored.parts().range(part);
            let ids: Vec<u64> = match &self.affected {
                Some(bits) => stored.parts().slice(part, bits).set_indices().map(|at| rows.start + at as u64).collect(),
                None => rows.collect(),
            };
            let (mut fingerprinter, mut records) = (comparison.fingerprinter(None), Vec::with_capacity(ids.len()));
            stored.take(part, &read, &ids, |span, mut cells| {
                resources.check_cancelled()?;
                let validity = cells.columns.split_off(comparison.key.len());
                let (from, to) = (system::integers_in(&validity[0])?, ends_in(&validity[1], self.stored_open_end)?);
                let (is_deleted, keys) = (flags_in(&validity[2])?, fingerprinter.keys_of(&cells)?);
                records.extend(ids[span].iter().enumerate().map(|(at, id)| {
                    let ([high, low], row) = (words(keys[at]), id << 2 | IS_STORED);
                    [high, low, Time(from[at]).to_word(), row | u64::from(is_deleted.value(at)), to[at] as u64]
                }));
                Ok(())
            })?;
            add(part, records)?;
            self.count_settled(part)
        })?;
        Ok(Gathered { entries, hashes, settled })
    }

    fn folded_rows(&self) -> u64 {
        self.affected.as_ref().map_or(self.stored.rows(), |bits| bits.count_set_bits() as u64) + self.feed.rows.rows()
    }

    fn count_settled(&self, part: usize) -> Result<u64> {
        let (added, mut settled) = (self.columns.added, 0);
        self.stored.read(part, &[added.valid_from, added.valid_to], self.resources, |_, cells| {
            let (from, to) =
                (system::integers_in(&cells.columns[0])?, ends_in(&cells.columns[1], self.stored_open_end)?);
            settled += from.iter().zip(&to).filter(|&(&from, &to)| is_settled(Time(from), Time(to))).count() as u64;
            Ok(())
        })?;
        Ok(settled)
    }

    fn fold(self, values: SideRef, gathered: Gathered, rules: &Rules) -> Result<Plan<'a>> {
        let (parts, resources, groups) = (values.parts(), self.resources, FIRST_PREVIOUS + self.columns.type3.len());
        let edits = Buckets::new(parts.len(), self.folded_rows(), resources);
        let donations = Buckets::new(parts.len(), self.folded_rows(), resources);
        let mut tallies = vec![Tally::default(); parts.len()];
        tallies.iter_mut().zip(gathered.settled).for_each(|(tally, settled)| tally.settled_before = settled);
        let found = Mutex::new((tallies, (0..groups).map(|_| BooleanBufferBuilder::new(0)).collect::<Vec<_>>()));

        let earliest = resources.run(gathered.entries.count(), |bucket| {
            let records = gathered.entries.take_sorted(bucket)?;
            let hash = |record: [u64; 6]| u128::from(record[4]) << 64 | u128::from(record[5]);
            let hashes =
                gathered.hashes.iter().map(|hashes| Ok(hashes.take_sorted(bucket)?.into_iter().map(hash).collect()));
            let hashes: Vec<Vec<u128>> = hashes.collect::<Result<_>>()?;
            let (mut fold, mut entries, mut own_hashes, mut start) = (Fold::new(rules), Vec::new(), Vec::new(), 0);
            let (mut tallies, mut donated) = (vec![Tally::default(); parts.len()], Vec::new());
            edits.fill(|edits| {
                for same_key in records.chunk_by(|a, b| a[..2] == b[..2]) {
                    entries.clear();
                    entries.extend(same_key.iter().map(entry));
                    own_hashes.clear();
                    own_hashes.extend(hashes.iter().map(|hashes| &hashes[start..start + same_key.len()]));
                    start += same_key.len();
                    fold.run(Key { entries: &entries, hashes: &own_hashes });
                    donated.append(&mut fold.donations);
                    for edit in &fold.edits {
                        let part = parts.part_of(edit.row);
                        tallies[part].actions[edit.action as usize] += 1;
                        tallies[part].settled_change +=
                            i64::from(is_settled(edit.from, edit.to)) - i64::from(edit.was_settled);
                        edits.add(part, edit.pack())?;
                    }
                }
                Ok(())
            })?;
            donations.fill(|donations| {
                donated.iter().try_for_each(|&record| donations.add(parts.part_of(record[0]), record))
            })?;
            let (totals, donors) = &mut *found.lock();
            for (total, tally) in totals.iter_mut().zip(tallies) {
                total.actions = std::array::from_fn(|action| total.actions[action] + tally.actions[action]);
                total.settled_change += tally.settled_change;
            }
            for [_, group, donor] in donated {
                let donors = &mut donors[group as usize];
                donors.resize(values.rows() as usize * if group < FIRST_PREVIOUS as u64 { 1 } else { 2 });
                donors.set_bit(donor as usize, true);
            }
            Ok(fold.earliest)
        })?;
        let (tallies, donors) = found.into_inner();
        let donors = donors.into_iter().map(|mut donors| donors.finish()).collect();
        let earliest = earliest.into_iter().min().filter(|&time| time != Time::MAX);
        Ok(Plan { inputs: self, values, tallies, donors, earliest, edits, donations })
    }
}

/// Hashes the rows of a part that `records` stand for.
fn add_hashes(
    values: &SideRef,
    part: usize,
    are_versions: bool,
    records: &[[u64; 5]],
    probes: &[Probe],
    buckets: &[Buckets<6>],
) -> Result<()> {
    let mut readers: Vec<_> = probes.iter().map(|probe| probe.reader(are_versions)).collect();
    let mut read: Vec<usize> = readers.iter().flatten().flat_map(|(_, columns)| columns.iter().copied()).collect();
    read.sort_unstable();
    read.dedup();
    let mut hashes = vec![Vec::new(); probes.len()];
    if !read.is_empty() {
        let ids: Vec<u64> = records.iter().map(|record| entry(record).row).collect();
        values.take(part, &read, &ids, |_, rows: Rows| {
            for (reader, hashes) in readers.iter_mut().zip(&mut hashes) {
                let Some((fingerprinter, columns)) = reader else { continue };
                let places: Vec<usize> =
                    columns.iter().map(|column| read.partition_point(|other| other < column)).collect();
                hashes.extend(condense(&fingerprinter.checksums_of(&rows.project(&places))?));
            }
            Ok(())
        })?;
    }
    buckets.iter().zip(hashes).try_for_each(|(buckets, hashes)| {
        let mut hashed = records.iter().zip(hashes.into_iter().chain(std::iter::repeat(0)).map(words));
        buckets.fill(|buckets| hashed.try_for_each(|(&[a, b, c, d, _], [e, f])| buckets.add_by_key([a, b, c, d, e, f])))
    })
}

impl Plan<'_> {
    /// The number of edits of each action.
    pub(super) fn actions(&self) -> [u64; 4] {
        std::array::from_fn(|action| self.tallies.iter().map(|tally| tally.actions[action]).sum())
    }

    /// Removes a part's edits and donations, and returns them in the order of their rows.
    pub(super) fn take(&self, part: usize) -> Result<(Vec<Edit>, Vec<[u64; 3]>)> {
        let edits = self.edits.take_sorted(part)?.into_iter().map(Edit::unpack).collect();
        Ok((edits, self.donations.take_sorted(part)?))
    }
}
