//! `compact`, and the upkeep that follows a load.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hashdiff_core::Resources;
use hashdiff_core::storage::Location;
use hashdiff_store::AnyTable;
use hashdiff_store::compact::{CompactOptions, Retention};
use hashdiff_store::log::Log;

use crate::mart::Mart;
use crate::plain_tables::read_side;
use crate::warehouse::Warehouse;

/// The numbers of files rewritten and removed.
fn compacts(table: &Location, retain: &str, dry_run: bool) -> (u64, u64) {
    let options = CompactOptions { retain: retain.parse().unwrap(), dry_run };
    let summary = AnyTable::open(table, &Resources::default().with_threads(2)).unwrap().compact(&options).unwrap();
    (summary.rewritten_files, summary.removed_files)
}

fn log_of(warehouse: &Warehouse) -> Log {
    Log::open(&warehouse.location).unwrap().unwrap()
}

fn age_by_a_month(warehouse: &Warehouse) {
    let then = SystemTime::now() - Duration::from_secs(30 * 24 * 3600);
    warehouse.paths().iter().for_each(|path| std::fs::File::open(path).unwrap().set_modified(then).unwrap());
}

fn plant(warehouse: &Warehouse, name: &str) -> PathBuf {
    warehouse.location.child(name).write("x").unwrap();
    warehouse.location.child(name).url().to_file_path().unwrap()
}

fn part(version: u64) -> String {
    format!("part-{version:08}-{:032x}.parquet", 7)
}

#[test]
fn a_history_keeps_its_rows_and_echoes_in_fewer_files() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a;2,b;3,c", "@1", "loaded 3 0 0").loads("id,v;1,a;2,B", "@2", "loaded 0 1 1");
    warehouse.loads("id,v;1,a", "@3 --mode partial", "loaded 0 0 0");
    warehouse.loads("id,v;2,B", "@4 --mode partial", "loaded 0 0 0");
    let before = warehouse.paths();
    assert_eq!((compacts(&warehouse.location, "0", true).0, warehouse.paths()), (5, before));
    assert_eq!(compacts(&warehouse.location, "7d", false), (5, 0));
    assert_eq!((log_of(&warehouse).files().len(), log_of(&warehouse).rows_edited_since(3).unwrap()), (2, false));
    // Five files of rows, and the manifest and index of four versions.
    assert_eq!(compacts(&warehouse.location, "0", false), (0, 13));
    warehouse.holds("1|a[1,) 2|b[1,2) 2|B[2,) 3|c[1,2) -3|c[2,)");
    for load in [1, 2] {
        warehouse.undo(load).unwrap();
    }
    warehouse.holds("1|a[3,) 2|B[4,)");
}

#[test]
fn a_dimension_carries_on_after_it_and_its_history_are_compacted() {
    let (warehouse, mut mart) = (Warehouse::new(), Mart::new());
    for (at, rows) in ["1,a", "1,a;2,b", "1,a;2,b;3,c"].into_iter().enumerate() {
        warehouse.load(&format!("id,v;{rows}"), &format!("@{}", at + 1)).unwrap();
        mart.follow(&warehouse, "").unwrap();
    }
    warehouse.loads("id,v;1,A;2,b;3,c", "@4", "loaded 0 1 0");
    assert_eq!((compacts(&mart.location, "0", false).0, mart.files().len()), (3, 1));
    compacts(&warehouse.location, "0", false);
    mart.follows(&warehouse, "", "1:a[1,4) 1:A[4,) 2:b[2,) 3:c[3,)");
}

