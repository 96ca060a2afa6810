//! Puts each key's stored rows in time order, to derive what a history does not store.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use arrow::buffer::BooleanBuffer;
use hashdiff_core::diff::{Change, words};
use hashdiff_core::side::SideRef;
use hashdiff_core::spill::Buckets;
use hashdiff_core::{Result, Time, system};

use super::History;
use crate::bits::SharedBits;

/// A stored row's place in its key's timeline: the key's identity, its time, its id and its change.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a>(&'a [u64; 4]);

impl Entry<'_> {
    pub(crate) fn time(self) -> Time {
        Time::from_word(self.0[2])
    }

    pub(crate) fn row(self) -> usize {
        (self.0[3] >> 2) as usize
    }

    pub(crate) fn change(self) -> Change {
        Change::ALL[(self.0[3] & 3) as usize]
    }
}

/// Calls `each` with every key's entries in time order, and returns all that it adds to its list.
/// `rows` has the history's columns.
pub(crate) fn each_key<T: Send>(
    history: &History,
    rows: &SideRef,
    each: impl Fn(&[Entry<'_>], &mut Vec<T>) + Sync,
) -> Result<Vec<Vec<T>>> {
    let (resources, comparison, added) =
        (history.resources(), history.definition().comparison(), history.system_columns());
    let entries = Buckets::<4>::by_key(rows.rows(), resources);
    let columns = [&comparison.key[..], &[added.as_of, added.change]].concat();
    rows.each_part("ordering", resources, |part| {
        let mut fingerprinter = comparison.fingerprinter(None);
        entries.fill(|entries| {
            rows.read(part, &columns, resources, |first, mut keys| {
                let added = keys.columns.split_off(comparison.key.len());
                let (times, changes) = (system::integers_in(&added[0])?, system::changes_in(&added[1])?);
                for (row, [high, low]) in fingerprinter.keys_of(&keys)?.into_iter().map(words).enumerate() {
                    entries.add_by_key([
                        high,
                        low,
                        Time(times[row]).to_word(),
                        (first + row as u64) << 2 | changes[row] as u64,
                    ])?;
                }
                Ok(())
            })
        })
    })?;
    resources.run(entries.count(), |bucket| {
        let (records, mut found) = (entries.take_sorted(bucket)?, Vec::new());
        let entries: Vec<Entry<'_>> = records.iter().map(Entry).collect();
        entries.chunk_by(|a, b| a.0[..2] == b.0[..2]).for_each(|timeline| each(timeline, &mut found));
        Ok(found)
    })
}

/// A bit for each of `rows`: whether it was live once every change up to `time` had happened.
pub(crate) fn live_at(history: &History, rows: &SideRef, time: Time) -> Result<BooleanBuffer> {
    let live = SharedBits::new(rows.rows());
    each_key::<()>(history, rows, |timeline, _| {
        let latest = timeline.iter().rfind(|entry| entry.time() <= time);
        latest.iter().filter(|entry| entry.change() != Change::Delete).for_each(|entry| live.set(entry.row()));
    })?;
    Ok(live.finish())
}

/// For each of `rows`, the time of its key's next row, or [`Time::MAX`].
pub(crate) fn ends(history: &History, rows: &SideRef) -> Result<Vec<i64>> {
    let ends: Vec<AtomicI64> = (0..rows.rows()).map(|_| AtomicI64::new(Time::MAX.0)).collect();
    each_key::<()>(history, rows, |timeline, _| {
        timeline.windows(2).for_each(|pair| ends[pair[0].row()].store(pair[1].time().0, Relaxed));
    })?;
    Ok(ends.into_iter().map(AtomicI64::into_inner).collect())
}
