//! Compares two columns cell by cell, where runs of their rows lie side by side.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, StringArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, DataType, Float64Type, Int32Type};
use arrow::util::bit_chunk_iterator::BitChunks;
use hashdiff_checksum::differing_cells;

use crate::Result;
use crate::side::conform;

/// Numbering larger dictionaries costs more than it saves on the rows that use them.
const NUMBERED_ENTRIES: usize = 2048;

/// Successive rows of the old column that have the keys of successive rows of the new one.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) old: usize,
    pub(super) new: usize,
    pub(super) length: usize,
}

impl Run {
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (self.old..).zip(self.new..self.new + self.length)
    }
}

/// The entries of two dictionaries, numbered so that equal ones have one number.
struct Numbering {
    dictionaries: [ArrayRef; 2],
    numbers: [Vec<u32>; 2],
}

/// Compares successive batches of one column.
#[derive(Default)]
pub(super) struct ColumnComparer(Option<Numbering>);

/// The work on one pair of batches.
struct Marker<'a> {
    runs: &'a [Run],
    old: &'a ArrayRef,
    new: &'a ArrayRef,
    changed: &'a mut [u8],
}

impl ColumnComparer {
    /// Sets `changed`, which has a byte for each new row, to 1 where the values differ.
    pub(super) fn mark(
        &mut self,
        declared: &DataType,
        old: &ArrayRef,
        new: &ArrayRef,
        runs: &[Run],
        changed: &mut [u8],
    ) -> Result<()> {
        if let (Some(old_keys), Some(new_keys)) = (text_keys(old), text_keys(new)) {
            let (marker, entries) =
                (Marker { runs, old, new, changed }, [old, new].map(|column| column.as_any_dictionary().values()));
            if entries.iter().all(|entries| entries.len() <= NUMBERED_ENTRIES) {
                let [old_numbers, new_numbers] = self.numbers(entries);
                marker.mark(old_keys, new_keys, |a, b| old_numbers[a as usize] != new_numbers[b as usize]);
            } else {
                let [old_entries, new_entries] = entries.map(|entries| entries.as_string::<i32>());
                marker.mark(old_keys, new_keys, |a, b| old_entries.value(a as usize) != new_entries.value(b as usize));
            }
            return Ok(());
        }
        let common = match old.data_type() {
            same @ DataType::Utf8 if same == new.data_type() => same,
            _ if declared.is_string() => &DataType::Utf8View,
            _ if declared.is_binary() && !matches!(declared, DataType::FixedSizeBinary(_)) => &DataType::BinaryView,
            _ if declared.is_floating() => &DataType::Float64,
            same if same == new.data_type() && same.is_primitive() => same,
            _ => declared,
        };
        let in_common =
            |column: &ArrayRef| if column.data_type() == common { Ok(column.clone()) } else { conform(column, common) };
        let (old, new) = (&in_common(old)?, &in_common(new)?);
        let marker = Marker { runs, old, new, changed };
        match (common, common.primitive_width()) {
            (DataType::Utf8, _) => marker.mark_text(old.as_string(), new.as_string()),
            (DataType::Struct(_) | DataType::List(_) | DataType::Map(..), _) => marker.mark_nested()?,
            (DataType::Utf8View, _) => marker.mark_views(
                &old.as_string_view().clone().to_binary_view(),
                &new.as_string_view().clone().to_binary_view(),
            ),
            (DataType::BinaryView, _) => marker.mark_views(old.as_binary_view(), new.as_binary_view()),
            (DataType::Float64, _) => {
                let [old, new] = [old, new].map(|column| column.as_primitive::<Float64Type>().values());
                marker.mark(old, new, |a, b| (a != b) & !(a.is_nan() & b.is_nan()));
            }
            (DataType::Boolean, _) => marker.mark_flags(old.as_boolean().values(), new.as_boolean().values()),
            (_, Some(4)) => marker.mark(&bits::<u32>(old), &bits(new), |a, b| a != b),
            (DataType::Interval(_), _) => marker.mark_any()?,
            (_, Some(8)) => marker.mark(&bits::<u64>(old), &bits(new), |a, b| a != b),
            (_, Some(16)) => marker.mark(&bits::<i128>(old), &bits(new), |a, b| a != b),
            _ => marker.mark_any()?,
        }
        Ok(())
    }

