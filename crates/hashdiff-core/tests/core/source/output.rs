//! Result files.

use std::path::Path;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::DataType::*;
use arrow::datatypes::TimeUnit::*;
use arrow::datatypes::{Field, Int32Type, IntervalUnit};
use hashdiff_checksum::differing_cells;
use hashdiff_core::output::Output;
use hashdiff_core::storage::Location;
use hashdiff_core::{ErrorKind, source};

use super::*;

fn create(path: &Path, table: &RecordBatch) -> Result<Output> {
    let resources = Resources::default();
    Output::create(Location::parse(path.to_str().unwrap(), &resources)?, table.schema(), &resources)
}

pub fn write(path: &Path, table: &RecordBatch) {
    let output = create(path, table).unwrap();
    (0..table.num_rows()).for_each(|row| output.write(table.slice(row, 1)).unwrap());
    output.finish().unwrap();
}

fn read(path: &Path) -> SideRef {
    source::open(path.to_str().unwrap(), &[], &options(""), &Resources::default()).unwrap().side
}

fn every_type() -> RecordBatch {
    let from_text = [
        (Int8, ["1", "2", "3"].map(Some)),
        (Boolean, [Some("true"), Some("false"), None]),
        (UInt64, [Some("18446744073709551615"), Some("0"), None]),
        (Float16, [Some("0.1"), Some("65504"), None]),
        (Float32, [Some("0.1"), Some("3.4e38"), Some("-inf")]),
        (Float64, [Some("0.30000000000000004"), Some("5e-324"), Some("NaN")]),
        (Decimal128(38, 10), [Some("-1234567890123456789012345678.0123456789"), Some("0.5"), None]),
        (Decimal256(76, 2), [Some("123456789012345678901234567890123456789012345.67"), Some("0"), None]),
        (Utf8View, [Some(" a,\t\"b\"\r\n"), Some("007"), None]),
        (Dictionary(Int8.into(), Utf8.into()), [Some("x"), Some("y"), None]),
        (LargeBinary, [Some("\0é"), Some("1"), None]),
        (Date32, [Some("0001-01-01"), Some("9999-12-31"), None]),
        (Date64, [Some("2026-01-31"), Some("1969-12-31"), None]),
        (Time32(Millisecond), [Some("23:59:59.999"), Some("00:00:00"), None]),
        (Timestamp(Nanosecond, Some("Asia/Kolkata".into())), [Some("1900-01-01T00:00:00.000000001Z"), None, None]),
        (Interval(IntervalUnit::MonthDayNano), [Some("1 month -2 days -3.5 seconds"), Some("0 days"), None]),
        (Interval(IntervalUnit::YearMonth), [Some("14 months"), Some("-14 months"), None]),
    ];
    let mut columns = from_text.map(|(to, cells)| cast(&StringArray::from(cells.to_vec()), &to).unwrap()).to_vec();
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), Some(vec![]), None]);
    let members =
        columns.iter().enumerate().map(|(n, cells)| Field::new(format!("m{n}"), cells.data_type().clone(), true));
    let structs = StructArray::new(members.collect(), columns.clone(), Some(vec![true, false, true].into()));
    let mut maps = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    maps.keys().append_value(5);
    maps.values().append_value("null");
    [true, true, false].into_iter().for_each(|is_valid| maps.append(is_valid).unwrap());
    let durations = DurationMillisecondArray::from(vec![Some(-1500), Some(0), None]);
    columns.extend([Arc::new(lists) as ArrayRef, Arc::new(structs), Arc::new(maps.finish()), Arc::new(durations)]);
    RecordBatch::try_from_iter(columns.into_iter().enumerate().map(|(n, cells)| (format!("c{n}"), cells))).unwrap()
}

#[test]
fn every_type_reads_back_equal() {
    let (folder, table) = (tempfile::tempdir().unwrap(), every_type());
    let types: Vec<_> = table.columns().iter().map(|cells| cells.data_type().clone()).enumerate().collect();
    for name in ["t.csv", "t.tsv", "t.csv.gz", "t.jsonl", "t.jsonl.zst", "t.arrow", "t.arrows"] {
        write(&folder.path().join(name), &table);
        let side = read(&folder.path().join(name));
        let back = batch(&side.retyped(&types).unwrap().unwrap_or(side)).unwrap();
        for (before, after) in table.columns().iter().zip(back.columns()) {
            assert_eq!(differing_cells(before, after).unwrap().count_set_bits(), 0, "{name}: {before:?} {after:?}");
        }
    }
}

#[test]
fn binary_is_hex_and_nested_values_are_json() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join("t.csv"), &every_type().project(&[10, 17, 19]).unwrap().slice(0, 1));
    let text = std::fs::read_to_string(folder.path().join("t.csv")).unwrap();
    assert_eq!(text, "c10,c17,c19\n00c3a9,\"[1,null]\",\"{\"\"5\"\":\"\"null\"\"}\"\n");
}

#[test]
fn threads_share_one_file_which_appears_only_when_finished() {
    let (folder, table) = (tempfile::tempdir().unwrap(), batch(&csv("id\n1\n2\n", "").unwrap()).unwrap());
    for name in ["t.parquet", "t.csv", "t.jsonl", "t.arrow"] {
        let path = folder.path().join(name);
        for finishes in [false, true] {
            let output = create(&path, &table).unwrap();
            Resources::default().with_threads(4).run(50, |_| output.write(table.clone())).unwrap();
            finishes.then(|| output.finish().unwrap());
            assert_eq!(path.exists(), finishes);
        }
        assert_eq!(read(&path).rows(), 100);
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 4);
    for name in ["t.xlsx", "t", "t.parquet.gz"] {
        assert_eq!(create(&folder.path().join(name), &table).err().unwrap().kind(), ErrorKind::InvalidOption);
    }
}
