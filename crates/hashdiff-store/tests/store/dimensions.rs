//! What each option of `integrate` does, and what it refuses.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use hashdiff_core::Time;
use hashdiff_store::dimension::{DimensionState, IntegrateStatus};
use hashdiff_store::log::Log;
use hashdiff_store::table::Table;

use crate::mart::{Mart, assert_refused};
use crate::plain_tables::read_side;
use crate::warehouse::{Warehouse, day, side_of};

/// A history of snapshots on successive days.
fn loaded(snapshots: &[&str]) -> Warehouse {
    let warehouse = Warehouse::new();
    for (snapshot, on) in snapshots.iter().zip(1..) {
        warehouse.load(snapshot, &format!("@{on}")).unwrap();
    }
    warehouse
}

#[test]
fn an_open_end_is_still_open() {
    let (warehouse, mut mart) = (loaded(&["id,v;1,a"]), Mart::new());
    mart.follows(&warehouse, "--open-end 9999-12-31", "1:a[1,9999-12-31)");
    for on in ["@2", "@3"] {
        warehouse.load("id,v;1,b", on).unwrap();
        mart.follows(&warehouse, "", "1:a[1,2) 1:b[2,9999-12-31)");
    }
    assert_eq!(mart.open().current().unwrap().rows(), 1);
    assert_eq!(mart.follow(&warehouse, "").unwrap().status, IntegrateStatus::UpToDate);
    assert_refused(Mart::new().follow(&warehouse, "--open-end 2026-01-02"), "which is not after");
}

#[test]
fn types_mix() {
    let warehouse = loaded(&["id,a,b,c,d;1,a1,b1,c1,d1", "id,a,b,c,d;1,a2,b1,c2,d2", "id,a,b,c,d;1,a2,b2,c2,d3"]);
    let mut mart = Mart::new();
    mart.follows(&warehouse, "--scd1 a --scd3 c --ignore d", "1:a2,b1,c2,c1,d1[1,3) 1:a2,b2,c2,c1,d3[3,)");
    warehouse.load("id,a,b,c,d;1,a2,b2,c3,d4", "@4").unwrap();
    mart.follows(&warehouse, "", "1:a2,b1,c3,c2,d1[1,3) 1:a2,b2,c3,c2,d3[3,)");
    assert_eq!(mart.actions, ["amend update"; 2]);
    Mart::new().follows(&warehouse, "--scd 1", "1:a2,b2,c3,d4[1,)");
    Mart::new().follows(&warehouse, "--columns a", "1:a1[1,2) 1:a2[2,)");
    Mart::new().follows(&warehouse, "--exclude a,c,d", "1:b1[1,3) 1:b2[3,)");
}

#[test]
fn a_delete_is_flagged_or_only_closes() {
    let (warehouse, mut flagged, mut closed) = (loaded(&["id,v;1,a;2,z"]), Mart::new(), Mart::new());
    flagged.follows(&warehouse, "", "1:a[1,) 2:z[1,)");
    closed.follow(&warehouse, "--deletes close --open-start 1900-01-01").unwrap();
    warehouse.load("id,v;2,z", "@2").unwrap();
    flagged.follows(&warehouse, "", "1:a[1,2) -1:a[2,) 2:z[1,)");
    assert_eq!(flagged.actions, ["close delete", "open delete"]);
    assert_ne!(flagged.versions()[0].checksum, flagged.versions()[1].checksum);
    closed.follows(&warehouse, "", "1:a[1900-01-01,2) 2:z[1900-01-01,)");
    warehouse.load("id,v;1,a;2,z", "@3").unwrap();
    flagged.follows(&warehouse, "", "1:a[1,2) -1:a[2,3) 1:a[3,) 2:z[1,)");
    closed.follows(&warehouse, "", "1:a[1900-01-01,2) 1:a[3,) 2:z[1900-01-01,)");
}

#[test]
fn late_data_and_undo_restate_and_keep_surrogate_keys() {
    let (warehouse, mut mart) = (loaded(&["id,v;1,a"]), Mart::new());
    warehouse.load("id,v;1,b", "@3").unwrap();
    assert_eq!(mart.follow(&warehouse, "").unwrap().restated_from, None);
    warehouse.load("id,v;1,b", "@2").unwrap();
    assert_eq!(mart.follow(&warehouse, "--dry-run").unwrap().retracted, 1);
    assert_eq!(mart.follow(&warehouse, "").unwrap().restated_from, Some(day(2)));
    mart.holds("1:a[1,2) 1:b[2,) 1:b[3,3)");
    assert_eq!(mart.actions, ["amend update", "open update", "retract delete"]);
    warehouse.undo(3).unwrap();
    assert!(mart.open().verify().unwrap().notes[0].contains("integrate again"));
    mart.follows(&warehouse, "", "1:a[1,3) 1:b[2,2) 1:b[3,)");
    assert_eq!(mart.copy.keys().collect::<Vec<_>>(), [&1, &2, &3]);
}

