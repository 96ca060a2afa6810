//! Differences that a user has chosen not to count.

use arrow::array::ArrayRef;
use hashdiff_checksum::{Normalisation, differing_cells};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::generate::{KINDS, column};
use crate::{cast, float, int, list, null, text, typed};

fn becomes(rules: &Normalisation, given: &ArrayRef, expected: &ArrayRef) {
    let found = rules.apply(" Price", given).unwrap();
    assert_eq!(differing_cells(&found, expected).unwrap().count_set_bits(), 0, "{given:?} gave {found:?}");
}

fn rounding(places: u8) -> Normalisation {
    Normalisation { round: [("price".to_owned(), places)].into(), ..Default::default() }
}

#[test]
fn text_rules_apply_alone_and_together_in_every_layout() {
    let rules = |trim, fold_case, empty_as_null| Normalisation { trim, fold_case, empty_as_null, ..Default::default() };
    for layout in ["Utf8", "LargeUtf8", "Utf8View", "Dictionary(Int8, Utf8)"] {
        for (rules, given, expected) in [
            (rules(false, false, false), " Oak ", text(" Oak ")),
            (rules(true, false, false), "\t Old Oak\u{a0}\n", text("Old Oak")),
            (rules(false, true, false), " Oak", text(" oak")),
            (rules(true, true, true), " ÉCLAIR", text("éclair")),
            (rules(true, false, false), " ", text("")),
            (rules(false, false, true), " ", text(" ")),
            (rules(false, false, true), "", null()),
            (rules(true, false, true), " ", null()),
        ] {
            becomes(&rules, &typed(given, layout), &expected);
        }
    }
    for untouched in [list(&[text(" A")]), typed(" A", "Binary"), int(1)] {
        becomes(&rules(true, true, true), &untouched, &untouched);
    }
}

#[test]
fn halves_round_away_from_zero_as_they_are_spelled() {
    for data_type in
        ["Float32", "Float64", "Decimal32(9, 4)", "Decimal64(18, 4)", "Decimal128(38, 30)", "Decimal256(76, 4)"]
    {
        for (given, expected) in
            [("2.675", "2.68"), ("-1.005", "-1.01"), ("0.0049", "0"), ("-0.004", "0"), ("9.995", "10")]
        {
            let expected = typed(expected, if data_type == "Float32" { "Float64" } else { data_type });
            becomes(&rounding(2), &typed(given, data_type), &expected);
        }
    }
    becomes(&rounding(0), &typed("0.999999999", "Decimal32(9, 9)"), &int(1));
    for unchanged in [f64::NAN, f64::INFINITY, f64::MAX] {
        becomes(&rounding(2), &float(unchanged), &float(unchanged));
    }
    assert_eq!(&rounding(0).apply("other", &float(0.5)).unwrap(), &float(0.5));
}

#[test]
fn a_float_rounds_as_the_decimal_of_the_same_spelling() {
    let rng = &mut StdRng::seed_from_u64(0);
    for _ in 0..5000 {
        let digits = rng.random_range(1..10);
        let spelled = format!(
            "{}.{:04}5",
            rng.random_range(-10_i64.pow(digits)..10_i64.pow(digits)),
            rng.random_range(0..10_000)
        );
        let rules = rounding(rng.random_range(0..7));
        let decimal = rules.apply("price", &typed(&spelled, "Decimal128(30, 5)")).unwrap();
        becomes(&rules, &typed(&spelled, "Float64"), &cast(&cast(&decimal, "Utf8"), "Float64"));
    }
}

#[test]
fn every_type_is_taken_and_normalising_twice_changes_nothing() {
    let rules = Normalisation { trim: true, fold_case: true, empty_as_null: true, ..rounding(2) };
    for seed in 0..KINDS * 10 {
        let (array, _) = column(&mut StdRng::seed_from_u64(seed as u64), seed % KINDS, 40, 1);
        let once = rules.apply("price", &array).unwrap();
        assert_eq!(once.len(), 40);
        becomes(&rules, &once, &once);
    }
}
