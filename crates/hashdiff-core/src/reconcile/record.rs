//! Hashes rows as PostgreSQL does: by the bytes of `record_send`, which spares it printing most values.
//!
//! The hash is the server's own, Jenkins's lookup3, under two random seeds. MD5 would more than double the time of a
//! scan, and its collisions can be made in advance. The server's hashes of typed values are no use for a checksum: that
//! of a `numeric` ignores the sign, that of a `bigint` folds it in half, and that of a row only adds up its cells'.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Float64Type, Int64Type};
use tokio_postgres::types::Type;

use crate::side::conform;
use crate::types::{is_exact, tick};
use crate::{Error, ErrorKind, Result};

/// The days from Arrow's epoch to PostgreSQL's.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_NANOSECONDS: i128 = EPOCH_DAYS as i128 * 86_400_000_000_000;
/// A record's number of cells, and its first one's type and length.
const FIRST_CELL: usize = 12;
/// The zeros after a row's record. They are one block, so that a change in the last cell is mixed as well as any other.
pub(super) const PADDING: usize = 12;

/// Whether a key's bucket comes from its digits alone, which spares the server a record for each row in every scan.
pub(super) fn is_one_number(key: &[&DataType]) -> bool {
    matches!(key, [only] if is_exact(only))
}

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
        exact if is_exact(exact) => Type::TEXT,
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
        Timestamp(..) | Time64(_) => {
            let cells = cast(&conform(cells, declared)?, &Int64)?.as_primitive::<Int64Type>().clone();
            let epoch = if let Time64(_) = declared { 0 } else { EPOCH_NANOSECONDS };
            let tick = i128::from(tick(declared));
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

/// Some rows' records: the number of cells, then each one's type, length (-1 for NULL) and bytes.
pub(super) struct Records {
    columns: Vec<(u32, Option<NullBuffer>, Writer)>,
    rows: usize,
    is_one_number: bool,
}

impl Records {
    pub fn new(types: &[&DataType], columns: &[ArrayRef], rows: usize) -> Result<Self> {
        let column = |(declared, cells): (&&DataType, &ArrayRef)| {
            let unknown = || Error::new(ErrorKind::Unsupported, format!("PostgreSQL cannot hash {declared}"));
            Ok((hashed_as(declared).ok_or_else(unknown)?.oid(), cells.logical_nulls(), writer(declared, cells)?))
        };
        let columns = types.iter().zip(columns).map(column).collect::<Result<_>>()?;
        Ok(Self { columns, rows, is_one_number: is_one_number(types) })
    }

    /// The finest bucket of each, taken as a key.
    pub fn buckets(&self) -> Vec<u32> {
        let start = if self.is_one_number { FIRST_CELL } else { 0 };
        self.map(|record| lookup3(&record[start..], 0) as u32)
    }

    /// The halves of each one's checksum.
    pub fn checksums(&self, seeds: [u64; 2]) -> Vec<[u64; 2]> {
        self.map(|record| {
            record.extend([0; PADDING]);
            seeds.map(|seed| lookup3(record, seed))
        })
    }

    fn map<T>(&self, hash: impl Fn(&mut Vec<u8>) -> T) -> Vec<T> {
        let mut record = Vec::new();
        let hash_row = |row| {
            record.clear();
            record.extend((self.columns.len() as u32).to_be_bytes());
            for (oid, nulls, write) in &self.columns {
                record.extend(oid.to_be_bytes());
                record.extend((-1_i32).to_be_bytes());
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    let start = record.len();
                    write(row, &mut record);
                    let length = (record.len() - start) as u32;
                    record[start - 4..start].copy_from_slice(&length.to_be_bytes());
                }
            }
            hash(&mut record)
        };
        (0..self.rows).map(hash_row).collect()
    }
}

/// The hash of a little-endian server's indexes and partitions. Without a seed, its low half is the 32-bit one.
fn lookup3(bytes: &[u8], seed: u64) -> u64 {
    let mut state = [0x9e37_79b9_u32.wrapping_add(bytes.len() as u32).wrapping_add(3_923_095); 3];
    let absorb = |state: &mut [u32; 3], block: &[u8; 12]| {
        for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
            *word = word.wrapping_add(u32::from_le_bytes(*bytes));
        }
    };
    let mix = |state: &mut [u32; 3]| {
        for (step, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [this, next, last] = [step % 3, (step + 1) % 3, (step + 2) % 3];
            state[this] = state[this].wrapping_sub(state[last]) ^ state[last].rotate_left(bits);
            state[last] = state[last].wrapping_add(state[next]);
        }
    };
    if seed != 0 {
        state = [state[0].wrapping_add((seed >> 32) as u32), state[1].wrapping_add(seed as u32), state[2]];
        mix(&mut state);
    }
    let (blocks, tail) = bytes.as_chunks();
    for block in blocks {
        absorb(&mut state, block);
        mix(&mut state);
    }
    // The lowest byte of the last word stays empty.
    let mut block = [0; 12];
    tail.iter().enumerate().for_each(|(at, &byte)| block[at + at / 8] = byte);
    absorb(&mut state, &block);
    for (step, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let [this, last] = [(step + 2) % 3, (step + 1) % 3];
        state[this] = (state[this] ^ state[last]).wrapping_sub(state[last].rotate_left(bits));
    }
    u64::from(state[1]) << 32 | u64::from(state[2])
}
