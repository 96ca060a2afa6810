//! The kernels against the reference, on seeded random tables.

use arrow::array::Array;
use hashdiff_checksum::{Algorithm, ColumnId, Instructions, RowHasher, differing_cells};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::generate::{Column, FLAT_KINDS, KINDS, any_column, column};
use crate::reference;

/// Hashes `columns` whole, and then in two batches with the same hasher.
fn check(seed: u64, algorithm: Algorithm, columns: &[Column]) {
    let rows = columns[0].1.len();
    let id = |position: usize| match format!(" Column {position}") {
        name if seed.is_multiple_of(2) => (ColumnId::named(&name), reference::name_id(&name)),
        _ => (ColumnId::at(position * 3), reference::position_id(position as u32 * 3)),
    };
    let (ids, id_bytes): (Vec<_>, Vec<_>) = (0..columns.len()).map(id).unzip();
    let row = |row| id_bytes.iter().cloned().zip(columns.iter().map(move |it| reference::Value::clone(&it.1[row])));
    let expected: Vec<_> =
        (0..rows).map(|at: usize| reference::checksum(algorithm, &row(at).collect::<Vec<_>>())).collect();
    let types: Vec<_> = columns.iter().map(|column| column.0.data_type()).collect();
    for instructions in [Instructions::Widest, Instructions::Portable] {
        let mut hasher = RowHasher::new(algorithm, ids.clone()).with_instructions(instructions);
        for span in [0..rows, 0..rows / 3, rows / 3..rows] {
            let arrays: Vec<_> = columns.iter().map(|column| column.0.slice(span.start, span.len())).collect();
            let found =
                hasher.checksums(&arrays, span.len()).unwrap_or_else(|error| panic!("seed {seed}, {types:?}: {error}"));
            assert_eq!(found.len(), span.len());
            for (found, row) in found.iter().zip(span) {
                assert!(
                    found == Some(&expected[row]),
                    "seed {seed}, {algorithm}, {instructions:?}, row {row} of {types:?}"
                );
            }
        }
    }
}

#[test]
fn every_type_agrees_with_the_reference() {
    for seed in 0..KINDS as u64 * 10 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = *[0, 1, 40, 256, 257, 530].choose(rng).unwrap();
        let columns = [column(rng, seed as usize % KINDS, rows, 1)];
        check(seed, Algorithm::Xxh3, &columns);
        check(seed, *Algorithm::ALL[1..].choose(rng).unwrap(), &columns);
    }
}

#[test]
fn deep_nesting_agrees_with_the_reference() {
    for seed in 0..3000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (kind, rows) = (rng.random_range(FLAT_KINDS..KINDS), rng.random_range(0..8));
        check(seed, Algorithm::Xxh3, &[column(rng, kind, rows, 4)]);
    }
}

#[test]
fn wide_tables_agree_with_the_reference() {
    for (seed, algorithm) in (0..).zip([Algorithm::Xxh3; 3].into_iter().chain(Algorithm::ALL)) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = if algorithm == Algorithm::Xxh3 { 270 } else { 20 };
        let columns: Vec<_> = (0..rng.random_range(100..200)).map(|_| any_column(rng, rows, seed as u32 % 2)).collect();
        check(seed, algorithm, &columns);
    }
}

#[test]
fn a_new_dictionary_is_not_taken_for_the_last_one() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut hasher = RowHasher::new(Algorithm::Xxh3, [ColumnId::at(0)]);
    for _ in 0..100 {
        let (array, values) = column(rng, FLAT_KINDS + 10, 5, 1);
        let checksum = |value| reference::checksum(Algorithm::Xxh3, &[(reference::position_id(0), value)]);
        let expected: Vec<u8> = values.into_iter().flat_map(checksum).collect();
        assert_eq!(hasher.checksums(&[array], 5).unwrap().value_data(), expected);
    }
}

#[test]
fn exact_comparison_and_identities_agree_with_the_reference() {
    for seed in 0..KINDS as u64 * 8 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let left = column(rng, seed as usize % KINDS, 60, 1);
        let kind = if rng.random() { seed as usize % KINDS } else { rng.random_range(0..17) };
        let right = if seed.is_multiple_of(4) { left.clone() } else { column(rng, kind, 60, 1) };
        let expected: Vec<_> =
            left.1.iter().zip(&right.1).map(|(a, b)| reference::cell(a) != reference::cell(b)).collect();
        assert_eq!(differing_cells(&left.0, &right.0).unwrap().iter().collect::<Vec<_>>(), expected, "seed {seed}");
        let mut hasher = RowHasher::new(*Algorithm::ALL[..2].choose(rng).unwrap(), [ColumnId::at(0)]);
        let [left, right] = [left.0, right.0].map(|array| hasher.identities(&[array], 60).unwrap());
        assert_eq!(left.iter().zip(right).map(|(a, b)| *a != b).collect::<Vec<_>>(), expected, "seed {seed}");
    }
}
