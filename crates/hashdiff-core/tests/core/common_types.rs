//! The type in which two columns meet.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use hashdiff_core::side::bind;
use hashdiff_core::side::common_type;
use hashdiff_core::types::type_name;
use hashdiff_core::{ErrorKind, Resources, Result};

use crate::typed_columns::{Sample, column, json, read};

const DIFF: bool = false;
const LOAD: bool = true;

/// A column written `TYPE: CELLS`, with `csv ` in front if its type is inferred.
fn sample(name: &str, text: &str) -> Sample {
    let (type_name, cells) = text.split_once(": ").unwrap();
    match type_name.strip_prefix("csv ") {
        Some(inferred) => Sample::inferred(name, inferred, cells),
        None => Sample::new(name, &[("v", column(type_name, cells))]),
    }
}

/// The common type's name and the scans that it took, having checked that both sides can be read in it.
fn meet(old: &Sample, new: &Sample, old_is_stored: bool) -> Result<(String, usize)> {
    let common = common_type((&old.side(), 0), (&new.side(), 0), old_is_stored, &Resources::default())?;
    let scans = old.scans() + new.scans();
    let schema = Arc::new(Schema::new(vec![Field::new("v", common.clone(), true)]));
    for side in [old, new] {
        read(&bind(side.side(), schema.clone(), &[Some(0)]).unwrap(), 0).unwrap();
    }
    Ok((type_name(&common), scans))
}

fn meet_texts(old: &str, new: &str, old_is_stored: bool) -> Result<(String, usize)> {
    meet(&sample("old", old), &sample("new", new), old_is_stored)
}

#[test]
fn one_family_widens_without_a_scan() {
    for (old, new, expected) in [
        ("date: 2026-01-02", "date: 2026-01-03", "date"),
        ("int: 5", "bigint: 5", "bigint"),
        ("bigint: 5", "tinyint: 5", "bigint"),
        ("decimal(10,2): 3.50", "decimal(10,4): 3.5", "decimal(12,4)"),
        ("real: 0.5", "double: 0.5", "double"),
        ("time(0): 12:00:00", "time(9): 12:00:00", "time(9)"),
        ("timestamptz: 2026-01-02", "timestamp: 2026-01-02", "timestamptz"),
        ("null: ", "date: 2026-01-02", "date"),
        ("date: 2026-01-02", "csv null: ", "date"),
        ("text: 007", "csv bigint: 7", "text"),
        ("decimal(38,4): 1.5", "csv decimal(18,2): 1.50", "decimal(38,4)"),
    ] {
        for mode in [DIFF, LOAD] {
            assert_eq!(meet_texts(old, new, mode).unwrap(), (expected.to_owned(), 0), "{old} and {new}");
        }
    }
}

#[test]
fn a_diff_takes_a_type_that_holds_both_whichever_is_first() {
    for (a, b, expected) in [
        ("bigint: 5", "double: 5|", "bigint"),
        ("bigint: 5", "double: 5.5", "double"),
        ("bigint: 9007199254740993", "double: 5.25", "decimal(21,2)"),
        ("uint32: 5", "tinyint: -5", "bigint"),
        ("bigint: -1", "uint64: 5", "bigint"),
        ("bigint: -1", "uint64: 18446744073709551615", "decimal(20,0)"),
        ("decimal(10,2): 19.99", "double: 19.99", "decimal(10,2)"),
        ("decimal(10,2): 19.99", "double: 19.99|NaN", "double"),
        ("decimal(38,2): 1", "decimal(38,4): 1", "decimal(38,4)"),
        ("date: 2026-01-02", "timestamp: 2026-01-02T12:00:00", "timestamp"),
        ("date: 9999-12-31", "timestamp(9): 2026-01-02", "date"),
        ("timestamp(3): 2026-01-02", "timestamp(9): 2026-01-02", "timestamp(9)"),
        ("timestamp: 9999-12-31", "timestamp(9): 2026-01-02T12:00:00", "timestamp"),
        ("text: é", "binary: é", "text"),
        ("text: 1.50", "double: 1.5", "double"),
        ("text: 007", "int: 7", "text"),
        ("date: 2026-01-02", "double: |", "date"),
        ("real: 0.1", "csv double: 0.1", "real"),
        ("real: 0.1", "csv double: 0.1|0.123456789012", "decimal(12,12)"),
        ("double: 0.1", "csv decimal(18,2): 0.10", "double"),
        ("boolean: true", "csv bigint: 1|0", "boolean"),
        ("double: 1.1", "csv text: 1.1|1.10", "double"),
        ("csv text: 007", "csv decimal(18,2): 1.50", "text"),
        ("csv bigint: 2", "csv decimal(18,2): 2.50", "decimal(21,2)"),
    ] {
        assert_eq!(meet_texts(a, b, DIFF).unwrap().0, expected, "{a} and {b}");
        assert_eq!(meet_texts(b, a, DIFF).unwrap().0, expected, "{b} and {a}");
    }
}

