//! Hashes rows as the server does: by the bytes of `record_send`, which spares it printing most values.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Float64Type, Int64Type, TimeUnit};
use md5::{Digest, Md5};
use tokio_postgres::types::Type;

use crate::side::conform;
use crate::{Error, ErrorKind, Result};

/// The days from Arrow's epoch to PostgreSQL's.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_NANOSECONDS: i128 = EPOCH_DAYS as i128 * 86_400_000_000_000;

/// The server's type in which cells of a type are hashed. Exact numbers are text, so that scale does not matter.
pub(super) fn hashed_as(data_type: &DataType) -> Option<Type> {
    use DataType::*;
    Some(match data_type {
        Boolean => Type::BOOL,
        Float32 | Float64 => Type::FLOAT8,
        Binary | FixedSizeBinary(_) => Type::BYTEA,
        Date32 => Type::DATE,
        Time64(_) => Type::TIME,
        Timestamp(_, None) => Type::TIMESTAMP,
        Timestamp(_, Some(_)) => Type::TIMESTAMPTZ,
        Utf8 | Null => Type::TEXT,
        exact if exact.is_integer() || exact.is_decimal() => Type::TEXT,
        _ => return None,
    })
}

/// Appends the binary form of a row's cell, which is not NULL.
type Writer = Box<dyn Fn(usize, &mut Vec<u8>)>;

fn writer(declared: &DataType, cells: &ArrayRef) -> Result<Writer> {
    use DataType::*;
    Ok(match declared {
        Boolean => {
            let cells = conform(cells, &Boolean)?.as_boolean().clone();
            Box::new(move |row, out| out.push(cells.value(row).into()))
        }
        Float32 | Float64 => {
            let cells = conform(cells, &Float64)?.as_primitive::<Float64Type>().clone();
            let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
            Box::new(move |row, out| out.extend(canonical(cells.value(row)).to_be_bytes()))
        }
        Binary | FixedSizeBinary(_) => {
            let cells = conform(cells, &LargeBinary)?.as_binary::<i64>().clone();
            Box::new(move |row, out| out.extend(cells.value(row)))
        }
        Date32 => {
            let cells = conform(cells, &Date32)?.as_primitive::<Date32Type>().clone();
            Box::new(move |row, out| out.extend(cells.value(row).wrapping_sub(EPOCH_DAYS).to_be_bytes()))
        }
        Timestamp(unit, _) | Time64(unit) => {
            let cells = cast(&conform(cells, declared)?, &Int64)?.as_primitive::<Int64Type>().clone();
            let epoch = if let Time64(_) = declared { 0 } else { EPOCH_NANOSECONDS };
            let tick: i128 = match unit {
                TimeUnit::Second => 1_000_000_000,
                TimeUnit::Millisecond => 1_000_000,
                TimeUnit::Microsecond => 1_000,
                TimeUnit::Nanosecond => 1,
            };
            Box::new(move |row, out| {
                let nanoseconds = i128::from(cells.value(row)) * tick - epoch;
                match i64::try_from(nanoseconds / 1_000) {
                    Ok(microseconds) if nanoseconds % 1_000 == 0 => out.extend(microseconds.to_be_bytes()),
                    // No value on the server is this long, as none is equal to it.
                    _ => out.extend(nanoseconds.to_be_bytes()),
                }
            })
        }
        _ => {
            // Rounding may add a digit, which Arrow would not print beyond the declared precision.
            let cells = match declared {
                Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
                    conform(cells, &Decimal128(38, *scale))?
                }
                Decimal256(_, scale) => conform(cells, &Decimal256(76, *scale))?,
                _ => cells.clone(),
            };
            let (cells, is_number) = (conform(&cells, &LargeUtf8)?.as_string::<i64>().clone(), declared.is_decimal());
            Box::new(move |row, out| {
                let text = cells.value(row);
                let has_fraction = is_number && text.contains('.');
                out.extend(
                    if has_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { text }.as_bytes(),
                );
            })
        }
    })
}

/// `hash` of each row's record: the number of cells, then each one's type, length (-1 for NULL) and bytes.
pub(in crate::reconcile) fn hash_rows<T>(
    types: &[&DataType],
    columns: &[ArrayRef],
    rows: usize,
    hash: fn(&[u8]) -> T,
) -> Result<Vec<T>> {
    let column = |(declared, cells): (&&DataType, &ArrayRef)| {
        let unknown = || Error::new(ErrorKind::Internal, format!("PostgreSQL cannot hash {declared}"));
        Ok((hashed_as(declared).ok_or_else(unknown)?.oid(), cells.logical_nulls(), writer(declared, cells)?))
    };
    let (columns, mut record) = (types.iter().zip(columns).map(column).collect::<Result<Vec<_>>>()?, Vec::new());
    let hash_row = |row| {
        record.clear();
        record.extend((columns.len() as u32).to_be_bytes());
        for (oid, nulls, write) in &columns {
            record.extend(oid.to_be_bytes());
            record.extend((-1_i32).to_be_bytes());
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                let start = record.len();
                write(row, &mut record);
                let length = (record.len() - start) as u32;
                record[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
        hash(&record)
    };
    Ok((0..rows).map(hash_row).collect())
}

pub(in crate::reconcile) fn md5(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(Md5::digest(bytes).into())
}

/// Jenkins's lookup3 as a little-endian server's hash indexes use it. It is cheap, and only chooses buckets.
pub(in crate::reconcile) fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [0x9e37_79b9_u32.wrapping_add(bytes.len() as u32).wrapping_add(3_923_095); 3];
    let absorb = |state: &mut [u32; 3], block: &[u8; 12]| {
        for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
            *word = word.wrapping_add(u32::from_le_bytes(*bytes));
        }
    };
    let (blocks, tail) = bytes.as_chunks();
    for block in blocks {
        absorb(&mut state, block);
        for (step, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [this, next, last] = [step % 3, (step + 1) % 3, (step + 2) % 3];
            state[this] = state[this].wrapping_sub(state[last]) ^ state[last].rotate_left(bits);
            state[last] = state[last].wrapping_add(state[next]);
        }
    }
    // The lowest byte of the last word stays empty.
    let mut block = [0; 12];
    tail.iter().enumerate().for_each(|(at, &byte)| block[at + at / 8] = byte);
    absorb(&mut state, &block);
    for (step, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let [this, last] = [(step + 2) % 3, (step + 1) % 3];
        state[this] = (state[this] ^ state[last]).wrapping_sub(state[last].rotate_left(bits));
    }
    state[2]
}
