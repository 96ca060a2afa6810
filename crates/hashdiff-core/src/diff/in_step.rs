//! Walks two sides together when their common keys are in the same order, comparing the values themselves.
//!
//! That costs less than hashing both, needs no memory for checksums, and has an update's old values at hand.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow::array::UInt32Array;

use super::runs::{ColumnComparer, Run};
use super::{Changes, Diff, Fingerprinter, NO_ROW, Sink, Version};
use crate::side::{Parts, Rows, Scan, SideRef, bitmap};
use crate::{Error, ErrorKind, Resources, Result};

/// Rows of both sides, such that no key of one is elsewhere in the other.
pub(super) struct Stretch {
    old: Range<u64>,
    new: Range<u64>,
}

/// How the rows of one key find each other.
#[derive(Clone, Copy)]
pub(super) enum Order<'a> {
    /// The identities of both sides ascend.
    Ascending,
    /// For each new row, one more than the id of the old row with its key, or 0.
    Partners(&'a [AtomicU32]),
}

pub(super) struct Walk<'a> {
    pub(super) diff: &'a Diff,
    pub(super) order: Order<'a>,
    pub(super) resources: &'a Resources,
    pub(super) sink: Sink<'a>,
}

/// The runs among the rows in hand, and how many rows of each side are settled by them.
type Alignment = (Vec<Run>, usize, usize);

fn partner(partners: &[AtomicU32], new_id: u64) -> Option<u64> {
    partners[new_id as usize].load(Relaxed).checked_sub(1).map(u64::from)
}

/// For each part of `new`, the old rows from its first partner to its last. `None` if the keys are not in step.
pub(super) fn spans(
    new: &Parts,
    partners: &[AtomicU32],
    resources: &Resources,
) -> Result<Option<Vec<Option<Range<u64>>>>> {
    let spans = resources.run(new.len(), |part| {
        let ids = || new.range(part).filter_map(|id| partner(partners, id));
        Ok(ids().is_sorted().then(|| Some(ids().next()?..ids().next_back()? + 1)))
    })?;
    let spans = spans.into_iter().collect::<Option<Vec<_>>>();
    Ok(spans.filter(|spans| spans.iter().flatten().is_sorted_by(|a, b| a.end <= b.start)))
}

/// Divides the work where parts of both sides end together, and otherwise only as far as the threads need, since a
/// part of `old` that is cut is decoded twice. The `settled` parts of `new`, which have a twin, are left out.
pub(super) fn stretches(
    diff: &Diff,
    spans: &[Option<Range<u64>>],
    settled: &[bool],
    resources: &Resources,
) -> Vec<Stretch> {
    let (old, new) = (diff.old.side.parts(), diff.new.side.parts());
    let unsettled: u64 = (0..new.len()).filter(|&part| !settled[part]).map(|part| new.rows_in(part) as u64).sum();
    let share = unsettled / resources.threads() as u64;
    let (mut stretches, mut start, mut reached) = (Vec::new(), (0, 0), 0);
    for (part, span) in spans.iter().enumerate() {
        let (rows, span) = (new.range(part), span.clone().unwrap_or(reached..reached));
        let old_part_start =
            if span.start < old.total_rows() { old.range(old.part_of(span.start)).start } else { span.start };
        let is_full = rows.start - start.1 + new.rows_in(part) as u64 / 2 >= share;
        if rows.start > start.1 || settled[part] {
            let cut = if old_part_start >= reached { Some(old_part_start) } else { is_full.then_some(span.start) };
            if let Some(cut) = cut {
                stretches.push(Stretch { old: start.0..cut, new: start.1..rows.start });
                start = (cut, rows.start);
            }
        }
        reached = span.end;
        if settled[part] {
            start = (reached, rows.end);
        }
    }
    stretches.push(Stretch { old: start.0..old.total_rows(), new: start.1..new.total_rows() });
    stretches.retain(|stretch| !(stretch.old.is_empty() && stretch.new.is_empty()));
    stretches
}

/// Whether values that differ as they are stored may still count as equal: once normalised, or by a narrow checksum.
fn needs_second_look(diff: &Diff) -> bool {
    !diff.comparison.normalisation.is_none() || (!diff.exact && diff.comparison.algorithm.width() < 16)
}

