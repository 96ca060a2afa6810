//! A diff summed up for people: counts, changes per column, and a sample.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use hashdiff_core::diff::{Change, Changes, Counts, Diff, Version};
use hashdiff_core::{Resources, Result};
use parking_lot::Mutex;

use super::DiffJob;

/// A changed row as text. `None` is NULL.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleRow {
    /// What happened to it.
    pub change: Change,
    /// The new values, or the last known ones of a delete.
    pub values: Vec<Option<String>>,
    /// For each cell that an update changed, its column's place and its old value.
    pub before: BTreeMap<usize, Option<String>>,
}

/// What a diff found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preview {
    /// Rows by kind of change.
    pub counts: Counts,
    /// The user's columns.
    pub columns: Vec<String>,
    /// The places of the key's columns.
    pub key: Vec<usize>,
    /// For each column, the updates that changed it.
    pub updates_by_column: Vec<u64>,
    /// The earliest inserts, updates and deletes.
    pub sample: Vec<SampleRow>,
}

/// The earliest rows of each kind, by their ids.
type Samples = [BTreeMap<u64, SampleRow>; 3];

impl DiffJob {
    /// Runs the diff and sums it up, with at most `sample_rows` rows of each kind of change.
    pub fn preview(&self, sample_rows: usize, resources: &Resources) -> Result<Preview> {
        let (shown, schema) = (self.shape.shown(), self.columns());
        let place_of = |column: usize| shown.partition_point(|&other| other < column);
        let found = Mutex::new((vec![0; shown.len()], Samples::default()));
        let outcome = Diff { with_before: true, ..self.diff.clone() }.run(resources, &|changes| {
            let changed =
                changes.before.as_ref().map(|before| self.shape.changed_cells(before, &changes.values)).transpose()?;
            let changed: Vec<_> =
                changed.into_iter().flatten().map(|(column, cells)| (place_of(column), cells)).collect();
            let (updates, samples) = &mut *found.lock();
            changed.iter().for_each(|(place, cells)| updates[*place] += cells.count_set_bits() as u64);
            let ids = if changes.are_deletes() { &changes.old_ids } else { &changes.new_ids };
            for (row, (change, &id)) in changes.kinds().zip(ids).enumerate() {
                let sample = &mut samples[change as usize];
                if sample.len() < sample_rows || sample.last_key_value().is_some_and(|(&last, _)| id < last) {
                    sample.insert(id, sample_row(&changes, row, change, shown, &changed)?);
                }
                if sample.len() > sample_rows {
                    sample.pop_last();
                }
            }
            Ok(())
        })?;
        self.write_rejects()?;
        let (updates_by_column, samples) = found.into_inner();
        Ok(Preview {
            counts: outcome.counts,
            columns: shown.iter().map(|&column| schema.field(column).name().clone()).collect(),
            key: self.diff.comparison.key.iter().map(|&column| place_of(column)).collect(),
            updates_by_column,
            sample: samples.into_iter().flat_map(BTreeMap::into_values).collect(),
        })
    }
}

fn sample_row(
    changes: &Changes,
    row: usize,
    change: Change,
    shown: &[usize],
    changed: &[(usize, BooleanBuffer)],
) -> Result<SampleRow> {
    let text = |version: &Version, place: usize| -> Result<Option<String>> {
        let cell = version.rows.columns[shown[place]].slice(row, 1);
        (cell.logical_null_count() == 0).then(|| text_of(&cell)).transpose()
    };
    let changed = changed.iter().filter(|(_, cells)| cells.value(row)).map(|(place, _)| *place);
    let before =
        changes.before.iter().flat_map(|before| changed.clone().map(move |place| Ok((place, text(before, place)?))));
    Ok(SampleRow {
        change,
        values: (0..shown.len()).map(|place| text(&changes.values, place)).collect::<Result<_>>()?,
        before: before.collect::<Result<_>>()?,
    })
}

fn text_of(cell: &ArrayRef) -> Result<String> {
    let options = FormatOptions::new().with_null("NULL");
    let text = ArrayFormatter::try_new(cell, &options)?.value(0).try_to_string();
    // A time past the calendar's end is shown as the number that it is.
    match text {
        Err(_) if cell.data_type().is_temporal() => text_of(&arrow::compute::cast(cell, &DataType::Int64)?),
        Err(_) => Ok(ArrayFormatter::try_new(cell, &options)?.value(0).to_string()),
        Ok(text) => Ok(text),
    }
}
