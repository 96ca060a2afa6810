//! `verify` finds each kind of damage, and a lost index is none.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use hashdiff_core::Time;
use hashdiff_store::history::HistoryState;
use hashdiff_store::log::Log;
use hashdiff_store::table::Table;
use hashdiff_store::verify::Check;

use crate::plain_tables::read_side;
use crate::warehouse::{Warehouse, day};

fn loaded() -> Warehouse {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a;2,b", "@1", "loaded 2 0 0").loads("id,v;1,c", "@2", "loaded 0 1 1").loads(
        "id,v;1,c",
        "@3 --mode partial",
        "loaded 0 0 0",
    );
    warehouse
}

#[test]
fn a_damaged_file_is_a_finding() {
    let warehouse = loaded();
    for path in ["part-", "echoes-"].map(|prefix| warehouse.newest(prefix)) {
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[20] ^= 1;
        for (bytes, problem) in
            [(Some(&flipped[..]), "were written"), (Some(&whole[..9]), "9 bytes"), (None, "missing")]
        {
            bytes.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
            let findings = warehouse.history().verify().unwrap().findings;
            let name = path.file_name().unwrap().to_str().unwrap();
            assert_eq!((findings.len(), findings[0].check), (1, Check::Files));
            assert!(findings[0].message.contains(name) && findings[0].message.contains(problem), "{findings:?}");
        }
        fs::write(&path, whole).unwrap();
    }
    assert!(warehouse.history().verify().unwrap().is_sound());
}

/// What is found once a copy of key 2's insert, with other cells, has been committed.
fn findings_with(cells: &[(&str, ArrayRef)]) -> Vec<(Check, String, String)> {
    let warehouse = loaded();
    let log = Log::open(&warehouse.location).unwrap().unwrap();
    let mut table = Table::<HistoryState>::open(&warehouse.location, log, &warehouse.resources).unwrap();
    let (schema, mut columns, _) = read_side(&table.data.side().unwrap()).slice(1, 1).into_parts();
    cells.iter().for_each(|(name, cell)| columns[schema.index_of(name).unwrap()] = cell.clone());
    let writer = table.data.writer(&[]).unwrap();
    writer.write(&RecordBatch::try_new(schema, columns).unwrap().into()).unwrap();
    table.data.extend(writer.finish().unwrap());
    table.commit("test", true).unwrap();
    let findings = warehouse.history().verify().unwrap().findings;
    findings.into_iter().map(|finding| (finding.check, finding.message, finding.examples.join("; "))).collect()
}

#[test]
fn a_row_that_breaks_an_invariant_is_named() {
    let text = |text: &str| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let number = |number: i64| Arc::new(Int64Array::from(vec![number])) as ArrayRef;
    let on_day_3 = || vec![("_as_of", Time::column(vec![day(3).0])), ("_load_id", number(3))];
    assert_eq!(findings_with(&on_day_3()), []);
    for (cells, check, problem, key) in [
        (vec![("v", text("x"))], Check::Checksums, "checksum of other values", "id = 2"),
        (vec![("_load_id", number(9))], Check::Loads, "no standing load", "id = 2"),
        (vec![("_load_id", number(1))], Check::Loads, "no standing load", "id = 2"),
        (vec![("_as_of", Time::column(vec![day(2).0]))], Check::Timeline, "key and time of another", "id = 2"),
        (vec![("id", number(1))], Check::Timeline, "inserting a key that is live", "id = 1"),
        (vec![("_change", text("update"))], Check::Timeline, "not live", "id = 2"),
        (vec![("id", number(1)), ("_change", text("delete"))], Check::Timeline, "without its last values", "id = 1"),
    ] {
        let findings = findings_with(&[on_day_3(), cells].concat());
        assert!(
            matches!(&findings[..], [found] if found.0 == check && found.1.contains(problem) && found.2.contains(key)),
            "{problem}: {findings:?}"
        );
    }
}

#[test]
fn an_index_that_marks_the_wrong_rows_is_a_finding() {
    let warehouse = loaded();
    let path = warehouse.newest("index-");
    let mut body = zstd::decode_all(&fs::read(&path).unwrap()[8..]).unwrap();
    *body.last_mut().unwrap() ^= 1;
    let compressed = zstd::bulk::compress(&body, 1).unwrap();
    fs::write(path, [&xxhash_rust::xxh3::xxh3_64(&compressed).to_le_bytes()[..], &compressed].concat()).unwrap();
    let findings = warehouse.history().verify().unwrap().findings;
    assert_eq!(findings.iter().map(|finding| (finding.check, finding.count)).collect::<Vec<_>>(), [(Check::Index, 1)]);
}

#[test]
fn a_lost_or_damaged_index_costs_no_data() {
    let swollen = |index: &[u8]| {
        let body = [vec![b' '; 17 << 20], zstd::decode_all(&index[8..]).unwrap()].concat();
        let compressed = zstd::bulk::compress(&body, 1).unwrap();
        Some([&xxhash_rust::xxh3::xxh3_64(&compressed).to_le_bytes()[..], &compressed].concat())
    };
    for damage in
        [|_: &[u8]| None, |_: &[u8]| Some(Vec::new()), |_: &[u8]| Some(b"not what was written here".into()), swollen]
    {
        let warehouse = loaded();
        let path = warehouse.newest("index-");
        damage(&fs::read(&path).unwrap())
            .map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
            .unwrap();
        let found = warehouse.history().verify().unwrap();
        assert_eq!((found.is_sound(), found.notes.len()), (true, 1));
        warehouse.shows(3, "1|c").loads("id,v;1,c;2,b", "@4", "loaded 1 0 0");
        assert_eq!(warehouse.history().verify().unwrap().notes, [""; 0]);
    }
}
