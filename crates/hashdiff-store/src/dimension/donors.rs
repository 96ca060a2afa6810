//! The cells that rows take from other rows. They are read once, in order, and then looked up in any order.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat_batches, interleave};
use hashdiff_core::side::{Selected, SideRef, SpoolWriter, chain, conform, project};
use hashdiff_core::{Resources, Result};

use super::fold::{FIRST_PREVIOUS, OVERWRITTEN, VERSIONED};
use super::plan::Plan;

const RANK_BLOCK: usize = 512;

/// The donors of one group of columns.
pub(super) struct Donors {
    /// The dimension's columns that they give.
    pub(super) columns: Vec<usize>,
    is_donor: BooleanBuffer,
    /// The donors before each block of rows.
    ranks: Vec<u64>,
    cells: SideRef,
}

impl Donors {
    /// Those of each group that has any.
    pub(super) fn of(plan: &Plan<'_>) -> Result<Vec<Option<Self>>> {
        let (columns, values) = (plan.inputs.columns, &plan.values);
        let of_group = |(group, is_donor): (usize, &BooleanBuffer)| {
            let given = match group {
                _ if is_donor.is_empty() => return Ok(None),
                VERSIONED => columns.versioned(),
                OVERWRITTEN => columns.overwritten(),
                _ => vec![columns.previous(group - FIRST_PREVIOUS)],
            };
            let mut rows = project(values.clone(), &given);
            if let Some(nth) = group.checked_sub(FIRST_PREVIOUS) {
                let current = project(values.clone(), &[columns.type3[nth]]);
                rows = chain(values.name(), rows.schema().clone(), vec![current, rows]);
            }
            Self::read(given, rows, is_donor, plan.inputs.resources).map(Some)
        };
        plan.donors.iter().enumerate().map(of_group).collect()
    }

    fn read(columns: Vec<usize>, rows: SideRef, is_donor: &BooleanBuffer, resources: &Resources) -> Result<Self> {
        let (rows, spool): (SideRef, _) =
            (Arc::new(Selected::new(rows, is_donor.clone())), SpoolWriter::new(resources));
        rows.each_part("reading", resources, |part| {
            rows.read(part, &rows.all_columns(), resources, |_, cells| spool.push(part, cells.to_batch(rows.schema())?))
        })?;
        let ranks = (0..is_donor.len()).step_by(RANK_BLOCK).scan(0, |before, start| {
            let within = is_donor.slice(start, RANK_BLOCK.min(is_donor.len() - start)).count_set_bits();
            Some(std::mem::replace(before, *before + within as u64))
        });
        let cells = Arc::new(spool.finish(rows.name(), rows.schema().clone()));
        Ok(Self { columns, is_donor: is_donor.clone(), ranks: ranks.collect(), cells })
    }

    fn rank(&self, donor: u64) -> u64 {
        let (block, within) = (donor as usize / RANK_BLOCK, donor as usize % RANK_BLOCK);
        self.ranks[block] + self.is_donor.slice(block * RANK_BLOCK, within).count_set_bits() as u64
    }

    /// The cells for some rows in ascending order, each given with its donor.
    pub(super) fn gift(&self, wanted: impl Iterator<Item = (u64, u64)>) -> Result<Gift<'_>> {
        let wanted: Vec<(u64, u64)> = wanted.map(|(row, donor)| (row, self.rank(donor))).collect();
        let mut ranks: Vec<u64> = wanted.iter().map(|&(_, rank)| rank).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (cells, mut batches) = (&self.cells, Vec::new());
        for part in 0..cells.parts().len() {
            cells.take(part, &cells.all_columns(), &ranks[cells.parts().span_of(part, &ranks)], |_, rows| {
                rows.to_batch(cells.schema()).map(|batch| batches.push(batch))
            })?;
        }
        let places = wanted.into_iter().map(|(row, rank)| (row, ranks.partition_point(|&other| other < rank)));
        Ok(Gift { columns: &self.columns, places: places.collect(), cells: concat_batches(cells.schema(), &batches)? })
    }
}

/// What the rows of one part take from their donors, in one group of columns.
pub(super) struct Gift<'a> {
    pub(super) columns: &'a [usize],
    /// Ascending rows, each with its place in `cells`.
    places: Vec<(u64, usize)>,
    cells: RecordBatch,
}

impl Gift<'_> {
    /// Puts it in the `cells` of the rows with these ascending `ids`. Columns that were not read are passed over.
    pub(super) fn give(&self, ids: &[u64], cells: &mut [Option<ArrayRef>]) -> Result<()> {
        let mut taken = among(&self.places, ids, |&(row, _)| row).peekable();
        if taken.peek().is_none() {
            return Ok(());
        }
        let mut picks: Vec<(usize, usize)> = (0..ids.len()).map(|at| (0, at)).collect();
        taken.for_each(|(at, &(_, place))| picks[at] = (1, place));
        for (&column, given) in self.columns.iter().zip(self.cells.columns()) {
            let Some(own) = &mut cells[column] else { continue };
            *own = interleave(&[conform(own, given.data_type())?.as_ref(), given.as_ref()], &picks)?;
        }
        Ok(())
    }
}

/// The records that belong to rows with these `ids`, each with its row's place among them. Both ascend.
pub(super) fn among<'a, T>(
    records: &'a [T],
    ids: &'a [u64],
    row: impl Fn(&T) -> u64 + 'a,
) -> impl Iterator<Item = (usize, &'a T)> {
    let (start, mut at) = (records.partition_point(|record| ids.first().is_some_and(|&first| row(record) < first)), 0);
    records[start..].iter().map_while(move |record| {
        while *ids.get(at)? < row(record) {
            at += 1;
        }
        Some((at, record))
    })
}