impl Walk<'_> {
    /// Sends every change.
    pub(super) fn run(&self, stretches: &[Stretch]) -> Result<()> {
        let (done, new) = (std::sync::atomic::AtomicU64::new(0), &self.diff.new.side);
        let (stage, total) =
            (format!("comparing {}", new.name()), stretches.iter().map(|it| it.new.end - it.new.start).sum());
        let report =
            |rows: usize| self.resources.report(&stage, done.fetch_add(rows as u64, Relaxed) + rows as u64, total);
        self.resources.run(stretches.len(), |index| self.walk(&stretches[index], &report)).map(drop)
    }

    fn walk(&self, stretch: &Stretch, report: &dyn Fn(usize)) -> Result<()> {
        let (comparison, second_look) = (&self.diff.comparison, needs_second_look(self.diff));
        let with_before = self.diff.with_before || self.diff.exact || second_look;
        let keys = || matches!(self.order, Order::Ascending).then(|| comparison.fingerprinter(None));
        let mut old = Cursor::new(&self.diff.old.side, stretch.old.clone(), keys());
        let mut new = Cursor::new(&self.diff.new.side, stretch.new.clone(), keys());
        let mut comparers: Vec<ColumnComparer> = comparison.values.iter().map(|_| ColumnComparer::default()).collect();
        let mut fingerprinters = [comparison.fingerprinter(None), comparison.fingerprinter(self.diff.new.checksums)];
        while !(old.ids.is_empty() && new.ids.is_empty()) {
            self.resources.check_cancelled()?;
            let (old_first, new_first) = (old.ids.start, new.ids.start);
            let (old_ids, new_ids) = (old_first..old_first + old.fill()?, new_first..new_first + new.fill()?);
            let (runs, old_count, new_count) = match self.order {
                Order::Ascending => merge(old.keys(), new.keys()),
                Order::Partners(partners) => align(partners, old_ids, new_ids, stretch),
            };
            let (old_rows, new_rows) = (old.advance(old_count), new.advance(new_count));

            let (mut changed, mut is_gone) = (vec![1; new_count], vec![1; old_count]);
            for run in &runs {
                changed[run.new..][..run.length].fill(0);
                is_gone[run.old..][..run.length].fill(0);
            }
            for (&column, comparer) in comparison.values.iter().zip(&mut comparers).filter(|_| !runs.is_empty()) {
                let declared = comparison.schema.field(column).data_type();
                comparer.mark(declared, &old_rows.columns[column], &new_rows.columns[column], &runs, &mut changed)?;
            }

            let [old_hasher, new_hasher] = &mut fingerprinters;
            let mut deleted: Vec<u64> = memchr::memchr_iter(1, &is_gone).map(|row| old_first + row as u64).collect();
            deleted.retain(|&id| self.diff.is_deletable(id));
            if !deleted.is_empty() {
                (self.sink)(Changes::deletes(version(&old_rows, old_first, &deleted, old_hasher)?, deleted))?;
            }
            let (mut updated, mut others, mut runs) = ((vec![], vec![]), (vec![], vec![]), runs.iter().peekable());
            for row in memchr::memchr_iter(1, &changed) {
                while runs.next_if(|run| run.new + run.length <= row).is_some() {}
                let old_id = runs.peek().and_then(|run| Some(old_first + (run.old + row.checked_sub(run.new)?) as u64));
                let (old_ids, new_ids) = if with_before && old_id.is_some() { &mut updated } else { &mut others };
                old_ids.push(old_id.unwrap_or(NO_ROW));
                new_ids.push(new_first + row as u64);
            }
            for ((old_ids, new_ids), are_paired) in [(updated, true), (others, false)] {
                if !new_ids.is_empty() {
                    let before = are_paired.then(|| version(&old_rows, old_first, &old_ids, old_hasher)).transpose()?;
                    let changes = Changes {
                        values: version(&new_rows, new_first, &new_ids, new_hasher)?,
                        before,
                        old_ids,
                        new_ids,
                    };
                    (self.sink)(if second_look { self.diff.really_changed(changes)? } else { changes })?;
                }
            }
            report(new_count);
        }
        Ok(())
    }
}

