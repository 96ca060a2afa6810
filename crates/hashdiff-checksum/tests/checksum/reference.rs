//! A slow implementation of `docs/checksum.md`, which shares no code with the crate and knows nothing of Arrow.

use hashdiff_checksum::Algorithm;
use sha2::Digest;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

const P: u128 = (1 << 127) - 1;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Boolean(bool),
    /// Decimal digits with an optional sign, times a power of ten.
    Exact(String, i32),
    Float(f64),
    /// The tag of a date, timestamp, time or duration, and nanoseconds.
    Nanoseconds(u8, i128),
    Text(String),
    Binary(Vec<u8>),
    Interval(i32, i32, i64),
    List(Vec<Value>),
    Struct(Vec<(String, Value)>),
    Map(Vec<(Value, Value)>),
}

pub fn name_id(name: &str) -> Vec<u8> {
    format!("n{}", name.trim().to_lowercase()).into()
}

pub fn position_id(position: u32) -> Vec<u8> {
    [b"p".as_slice(), &position.to_be_bytes()].concat()
}

fn frame(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn members<'a>(cells: impl Iterator<Item = (Vec<u8>, &'a Value)>) -> Vec<u8> {
    let mut cells: Vec<_> = cells.map(|(id, value)| (id, cell(value))).filter(|(_, cell)| !cell.is_empty()).collect();
    cells.sort();
    cells.iter().flat_map(|(id, cell)| [frame(id), frame(cell)].concat()).collect()
}

pub fn cell(value: &Value) -> Vec<u8> {
    let integer = |tag: u8, value: i128| (tag, value.to_le_bytes().to_vec());
    let (tag, payload) = match value {
        Value::Null => return Vec::new(),
        Value::Boolean(value) => integer(1, (*value).into()),
        Value::Exact(digits, exponent) => {
            let significant = digits.trim_end_matches('0');
            let exponent = exponent + (digits.len() - significant.len()) as i32;
            let units = usize::try_from(exponent + 18).ok().map(|zeros| format!("{significant}{}", "0".repeat(zeros)));
            match units.and_then(|units| units.parse::<i128>().ok()) {
                _ if significant.trim_start_matches('-').is_empty() => integer(2, 0),
                Some(units) if units.unsigned_abs() / 10_u128.pow(18) < 1 << 64 => integer(2, units),
                _ => (8, format!("{significant}e{exponent}").into()),
            }
        }
        Value::Float(value) if value.is_nan() => integer(3, 0x7ff8_0000_0000_0000),
        Value::Float(value) if value.fract() == 0.0 => return cell(&Value::Exact(format!("{value:.0}"), 0)),
        Value::Float(value) => integer(3, value.to_bits().into()),
        Value::Nanoseconds(tag, count) => integer(*tag, *count),
        Value::Text(text) => (9, text.clone().into()),
        Value::Binary(bytes) => (10, bytes.clone()),
        Value::Interval(months, days, nanoseconds) => {
            (11, [&months.to_le_bytes()[..], &days.to_le_bytes(), &nanoseconds.to_le_bytes()].concat())
        }
        Value::List(items) => (12, items.iter().flat_map(|item| frame(&cell(item))).collect()),
        Value::Struct(fields) => (13, members(fields.iter().map(|(name, value)| (name_id(name).split_off(1), value)))),
        Value::Map(entries) => {
            let mut entries: Vec<_> =
                entries.iter().map(|(k, v)| [frame(&cell(k)), frame(&cell(v))].concat()).collect();
            entries.sort();
            (14, entries.concat())
        }
    };
    [vec![tag], payload].concat()
}

fn times(a: u128, b: u128) -> u128 {
    (0..127).rev().fold(0, |product, bit| (product * 2 % P + a * (b >> bit & 1)) % P)
}

fn xxh3(row: &[(Vec<u8>, Value)]) -> u128 {
    let (mut linear, mut hashed) = (0, 0_u128);
    for (id, value) in row {
        let constant = |role: u8, tag: u8| xxh3_128(&[&[role, tag], &id[..]].concat()) % P;
        match cell(value).split_first() {
            None => {}
            Some((&tag @ 1..=7, payload)) => {
                let value = i128::from_le_bytes(payload.try_into().unwrap()).rem_euclid(P as i128) as u128;
                let term = (times(constant(b'k', tag), value) + constant(b'p', if tag == 3 { 2 } else { tag })) % P;
                linear = (linear + term) % P;
            }
            Some((&tag, payload)) => {
                hashed = hashed.wrapping_add(xxh3_128_with_seed(payload, constant(b'k', tag) as u64))
            }
        }
    }
    xxh3_128(&linear.wrapping_add(hashed).to_le_bytes())
}

fn crc(bytes: &[u8], reflected_polynomial: u64, ones: u64) -> u64 {
    let shift = |crc: u64, _| (crc >> 1) ^ (reflected_polynomial * (crc & 1));
    bytes.iter().fold(ones, |crc, &byte| (0..8).fold(crc ^ u64::from(byte), shift)) ^ ones
}

pub fn checksum(algorithm: Algorithm, row: &[(Vec<u8>, Value)]) -> Vec<u8> {
    let message = || members(row.iter().map(|(id, value)| (id.clone(), value)));
    match algorithm {
        Algorithm::Xxh3 => xxh3(row).to_be_bytes().into(),
        Algorithm::Sha256 => sha2::Sha256::digest(message()).to_vec(),
        Algorithm::Sha1 => sha1::Sha1::digest(message()).to_vec(),
        Algorithm::Md5 => md5::Md5::digest(message()).to_vec(),
        Algorithm::Crc64 => crc(&message(), 0xc96c_5795_d787_0f42, u64::MAX).to_be_bytes().into(),
        Algorithm::Crc32 => (crc(&message(), 0xedb8_8320, u32::MAX.into()) as u32).to_be_bytes().into(),
    }
}
