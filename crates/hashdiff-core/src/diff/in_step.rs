//! Walks two sides together when their common keys are in the same order, comparing the values themselves.
//!
//! That costs less than hashing both, needs no memory for checksums, and has an update's old values at hand.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow::array::UInt32Array;

use super::runs::{ColumnComparer, Run};
use super::{Changes, Diff, Fingerprinter, NO_ROW, Sink, Version};
use crate::side::{Rows, Scan, SideRef, bitmap};
use crate::{Error, ErrorKind, Resources, Result};

/// Rows of both sides, such that no key of one is elsewhere in the other.
pub(super) struct Stretch {
    old: Range<u64>,
    new: Range<u64>,
}

pub(super) struct Walk<'a> {
    pub(super) diff: &'a Diff,
    /// For each new row, one more than the id of the old row with its key, or 0.
    pub(super) partners: &'a [AtomicU32],
    pub(super) resources: &'a Resources,
    pub(super) sink: Sink<'a>,
}

/// Whether values that differ as they are stored may still count as equal: once normalised, or by a narrow checksum.
fn needs_second_look(diff: &Diff) -> bool {
    !diff.comparison.normalisation.is_none() || (!diff.exact && diff.comparison.algorithm.width() < 16)
}

impl Walk<'_> {
    fn partner(&self, new_id: u64) -> Option<u64> {
        self.partners[new_id as usize].load(Relaxed).checked_sub(1).map(u64::from)
    }

    /// Sends every change.
    pub(super) fn run(&self, stretches: &[Stretch]) -> Result<()> {
        let (done, new) = (std::sync::atomic::AtomicU64::new(0), &self.diff.new.side);
        let (stage, total) =
            (format!("comparing {}", new.name()), stretches.iter().map(|it| it.new.end - it.new.start).sum());
        let report =
            |rows: usize| self.resources.report(&stage, done.fetch_add(rows as u64, Relaxed) + rows as u64, total);
        self.resources.run(stretches.len(), |index| self.walk(&stretches[index], &report)).map(drop)
    }

    /// Divides the work where parts of both sides end together, and otherwise only as far as the threads need,
    /// since a part of `old` that is cut is decoded twice. The `settled` parts of `new`, which have a twin, are left
    /// out. Gives `None` if the keys are not in step.
    pub(super) fn stretches(&self, settled: &[bool]) -> Result<Option<Vec<Stretch>>> {
        let (old, new) = (self.diff.old.side.parts(), self.diff.new.side.parts());
        let spans = self.resources.run(new.len(), |part| {
            let partners = || new.range(part).filter_map(|id| self.partner(id));
            Ok(partners().is_sorted().then(|| partners().next().zip(partners().next_back())))
        })?;
        let Some(spans) = spans.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        if !spans.iter().flatten().flat_map(|&(first, last)| [first, last]).is_sorted() {
            return Ok(None);
        }
        let unsettled: u64 = (0..new.len()).filter(|&part| !settled[part]).map(|part| new.rows_in(part) as u64).sum();
        let share = unsettled / self.resources.threads() as u64;
        let (mut stretches, mut start, mut reached) = (Vec::new(), (0, 0), 0);
        for (part, span) in spans.into_iter().enumerate() {
            let rows = new.range(part);
            let first = span.map_or(reached, |(first, _)| first);
            let old_part_start = if first < old.total_rows() { old.range(old.part_of(first)).start } else { first };
            let is_full = rows.start - start.1 + new.rows_in(part) as u64 / 2 >= share;
            if rows.start > start.1 || settled[part] {
                let cut = if old_part_start >= reached { Some(old_part_start) } else { is_full.then_some(first) };
                if let Some(cut) = cut {
                    stretches.push(Stretch { old: start.0..cut, new: start.1..rows.start });
                    (start, reached) = ((cut, rows.start), cut);
                }
            }
            reached = span.map_or(reached, |(_, last)| last + 1);
            if settled[part] {
                start = (reached, rows.end);
            }
        }
        stretches.push(Stretch { old: start.0..old.total_rows(), new: start.1..new.total_rows() });
        stretches.retain(|stretch| !(stretch.old.is_empty() && stretch.new.is_empty()));
        Ok(Some(stretches))
    }

    fn walk(&self, stretch: &Stretch, report: &dyn Fn(usize)) -> Result<()> {
        let (comparison, second_look) = (&self.diff.comparison, needs_second_look(self.diff));
        let with_before = self.diff.with_before || self.diff.exact || second_look;
        let mut old = Cursor::new(&self.diff.old.side, stretch.old.clone());
        let mut new = Cursor::new(&self.diff.new.side, stretch.new.clone());
        let mut comparers: Vec<ColumnComparer> = comparison.values.iter().map(|_| ColumnComparer::default()).collect();
        let mut fingerprinters = [comparison.fingerprinter(None), comparison.fingerprinter(self.diff.new.checksums)];
        while !(old.ids.is_empty() && new.ids.is_empty()) {
            self.resources.check_cancelled()?;
            let (old_first, new_first) = (old.ids.start, new.ids.start);
            let (runs, old_count, new_count) =
                self.align(old_first..old_first + old.fill()?, new_first..new_first + new.fill()?, stretch);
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
            let ids = |flags: &[u8], first: u64| {
                memchr::memchr_iter(1, flags).map(|row| first + row as u64).collect::<Vec<_>>()
            };
            let mut deleted = ids(&is_gone, old_first);
            deleted.retain(|&id| self.diff.is_deletable(id));
            if !deleted.is_empty() {
                (self.sink)(Changes::deletes(version(&old_rows, old_first, &deleted, old_hasher)?, deleted))?;
            }
            let (updated, others) =
                ids(&changed, new_first).into_iter().partition(|&id| with_before && self.partner(id).is_some());
            for (new_ids, are_paired) in [(updated, true), (others, false)] as [(Vec<u64>, bool); 2] {
                if !new_ids.is_empty() {
                    let old_ids: Vec<u64> = new_ids.iter().map(|&id| self.partner(id).unwrap_or(NO_ROW)).collect();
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

    /// The runs among the rows in hand, and how many rows of each side are settled by them.
    fn align(&self, old: Range<u64>, new: Range<u64>, stretch: &Stretch) -> (Vec<Run>, usize, usize) {
        let (mut runs, mut id, mut old_end) = (Vec::new(), new.start, old.start);
        while id < new.end {
            let Some(partner) = self.partner(id) else {
                id += 1;
                continue;
            };
            if partner >= old.end {
                old_end = old.end;
                break;
            }
            let most = (new.end - id).min(old.end - partner);
            let length = (1..most).find(|&step| self.partner(id + step) != Some(partner + step)).unwrap_or(most);
            runs.push(Run {
                old: (partner - old.start) as usize,
                new: (id - new.start) as usize,
                length: length as usize,
            });
            (id, old_end) = (id + length, partner + length);
        }
        if id == stretch.new.end {
            old_end = old.end;
        }
        (runs, (old_end - old.start) as usize, (id - new.start) as usize)
    }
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
}

impl<'a> Cursor<'a> {
    fn new(side: &'a SideRef, ids: Range<u64>) -> Self {
        Self { side, ids, scan: Box::new(std::iter::empty()), held: Rows::new(Vec::new(), 0) }
    }

    /// Has some rows in hand, unless there are no more, and says how many.
    fn fill(&mut self) -> Result<u64> {
        while self.held.is_empty() && !self.ids.is_empty() {
            self.held = Rows::new(Vec::new(), 0);
            if let Some(rows) = self.scan.next().transpose()? {
                self.held = rows;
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
            self.held = self.scan.next().transpose()?.ok_or_else(short)?;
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
