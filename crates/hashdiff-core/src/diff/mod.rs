//! The full outer join of two sides on their keys.
//!
//! ```text
//! Side ──fingerprint──▶ (key, checksum, row id) ──match──▶ insert | update | delete ──▶ sink
//! ```
//!
//! `ascending` merges sides that are sorted by an integer key. `hold_old` and `hold_new` match while they read, with one
//! side's keys in memory. `bucketed` needs little memory, and also compares keyless rows. `in_step` compares the values
//! where two plain sides keep one order. `pairing` fetches the old values of updated rows.

mod ascending;
pub mod bucketed;
mod changes;
mod comparison;
mod duplicates;
mod hold_new;
mod hold_old;
mod in_step;
mod key_set;
mod key_table;
mod keys;
mod matcher;
mod pairing;
mod runs;
mod settled;
mod shape;
mod shared;
mod slots;
mod stored_checksums;

use std::cell::LazyCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::buffer::BooleanBuffer;

pub use changes::{Changes, Counts, NO_ROW, Version};
pub use comparison::{Comparison, Fingerprinter, condense, secret_seed, words};
pub use duplicates::{Repeats, check_unique, describe_key};
pub use key_set::KeySet;
pub use settled::KnownPart;
pub use shape::{Emit, Shape};

use self::key_table::{KeyTable, KeyTableBuilder, MISSING};
use crate::side::SideRef;
pub use crate::system::Change;
use crate::{Resources, Result};

/// Receives changes on the worker threads, in no particular order.
pub type Sink<'a> = &'a (dyn Fn(Changes) -> Result<()> + Sync);

/// One side of a diff. Its leading columns are those of the [`Comparison`].
#[derive(Clone, Debug)]
pub struct Input {
    /// The rows.
    pub side: SideRef,
    /// The column that already holds each row's checksum, made under the same comparison.
    pub checksums: Option<usize>,
}

impl From<SideRef> for Input {
    fn from(side: SideRef) -> Self {
        Self { side, checksums: None }
    }
}

/// What to compare, and how.
#[derive(Clone, Debug)]
pub struct Diff {
    /// The earlier state.
    pub old: Input,
    /// The later state.
    pub new: Input,
    /// The key and the compared columns.
    pub comparison: Comparison,
    /// Decide by the values themselves, and not by their checksums.
    pub exact: bool,
    /// Give each update its old values too.
    pub with_before: bool,
    /// The rows of `old` that count as deleted if `new` lacks their key. `None` is all of them.
    pub deletable: Option<BooleanBuffer>,
    /// Parts whose rows are all in `old` as they stand, from [`Outcome::known_parts`] of the diff that led to
    /// it. `None` also saves looking for such parts in `new`.
    pub known_parts: Option<Vec<KnownPart>>,
}

/// What a diff found, and what it took.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Rows by kind of change.
    pub counts: Counts,
    /// Parts of `new` that are likely to come again byte for byte.
    pub known_parts: Vec<KnownPart>,
    /// Rows whose values were not decoded, because their part's bytes had been seen before.
    pub skipped_rows: u64,
    /// Bytes written to temporary files.
    pub spilled_bytes: u64,
}

impl Diff {
    /// A diff by checksum in which any row may be deleted.
    pub fn new(old: impl Into<Input>, new: impl Into<Input>, comparison: Comparison) -> Self {
        Self {
            old: old.into(),
            new: new.into(),
            comparison,
            exact: false,
            with_before: false,
            deletable: None,
            known_parts: None,
        }
    }