#[test]
fn an_old_file_stays_until_it_has_long_been_unreferenced() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a;2,b", "@1", "loaded 2 0 0").loads("id,v;1,a;2,B", "@2", "loaded 0 1 0");
    age_by_a_month(&warehouse);
    let reader = warehouse.history();
    // Only the first version's manifest and index have been unreferenced for a month.
    assert_eq!(compacts(&warehouse.location, "7d", false), (2, 2));
    assert_eq!(read_side(&reader.versions().unwrap()).num_rows(), 3);
    assert_eq!(reader.verify().unwrap().notes, [""; 0]);
    age_by_a_month(&warehouse);
    assert_eq!(compacts(&warehouse.location, "60d", false), (0, 0));
    assert_eq!(compacts(&warehouse.location, "7d", false), (0, 4));
    warehouse.holds("1|a[1,) 2|b[1,2) 2|B[2,)");
}

#[test]
fn only_our_own_abandoned_files_are_removed() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a", "@1", "loaded 1 0 0");
    let abandoned = [&part(0), ".hashdiff-a.tmp", "_hashdiff/probe-1"].map(|name| plant(&warehouse, name));
    let others = [&part(1), &format!("mine/{}", part(0)), "notes.txt", "part-00000000-mine.parquet"];
    let others = others.map(|name| plant(&warehouse, name));
    age_by_a_month(&warehouse);
    let being_written = plant(&warehouse, ".hashdiff-b.tmp");
    assert_eq!(compacts(&warehouse.location, "0", false), (0, 3));
    assert!(!abandoned.iter().map(PathBuf::as_path).any(Path::exists));
    assert!(others.iter().all(|path| path.exists()) && being_written.exists());
}

#[test]
fn upkeep_moves_superseded_rows_once_skipping_them_has_cost_as_much() {
    let mut warehouse = Warehouse::new();
    warehouse.resources = warehouse.resources.with_batch_rows(1);
    // Each load supersedes two more of ten rows: 2 + 4 + 6 + 8 reaches twice ten at the fifth.
    for (day, version) in [(1, 0), (2, 1), (3, 2), (4, 3), (5, 5), (6, 6)] {
        let rows: String = (0..10).map(|id| format!(";{id},{}", id < 2 * (day - 1))).collect();
        warehouse.load(&format!("id,v{rows}"), &format!("@{day}")).unwrap();
        assert_eq!(log_of(&warehouse).version(), version, "day {day}");
    }
    let found = warehouse.history().verify().unwrap();
    assert_eq!((found.rows, found.files, found.findings), (20, 3, vec![]));
}

#[test]
fn upkeep_merges_a_pile_of_small_files_and_removes_what_is_old() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;0,a", "@1", "loaded 1 0 0");
    let (first_manifest, abandoned) = (warehouse.newest("manifest-"), plant(&warehouse, &part(1)));
    for id in 1..32 {
        age_by_a_month(&warehouse);
        warehouse.loads(&format!("id,v;{id},a"), &format!("@{} --mode partial", id + 1), "loaded 1 0 0");
    }
    let found = warehouse.history().verify().unwrap();
    assert_eq!((found.rows, found.files, found.findings), (32, 1, vec![]));
    assert!(!first_manifest.exists() && !abandoned.exists());
}

#[test]
fn a_pile_is_merged_without_a_file_that_outweighs_it() {
    let warehouse = Warehouse::new();
    let rows: String = (100..5000).map(|id| format!(";{id},v{id}")).collect();
    warehouse.loads(&format!("id,v{rows}"), "@1", "loaded 4900 0 0");
    let large = log_of(&warehouse).files()[0].clone();
    for id in 1..32 {
        warehouse.loads(&format!("id,v;{id},a"), &format!("@{} --mode partial", id + 1), "loaded 1 0 0");
    }
    let log = log_of(&warehouse);
    assert_eq!((log.files().len(), &log.files()[0]), (2, &large));
}

#[test]
fn a_retention_needs_its_unit() {
    assert_eq!(["7d", "168h"].map(str::parse), [Ok(Retention::default()), Ok(Retention::default())]);
    assert!(["7", "", "d", "-1d", "1w", "999999999999999999d"].iter().all(|text| text.parse::<Retention>().is_err()));
}
