//! A conversion keeps every value or is refused.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Int32Type, i256};
use hashdiff_checksum::differing_cells;
use hashdiff_core::ErrorKind;
use hashdiff_core::side::conform;
use hashdiff_core::types::{convert, parse_type, plain, type_name};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::typed_columns::{column, json, shown, typed};

#[test]
fn values_that_fit_are_kept() {
    for (from, cells, to, expected) in [
        ("bigint", "127||-128", "tinyint", "127||-128"),
        ("uint64", "18446744073709551615", "decimal(20,0)", "18446744073709551615"),
        ("decimal(20,0)", "18446744073709551615", "uint64", "18446744073709551615"),
        ("decimal(10,4)", "3.5000|-0.0100", "decimal(3,2)", "3.50|-0.01"),
        ("decimal(5,2)", "300.00", "Decimal64(3, -2)", "300"),
        ("double", "5||-0.0|9007199254740992", "bigint", "5||0|9007199254740992"),
        ("double", "19.99|0.1|1e20", "decimal(30,2)", "19.99|0.10|100000000000000000000.00"),
        ("double", "0.30000000000000004", "decimal(38,20)", "0.30000000000000004000"),
        ("real", "19.99", "decimal(10,2)", "19.99"),
        ("float16", "0.1", "decimal(3,1)", "0.1"),
        ("decimal(38,20)", "19.99|0.30000000000000004", "double", "19.99|0.30000000000000004"),
        ("decimal(10,2)", "19.99", "real", "19.99"),
        ("bigint", "1152921504606846976", "double", "1.152921504606847e18"),
        ("double", "0.5|NaN|-inf", "real", "0.5|NaN|-inf"),
        ("int", "0|1", "boolean", "false|true"),
        ("date", "2026-01-02", "timestamp(9)", "2026-01-02T00:00:00"),
        ("timestamptz", "1969-12-31T00:00:00Z", "date", "1969-12-31"),
        ("timestamp(9)", "2026-01-02T12:00:00.25", "timestamp(3)", "2026-01-02T12:00:00.250"),
        ("timestamp", "2026-01-02T12:00:00", "Timestamp(s, \"+05:00\")", "2026-01-02T17:00:00+05:00"),
        ("time(9)", "12:30:01", "time(0)", "12:30:01"),
        ("duration(0)", "90", "duration(3)", "PT90S"),
        ("interval", "14 months", "Interval(YearMonth)", "1 years 2 mons"),
        ("text", "0|-12|1.0|1e3|100", "int", "0|-12|1|1000|100"),
        ("text", "1.50|.5", "decimal(2,1)", "1.5|0.5"),
        ("text", "0.1|1.50|NaN|-Infinity|1e300", "double", "0.1|1.5|NaN|-inf|1e300"),
        ("text", "TRUE|f", "boolean", "true|false"),
        ("text", "2026-01-02|2026-01-03 00:00:00", "date", "2026-01-02|2026-01-03"),
        ("text", "2026-01-02T15:00:00+05:00", "timestamptz", "2026-01-02T10:00:00Z"),
        ("text", "ab", "FixedSizeBinary(2)", "6162"),
        ("binary", "é", "text", "é"),
        ("Timestamp(s, \"+05:00\")", "2026-01-02T10:00:00Z", "text", "2026-01-02T10:00:00Z"),
        ("null", "|", "date", "|"),
        ("double", "|", "int[]", "|"),
    ] {
        let converted = convert(&column(from, cells), &typed(to)).unwrap_or_else(|error| panic!("{from}: {error}"));
        assert_eq!((converted.data_type(), shown(&converted).as_str()), (&typed(to), expected), "{from} to {to}");
    }
}

