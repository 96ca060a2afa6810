//! What hashes alike, and what does not.

use std::sync::Arc;

use arrow::array::*;
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher, TableChecksum, differing_cells};

use crate::{cast, checksums, float, int, joined, list, map, null, record, text, typed};

/// Things within a class are equal, and things of different classes are not.
fn check_classes<T: std::fmt::Debug>(classes: &[Vec<T>], equal: impl Fn(&T, &T) -> bool) {
    let all: Vec<_> = classes.iter().enumerate().flat_map(|(id, class)| class.iter().map(move |it| (id, it))).collect();
    for (class, one) in &all {
        for (other_class, other) in &all {
            assert_eq!(equal(one, other), class == other_class, "{one:?} and {other:?}");
        }
    }
}

#[test]
fn cells_are_equal_exactly_when_their_logical_values_are() {
    let each = |value: &str, types: &str| types.split(';').map(|to| typed(value, to)).collect::<Vec<_>>();
    let layouts = |array: ArrayRef, types: &str| types.split(';').map(|to| cast(&array, to)).collect::<Vec<_>>();
    let instant =
        |text: &str| each(text, "Timestamp(ms);Timestamp(ns);Timestamp(µs, \"+05:00\");Timestamp(ns, \"UTC\")");
    let other_nan = f64::from_bits(0xfff0_0000_0000_0001);
    let classes = [
        vec![null(), Arc::new(NullArray::new(1)), new_null_array(record(&[("h", null())]).data_type(), 1)],
        each("1", "Int8;Int16;Int32;Int64;UInt8;UInt64;Float16;Float32;Float64;Decimal32(5, 2);Decimal256(70, 40)"),
        each("-1", "Int8;Int64;Float64;Decimal128(38, 20)"),
        each("18446744073709551615", "UInt64;Decimal128(38, 4)"),
        each("18446744073709551616", "Float32;Float64;Decimal128(38, 4);Decimal256(76, 50)"),
        each("3.50", "Decimal32(3, 2);Decimal64(18, 4);Decimal128(38, 30)"),
        each("3.5001", "Decimal64(18, 4)"),
        each("3.5", "Float32;Float64"),
        each("-3.5", "Float32;Float64"),
        vec![int(0), float(0.0), float(-0.0), typed("0", "Decimal256(76, 76)")],
        vec![float(f64::NAN), float(other_nan), typed("NaN", "Float32")],
        vec![float(f64::INFINITY)],
        each("true", "Boolean"),
        each("false", "Boolean"),
        each("1", "Utf8;LargeUtf8;Utf8View;Dictionary(Int8, Utf8);Dictionary(UInt32, LargeUtf8)"),
        layouts(typed("1", "Binary"), "Binary;LargeBinary;BinaryView;FixedSizeBinary(1)"),
        vec![text("")],
        vec![typed("", "Binary")],
        vec![text("NA")],
        each("1970-01-02", "Date32;Date64"),
        each("1970-01-02T00:00:00", "Timestamp(s);Timestamp(ns)"),
        instant("2026-01-01T12:00:00.250Z"),
        each("2026-01-01T12:00:00.250000001Z", "Timestamp(ns)"),
        each("00:00:01", "Time32(s);Time32(ms);Time64(µs);Time64(ns)"),
        vec![cast(&int(1), "Duration(s)"), cast(&int(1_000_000_000), "Duration(ns)")],
        each("1 month", "Interval(YearMonth);Interval(MonthDayNano)"),
        each("30 days", "Interval(DayTime);Interval(MonthDayNano)"),
        layouts(list(&[int(1)]), "List(Int8);LargeList(Float64);FixedSizeList(1 x Int64)"),
        vec![list(&[int(1), null()])],
        vec![list(&[int(1), int(2)])],
        vec![list(&[int(2), int(1)])],
        vec![list(&[])],
        vec![list(&[null()])],
        vec![list(&[list(&[])])],
        vec![list(&[text("a"), text("bc")])],
        vec![list(&[text("ab"), text("c")])],
        vec![list(&[float(0.0), float(f64::NAN)]), list(&[float(-0.0), float(other_nan)])],
        vec![record(&[("h", null())]), record(&[("w", null())])],
        vec![record(&[("w", int(1))]), record(&[("h", null()), ("W", float(1.0))])],
        vec![record(&[("h", int(1))])],
        vec![record(&[("h", int(2)), ("w", int(1))]), record(&[("w", int(1)), ("h", int(2))])],
        vec![map(&[("a", 1), ("b", 2)]), map(&[("b", 2), ("a", 1)])],
        vec![map(&[("a", 2), ("b", 1)])],
        vec![map(&[])],
    ];
    for algorithm in Algorithm::ALL {
        let checksum = |cell: &ArrayRef| checksums(algorithm, &[("v", cell.clone())]);
        check_classes(&classes, |one, other| checksum(one) == checksum(other));
    }
    check_classes(&classes, |one, other| !differing_cells(one, other).unwrap().value(0));
}

#[test]
fn every_cell_is_tied_to_its_column() {
    let classes = [
        vec![vec![], vec![("a", null())]],
        vec![
            vec![("a", text("R")), ("b", text("Andy"))],
            vec![(" B ", text("Andy")), ("new", null()), ("A", text("R"))],
        ],
        vec![vec![("a", text("RAndy")), ("b", text(""))]],
        vec![vec![("a", text("RAndy"))]],
        vec![vec![("b", text("RAndy"))]],
        vec![vec![("a", text("Andy")), ("b", text("R"))]],
        vec![vec![("a", int(1)), ("b", int(2))]],
        vec![vec![("a", int(2)), ("b", int(1))]],
        vec![vec![("a", int(3)), ("b", int(0))]],
        vec![vec![("a", int(3))]],
    ];
    for algorithm in Algorithm::ALL {
        check_classes(&classes, |one, other| checksums(algorithm, one) == checksums(algorithm, other));
    }
}

#[test]
fn a_table_notices_swaps_and_pairs_but_not_order() {
    let total = |rows: &Vec<(i64, i64)>| {
        let keys = joined(&rows.iter().map(|row| int(row.0)).collect::<Vec<_>>());
        let values = joined(&rows.iter().map(|row| int(row.1)).collect::<Vec<_>>());
        let mut total = TableChecksum::default();
        checksums(Algorithm::Xxh3, &[("k", keys), ("v", values)]).iter().for_each(|row| total.add(row));
        assert_eq!(TableChecksum::from_bytes(&total.to_bytes()), Some(total));
        total
    };
    let classes = [
        vec![vec![(1, 10), (2, 20)], vec![(2, 20), (1, 10)]],
        vec![vec![(1, 20), (2, 10)]],
        vec![vec![(1, 11), (2, 19)]],
        vec![vec![(1, 10), (1, 10)]],
        vec![vec![(2, 20), (2, 20)]],
        vec![vec![]],
    ];
    check_classes(&classes, |one, other| total(one) == total(other));
}

#[test]
fn columns_that_do_not_fit_are_refused() {
    let mut hasher = RowHasher::new(Algorithm::Xxh3, [ColumnId::at(0)]);
    assert!(hasher.checksums(&[], 1).is_err() && hasher.checksums(&[int(1)], 2).is_err());
}
