//! Seeded cells of any plain type, extremes included.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, TimeUnit, UnionMode, i256};
use hashdiff_core::types::members;
use rand::RngExt;
use rand::rngs::StdRng;

/// `rows` cells, of which some are NULL if `nullable`.
pub fn random_cells(data_type: &DataType, rows: usize, nullable: bool, random: &mut StdRng) -> ArrayRef {
    use DataType::*;
    let nulls: Option<NullBuffer> = nullable.then(|| (0..rows).map(|_| random.random_bool(0.8)).collect());
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| random.random_range(0..4)).collect::<Vec<_>>());
    let items = offsets[rows] as usize;
    let children = |rows, random: &mut StdRng| -> Vec<_> {
        members(data_type)
            .iter()
            .map(|field| random_cells(field.data_type(), rows, field.is_nullable(), random))
            .collect()
    };
    match data_type {
        Null => new_null_array(&Null, rows),
        Boolean => Arc::new(BooleanArray::new((0..rows).map(|_| random.random::<bool>()).collect(), nulls)),
        Utf8 => {
            let letters: Vec<u8> = (0..items).map(|_| random.random_range(0..128)).collect();
            Arc::new(StringArray::new(offsets, letters.into(), nulls))
        }
        Binary => Arc::new(BinaryArray::new(offsets, bytes(items, random), nulls)),
        FixedSizeBinary(size) => {
            Arc::new(FixedSizeBinaryArray::new(*size, bytes(rows * *size as usize, random), nulls))
        }
        List(item) => Arc::new(ListArray::new(item.clone(), offsets, children(items, random).remove(0), nulls)),
        FixedSizeList(item, size) => {
            let items = children(rows * *size as usize, random).remove(0);
            Arc::new(FixedSizeListArray::new(item.clone(), *size, items, nulls))
        }
        Map(entry, _) => {
            let entries = StructArray::new(members(data_type).into(), children(items, random), None);
            Arc::new(MapArray::new(entry.clone(), offsets, entries, nulls, false))
        }
        Struct(fields) => {
            Arc::new(StructArray::try_new_with_length(fields.clone(), children(rows, random), nulls, rows).unwrap())
        }
        Union(fields, mode) => {
            let ids: Vec<_> = fields.iter().map(|(id, _)| id).collect();
            let chosen = (0..rows).map(|_| ids[random.random_range(0..ids.len())]).collect();
            let offsets = (*mode == UnionMode::Dense).then(|| (0..rows as i32).collect());
            Arc::new(UnionArray::try_new(fields.clone(), chosen, offsets, children(rows, random)).unwrap())
        }
        _ => {
            let (width, mut values) = (data_type.primitive_width().unwrap(), MutableBuffer::new(0));
            (0..rows).for_each(|_| values.extend_from_slice(&integer(data_type, random).to_le_bytes()[..width]));
            let data = ArrayData::builder(data_type.clone()).len(rows).nulls(nulls).add_buffer(values.into());
            make_array(data.align_buffers(true).build().unwrap())
        }
    }
}

fn bytes(length: usize, random: &mut StdRng) -> Buffer {
    (0..length).map(|_| random.random::<u8>()).collect()
}

/// The bits of a fixed-width value.
fn integer(data_type: &DataType, random: &mut StdRng) -> i256 {
    use DataType::*;
    let per_second = |unit: &TimeUnit| 1000_i128.pow(*unit as u32);
    let symmetric = |limit: i256| (-limit, limit);
    let (low, high) = match data_type {
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) | Decimal256(digits, _) => {
            symmetric(i256::from(10).wrapping_pow((*digits).into()) - i256::ONE)
        }
        Time32(unit) | Time64(unit) => (i256::ZERO, i256::from_i128(86_400 * per_second(unit) - 1)),
        // What microseconds and days can count.
        Timestamp(unit @ (TimeUnit::Second | TimeUnit::Millisecond), _) => {
            symmetric(i256::from_i128(i128::from(i64::MAX / 1_000_000) * per_second(unit)))
        }
        Date64 => symmetric(i256::from_i128(i128::from(i32::MAX) * 86_400_000)),
        _ => {
            let half = i256::ONE << (data_type.primitive_width().unwrap() as u8 * 8 - 1);
            (-half, half - i256::ONE)
        }
    };
    let any = i256::from_parts(random.random(), random.random::<i128>() & i128::MAX);
    match random.random_range(0..8) {
        0 => low,
        1 => high,
        2 => i256::ZERO,
        3 => low.max(i256::MINUS_ONE),
        _ => low + any % (high - low),
    }
}
