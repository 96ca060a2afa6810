//! The fold: from one key's stored versions and its changes, to the edits that make the versions right.
//!
//! It sees only times and hashes. Stored rows are never removed, so every edit belongs to one row: a stored one
//! that is altered in place, or a change that becomes a version. Cells that a row must take from another are
//! named by that row, its *donor*.

use hashdiff_core::Time;
use hashdiff_core::definition::Column;
use hashdiff_core::diff::Change;

use super::Deletes;
use super::validity::OPEN;

/// A stored version, or a change.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) row: u64,
    /// When the version began, or the change took effect.
    pub(super) time: Time,
    /// When the version ends. A change has no end.
    pub(super) end: Option<Time>,
    pub(super) is_deleted: bool,
}

impl Entry {
    fn is_retracted(&self) -> bool {
        self.end == Some(self.time)
    }
}

/// Whether a version is closed and not of zero length, so that only a restatement or an overwrite can alter it.
pub(super) fn is_settled(from: Time, to: Time) -> bool {
    to != OPEN && to != from
}

/// What is done to a row of the dimension, as `_action` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Open,
    Close,
    Amend,
    Retract,
}

impl Action {
    pub(super) const ALL: [Self; 4] = [Self::Open, Self::Close, Self::Amend, Self::Retract];

    pub(super) fn name(self) -> &'static str {
        ["open", "close", "amend", "retract"][self as usize]
    }
}

/// A row's validity from now on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edit {
    pub(super) row: u64,
    pub(super) from: Time,
    pub(super) to: Time,
    pub(super) is_deleted: bool,
    pub(super) was_settled: bool,
    pub(super) action: Action,
    pub(super) change: Change,
}

/// The groups of columns that have donors. Each `COL_previous` is one more.
pub(super) const VERSIONED: usize = 0;
pub(super) const OVERWRITTEN: usize = 1;
pub(super) const FIRST_PREVIOUS: usize = 2;

/// Which hash of a row is which. One that a case has no use for is not made.
#[derive(Default)]
pub(super) struct HashPlaces {
    /// Of the type 2 columns that were never dropped. Without it, every change opens a version.
    pub(super) tracked: Option<usize>,
    /// Of each type 2 column that was dropped at some time.
    pub(super) dated: Vec<(Column, usize)>,
    /// Of the cells as they are spelled, in each of these groups.
    pub(super) versioned: Option<usize>,
    pub(super) overwritten: Option<usize>,
    pub(super) type3: Vec<Type3Hashes>,
}

pub(super) struct Type3Hashes {
    /// Of the value as it is compared.
    pub(super) value: usize,
    /// Of the spelling of a change's value, or of a version's previous one.
    pub(super) spelling: usize,
    /// The spelling's hash when it is NULL.
    pub(super) null: u128,
}

pub(super) struct Rules {
    /// Whether the changes are all that there have been, and not only those after the stored versions.
    pub(super) restates: bool,
    /// Whether every stored row is written differently, so that each counts as amended.
    pub(super) amends_all: bool,
    /// Whether a delete holds its key's last values.
    pub(super) deletes_have_values: bool,
    pub(super) deletes: Deletes,
    pub(super) open_start: Option<Time>,
    pub(super) hashes: HashPlaces,
    /// What is added to a donor's row to mean its `COL_previous` and not its `COL`.
    pub(super) previous_offset: u64,
}

/// A version as it should be. The numbers are places among the key's entries.
struct Version {
    from: Time,
    to: Time,
    is_deleted: bool,
    opener: usize,
    values: usize,
    opened_by: Change,
    ended_by: Change,
    stored: Option<usize>,
}

/// Where the previous value of a type 3 column is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Previous {
    ValueOf(usize),
    PreviousOf(usize),
}

/// Folds one key after another.
pub(super) struct Fold<'a> {
    rules: &'a Rules,
    timeline: Vec<Version>,
    /// The entry with the key's latest values.
    latest: Option<usize>,
    previous: Vec<Previous>,
    /// For each entry, the version that it holds.
    holds: Vec<Option<usize>>,
    pub(super) edits: Vec<Edit>,
    /// A row, a group of its columns, and their donor.
    pub(super) donations: Vec<[u64; 3]>,
    /// The earliest time at which any key so far has other versions than it had.
    pub(super) earliest: Time,
}

