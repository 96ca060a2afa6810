//! What a diff counts as a change, and the shapes in which it says so.

use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::datatypes::{Field, Float64Type, Int8Type, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use clap::Parser;
use hashdiff::jobs::{DiffJob, OpenSource};
use hashdiff::{Change, DiffOptions, ErrorKind, Resources, Result};
use hashdiff_core::side::{SideRef, Spool};
use hashdiff_core::source::{ReadOptions, open_stream};
use hashdiff_core::types::parse_type;
use parking_lot::Mutex;

/// CSV with `;` between its lines.
fn csv(text: &str) -> SideRef {
    let text = std::io::Cursor::new(text.replace(';', "\n"));
    open_stream("t.csv", text, &[], &ReadOptions::default(), &Resources::default()).unwrap().side
}

/// These cells as the column `v`, with keys `id` from 0.
fn keyed(cells: ArrayRef) -> SideRef {
    let ids = Arc::new(Int64Array::from_iter_values(0..cells.len() as i64));
    let batch = RecordBatch::try_from_iter([("id", ids as ArrayRef), ("v", cells)]).unwrap();
    Arc::new(Spool::of("t", batch.schema(), [batch], &Resources::default()).unwrap())
}

/// One row, whose `v` is written as JSON.
fn one(data_type: &str, value: &str) -> SideRef {
    let schema = Arc::new(Schema::new(vec![Field::new("v", parse_type(data_type).unwrap(), true)]));
    let row = format!(r#"{{"v":{value}}}"#);
    let batch = arrow::json::ReaderBuilder::new(schema).build(row.as_bytes()).unwrap().next().unwrap().unwrap();
    keyed(batch.column(0).clone())
}

fn job(old: &SideRef, new: &SideRef, flags: &str) -> Result<DiffJob> {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        options: DiffOptions,
    }
    let options = Command::parse_from(["diff"].into_iter().chain(flags.split_whitespace())).options;
    let [old, new] = [old, new].map(|side| OpenSource::from(side.clone()));
    DiffJob::new(&old, &new, &options, &Resources::default())
}

/// The change set's rows in order, without their checksums.
fn changes(old: &SideRef, new: &SideRef, flags: &str) -> Result<Vec<String>> {
    let (found, format) = (Mutex::new(Vec::new()), FormatOptions::new().with_null("~"));
    job(old, new, flags)?.run(&Resources::default(), |batch| {
        let shown =
            batch.schema_ref().fields().iter().zip(batch.columns()).filter(|(field, _)| field.name() != "_checksum");
        let columns: Vec<_> = shown.map(|(_, cells)| ArrayFormatter::try_new(cells, &format).unwrap()).collect();
        let row = |row| columns.iter().map(|cells| cells.value(row).to_string()).collect::<Vec<_>>().join("|");
        found.lock().extend((0..batch.num_rows()).map(row));
        Ok(())
    })?;
    let mut found = found.into_inner();
    found.sort();
    Ok(found)
}

/// Checks which of the sides after the first is an update of the one before, by checksum and by value.
#[track_caller]
fn assert_updates(sides: &[SideRef], flags: &str, expected: &[bool]) {
    for exact in ["", "--exact"] {
        let count = |pair: &[SideRef]| {
            job(&pair[0], &pair[1], &format!("--key id {flags} {exact}"))?.count(&Resources::default())
        };
        let counts: Vec<_> = sides.windows(2).map(|pair| count(pair).unwrap()).collect();
        assert!(counts.iter().all(|counts| counts.inserted + counts.deleted == 0));
        assert_eq!(counts.iter().map(|counts| counts.updated > 0).collect::<Vec<_>>(), expected, "{exact}");
    }
}

#[test]
fn different_values_are_updates_and_different_spellings_are_not() {
    let all = |data_type: &str, values: &[&str]| values.iter().map(|value| one(data_type, value)).collect::<Vec<_>>();
    assert_updates(&all("text", &["null", r#""""#, r#""NA""#, "null"]), "", &[true; 3]);
    let oaks = all("text", &[r#"" oak""#, r#""oak""#, r#""Oak""#]);
    assert_updates(&oaks, "", &[true; 2]);
    assert_updates(&oaks, "--trim --fold-case", &[false; 2]);
    assert_updates(&all("Float64", &["4.75", "-4.75"]), "", &[true]);
    assert_updates(&all("decimal(5,2)", &["4.75", "-4.75"]), "", &[true]);
    assert_updates(&all("Float64", &["4.751", "4.749", "4.76"]), "--round v=2", &[false, true]);
    let decimals = [one("decimal(5,2)", "3.50"), one("decimal(7,4)", "3.5000"), one("decimal(7,4)", "3.5001")];
    assert_updates(&decimals, "", &[false, true]);
    assert_updates(&all("List(Int32)", &["[1,2]", "[1,2]", "[2,1]", "[]", "null"]), "", &[false, true, true, true]);
    let wider = all(r#"Struct("h": Int32, "w": Int32)"#, &[r#"{"h":null,"w":1}"#, r#"{"h":2,"w":1}"#]);
    assert_updates(&[vec![one(r#"Struct("w": Int32)"#, r#"{"w":1}"#)], wider].concat(), "", &[false, true]);
}

#[test]
fn zeros_nans_and_dictionaries_make_no_change() {
    let floats = [[0.0, f64::NAN], [-0.0, f64::from_bits(0xFFF8_0000_0000_0001)]];
    assert_updates(&floats.map(|cells| keyed(Arc::new(Float64Array::from(cells.to_vec())))), "", &[false]);
    let list = |cells: [f64; 2]| ListArray::from_iter_primitive::<Float64Type, _, _>([Some(cells.map(Some))]);
    assert_updates(&floats.map(|cells| keyed(Arc::new(list(cells)))), "", &[false]);
    let texts = [Some("a"), None, Some("b"), Some("a")];
    let layouts: [ArrayRef; 2] =
        [Arc::new(DictionaryArray::<Int8Type>::from_iter(texts)), Arc::new(StringArray::from_iter(texts))];
    assert_updates(&layouts.map(keyed), "", &[false]);
}

#[test]
fn keys_and_columns_are_matched_by_value_and_name() {
    for (old, new, flags, expected) in [
        ("a,b,v;7,,a", "a,b,v;7,,a", "--key a,b", &[][..]),
        ("a,b,v;p4,56,x", "a,b,v;p4,56,x;p45,6,x", "--key a,b", &["p45|6|x|insert"]),
        ("v;x;x;x;y", "v;x;y;y;y", "", &["x|delete", "x|delete", "y|insert", "y|insert"]),
        ("id,v;1,a;2,b", "id,v,n;1,a,;2,b,x", "--key id", &["2|b|x|update"]),
        ("id,v,w;1,a,b", "W,Id,V;b,1,a", "--key ID", &[]),
        ("id,v,w;1,a,b", "id,v;1,c", "--key id --drop w", &["1|c|update"]),
        ("id,v;1,a;2,b", "no,w;1,a;2,c", "--key id --rename v=w --alias no=id", &["2|c|update"]),
        ("id,v,w;1,a,x;2,b,x", "id,v,w;1,a,y;2,c,y", "--key id --ignore w", &["2|c|y|update"]),
        ("id,v,w;1,a,x;2,b,x", "id,v,w;1,a,y;2,c,y", "--key id --columns v", &["2|c|y|update"]),
        ("id,v;1,a;2,b", "id,v,w;1,a,y;2,c,y", "--key id --exclude w", &["2|c|update"]),
        ("id,v;1,7;2,8", "id,v;1,007;2,8", "--key id", &["1|007|update"]),
        ("id,v;1,plumless", "id,v;1,buckeroo", "--key id --algorithm crc32", &[]),
        ("id,v;1,plumless", "id,v;1,buckeroo", "--key id --algorithm crc32 --exact", &["1|buckeroo|update"]),
        ("id;plumless", "id;buckeroo", "--key id --algorithm crc32", &["buckeroo|insert", "plumless|delete"]),
    ] {
        assert_eq!(changes(&csv(old), &csv(new), flags).unwrap(), expected, "{old} to {new} with {flags}");
    }
}

#[test]
fn a_repeated_key_is_refused_on_either_side() {
    let (repeated, unique) = (csv("id,v;2,c;1,a;1,b"), csv("id,v;2,c"));
    for (old, new) in [(&repeated, &unique), (&unique, &repeated), (&repeated, &repeated)] {
        let error = changes(old, new, "--key id").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DuplicateKey);
        assert_eq!(error.message(), "t.csv has 1 key that occurs more than once\n  id = 1 (line 3 and line 4)");
    }
}

#[test]
fn each_shape_says_the_same_changes() {
    let (old, new) = (csv("id,v,w;1,a,x;2,b,x;3,c,x"), csv("id,v,w;1,a,x;2,B,x;4,d,x"));
    let emit = |shape: &str| changes(&old, &new, &format!("--key id --as-of 2026-01-02 --emit {shape}")).unwrap();
    assert_eq!(emit("changes"), ["2|B|x|update", "3|c|x|delete", "4|d|x|insert"]);
    assert_eq!(
        emit("pairs"),
        [
            "2|update|[v]|{id: 2, v: b, w: x}|{id: 2, v: B, w: x}",
            "3|delete|~|{id: 3, v: c, w: x}|~",
            "4|insert|~|~|{id: 4, v: d, w: x}"
        ]
    );
    assert_eq!(
        emit("scd2"),
        [
            "2|B|x|open|update|2026-01-02T00:00:00Z|~",
            "2|b|x|close|update|~|2026-01-02T00:00:00Z",
            "3|c|x|close|delete|~|2026-01-02T00:00:00Z",
            "4|d|x|open|insert|2026-01-02T00:00:00Z|~"
        ]
    );
}

#[test]
fn a_preview_counts_by_column_and_samples_the_earliest_rows() {
    let (old, new) = (csv("id,v,w;1,a,x;2,b,x;3,c,x"), csv("id,v,w;1,,x;2,B,y;4,d,x;5,e,x"));
    let preview = job(&old, &new, "--key id").unwrap().preview(1, &Resources::default()).unwrap();
    assert_eq!(preview.updates_by_column, [0, 2, 1]);
    let sample: Vec<_> = preview.sample.iter().map(|row| (row.change, row.values[1].as_deref())).collect();
    assert_eq!(sample, [(Change::Insert, Some("d")), (Change::Update, None), (Change::Delete, Some("c"))]);
    assert_eq!(preview.sample[1].before, [(1, Some("a".to_owned()))].into());
}

#[test]
fn a_preview_shows_a_time_past_the_calendar_as_a_number() {
    let [old, new] = ["0", "9089380393200000000"].map(|value| one("Timestamp(µs)", value));
    let preview = job(&old, &new, "--key id").unwrap().preview(1, &Resources::default()).unwrap();
    assert_eq!(preview.sample[0].values[1].as_deref(), Some("9089380393200000000"));
}
