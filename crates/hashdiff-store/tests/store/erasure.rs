//! `erase`: nothing of a key is left, and everything else is.

use hashdiff_core::Result;
use hashdiff_store::erase::{EraseOptions, EraseSummary, Redaction, erase};
use hashdiff_store::log::{Log, NewFile};
use hashdiff_store::stored::StoredSchema;
use serde_json::json;

use crate::mart::Mart;
use crate::plain_tables::{empty_commit, read_side, shown, write_file};
use crate::warehouse::{Equality, Warehouse};

/// Text that compression leaves as it is, even in part.
const KEY: &str = "Qz7wX9";
const VALUE: &str = "Jk4vB8";

impl Redaction for Equality {
    fn redact(&self, sql: &str, is_erased: &dyn Fn(&str) -> Result<bool>) -> Result<String> {
        Ok(if is_erased(sql)? { "id=nobody" } else { sql }.to_owned())
    }
}

pub fn erases(warehouse: &Warehouse, condition: &str, dry_run: bool) -> Result<EraseSummary> {
    let options = EraseOptions { condition: condition.to_owned(), dry_run };
    erase(&warehouse.location, &options, &Equality, &warehouse.resources)
}

pub fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// The number of files that hold the key or its value.
fn traces(warehouse: &Warehouse, mart: &Mart) -> usize {
    let files = [&warehouse.location, &mart.location].into_iter().flat_map(|table| table.list().unwrap());
    files.map(|file| file.location().read().unwrap()).filter(|it| contains(it, KEY) || contains(it, VALUE)).count()
}

fn rows_of(summary: &EraseSummary) -> (u64, Vec<u64>) {
    (summary.keys, summary.tables.iter().map(|table| table.rows).collect())
}

#[test]
fn a_key_leaves_every_file_and_others_keep_every_version() {
    for condition in [format!("id={KEY}"), format!("v={VALUE}")] {
        let (warehouse, mut mart) = (Warehouse::new(), Mart::new());
        warehouse.loads(&format!("id,v;{KEY},{VALUE};k,a"), "@1", "loaded 2 0 0");
        mart.follow(&warehouse, "").unwrap();
        warehouse.loads(&format!("id,v;{KEY},x;k,b"), "@2", "loaded 0 2 0");
        warehouse.loads(&format!("id,v;{KEY},x;k,b"), "@3 --mode partial", "loaded 0 0 0");
        warehouse.loads(&format!("id,v;{KEY},x"), &format!("@4 --where id={KEY}"), "loaded 0 0 0");
        mart.follow(&warehouse, "").unwrap();
        for crashed in [".hashdiff-a.tmp".to_owned(), format!("part-00000004-{:032x}.parquet", 7)] {
            warehouse.location.child(&crashed).write(KEY).unwrap();
        }
        let others = |mart: &Mart| {
            let mut rows = shown(&read_side(&mart.open().rows().unwrap()));
            rows.retain(|row| row.starts_with("k|"));
            rows.sort();
            rows
        };
        let (before, paths, kept) = (traces(&warehouse, &mart), warehouse.paths(), others(&mart));
        let plan = erases(&warehouse, &condition, true).unwrap();
        assert_eq!((rows_of(&plan), &plan.examples), ((1, vec![2, 2]), &vec![format!("id = \"{KEY}\"")]));
        assert!(before > 6 && traces(&warehouse, &mart) == before && warehouse.paths() == paths);

        assert_eq!(rows_of(&erases(&warehouse, &condition, false).unwrap()), (1, vec![2, 2]));
        assert_eq!((traces(&warehouse, &mart), others(&mart)), (0, kept));
        assert_eq!(rows_of(&erases(&warehouse, &condition, false).unwrap()), (0, vec![0, 0]));
        warehouse.holds("k|a[1,2) k|b[2,)");
        mart.copy.retain(|_, version| version.key != KEY);
        mart.follows(&warehouse, "", "k:a[1,2) k:b[2,)");
        // The other key's echo has stayed.
        warehouse.undo(2).unwrap();
        warehouse.holds("k|a[1,3) k|b[3,)");
    }
}

#[test]
fn a_key_that_only_an_undone_load_had_is_found() {
    let (warehouse, mut mart) = (Warehouse::new(), Mart::new());
    warehouse.loads("id,v;k,a", "@1", "loaded 1 0 0");
    warehouse.loads(&format!("id,v;{KEY},{VALUE}"), &format!("@2 --where id={KEY}"), "loaded 1 0 0");
    mart.follow(&warehouse, "").unwrap();
    warehouse.undo(2).unwrap();
    assert_eq!(rows_of(&erases(&warehouse, &format!("id={KEY}"), false).unwrap()), (1, vec![0, 1]));
    assert_eq!(traces(&warehouse, &mart), 0);
}

#[test]
fn another_tools_files_statistics_and_checkpoints_go_too() {
    let (warehouse, mart) = (Warehouse::new(), Mart::new());
    warehouse.loads(&format!("id,v;{KEY},{VALUE};k,a"), "@1", "loaded 2 0 0");
    let (table, rows) = (&warehouse.location, read_side(&warehouse.history().rows().unwrap()));
    let log = Log::open(table).unwrap().unwrap();
    let schema = StoredSchema::from_delta(log.schema()).unwrap();
    let NewFile { size, .. } = write_file(table, "merged 1.parquet", &schema.encode(&rows).unwrap());
    let statistics = json!({"numRecords": 2, "minValues": {"id": KEY}}).to_string();
    let actions = [
        json!({"commitInfo": {"operation": "OPTIMIZE", "operationParameters": {"predicate": VALUE}}}),
        json!({"remove": {"path": log.files()[0].path, "dataChange": false}}),
        json!({"add": {"path": "merged%201.parquet", "size": size, "dataChange": false, "modificationTime": 0,
            "partitionValues": {}, "stats": statistics}}),
    ];
    table.child("_delta_log/00000000000000000001.json").write(actions.map(|it| format!("{it}\n")).concat()).unwrap();
    // As far as a checkpoint.
    for _ in 2..=10 {
        crate::plain_tables::commit(table, empty_commit(&schema));
    }
    assert_eq!(traces(&warehouse, &mart), 4);
    erases(&warehouse, &format!("id={KEY}"), false).unwrap();
    assert_eq!(traces(&warehouse, &mart), 0);
    warehouse.holds("k|a[1,)").loads("id,v;k,b", "@2", "loaded 0 1 0");
}

#[test]
fn a_dimension_that_is_gone_is_noted_and_an_unfinished_one_refused() {
    let (warehouse, mut mart) = (Warehouse::new(), Mart::new());
    warehouse.loads("id,v;1,a;2,b", "@1", "loaded 2 0 0");
    mart.follow(&warehouse, "").unwrap();
    let folder = mart.location.url().to_file_path().unwrap();
    std::fs::remove_dir_all(folder.join("_delta_log")).unwrap();
    assert!(erases(&warehouse, "id=1", false).unwrap_err().message().contains("has not finished"));
    std::fs::remove_dir_all(&folder).unwrap();
    mart.location.child(".hashdiff-a.tmp").write("1,a").unwrap();
    assert!(erases(&warehouse, "id=1", false).unwrap_err().message().contains("has not finished"));
    warehouse.holds("1|a[1,) 2|b[1,)");
    std::fs::remove_dir_all(folder).unwrap();
    assert!(erases(&warehouse, "id=1", false).unwrap().notes[0].contains("is gone"));
    warehouse.holds("2|b[1,)");
}
