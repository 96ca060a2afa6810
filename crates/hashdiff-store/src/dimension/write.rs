//! Writes a plan: which files are replaced, and how each of their row groups gets into a new one.
//!
//! A row group is *patched* where it can be: only the columns that change are encoded, and the rest are copied.
//! Otherwise it is *recoded*, which also sorts its rows. Settled versions go to files of their own, which later
//! integrations do not open, and the others to working files.

use std::collections::BTreeSet;

use hashdiff_core::output::Output;
use hashdiff_core::parquet::{Patch, RowGroup};
use hashdiff_core::side::conform;
use hashdiff_core::{Error, ErrorKind, Resources, Result};

use super::donors::Donors;
use super::fold::Action;
use super::plan::Plan;
use super::render::{EditedPart, change_set_schema};
use crate::table::{FileRecord, FileSet, FileSetWriter};

/// A row group is worth sorting once one in this many of its rows is settled.
const SETTLED_SHARE: u64 = 4;
/// A row group is small below this many batches and bytes, and small ones are merged once there are this many.
const SMALL_GROUP_BATCHES: usize = 8;
const SMALL_GROUP_BYTES: u64 = 4 << 20;
const SMALL_GROUPS: usize = 16;
/// Threads copy into files of their own, so as not to wait for each other, when each has this many batches.
const BATCHES_FOR_A_FILE: u64 = 64;

/// Whether so many rows and bytes make a small row group.
pub(super) fn is_small(rows: u64, bytes: u64, resources: &Resources) -> bool {
    rows < (SMALL_GROUP_BATCHES * resources.batch_rows()) as u64 && bytes < SMALL_GROUP_BYTES
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Leave,
    Patch,
    Recode,
}

/// What became of a dimension's files.
#[derive(Default)]
pub(super) struct Written {
    /// The ascending numbers of the files that are no longer needed.
    pub(super) replaced: Vec<usize>,
    pub(super) working: Vec<FileRecord>,
    pub(super) settled: Vec<FileRecord>,
}

/// Where a plan's rows go.
pub(super) struct Writing<'a> {
    pub(super) plan: &'a Plan<'a>,
    /// The file and the row group of each stored part.
    pub(super) stored: &'a [(usize, RowGroup)],
    /// The files, under their new schema. A dry run has none.
    pub(super) data: Option<&'a FileSet>,
    pub(super) output: Option<&'a Output>,
    pub(super) next_sk: i64,
}

impl Writing<'_> {
    pub(super) fn run(&self) -> Result<Written> {
        let Plan { inputs, values, tallies, .. } = self.plan;
        let (replaced, treatments) = self.choose_treatments();
        let rows = treatments.iter().enumerate().filter(|(_, treatment)| **treatment != Treatment::Leave);
        let rows: u64 = rows.map(|(part, _)| values.parts().rows_in(part) as u64).sum();
        let writers = self.data.map(|data| Writers::new(data, self.plan, rows)).transpose()?;
        let first_sks = tallies.iter().scan(self.next_sk, |next, tally| {
            Some(std::mem::replace(next, *next + tally.actions[Action::Open as usize] as i64))
        });
        let (first_sks, donors): (Vec<i64>, _) = (first_sks.collect(), Donors::of(self.plan)?);
        let schema = change_set_schema(inputs.columns);
        let order = self.interleaved();
        values.each_part("writing", inputs.resources, |nth| {
            let part = order[nth];
            let edited =
                EditedPart::new(self.plan, part, &donors, (part >= self.stored.len()).then(|| first_sks[part]))?;
            if let Some(output) = self.output {
                edited.change_set(|rows| output.write(rows.to_batch(&schema)?))?;
            }
            match (&writers, treatments[part], self.row_group(part)) {
                (None, ..) | (_, Treatment::Leave, _) => return Ok(()),
                (Some(writers), Treatment::Patch, Some(group)) => {
                    let tagger = writers.data.tagger();
                    let tags = tagger.each_in(values, part, &tagger.columns, inputs.resources)?;
                    writers.patch(&edited, group, &tags, tallies[part].settled_after() == group.rows() as u64)?;
                }
                (Some(writers), ..) => writers.recode(&edited)?,
            }
            self.row_group(part).filter(|_| part < self.stored.len()).into_iter().for_each(RowGroup::uncache);
            Ok(())
        })?;
        writers.map_or(Ok(Written::default()), |writers| writers.finish(replaced))
    }

    /// All parts, with those of the changes spread among the stored ones. Copying a stored part waits for the disk
    /// and hashing changes for the processor, so each fills the other's gaps.
    fn interleaved(&self) -> Vec<usize> {
        let (stored, all) = (self.stored.len(), self.plan.tallies.len());
        let mut order: Vec<usize> = (0..all).collect();
        order.sort_by_key(|&part| if part < stored { part * (all - stored) } else { (part - stored) * stored });
        order
    }

    /// The row group that has exactly the rows of a part's versions, if one does.
    fn row_group(&self, part: usize) -> Option<&RowGroup> {
        let Plan { inputs, values, tallies, .. } = self.plan;
        let (group, versions) = match part.checked_sub(self.stored.len()) {
            None => (&self.stored[part].1, values.parts().rows_in(part)),
            Some(change_part) => (inputs.feed.row_groups.get(change_part)?, tallies[part].edits() as usize),
        };
        (group.rows() == versions).then_some(group)
    }

    /// The files to replace, and what happens to each part.
    fn choose_treatments(&self) -> (Vec<usize>, Vec<Treatment>) {
        let Plan { inputs, values, tallies, .. } = self.plan;
        let rows_in = |part: usize| values.parts().rows_in(part) as u64;
        let (stored_parts, file_of) = (0..self.stored.len(), |part: usize| self.stored[part].0);
        let files_where = |holds: &dyn Fn(usize) -> bool| -> BTreeSet<usize> {
            stored_parts.clone().filter(|&part| holds(part)).map(file_of).collect()
        };
        let mut replaced = files_where(&|part| inputs.rewrites || tallies[part].edits() > 0);

        let is_small = |part: usize| is_small(rows_in(part), self.stored[part].1.bytes(), inputs.resources);
        let large_files = files_where(&|part| !is_small(part));
        let is_mergeable = |&part: &usize| {
            let (file, is_working) = (file_of(part), tallies[part].settled_before < rows_in(part));
            is_small(part) && (replaced.contains(&file) || (is_working && !large_files.contains(&file)))
        };
        let mut recoded: BTreeSet<usize> = stored_parts.clone().filter(is_mergeable).collect();
        if recoded.len() < SMALL_GROUPS {
            recoded.clear();
        }
        replaced.extend(recoded.iter().map(|&part| file_of(part)));

        // Each run moves a few more settled rows away than it makes, so that none has to move them all.
        let is_mixed = |part: usize, settled: u64, rows: u64| {
            settled * SETTLED_SHARE >= rows && tallies[part].settled_after() < rows
        };
        let mut mixed: Vec<usize> = (stored_parts.clone())
            .filter(|&part| {
                replaced.contains(&file_of(part)) && is_mixed(part, tallies[part].settled_before, rows_in(part))
            })
            .collect();
        mixed.sort_by_key(|&part| std::cmp::Reverse(tallies[part].settled_before * 1024 / rows_in(part)));
        let made: i64 = tallies.iter().map(|tally| tally.settled_change.max(0)).sum();
        let mut to_move = made + made / 4;
        for part in mixed {
            if to_move > 0 {
                recoded.insert(part);
                to_move -= tallies[part].settled_after() as i64;
            }
        }

        let treatment = |(part, tally): (usize, &super::plan::Tally)| match stored_parts.contains(&part) {
            true if !replaced.contains(&file_of(part)) => Treatment::Leave,
            true if inputs.rewrites || recoded.contains(&part) => Treatment::Recode,
            false if tally.edits() == 0 => Treatment::Leave,
            false if is_mixed(part, tally.settled_after(), tally.edits()) => Treatment::Recode,
            _ => Treatment::Patch,
        };
        let treatments = tallies.iter().enumerate().map(treatment).collect();
        (replaced.into_iter().collect(), treatments)
    }
}

