//! A search for collisions among rows that differ in regular ways, as real ones do.
//!
//! Each half of the 128 bits is searched alone. By chance, one of these searches in a billion would find a pair.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher, differing_cells};

use crate::{cast, checksums, text};

/// The rows are every combination of `cells` in `width` columns.
fn search(cells: ArrayRef, width: u32) {
    let (base, rows) = (cells.len() as u32, cells.len().pow(width));
    let digits = |place| UInt32Array::from_iter_values((0..rows as u32).map(|row| row / base.pow(place) % base));
    let columns: Vec<_> = (0..width).map(|place| arrow::compute::take(&cells, &digits(place), None).unwrap()).collect();
    let by_name = (0..width).map(|place| ColumnId::named(&format!("c{place}"))).collect();
    for ids in [by_name, (0..width as usize).map(ColumnId::at).collect::<Vec<_>>()] {
        // The finishing hash cannot separate what the sum of terms has merged.
        let sums = RowHasher::new(Algorithm::Xxh3, ids).identities(&columns, rows).unwrap();
        for shift in [0, 64] {
            let mut halves: Vec<_> = sums.iter().map(|sum| (sum >> shift) as u64).collect();
            halves.sort_unstable();
            halves.dedup();
            assert_eq!(halves.len(), rows, "{width} columns of {}", cells.data_type());
        }
    }
}

#[test]
fn small_numbers_and_nulls() {
    search(Arc::new(Int32Array::from_iter((-20..20).map(Some).chain([None]))), 3);
    search(Arc::new(BooleanArray::from(vec![Some(true), Some(false), None])), 11);
}

#[test]
fn single_bits() {
    search(Arc::new(Int64Array::from_iter_values((0..63).flat_map(|bit| [1 << bit, -(1 << bit)]))), 2);
    search(Arc::new(Float64Array::from_iter_values((-150..150).map(|power| 2_f64.powi(power)))), 2);
}

#[test]
fn prices() {
    let prices: ArrayRef = Arc::new(Float64Array::from_iter_values((-150..150).map(|cents| f64::from(cents) / 100.0)));
    search(cast(&prices, "Decimal128(10, 2)"), 2);
    search(prices, 2);
}

#[test]
fn short_texts_of_each_length_that_xxh3_treats_apart() {
    for length in [1, 3, 4, 8, 9, 16, 17, 129, 241] {
        search(Arc::new(StringArray::from_iter((0..150).map(|n| (n > 0).then(|| format!("{n:0length$}"))))), 2);
    }
    search(Arc::new(StringArray::from(vec![None, Some(""), Some("Y"), Some("N")])), 8);
}

#[test]
fn only_exact_comparison_sees_through_a_crc32_collision() {
    // A CRC tells apart any two short texts, so these are scattered over 16 digits.
    let texts = (0..300_000_u64).map(|n| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes())));
    let texts = StringArray::from_iter_values(texts);
    let mut seen = HashMap::new();
    let mut rows = checksums(Algorithm::Crc32, &[("v", Arc::new(texts.clone()))]).into_iter().enumerate();
    let pair = rows.find_map(|(row, checksum)| Some([seen.insert(checksum, row)?, row])).unwrap();
    let [one, other] = pair.map(|row| text(texts.value(row)));
    assert!(differing_cells(&one, &other).unwrap().value(0));
    assert_ne!(checksums(Algorithm::Xxh3, &[("v", one)]), checksums(Algorithm::Xxh3, &[("v", other)]));
}
