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
    /// For each column that an update changed, by its place: the earliest such cell, before and after.
    pub examples_by_column: BTreeMap<usize, [Option<String>; 2]>,
    /// The earliest inserts, updates and deletes.
    pub sample: Vec<SampleRow>,
}

/// What has been found so far. Rows come in any order, so each is kept with its id.
#[derive(Default)]
struct Found {
    updates_by_column: Vec<u64>,
    examples_by_column: BTreeMap<usize, (u64, [Option<String>; 2])>,
    samples: [BTreeMap<u64, SampleRow>; 3],
}

impl DiffJob {
    /// Runs the diff and sums it up, with at most `sample_rows` rows of each kind of change.
    pub fn preview(&self, sample_rows: usize, resources: &Resources) -> Result<Preview> {
        self.sum_up(sample_rows, resources, |_| Ok(()))
    }

    /// Does [`Self::write`] and [`Self::preview`] in one pass over the sources.
    pub fn write_and_preview(&self, path: &str, sample_rows: usize, resources: &Resources) -> Result<Preview> {
        let output = self.output(path, resources)?;
        let write = |changes: &_| self.shape.batches(changes)?.into_iter().try_for_each(|batch| output.write(batch));
        let preview = self.sum_up(sample_rows, resources, write)?;
        output.finish().map(|()| preview)
    }

    fn sum_up(
        &self,
        sample_rows: usize,
        resources: &Resources,
        sink: impl Fn(&Changes) -> Result<()> + Sync,
    ) -> Result<Preview> {
        let (shown, schema) = (self.shape.shown(), self.columns());
        let place_of = |column: usize| shown.partition_point(|&other| other < column);
        let found = Mutex::new(Found { updates_by_column: vec![0; shown.len()], ..Found::default() });
        let outcome = Diff { with_before: true, ..self.diff.clone() }.run(resources, &|changes| {
            sink(&changes)?;
            let changed =
                changes.before.as_ref().map(|before| self.shape.changed_cells(before, &changes.values)).transpose()?;
            let changed: Vec<_> =
                changed.into_iter().flatten().map(|(column, cells)| (place_of(column), cells)).collect();
            let ids = if changes.are_deletes() { &changes.old_ids } else { &changes.new_ids };
            let Found { updates_by_column, examples_by_column, samples } = &mut *found.lock();
            for (place, cells) in &changed {
                updates_by_column[*place] += cells.count_set_bits() as u64;
                if let (Some(row), Some(before)) = (cells.set_indices().min_by_key(|&row| ids[row]), &changes.before)
                    && examples_by_column.get(place).is_none_or(|(earliest, _)| ids[row] < *earliest)
                {
                    let text = |version| text_at(version, shown[*place], row);
                    examples_by_column.insert(*place, (ids[row], [text(before)?, text(&changes.values)?]));
                }
            }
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
        let Found { updates_by_column, examples_by_column, samples } = found.into_inner();
        Ok(Preview {
            counts: outcome.counts,
            columns: shown.iter().map(|&column| schema.field(column).name().clone()).collect(),
            key: self.diff.comparison.key.iter().map(|&column| place_of(column)).collect(),
            updates_by_column,
            examples_by_column: examples_by_column.into_iter().map(|(place, (_, cells))| (place, cells)).collect(),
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
    let text = |version: &Version, place: usize| text_at(version, shown[place], row);
    let changed = changed.iter().filter(|(_, cells)| cells.value(row)).map(|(place, _)| *place);
    let before =
        changes.before.iter().flat_map(|before| changed.clone().map(move |place| Ok((place, text(before, place)?))));
    Ok(SampleRow {
        change,
        values: (0..shown.len()).map(|place| text(&changes.values, place)).collect::<Result<_>>()?,
        before: before.collect::<Result<_>>()?,
    })
}

fn text_at(version: &Version, column: usize, row: usize) -> Result<Option<String>> {
    let cell = version.rows.columns[column].slice(row, 1);
    (cell.logical_null_count() == 0).then(|| text_of(&cell)).transpose()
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
