//! The types of text columns, and reading them as others.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};

use super::*;

/// A table whose column `v` has these cells.
fn column(cells: &[&str], flags: &str) -> SideRef {
    let lines: String = cells.iter().enumerate().map(|(id, cell)| format!("{id};{cell}\n")).collect();
    csv(format!("id;v\n{lines}"), flags).unwrap()
}

fn values(side: &SideRef) -> Vec<String> {
    rows(side)[1..].iter().map(|row| row.split_once('|').unwrap().1.to_owned()).collect()
}

#[track_caller]
fn assert_reads(cells: &[&str], flags: &str, data_type: DataType, expected: &[&str]) {
    let side = column(cells, flags);
    assert_eq!(side.schema().field(1).data_type(), &data_type);
    assert_eq!(values(&side), expected);
    let as_written = cells.iter().map(|cell| if cell.is_empty() { "~" } else { cell });
    assert_eq!(values(&retyped(&side, 1, "text")), as_written.collect::<Vec<_>>());
}

#[test]
fn numbers_are_exact() {
    assert_reads(&["-9223372036854775808", "", "0"], "", Int64, &["-9223372036854775808", "~", "0"]);
    assert_reads(&["18446744073709551615", "1"], "", Decimal128(38, 0), &["18446744073709551615", "1"]);
    assert_reads(&["1.5", "2.50", "-.25", "3"], "", Decimal128(18, 2), &["1.50", "2.50", "-0.25", "3.00"]);
    assert_reads(&["1.2345e+03", "1e-2"], "", Decimal128(18, 2), &["1234.50", "0.01"]);
    assert_reads(&["−1.5", "(2.5)", "3.5-"], "", Decimal128(18, 1), &["-1.5", "-2.5", "-3.5"]);
    assert_reads(&["0.1", "NaN", "-inf"], "", Float64, &["0.1", "NaN", "-inf"]);
    assert_reads(&["1.5e300", "0.30000000000000004"], "", Float64, &["1.5e300", "0.30000000000000004"]);
}

#[test]
fn marks_and_groups_are_understood() {
    for cells in [["1,234.5", "7"], ["1234,5", "7"], ["1.234,5", "7"], ["1\u{a0}234,5", "7"]] {
        assert_reads(&cells, "", Decimal128(18, 1), &["1234.5", "7.0"]);
    }
    assert_reads(&["1,234", "1,234,567"], "", Int64, &["1234", "1234567"]);
    assert_reads(&["1.500"], "", Decimal128(18, 3), &["1.500"]);
}

#[test]
fn what_a_type_would_lose_stays_text() {
    for cells in [
        ["1", "007"],
        ["1", "+44"],
        ["1.1", "1.10"],
        ["1", "1.0"],
        ["12", "12E3"],
        ["1", " 2"],
        ["NaN", "9007199254740993"],
        ["NA", "NO"],
        ["10.200.100.150", "10.200.100.151"],
        ["555 123 456", "555 123 457"],
        ["2026-01-31", "2009"],
        ["2026-01-31", "2026-02-30"],
        ["13/01/2026", "01/13/2026"],
        ["2026-01-31 10:00", "2026-01-31 10:00Z"],
    ] {
        assert_reads(&cells, "", Utf8, &cells);
    }
}

#[test]
fn empty_columns_and_booleans() {
    assert_reads(&["", ""], "", Null, &["~", "~"]);
    assert_reads(&["TRUE", "false", ""], "", Boolean, &["true", "false", "~"]);
    assert_eq!(values(&retyped(&column(&["t", "No", "1"], ""), 1, "boolean")), ["true", "false", "true"]);
}

#[test]
fn dates_and_times_in_the_usual_spellings() {
    for cells in [
        ["2026-01-31", "2026-03-04"],
        ["2026/01/31", "2026/3/4"],
        ["31/01/2026", "04/03/2026"],
        ["1/31/2026", "3/4/2026"],
        ["31.01.2026", "04.03.2026"],
        ["31 Jan 2026", "4-MAR-2026"],
        ["January 31, 2026", "Mar 4 2026"],
    ] {
        assert_reads(&cells, "", Date32, &["2026-01-31", "2026-03-04"]);
    }
    let (local, utc) = (Timestamp(Microsecond, None), Timestamp(Microsecond, Some("UTC".into())));
    assert_reads(&["1/31/2026 12:05 AM", "2026-01-31"], "", local, &["2026-01-31T00:05:00", "2026-01-31T00:00:00"]);
    assert_reads(&["2026-01-01T01:00:00.25+05:30"], "", utc, &["2025-12-31T19:30:00.250Z"]);
    let fine = ["1969-12-31T23:59:59.000000001"];
    assert_reads(&fine, "", Timestamp(Nanosecond, None), &fine);
}

#[test]
fn an_ambiguous_spelling_is_refused_when_scanned_until_an_option_settles_it() {
    let dates = ["01/01/2026", "03/04/2026"];
    assert_refused(Ok(column(&dates, "")), &["line 3", "'03/04/2026'", "column v", "--date-format"]);
    assert_reads(&dates, "--date-format %m/%d/%Y", Date32, &["2026-01-01", "2026-03-04"]);
    assert_reads(&["20260304"], "--date-format %Y%m%d", Date32, &["2026-03-04"]);

    assert_refused(Ok(column(&["5", "1,234"], "")), &["line 3", "'1,234'", "--decimal-comma"]);
    assert_reads(&["1,234"], "--decimal-comma", Decimal128(18, 3), &["1.234"]);
    assert_reads(&["1,234"], "--decimal-comma=false", Int64, &["1234"]);
    assert_eq!(values(&retyped(&column(&["1,234"], ""), 1, "text")), ["1,234"]);

    let beside = "id;a;b\n1;1.500;2,5\n";
    assert_refused(csv(beside, ""), &["'1.500'", "column a", "--decimal-comma"]);
    assert_eq!(rows(&csv(beside, "--decimal-comma").unwrap())[1], "1|1500|2.5");
}

#[test]
fn another_type_takes_other_spellings_but_loses_nothing() {
    assert_eq!(values(&retyped(&column(&["1.1", "1.10"], ""), 1, "float64")), ["1.1", "1.1"]);
    assert_eq!(values(&retyped(&column(&["12.0", "1e2"], ""), 1, "int8")), ["12", "100"]);
    for (good, lossy, data_type) in [
        ("7", "007", "int64"),
        ("7", "128", "int8"),
        ("7", "7.5", "int64"),
        ("7.25", "7.255", "decimal(5,2)"),
        ("7.25", "1000", "decimal(5,2)"),
        ("0.1", "9007199254740993", "float64"),
        ("0.1", "16777217", "float32"),
        ("2026-01-31", "2009", "date"),
        ("2026-01-31", "2026-01-31 10:00", "date"),
    ] {
        let words = ["t.csv, line 3", &format!("'{lossy}'"), "--cast v=text"];
        assert_refused(Ok(retyped(&column(&[good, lossy], ""), 1, data_type)), &words);
    }
}

#[test]
fn every_row_counts_and_a_selected_row_is_located() {
    let mut cells = vec!["1234567890123456"; 400_000];
    cells[390_000] = "007";
    let side = column(&cells, "");
    assert!(side.parts().len() > 1 && side.is_inferred(1));
    assert_eq!(side.schema().field(1).data_type(), &Utf8);
    let part = side.parts().part_of(390_000);
    let error = retyped(&side, 1, "int64").take(part, &[1], &[389_990, 390_000], |_, _| Ok(())).unwrap_err();
    assert!(error.message().starts_with("t.csv, line 390002:"), "{error}");
}