/// A key's entries in time order, and for each kind of hash, theirs.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub(super) entries: &'a [Entry],
    pub(super) hashes: &'a [&'a [u128]],
}

impl Key<'_> {
    fn differ(self, hash: usize, a: usize, b: usize) -> bool {
        self.hashes[hash][a] != self.hashes[hash][b]
    }
}

impl<'a> Fold<'a> {
    pub(super) fn new(rules: &'a Rules) -> Self {
        Self {
            rules,
            timeline: Vec::new(),
            latest: None,
            previous: Vec::new(),
            holds: Vec::new(),
            edits: Vec::new(),
            donations: Vec::new(),
            earliest: Time::MAX,
        }
    }

    /// Leaves the key's edits in `edits` and `donations`.
    pub(super) fn run(&mut self, key: Key<'_>) {
        self.timeline.clear();
        self.edits.clear();
        self.donations.clear();
        self.latest = None;
        if !self.rules.restates {
            self.resume(key);
        }
        (0..key.entries.len()).filter(|&at| key.entries[at].end.is_none()).for_each(|at| self.apply(key, at));
        self.match_stored(key);
        (0..key.entries.len()).for_each(|at| self.edit(key, at));
    }

    /// Takes the stored versions as the outcome of all earlier changes.
    fn resume(&mut self, key: Key<'_>) {
        for (at, entry) in key.entries.iter().enumerate().filter(|(_, entry)| !entry.is_retracted()) {
            let Some(to) = entry.end else { continue };
            self.timeline.push(Version { to, ..Version::new(entry.time, at, entry.is_deleted, Change::Update) });
            self.start_values(at);
        }
    }

    fn start_values(&mut self, at: usize) {
        self.latest = Some(at);
        self.previous.clear();
        self.previous.resize(self.rules.hashes.type3.len(), Previous::PreviousOf(at));
    }

    fn apply(&mut self, key: Key<'_>, at: usize) {
        let (rules, Entry { time, is_deleted, .. }) = (self.rules, key.entries[at]);
        let live = self.timeline.last().filter(|last| last.to == OPEN && !last.is_deleted).map(|live| live.values);
        if !is_deleted {
            self.overwrite(key, at);
        }
        let change = match live {
            None if is_deleted => return,
            None => Change::Insert,
            Some(_) if is_deleted => Change::Delete,
            Some(live) if self.opens_version(key, live, at) => Change::Update,
            Some(_) => return,
        };
        let mut version = Version::new(time, at, is_deleted, change);
        match self.timeline.last_mut() {
            Some(open) if open.to == OPEN => (open.to, open.ended_by) = (time, change),
            Some(_) => {}
            None => version.from = rules.open_start.map_or(time, |start| start.min(time)),
        }
        version.values = live.filter(|_| is_deleted && !rules.deletes_have_values).unwrap_or(at);
        if !is_deleted || rules.deletes == Deletes::Flag {
            self.timeline.push(version);
        }
    }

    fn overwrite(&mut self, key: Key<'_>, at: usize) {
        let Some(before) = self.latest.replace(at) else { return self.start_values(at) };
        for (previous, hashes) in self.previous.iter_mut().zip(&self.rules.hashes.type3) {
            if key.differ(hashes.value, before, at) {
                *previous = Previous::ValueOf(before);
            }
        }
    }

    fn opens_version(&self, key: Key<'_>, live: usize, at: usize) -> bool {
        let HashPlaces { tracked, dated, .. } = &self.rules.hashes;
        let mut present = dated.iter().filter(|(column, _)| !column.is_dropped_at(key.entries[at].time));
        tracked.is_none_or(|hash| key.differ(hash, live, at)) || present.any(|&(_, hash)| key.differ(hash, live, at))
    }

