//! The last stage of a diff: slices and the ids of their changed rows in, and reports for the client out.

use arrow::array::AsArray;
use hashdiff_core::diff::bucketed::{self, FROM_NEW};
use hashdiff_core::diff::{Changes, Comparison, Counts, NO_ROW};
use hashdiff_core::side::{Parts, SideRef};
use hashdiff_core::spill::Buckets;
use hashdiff_core::{Result, wire};
use hashdiff_store::load::Consignment;
use serde::{Deserialize, Serialize};

use super::report::{self, Carried, Report};
use super::slices::{self, Slice};
use super::{Task, records_in};
use crate::failure::outage;

/// What becomes of the changed rows.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Delivery {
    /// They are not read. The client gets the ids of those that are updated or deleted.
    Ids,
    /// They go to the client.
    Rows { with_before: bool },
    /// They are written as this consignment says, and the client gets the ids and the receipt.
    Stored(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Take {
    pub(crate) comparison: Comparison,
    /// The column of stored checksums in the earlier side, and in the later.
    pub(crate) checksums: [Option<usize>; 2],
    pub(crate) delivery: Delivery,
}

/// A slice, and the place and partner of each of its changed rows, by part.
struct Wanted {
    slice: Slice,
    parts: Parts,
    rows: Buckets<2>,
}

/// Hears of changes, with the slice that they were taken from and its side.
type Receiver<'a> = &'a dyn Fn(&Slice, &SideRef, Changes) -> Result<()>;

impl Take {
    pub(super) fn run(&self, task: &Task<'_>) -> Result<u64> {
        let (wanted, verdicts) = Self::gather(task)?;
        let mut counts = Counts::default();
        let mut take_all = |receiver: Option<Receiver<'_>>| {
            wanted.iter().try_for_each(|wanted| self.take(task, wanted, receiver).map(|found| counts += found))
        };
        match &self.delivery {
            _ if verdicts == 0 => return Ok(0),
            Delivery::Ids => take_all(None)?,
            Delivery::Rows { .. } => take_all(Some(&|slice, side, changes| {
                let batch = wire::encode_batch(&Carried::new(changes, side.schema())?.0)?;
                report::send(task, &Report::Rows { from_old: !slice.is_new() }, &batch)
            }))?,
            Delivery::Stored(consignment) => {
                let consignment: Consignment = serde_json::from_str(consignment)?;
                let receipt =
                    consignment.write(task.resources, |sink| take_all(Some(&|_, _, changes| sink(changes))))?;
                report::send(task, &Report::Stored(receipt), &[])?;
            }
        }
        report::send(task, &Report::Taken { verdicts, counts }, &[]).map(|()| verdicts)
    }

    /// Sorts the verdicts by part and counts them, and passes the earlier stage's reports on.
    fn gather(task: &Task<'_>) -> Result<(Vec<Wanted>, u64)> {
        let (numbers, slices): (Vec<u64>, Vec<Slice>) = slices::of(task)?.into_iter().unzip();
        let want = |slice: Slice| {
            let parts = Parts::new(slice.parts.iter().copied());
            Wanted { rows: Buckets::new(parts.len(), parts.total_rows(), task.resources), parts, slice }
        };
        let (wanted, mut verdicts): (Vec<Wanted>, _) = (slices.into_iter().map(want).collect(), 0);
        for batch in task.batches(1) {
            let (batch, mut by_slice) = (batch?, vec![Vec::new(); wanted.len()]);
            for ([number, place, partner], frame) in
                records_in(&batch)?.into_iter().zip(batch.column(3).as_binary::<i32>())
            {
                match (frame, numbers.binary_search(&number)) {
                    (Some(frame), _) => report::send_frame(task, frame)?,
                    (None, Ok(slice)) => by_slice[slice].push([place, partner]),
                    (None, Err(_)) => return Err(outage("a row's id went to a task that does not have its file")),
                }
            }
            for (Wanted { parts, rows, .. }, records) in wanted.iter().zip(by_slice) {
                verdicts += records.len() as u64;
                rows.fill(|rows| {
                    records.into_iter().try_for_each(|record| rows.add(parts.part_of(record[0]), record))
                })?;
            }
        }
        Ok((wanted, verdicts))
    }

    fn take(&self, task: &Task<'_>, wanted: &Wanted, receiver: Option<Receiver<'_>>) -> Result<Counts> {
        let (slice, mut input, mut counts) = (&wanted.slice, None, Counts::default());
        for part in 0..wanted.parts.len() {
            task.resources.check_cancelled()?;
            let records = wanted.rows.take_sorted(part)?;
            let (places, partners): (Vec<u64>, Vec<u64>) = records.into_iter().map(|[a, b]| (a, b)).unzip();
            let ids: Vec<u64> = places.iter().map(|place| slice.first % FROM_NEW + place).collect();
            let (old_ids, new_ids) = if slice.is_new() { (&partners, &ids) } else { (&ids, &partners) };
            let paired: Vec<u64> = partners.iter().copied().filter(|&partner| partner != NO_ROW).collect();
            let unpaired = (ids.len() - paired.len()) as u64;
            counts += match slice.is_new() {
                true => Counts { inserted: unpaired, updated: paired.len() as u64, ..Counts::default() },
                false => Counts { deleted: unpaired, ..Counts::default() },
            };
            match self.delivery {
                _ if ids.is_empty() => continue,
                Delivery::Rows { .. } => {}
                _ if slice.is_new() => report::send_ids(task, &Report::Updated, &paired)?,
                _ => report::send_ids(task, &Report::Deleted, &ids)?,
            }
            let Some(receiver) = receiver else { continue };
            let input = match &input {
                Some(input) => input,
                None => input.insert(slice.input(self.checksums, task.resources)?),
            };
            bucketed::fetch(input, &self.comparison, part, &places, |span, values| {
                let (old_ids, new_ids) = (old_ids[span.clone()].to_vec(), new_ids[span].to_vec());
                receiver(slice, &input.side, Changes { values, before: None, old_ids, new_ids })
            })?;
        }
        Ok(counts)
    }
}