#[test]
fn the_first_value_that_would_lose_something_is_quoted() {
    for (from, cells, to, quoted) in [
        ("bigint", "1||5000000000|6000000000", "int", "5000000000"),
        ("int", "-1", "uint64", "-1"),
        ("uint64", "9223372036854775808", "bigint", "9223372036854775808"),
        ("bigint", "9007199254740993", "double", "9007199254740993"),
        ("int", "16777217", "real", "16777217"),
        ("int", "1000", "decimal(4,2)", "1000"),
        ("int", "1|2", "boolean", "2"),
        ("double", "1|1.5", "bigint", "1.5"),
        ("double", "9223372036854775808", "bigint", "9.223372036854776e18"),
        ("double", "inf", "bigint", "inf"),
        ("double", "NaN", "decimal(10,2)", "NaN"),
        ("double", "0.30000000000000004", "decimal(10,2)", "0.30000000000000004"),
        ("double", "0.1", "real", "0.1"),
        ("decimal(10,4)", "3.5001", "decimal(10,2)", "3.5001"),
        ("decimal(30,20)", "0.10000000000000000001", "double", "0.10000000000000000001"),
        ("timestamp(9)", "2026-01-02T00:00:00.000000001", "timestamp", "2026-01-02T00:00:00.000000001"),
        ("timestamp", "9999-12-31T00:00:00", "timestamp(9)", "9999-12-31T00:00:00"),
        ("timestamp", "2026-01-02T00:00:01", "date", "2026-01-02T00:00:01"),
        ("timestamp", "2026-01-02T00:00:01", "Date64", "2026-01-02T00:00:01"),
        ("date", "1970-01-02", "int", "1970-01-02"),
        ("interval", "1 day", "Interval(YearMonth)", "1 days"),
        ("text", "7|007", "int", "'007'"),
        ("text", "+44", "double", "'+44'"),
        ("text", " 4", "int", "' 4'"),
        ("text", "-", "int", "'-'"),
        ("text", "1e999", "double", "'1e999'"),
        ("text", "1e-999", "double", "'1e-999'"),
        ("text", "2009", "date", "'2009'"),
        ("text", "2026-01-02 00:00:00.0000000001", "timestamp(9)", "'2026-01-02 00:00:00.0000000001'"),
        ("text", "2016-12-31 23:59:60", "timestamp", "'2016-12-31 23:59:60'"),
        ("text", "abc", "FixedSizeBinary(2)", "'abc'"),
        ("text", "|x", "null", "'x'"),
    ] {
        let error = convert(&column(from, cells), &typed(to)).expect_err(cells);
        assert_eq!(error.kind(), ErrorKind::Schema);
        assert_eq!(error.message(), format!("{quoted} cannot become {} without loss", type_name(&typed(to))));
    }
    let bytes: ArrayRef = Arc::new(BinaryArray::from_vec(vec![b"a", b"\xff"]));
    assert!(convert(&bytes, &DataType::Utf8).unwrap_err().message().starts_with("ff "));
}