#[test]
fn redefinitions_of_the_history_are_followed() {
    let (warehouse, mut mart) = (loaded(&["id,a,b;1,x,5"]), Mart::new());
    mart.follows(&warehouse, "--scd3 a", "1:x,5[1,)");
    warehouse.load("id,a,b,c;1,y,5,new", "@2").unwrap();
    assert!(!mart.follow(&warehouse, "--scd3 a").unwrap().redefined);
    mart.holds("1:y,x,5[1,2) 1:y,x,5,new[2,)");
    warehouse.load("id,aa,c;1,y,new", "@3 --rename a=aa --drop b").unwrap();
    assert!(mart.follow(&warehouse, "--scd3 a").unwrap().redefined);
    assert_eq!(mart.holds("1:y,x,5[1,2) 1:y,x,5,new[2,)").versions()[0].cells["aa_previous"], "x");
    assert_eq!(mart.open().source_columns().len(), 3);
}

#[test]
fn a_contradiction_needs_redefine() {
    let (warehouse, mut mart) = (loaded(&["id,v,w;1,a,x", "id,v,w;1,b,x"]), Mart::new());
    mart.follows(&warehouse, "--scd2 v", "1:a,x[1,2) 1:b,x[2,)");
    for (words, phrase) in [
        ("--scd1 v", "has column v as type 2"),
        ("--scd 3", "has column w as type 2"),
        ("--deletes close", "has --deletes flag"),
        ("--open-end 9999-12-31", "has no --open-end"),
        ("--preset dbt", "has a column _sk, not dbt_scd_id"),
        ("--scd1 id", "part of the key"),
        ("--scd1 v --scd3 v", "both --scd1 and --scd3"),
        ("--scd1 vv", "did you mean v?"),
        ("--valid-from w --redefine", "two columns named w"),
        ("--key v", "--key is for"),
    ] {
        assert_refused(mart.follow(&warehouse, words), phrase);
    }
    assert_refused(mart.follow(&loaded(&["id,v,w;1,a,x"]), ""), "follows another history");
    assert_refused(mart.take("id,v,w,_change;1,c,x,U", "@5"), "load the change set into that history");
    mart.follows(
        &warehouse,
        "--scd1 v --preset dbt --open-end 9999-12-31 --redefine",
        "1:b,x[1,9999-12-31) 1:b,x[2,2)",
    );
    let schema = mart.open().rows().unwrap().schema().clone();
    let names: Vec<_> = schema.fields().iter().skip(3).map(|field| field.name().as_str()).collect();
    assert_eq!(names, ["dbt_scd_id", "dbt_valid_from", "dbt_valid_to", "_is_current", "dbt_is_deleted", "_checksum"]);
    let registered = warehouse.history().dimensions().unwrap();
    assert_eq!(registered.iter().map(|own| own.url.as_str()).collect::<Vec<_>>(), [mart.location.url().as_str()]);
}

#[test]
fn change_sets_are_taken_in_time_order() {
    let mut mart = Mart::new();
    assert_refused(mart.take("id,v,w,_change;1,a,x,I", "@1"), "needs --key");
    assert_refused(mart.take("id,v,w,_change;1,a,x,I", "--key id"), "--as-of");
    assert_refused(mart.take("id,v,w,_change;1,a,x,I;1,b,x,U", "@1 --key id"), "more than once");
    let first = "id,v,w,_change;1,a,x,I;2,b,y,I;3,,,D";
    mart.take(first, "@1 --key id --scd1 w").unwrap();
    mart.take("id,v,w,_change;1,a,z,I;2,,,D", "@2").unwrap();
    mart.holds("1:a,z[1,) 2:b,y[1,2) -2:b,y[2,)");
    assert_eq!(mart.take(first, "@1").unwrap().status, IntegrateStatus::UpToDate);
    assert_refused(mart.take("id,v,w,_change;1,c,z,U", "@2"), "in time order");
    assert_refused(mart.take("id,v,w,_change;1,c,z,U", "@3 --scd2 w --redefine"), "start a new one");
    assert_refused(mart.follow(&loaded(&["id,v,w;1,a,x"]), ""), "is fed change sets");
    mart.take("id,u,w,_change,_as_of;1,c,z,U,2026-01-03;1,,,D,2026-01-04;2,b,q,I,2026-01-04", "--rename v=u").unwrap();
    mart.holds("1:a,z[1,3) 1:c,z[3,4) -1:c,z[4,) 2:b,q[1,2) -2:b,q[2,4) 2:b,q[4,)");
}