struct Writers<'a> {
    data: &'a FileSet,
    working: Vec<FileSetWriter>,
    settled: FileSetWriter,
}

impl<'a> Writers<'a> {
    fn new(data: &'a FileSet, plan: &Plan<'_>, rows: u64) -> Result<Self> {
        let (columns, resources) = (plan.inputs.columns, plan.inputs.resources);
        let scanned = plan.inputs.definition.scanned(columns);
        let count = (rows / (BATCHES_FOR_A_FILE * resources.batch_rows() as u64)).clamp(1, resources.threads() as u64);
        let working = (0..count).map(|_| data.writer(&scanned)).collect::<Result<_>>()?;
        Ok(Self { data, working, settled: data.writer(&scanned)? })
    }

    fn writer(&self, is_settled: bool) -> &FileSetWriter {
        if is_settled {
            &self.settled
        } else {
            &self.working[rayon::current_thread_index().unwrap_or(0) % self.working.len()]
        }
    }

    fn patch(&self, edited: &EditedPart<'_>, group: &RowGroup, tags: &[u32], is_settled: bool) -> Result<()> {
        let (schema, mut patch) = (self.data.schema(), Patch::new(self.writer(is_settled).parquet(), group));
        let all = 0..schema.logical().fields().len();
        let owners: Vec<usize> = all.flat_map(|column| schema.file_columns(column).map(move |_| column)).collect();
        let mut columns: Vec<usize> = patch
            .columns_to_encode(|stored| edited.alters(owners[stored]))
            .into_iter()
            .map(|stored| owners[stored])
            .collect();
        columns.dedup();
        if !columns.is_empty() {
            edited.versions(&columns, |rows, _| {
                let mut encoded = Vec::new();
                for (&column, cells) in columns.iter().zip(&rows.columns) {
                    let cells =
                        schema.encode_column(column, &conform(cells, schema.logical().field(column).data_type())?)?;
                    let stored = schema.file_columns(column).zip(cells);
                    encoded
                        .extend(stored.map(|(stored, cells)| (stored, &schema.file_schema().fields()[stored], cells)));
                }
                patch.write(&encoded)
            })?;
        }
        patch.finish(tags)
    }

    fn recode(&self, edited: &EditedPart<'_>) -> Result<()> {
        let columns: Vec<usize> = (0..self.data.schema().logical().fields().len()).collect();
        edited.versions(&columns, |rows, settled| {
            self.writer(true).write(&rows.filter(&settled)?)?;
            self.writer(false).write(&rows.filter(&!&settled)?)
        })
    }

    /// Each has rows left to encode, so all finish at once.
    fn finish(self, replaced: Vec<usize>) -> Result<Written> {
        std::thread::scope(|scope| {
            let working: Vec<_> = self.working.into_iter().map(|writer| scope.spawn(|| writer.finish())).collect();
            let mut written = Written { replaced, working: Vec::new(), settled: self.settled.finish()? };
            for files in working {
                written.working.extend(files.join().map_err(|_| Error::new(ErrorKind::Internal, "a write failed"))??);
            }
            Ok(written)
        })
    }
}