#[test]
fn nested_values_convert_by_folded_name() {
    let from = r#"Struct("W": Int32, "tags": List(Float64), "gone": Utf8)"#;
    let to = typed(r#"Struct("h": Int64, "tags": FixedSizeList(2 x Decimal128(5, 1)), "w": Int64)"#);
    let cells = json(from, &[r#"{"W": 1, "tags": [0.1, null]}"#, "null", "{}"]);
    assert_eq!(shown(&convert(&cells, &to).unwrap()), "{h: , tags: [0.1, ], w: 1}||{h: , tags: , w: }");
    for (value, quoted) in
        [(r#"{"gone": "x"}"#, "gone: x"), (r#"{"tags": [1]}"#, "[1.0]"), (r#"{"tags": [1, 0.25]}"#, "0.25")]
    {
        assert!(convert(&json(from, &[value]), &to).unwrap_err().message().contains(quoted), "{value}");
    }
}

#[test]
fn values_that_no_row_shows_are_not_judged() {
    let (items, nulls) = (column("double", "0.5|1|2.5|3"), NullBuffer::from(vec![true, true, false, true]));
    let field = Arc::new(Field::new("item", DataType::Float64, true));
    let lists = ListArray::new(field.clone(), OffsetBuffer::from_lengths([1; 4]), items.clone(), Some(nulls.clone()));
    let structs = StructArray::new(vec![field].into(), vec![items.clone()], Some(nulls));
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0, 1, 3, 1]), items);
    let cases: [(&dyn Array, _, _); 3] = [
        (&lists, "int[]", "[1]||[3]"),
        (&structs, r#"Struct("item": Int32)"#, "{item: 1}||{item: 3}"),
        (&dictionary, "int", "1|3|1"),
    ];
    for (cells, to, expected) in cases {
        assert_eq!(shown(&convert(&cells.slice(1, 3), &typed(to)).unwrap()), expected);
    }
}

#[test]
fn layouts_change_no_value() {
    let (texts, lists) = (column("text", "a|a||b"), json("text[]", &[r#"["a", null]"#, "null", "[]"]));
    for (cells, layout) in [
        (&texts, "Utf8View"),
        (&texts, "LargeUtf8"),
        (&texts, "Dictionary(Int8, Utf8)"),
        (&lists, "LargeList(Utf8View)"),
        (&lists, "ListView(Dictionary(Int32, Utf8))"),
        (&lists, "LargeListView(LargeUtf8)"),
    ] {
        check_layout(cells, layout.parse().unwrap());
    }
    let (ends, values) = (Field::new("run_ends", DataType::Int32, false), Field::new("values", DataType::Utf8, true));
    check_layout(&texts, DataType::RunEndEncoded(ends.into(), values.into()));
}

fn check_layout(cells: &ArrayRef, layout: DataType) {
    let laid_out = convert(cells, &layout).unwrap();
    assert_eq!((laid_out.data_type(), &plain(&layout)), (&layout, cells.data_type()));
    assert_eq!(&convert(&laid_out, cells.data_type()).unwrap(), cells);
}

#[test]
fn a_float_is_the_decimal_that_rust_prints() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..3000 {
        let (digits, scale) = (random.random_range(1..=17), random.random_range(1..=20));
        let limit = 10_i64.pow(digits);
        let float: f64 = format!("{}e-{scale}", random.random_range(-limit..limit)).parse().unwrap();
        let floats: ArrayRef = Arc::new(Float64Array::from(vec![float]));
        let printed = float.to_string();
        let places = printed.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        for scale in places.saturating_sub(1)..places + 3 {
            let name = format!("decimal(50,{scale})");
            match convert(&floats, &typed(&name)) {
                Ok(decimals) if scale >= places => {
                    assert_eq!(&decimals, &column(&name, &printed));
                    assert_eq!(&convert(&decimals, &DataType::Float64).unwrap(), &floats);
                }
                other => assert!(other.is_err() && scale < places, "{printed} as {name}"),
            }
        }
    }
}

#[test]
fn exact_numbers_keep_their_value_between_any_two_types() {
    let names = [
        "tinyint",
        "uint8",
        "int",
        "uint32",
        "bigint",
        "uint64",
        "Decimal32(9, 2)",
        "Decimal32(4, 0)",
        "Decimal64(18, 0)",
    ];
    let more = [
        "Decimal64(18, 17)",
        "decimal(38,10)",
        "decimal(38,30)",
        "decimal(6,-3)",
        "decimal(76,0)",
        "decimal(76,40)",
        "text",
    ];
    let types: Vec<_> = names.iter().chain(&more).map(|name| typed(name)).collect();
    let (mut random, mut kept) = (StdRng::seed_from_u64(2), 0);
    for _ in 0..150 {
        let digits = i128::from(random.random::<i64>() >> random.random_range(0..64));
        let number = Decimal256Array::from(vec![i256::from_i128(digits)]);
        let number: ArrayRef = Arc::new(number.with_precision_and_scale(76, random.random_range(-4..5)).unwrap());
        let forms: Vec<_> = types.iter().map(|data_type| convert(&number, data_type).ok()).collect();
        for from in forms.iter().flatten() {
            assert!(from.data_type().is_string() || !differing_cells(from, &number).unwrap().value(0));
            for (to, expected) in types.iter().zip(&forms).filter(|(to, _)| !to.is_string()) {
                assert_eq!(&convert(from, to).ok(), expected, "{from:?} to {to}");
                kept += usize::from(expected.is_some());
            }
        }
    }
    assert!(kept > 3000, "{kept}");
}

#[test]
fn type_names_read_back() {
    for name in
        ["text", "int", "bigint", "uint64", "double", "real", "decimal(12,2)", "decimal(50,2)", "date", "boolean"]
    {
        assert_eq!(type_name(&typed(name)), name);
    }
    for name in ["timestamp", "timestamptz(9)", "time(3)", "duration", "interval", "binary", "bigint[]"] {
        assert_eq!(type_name(&typed(name)), name);
    }
    for (spelling, name) in [(" Numeric( 9 ) ", "decimal(9,0)"), ("LargeList(Utf8View)", "text[]"), ("Int8", "tinyint")]
    {
        assert_eq!(type_name(&typed(spelling)), name);
    }
    for wrong in
        ["", "number", "decimal", "decimal(0,0)", "decimal(2,3)", "decimal(77,0)", "Time32(ns)", "timestamp(10)"]
    {
        assert_eq!(parse_type(wrong).expect_err(wrong).kind(), ErrorKind::InvalidOption);
    }
}

#[test]
fn a_dictionary_of_runs_keeps_its_nulls() {
    let runs: RunArray<Int32Type> = ["a", "a", "b"].into_iter().collect();
    let keys = Int8Array::from(vec![Some(2), None, Some(0)]);
    let cells: ArrayRef = Arc::new(DictionaryArray::new(keys, Arc::new(runs)));
    for texts in [convert(&cells, &DataType::Utf8), conform(&cells, &DataType::Utf8)] {
        assert_eq!(texts.unwrap().as_string::<i32>(), &StringArray::from(vec![Some("b"), None, Some("a")]));
    }
}