#[test]
fn nested_and_split_columns_survive_being_copied() {
    let (warehouse, mut mart) = (Warehouse::new(), Mart::new());
    let columns = "id bigint; tags List(Int64); at timestamp(9)";
    warehouse.load(&format!(r#"{columns} | {{"id": 1, "tags": [7], "at": 1}}"#), "@1").unwrap();
    mart.follow(&warehouse, "--scd3 at").unwrap();
    warehouse.load(&format!(r#"{columns} | {{"id": 1, "tags": [8], "at": 2}}"#), "@2").unwrap();
    let times = "1970-01-01T00:00:00.000000002,1970-01-01T00:00:00.000000001";
    mart.follows(&warehouse, "", &format!("1:{times},[7][1,2) 1:{times},[8][2,)"));
}

#[test]
fn closed_versions_settle_in_files_that_are_left_alone() {
    let (mut warehouse, mut mart, mut left_alone) = (Warehouse::new(), Mart::new(), 0);
    warehouse.resources = warehouse.resources.with_batch_rows(8);
    for on in 1..=25 {
        let ids = || 0..100;
        let columns: [(&str, ArrayRef); 2] = [
            ("id", Arc::new(Int64Array::from_iter_values(ids()))),
            ("v", Arc::new(Int64Array::from_iter_values(ids().map(|id| (id + on) / 5)))),
        ];
        warehouse.load_side(&side_of(vec![RecordBatch::try_from_iter(columns).unwrap()]), &format!("@{on}")).unwrap();
        let before = mart.files();
        mart.follow(&warehouse, "").unwrap();
        left_alone = mart.files().iter().filter(|file| before.contains(file)).count();
    }
    assert_eq!(mart.copy.len(), 100 + 24 * 20);
    // The current rows are found without the settled files, so the parts that are read are few.
    let dimension = mart.open();
    assert!(left_alone >= 10, "{left_alone}");
    assert!(dimension.current().unwrap().parts().len() <= 8 && dimension.rows().unwrap().parts().len() >= 20);
}

/// What is found once a copy of the first row, with other cells, has been committed.
fn findings_with(cells: &[(&str, ArrayRef)]) -> Vec<String> {
    let (warehouse, mut mart) = (loaded(&["id,v;1,a"]), Mart::new());
    mart.follow(&warehouse, "").unwrap();
    let log = Log::open(&mart.location).unwrap().unwrap();
    let mut table = Table::<DimensionState>::open(&mart.location, log, &warehouse.resources).unwrap();
    let (schema, mut columns, _) = read_side(&table.data.side().unwrap()).into_parts();
    cells.iter().for_each(|(name, cell)| columns[schema.index_of(name).unwrap()] = cell.clone());
    let writer = table.data.writer(&[]).unwrap();
    writer.write(&RecordBatch::try_new(schema, columns).unwrap().into()).unwrap();
    table.data.extend(writer.finish().unwrap());
    table.commit("test", true).unwrap();
    mart.open().verify().unwrap().findings.into_iter().map(|finding| finding.message).collect()
}

#[test]
fn verify_finds_each_broken_invariant() {
    let time = |on| Time::column(vec![day(on).0]);
    assert_eq!(
        findings_with(&[]),
        [
            "1 row open beside another of its key",
            "1 row with the surrogate key of another",
            "1 row at odds with its history"
        ]
    );
    let cells: [(&str, ArrayRef); 4] = [
        ("v", Arc::new(StringArray::from(vec!["b"]))),
        ("_sk", Arc::new(Int64Array::from(vec![9]))),
        ("_valid_from", time(2)),
        ("_valid_to", time(3)),
    ];
    let expected = ["checksum", "flag for the current", "overlapping", "never handed out", "at odds"];
    let found = findings_with(&cells);
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| a.contains(b)), "{found:?}");
    let backwards =
        findings_with(&[("_valid_to", time(0)), ("_is_current", Arc::new(BooleanArray::from(vec![false])))]);
    assert_eq!(backwards[0], "1 row ending before its start");
}