    fn numbers(&mut self, dictionaries: [&ArrayRef; 2]) -> [&[u32]; 2] {
        let is_same = |known: &Numbering| {
            known.dictionaries.iter().zip(dictionaries).all(|(a, b)| a.to_data().ptr_eq(&b.to_data()))
        };
        let numbering = self.0.take().filter(is_same).unwrap_or_else(|| {
            let mut seen = HashMap::with_capacity(dictionaries[0].len());
            let numbers = dictionaries.map(|entries| {
                let number = |entry| {
                    let next = seen.len() as u32;
                    *seen.entry(entry).or_insert(next)
                };
                entries.as_string::<i32>().iter().map(number).collect()
            });
            Numbering { dictionaries: dictionaries.map(ArrayRef::clone), numbers }
        });
        self.0.insert(numbering).numbers.each_ref().map(Vec::as_slice)
    }
}

/// The keys of a dictionary of text as Parquet is read, in which only a key can be NULL.
fn text_keys(column: &ArrayRef) -> Option<&[i32]> {
    let dictionary = column.as_dictionary_opt::<Int32Type>()?;
    (dictionary.values().data_type() == &DataType::Utf8 && dictionary.values().null_count() == 0)
        .then(|| &dictionary.keys().values()[..])
}

/// The values of a fixed-width column as integers of that width.
fn bits<T: ArrowNativeType>(column: &ArrayRef) -> ScalarBuffer<T> {
    let data = column.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

impl Marker<'_> {
    #[inline]
    fn mark<T: Copy>(self, old: &[T], new: &[T], differ: impl Fn(T, T) -> bool) {
        if self.old.null_count() + self.new.null_count() > 0 {
            return self.mark_blocks(|block, valid| {
                differing_among(valid, |row| differ(old[block.old + row], new[block.new + row]))
            });
        }
        for run in self.runs {
            let cells = old[run.old..][..run.length].iter().zip(&new[run.new..][..run.length]);
            let changed = self.changed[run.new..][..run.length].iter_mut();
            changed.zip(cells).for_each(|(changed, (&a, &b))| *changed |= u8::from(differ(a, b)));
        }
    }

    /// Works 64 rows at a time. `differing` is given those that are NULL on neither side, and says which differ.
    #[inline]
    fn mark_blocks(self, differing: impl Fn(Run, u64) -> u64) {
        let [old_nulls, new_nulls] = [self.old, self.new].map(|column| column.nulls());
        for run in self.runs {
            for start in (0..run.length).step_by(64) {
                let block = Run { old: run.old + start, new: run.new + start, length: 64.min(run.length - start) };
                let valid = |nulls: Option<&NullBuffer>, first: usize| {
                    nulls.map_or(u64::MAX >> (64 - block.length), |nulls| word(nulls.inner(), first, block.length))
                };
                let (old_valid, new_valid) = (valid(old_nulls, block.old), valid(new_nulls, block.new));
                let changed = (old_valid ^ new_valid) | differing(block, old_valid & new_valid);
                set_bits(changed).for_each(|row| self.changed[block.new + row] = 1);
            }
        }
    }

    fn mark_flags(self, old: &BooleanBuffer, new: &BooleanBuffer) {
        self.mark_blocks(|block, valid| {
            (word(old, block.old, block.length) ^ word(new, block.new, block.length)) & valid
        });
    }

    fn mark_text(self, old: &StringArray, new: &StringArray) {
        self.mark_blocks(|block, valid| {
            let old_ends = &old.value_offsets()[block.old..][..=block.length];
            let new_ends = &new.value_offsets()[block.new..][..=block.length];
            let shift = new_ends[0] - old_ends[0];
            let bytes = |ends: &[i32]| ends[0] as usize..ends[block.length] as usize;
            if old_ends.iter().zip(new_ends).fold(true, |same, (old, new)| same & (new - old == shift))
                && old.value_data()[bytes(old_ends)] == new.value_data()[bytes(new_ends)]
            {
                return 0;
            }
            differing_among(valid, |row| old.value(block.old + row) != new.value(block.new + row))
        });
    }

    /// Only the cells that are not stored alike are judged by their values, which is far slower.
    fn mark_nested(self) -> Result<()> {
        let mut unlike = vec![0; self.changed.len()];
        Marker { changed: &mut unlike, ..self }.mark_unlike()?;
        let runs: Vec<Run> = marked(self.runs, &unlike).collect();
        Marker { runs: &runs, ..self }.mark_any()
    }

    /// Marks the cells that differ, and perhaps others, such as a map whose entries come in another order.
    fn mark_unlike(self) -> Result<()> {
        let Self { runs, old, new, changed } = self;
        let items = |cells: &ArrayRef| match cells.as_map_opt() {
            Some(maps) => Some((maps.offsets().clone(), Arc::new(maps.entries().clone()) as ArrayRef)),
            None => cells.as_list_opt::<i32>().map(|lists| (lists.offsets().clone(), lists.values().clone())),
        };
        if let Some((old_fields, new_fields)) = old.as_struct_opt().zip(new.as_struct_opt()) {
            for (old, new) in old_fields.columns().iter().zip(new_fields.columns()) {
                Marker { runs, old, new, changed }.mark_unlike()?;
            }
        } else if let Some(((old_ends, old_items), (new_ends, new_items))) = items(old).zip(items(new)) {
            // The items of successive lists that keep their lengths are a run.
            let (mut item_runs, length) = (Vec::<Run>::new(), |ends: &[i32], row: usize| ends[row + 1] - ends[row]);
            for (old_row, new_row) in runs.iter().flat_map(Run::pairs) {
                let [old, new, count] =
                    [old_ends[old_row], new_ends[new_row], length(&new_ends, new_row)].map(|number| number as usize);
                match item_runs.last_mut() {
                    _ if length(&old_ends, old_row) as usize != count => changed[new_row] = 1,
                    Some(last) if (last.old + last.length, last.new + last.length) == (old, new) => {
                        last.length += count
                    }
                    _ => item_runs.push(Run { old, new, length: count }),
                }
            }
            let mut unlike = vec![0; new_items.len()];
            Marker { runs: &item_runs, old: &old_items, new: &new_items, changed: &mut unlike }.mark_unlike()?;
            for item in marked(&item_runs, &unlike) {
                changed[new_ends[1..].partition_point(|&end| end as usize <= item.new)] = 1;
            }
        } else {
            return ColumnComparer::default().mark(new.data_type(), old, new, runs, changed);
        }
        Marker { runs, old, new, changed }.mark_blocks(|_, _| 0);
        Ok(())
    }

    fn mark_views(self, old: &BinaryViewArray, new: &BinaryViewArray) {
        let [old_buffers, new_buffers] =
            [old, new].map(|column| column.data_buffers().iter().map(|buffer| buffer.as_slice()).collect::<Vec<_>>());
        self.mark(old.views(), new.views(), |a, b| {
            // A view is a length and up to 12 bytes, or a length, 4 bytes, a buffer and an offset.
            let length = a as u32 as usize;
            if length <= 12 || a as u64 != b as u64 {
                return a != b;
            }
            let a = &old_buffers[(a >> 64) as u32 as usize][(a >> 96) as usize..][..length];
            a != &new_buffers[(b >> 64) as u32 as usize][(b >> 96) as usize..][..length]
        });
    }

    fn mark_any(self) -> Result<()> {
        let (old_rows, new_rows): (Vec<u32>, Vec<u32>) =
            self.runs.iter().flat_map(Run::pairs).map(|(old, new)| (old as u32, new as u32)).unzip();
        let (old_rows, new_rows) = (UInt32Array::from(old_rows), UInt32Array::from(new_rows));
        let differing = differing_cells(&take(self.old, &old_rows, None)?, &take(self.new, &new_rows, None)?)?;
        differing.set_indices().for_each(|pair| self.changed[new_rows.value(pair) as usize] = 1);
        Ok(())
    }
}

/// A run of one for each row of `runs` whose byte in `flags` is set.
fn marked(runs: &[Run], flags: &[u8]) -> impl Iterator<Item = Run> {
    runs.iter().flat_map(|run| {
        let rows = memchr::memchr_iter(1, &flags[run.new..][..run.length]);
        rows.map(|row| Run { old: run.old + row, new: run.new + row, length: 1 })
    })
}

#[inline]
fn differing_among(rows: u64, differs: impl Fn(usize) -> bool) -> u64 {
    set_bits(rows).fold(0, |differing, row| differing | u64::from(differs(row)) << row)
}

/// Up to 64 bits from `first`.
#[inline]
fn word(bits: &BooleanBuffer, first: usize, length: usize) -> u64 {
    BitChunks::new(bits.values(), bits.offset() + first, length).iter_padded().next().unwrap_or(0)
}

#[inline]
fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}