#[test]
fn a_load_keeps_the_stored_type_unless_it_must_widen() {
    for (stored, new, expected) in [
        ("int: 5", "double: 5|", "int"),
        ("int: 5", "double: 5.5", "double"),
        ("int: 5", "decimal(12,2): 5.00", "int"),
        ("int: 5", "uint64: 5", "int"),
        ("int: 5", "csv bigint: 6", "int"),
        ("int: 5", "csv bigint: 5000000000", "bigint"),
        ("bigint: 5", "csv decimal(18,1): 5.0", "bigint"),
        ("bigint: 5", "csv decimal(18,1): 5.5", "decimal(20,1)"),
        ("decimal(18,1): 1.5", "csv decimal(18,2): 1.50", "decimal(18,1)"),
        ("decimal(18,1): 1.5", "csv decimal(18,2): 1.55", "decimal(19,2)"),
        ("double: 1.5", "decimal(10,2): 19.99", "double"),
        ("date: 2026-01-02", "timestamp(9): 2026-01-02", "date"),
        ("date: 2026-01-02", "timestamp(9): 2026-01-02T12:00:00", "timestamp(9)"),
        ("timestamptz(3): 2026-01-02", "timestamp(9): 2026-01-02", "timestamptz(9)"),
        ("int: 5", "text: 6", "int"),
        ("text: x", "int: 6", "text"),
        ("text: 1.5", "double: 2.5", "text"),
        ("double: |", "text: x", "text"),
    ] {
        assert_eq!(meet_texts(stored, new, LOAD).unwrap().0, expected, "{stored} and {new}");
    }
}

#[test]
fn columns_that_no_type_holds_are_refused_by_name() {
    for (old, new, mode, shows) in [
        ("boolean: true", "int: 1", DIFF, "boolean in old and int in new"),
        ("date: 1970-01-02", "int: 1", DIFF, "date in old"),
        ("bigint: 9007199254740993", "double: NaN", DIFF, "NaN"),
        ("timestamp: 9999-12-31", "timestamp(9): 2026-01-02T00:00:00.000000001", DIFF, "9999-12-31"),
        ("double: 1.5", "csv text: 1.5|n/a", DIFF, "'n/a'"),
        ("bigint: 7", "csv text: 007", LOAD, "'007'"),
        ("date: 2026-01-02", "csv bigint: 2009", LOAD, "'2009'"),
        ("csv bigint: 39814", "csv date: 2009-01-01", DIFF, "date in new"),
        ("text: 1.50", "double: 1.5", LOAD, "text in old"),
    ] {
        let error = meet_texts(old, new, mode).expect_err(new);
        assert_eq!(error.kind(), ErrorKind::Schema);
        assert!(error.message().starts_with("column v is") && error.message().contains(shows), "{error}");
        assert!(error.hint().unwrap().contains("--cast v=text"));
    }
}

#[test]
fn nested_columns_meet_member_by_member() {
    let old = json(r#"Struct("w": Int32, "l": List(Int64))"#, &[r#"{"w": 1, "l": [2]}"#]);
    for (items, expected) in [("[2.0]", "bigint"), ("[2.5]", "double")] {
        let new = json(r#"Struct("h": Utf8, "L": List(Float64), "W": Int64)"#, &[&format!(r#"{{"L": {items}}}"#)]);
        let (old, new) = (Sample::new("old", &[("v", old.clone())]), Sample::new("new", &[("v", new)]));
        assert_eq!(meet(&old, &new, LOAD).unwrap().0, format!("struct(w bigint, l {expected}[], h text)"));
    }
    let (numbers, dates) = (json("int[]", &["[1]"]), json("date[]", &[r#"["2026-01-02"]"#]));
    let error = meet(&Sample::new("old", &[("v", numbers)]), &Sample::new("new", &[("v", dates)]), DIFF).unwrap_err();
    assert!(error.message().starts_with("a value inside column v is int in old and date in new"), "{error}");
}