    /// Sends every change to `sink`. An error may come after some have been sent, and voids them.
    pub fn run(&self, resources: &Resources, sink: Sink<'_>) -> Result<Outcome> {
        let tally: [AtomicU64; 3] = Default::default();
        let counting = |changes: Changes| {
            let mut counts = [0; 3];
            changes.kinds().for_each(|kind| counts[kind as usize] += 1);
            for (total, count) in tally.iter().zip(counts) {
                total.fetch_add(count, Relaxed);
            }
            if changes.is_empty() { Ok(()) } else { sink(changes) }
        };
        let outcome = if self.exact || self.with_before {
            let pairing = pairing::Pairing::new(self, resources, &counting);
            self.find(resources, &|changes| pairing.add(changes)).and_then(|outcome| pairing.finish().map(|()| outcome))
        } else {
            self.find(resources, &counting)
        };
        // A source that changed under us explains any other failure, so it is reported first.
        self.old.side.check_unchanged()?;
        self.new.side.check_unchanged()?;
        let [inserted, updated, deleted] = tally.map(AtomicU64::into_inner);
        let outcome = outcome?;
        Ok(Outcome {
            counts: Counts { inserted, updated, deleted, unchanged: self.new.side.rows() - inserted - updated },
            ..outcome
        })
    }

    fn find(&self, resources: &Resources, sink: Sink<'_>) -> Result<Outcome> {
        if let Some(cluster) = resources.cluster() {
            return cluster.changes(self, resources, sink).map(|()| Outcome::default());
        }
        let (old, new) = (&self.old.side, &self.new.side);
        if old.rows() == 0 && ascending::ascends(new, &self.comparison, resources)? {
            return hold_old::run(self, true, resources, sink);
        }
        let holds_old = self.old.checksums.is_some() || old.rows() == 0;
        // Finding twins reads their bytes, so only a path that skips them does it, and only once.
        let found = LazyCell::new(|| settled::twins(self, resources));
        let twins = || found.as_deref().map_err(Clone::clone);
        if !holds_old && let Some(outcome) = ascending::run(self, twins, resources, sink)? {
            return Ok(outcome);
        }
        let (memory, (held, probing)) = (resources.reservation(), if holds_old { (old, new) } else { (new, old) });
        match matcher::memory_needed(self, held, probing).is_some_and(|bytes| memory.try_grow(bytes)) {
            true if holds_old => hold_old::run(self, false, resources, sink),
            true => hold_new::run(self, twins()?, resources, sink),
            false => bucketed::run(self, resources, sink),
        }
    }

    fn is_deletable(&self, old_id: u64) -> bool {
        self.deletable.as_ref().is_none_or(|deletable| deletable.value(old_id as usize))
    }

    /// Those of some updates, given with their old values, that count as changes.
    fn really_changed(&self, changes: Changes) -> Result<Changes> {
        let (Some(before), after) = (&changes.before, &changes.values) else { return Ok(changes) };
        if !self.exact {
            let differs = |row| before.checksums.value(row) != after.checksums.value(row);
            return changes.filter(&BooleanBuffer::collect_bool(changes.len(), differs));
        }
        let mut differs = BooleanBuffer::new_unset(changes.len());
        for column in self.comparison.key_and_values() {
            differs = &differs | &self.comparison.differing(column, &before.rows, &after.rows)?;
        }
        changes.filter(&differs)
    }

    /// The error for a repeated key, once one is known to exist. It does not depend on which was seen first.
    fn refuse_duplicates(&self, resources: &Resources) -> crate::Error {
        let checks =
            [&self.old, &self.new].into_iter().map(|input| check_unique(&input.side, &self.comparison, resources));
        let unexplained =
            || crate::Error::new(crate::ErrorKind::Internal, "a key was matched twice but is not repeated");
        checks.filter_map(Result::err).next().unwrap_or_else(unexplained)
    }

    /// Sends the rows of a part of `old` that have these ascending ids, as deletes.
    fn send_deletes(&self, part: usize, ids: &[u64], sink: Sink<'_>) -> Result<()> {
        bucketed::fetch(&self.old, &self.comparison, part, ids, |span, values| {
            sink(Changes::deletes(values, ids[span].to_vec()))
        })
    }
}
