//! Puts the old values beside updated rows, and for an exact diff lets them decide.
//!
//! Updates wait in memory, and the earlier side is read once for as many as fit.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat, concat_batches};
use parking_lot::Mutex;

use super::{Changes, Diff, NO_ROW, Sink, Version};
use crate::{Reservation, Resources, Result};

/// Waiting rows take at most one part in this many of the memory limit, and as much again when joined up.
const MEMORY_SHARE: usize = 6;
/// Keeps the joined-up text within 32-bit offsets.
const MAX_WAITING_BYTES: usize = 1 << 30;

#[derive(Default)]
struct Waiting {
    batches: Vec<RecordBatch>,
    checksums: Vec<ArrayRef>,
    old_ids: Vec<u64>,
    new_ids: Vec<u64>,
}

pub(super) struct Pairing<'a> {
    diff: &'a Diff,
    resources: &'a Resources,
    sink: Sink<'a>,
    waiting: Mutex<(Waiting, Reservation)>,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(diff: &'a Diff, resources: &'a Resources, sink: Sink<'a>) -> Self {
        Self { diff, resources, sink, waiting: Mutex::new((Waiting::default(), resources.reservation())) }
    }

    pub(super) fn add(&self, mut changes: Changes) -> Result<()> {
        let inserted = BooleanBuffer::collect_bool(changes.len(), |row| changes.old_ids[row] == NO_ROW);
        match inserted.count_set_bits() {
            count if count == changes.len() || changes.are_deletes() || changes.before.is_some() => {
                return (self.sink)(changes);
            }
            0 => {}
            _ => {
                (self.sink)(changes.filter(&inserted)?)?;
                changes = changes.filter(&!&inserted)?;
            }
        }
        let batch = changes.values.rows.to_batch(self.diff.new.side.schema())?;
        let bytes = batch.get_array_memory_size() + changes.len() * 64;
        let full = {
            let (waiting, memory) = &mut *self.waiting.lock();
            waiting.batches.push(batch);
            waiting.checksums.push(std::sync::Arc::new(changes.values.checksums));
            waiting.old_ids.extend(changes.old_ids);
            waiting.new_ids.extend(changes.new_ids);
            let fits = memory.bytes() + bytes < MAX_WAITING_BYTES && memory.try_grow_within_share(bytes, MEMORY_SHARE);
            (!fits).then(|| (std::mem::take(waiting), std::mem::replace(memory, self.resources.reservation())))
        };
        full.map_or(Ok(()), |(waiting, _memory)| self.pair(waiting))
    }

    pub(super) fn finish(&self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting.lock().0);
        if waiting.old_ids.is_empty() { Ok(()) } else { self.pair(waiting) }
    }

    fn pair(&self, waiting: Waiting) -> Result<()> {
        let Diff { old, new, comparison, .. } = self.diff;
        let checksums = concat(&waiting.checksums.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?;
        let rows = concat_batches(new.side.schema(), &waiting.batches)?.into();
        drop(waiting.batches);
        let after = Version { rows, checksums: checksums.as_fixed_size_binary().clone() };
        let mut order: Vec<(u64, u32)> = waiting.old_ids.into_iter().zip(0..).collect();
        order.sort_unstable();
        // Two rows with one partner are a duplicate key, for which the diff is about to be refused.
        order.dedup_by_key(|(id, _)| *id);
        let (old_ids, positions): (Vec<u64>, Vec<u32>) = order.into_iter().unzip();
        self.resources.run(old.side.parts().len(), |part| {
            let in_part = old.side.parts().span_of(part, &old_ids);
            let (old_ids, positions) = (&old_ids[in_part.clone()], &positions[in_part]);
            let mut fingerprinter = comparison.fingerprinter(old.checksums);
            old.side.take(part, &old.side.all_columns(), old_ids, |span, rows| {
                let positions = &positions[span.clone()];
                let changes = Changes {
                    values: after.take(&UInt32Array::from(positions.to_vec()))?,
                    before: Some(Version { checksums: fingerprinter.checksums(&rows)?, rows }),
                    old_ids: old_ids[span].to_vec(),
                    new_ids: positions.iter().map(|&position| waiting.new_ids[position as usize]).collect(),
                };
                (self.sink)(if self.diff.exact { self.diff.really_changed(changes)? } else { changes })
            })
        })?;
        Ok(())
    }
}