    /// A version keeps the stored row that begins when it does, or else takes back one that was retracted there.
    fn match_stored(&mut self, key: Key<'_>) {
        self.holds.clear();
        self.holds.resize(key.entries.len(), None);
        for retracted in [false, true] {
            for (at, entry) in key.entries.iter().enumerate() {
                if entry.end.is_some()
                    && entry.is_retracted() == retracted
                    && let Ok(version) = self.timeline.binary_search_by_key(&entry.time, |version| version.from)
                {
                    self.timeline[version].stored.get_or_insert(at);
                }
            }
        }
        for (number, version) in self.timeline.iter().enumerate() {
            self.holds[version.stored.unwrap_or(version.opener)] = Some(number);
        }
    }

    fn edit(&mut self, key: Key<'_>, at: usize) {
        let (entry, version) = (key.entries[at], self.holds[at].map(|version| &self.timeline[version]));
        let mut edit = Edit {
            row: entry.row,
            from: entry.time,
            to: entry.time,
            is_deleted: entry.is_deleted,
            was_settled: entry.end.is_some_and(|end| is_settled(entry.time, end)),
            action: Action::Amend,
            change: Change::Update,
        };
        let (mut since, donated) = (Time::MAX, self.donations.len());
        match version {
            None if entry.end.is_none() => return,
            None => {}
            Some(version) => {
                (edit.from, edit.to, edit.is_deleted) = (version.from, version.to, version.is_deleted);
                let is_spelled_otherwise =
                    || self.rules.hashes.versioned.is_none_or(|hash| key.differ(hash, at, version.values));
                if version.values != at && (version.is_deleted != entry.is_deleted || is_spelled_otherwise()) {
                    self.donations.push([entry.row, VERSIONED as u64, key.entries[version.values].row]);
                    since = entry.time;
                }
            }
        }
        let changes = version.map(|version| (version.opened_by, version.ended_by));
        self.take_latest_values(key, at);
        let is_amended = self.rules.amends_all || self.donations.len() > donated;
        match (entry.end, changes) {
            (None, Some((opened_by, _))) => (edit.action, edit.change, since) = (Action::Open, opened_by, entry.time),
            (Some(end), _) if end != edit.to => {
                since = since.min(end).min(edit.to);
                match changes {
                    None => (edit.action, edit.change) = (Action::Retract, Change::Delete),
                    Some((_, ended_by)) if end == OPEN && !is_amended => {
                        (edit.action, edit.change) = (Action::Close, ended_by);
                    }
                    Some(_) => {}
                }
            }
            _ if is_amended => {}
            _ => return,
        }
        self.earliest = self.earliest.min(since);
        self.edits.push(edit);
    }

    /// Names donors for the type 1 and type 3 cells of a row that does not have the key's latest.
    fn take_latest_values(&mut self, key: Key<'_>, at: usize) {
        let (Some(latest), Some(overwritten)) = (self.latest, self.rules.hashes.overwritten) else { return };
        let (row, is_stored) = (|at: usize| key.entries[at].row, |at: usize| key.entries[at].end.is_some());
        if key.differ(overwritten, at, latest) {
            self.donations.push([row(at), OVERWRITTEN as u64, row(latest)]);
        }
        for (nth, (&previous, hashes)) in self.previous.iter().zip(&self.rules.hashes.type3).enumerate() {
            let spellings = key.hashes[hashes.spelling];
            let spelling = |previous| match previous {
                Previous::PreviousOf(at) => Some(if is_stored(at) { spellings[at] } else { hashes.null }),
                Previous::ValueOf(at) => (!is_stored(at)).then_some(spellings[at]),
            };
            let donor = match previous {
                Previous::ValueOf(at) => row(at),
                Previous::PreviousOf(at) => row(at) + self.rules.previous_offset,
            };
            if spelling(previous) != spelling(Previous::PreviousOf(at)) {
                self.donations.push([row(at), (FIRST_PREVIOUS + nth) as u64, donor]);
            }
        }
    }
}

impl Version {
    fn new(from: Time, opener: usize, is_deleted: bool, opened_by: Change) -> Self {
        Self { from, to: OPEN, is_deleted, opener, values: opener, opened_by, ended_by: Change::Update, stored: None }
    }
}