fn align(partners: &[AtomicU32], old: Range<u64>, new: Range<u64>, stretch: &Stretch) -> Alignment {
    let (mut runs, mut id, mut old_end) = (Vec::new(), new.start, old.start);
    while id < new.end {
        let Some(first) = partner(partners, id) else {
            id += 1;
            continue;
        };
        if first >= old.end {
            old_end = old.end;
            break;
        }
        let most = (new.end - id).min(old.end - first);
        let length = (1..most).find(|&step| partner(partners, id + step) != Some(first + step)).unwrap_or(most);
        runs.push(Run { old: (first - old.start) as usize, new: (id - new.start) as usize, length: length as usize });
        (id, old_end) = (id + length, first + length);
    }
    if id == stretch.new.end {
        old_end = old.end;
    }
    (runs, (old_end - old.start) as usize, (id - new.start) as usize)
}

/// A side with no keys in hand has no more in this stretch.
fn merge(old_keys: &[u128], new_keys: &[u128]) -> Alignment {
    if old_keys.is_empty() || new_keys.is_empty() {
        return (Vec::new(), old_keys.len(), new_keys.len());
    }
    let (mut runs, mut old, mut new) = (Vec::new(), 0, 0);
    while let Some((old_key, new_key)) = old_keys.get(old).zip(new_keys.get(new)) {
        let length = old_keys[old..].iter().zip(&new_keys[new..]).take_while(|(a, b)| a == b).count();
        runs.extend((length > 0).then_some(Run { old, new, length }));
        old += length + usize::from(old_key < new_key);
        new += length + usize::from(new_key < old_key);
    }
    (runs, old, new)
}

/// The rows with these ids, among `rows` from `first`.
fn version(rows: &Rows, first: u64, ids: &[u64], fingerprinter: &mut Fingerprinter<'_>) -> Result<Version> {
    let rows = rows.take(&UInt32Array::from_iter_values(ids.iter().map(|id| (id - first) as u32)))?;
    Ok(Version { checksums: fingerprinter.checksums(&rows)?, rows })
}

/// Reads a range of a side's rows, as many at a time as are asked for.
struct Cursor<'a> {
    side: &'a SideRef,
    /// The rows that have not been given out.
    ids: Range<u64>,
    scan: Scan<'a>,
    held: Rows,
    /// The identities of the last rows that were read, if there is a hasher for them.
    keys: Vec<u128>,
    hasher: Option<Fingerprinter<'a>>,
}

impl<'a> Cursor<'a> {
    fn new(side: &'a SideRef, ids: Range<u64>, hasher: Option<Fingerprinter<'a>>) -> Self {
        Self { side, ids, scan: Box::new(std::iter::empty()), held: Rows::new(Vec::new(), 0), keys: Vec::new(), hasher }
    }

    /// The identities of the rows in hand.
    fn keys(&self) -> &[u128] {
        &self.keys[self.keys.len() - self.held.len()..]
    }

    fn hold(&mut self, rows: Rows) -> Result<()> {
        if let Some(hasher) = &mut self.hasher {
            self.keys = hasher.keys(&rows)?;
        }
        self.held = rows;
        Ok(())
    }

    /// Has some rows in hand, unless there are no more, and says how many.
    fn fill(&mut self) -> Result<u64> {
        while self.held.is_empty() && !self.ids.is_empty() {
            self.held = Rows::new(Vec::new(), 0);
            if let Some(rows) = self.scan.next().transpose()? {
                self.hold(rows)?;
                continue;
            }
            let part = self.side.parts().part_of(self.ids.start);
            let range = self.side.parts().range(part);
            let wanted = (self.ids.start - range.start) as usize..(self.ids.end.min(range.end) - range.start) as usize;
            let length = self.side.parts().rows_in(part);
            let selection = (wanted.len() < length).then(|| bitmap(length, wanted));
            // The last part's buffers go before the next one's are made.
            self.scan = Box::new(std::iter::empty());
            self.scan = self.side.scan(part, &self.side.all_columns(), selection.as_ref())?;
            let short = || Error::new(ErrorKind::Internal, format!("{} has fewer rows than it said", self.side.name()));
            let rows = self.scan.next().transpose()?.ok_or_else(short)?;
            self.hold(rows)?;
        }
        Ok(self.held.len() as u64)
    }

    fn advance(&mut self, count: usize) -> Rows {
        let given = self.held.slice(0, count);
        self.held = self.held.slice(count, self.held.len() - count);
        self.ids.start += count as u64;
        given
    }
}
