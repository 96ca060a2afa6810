//! `diff`, `load`, `log`, `undo` and `verify`, as a user runs them.

use serde_json::json;

use crate::desk::Desk;

/// A history `h` of `a.csv`, as of 1 January.
fn loaded() -> Desk {
    let desk = Desk::with(&[("a.csv", "id,v;1,a;2,b;3,c"), ("b.csv", "id,v;1,a;2,B;4,d")]);
    let first = desk.counts("load a.csv --into h --key id --as-of 2026-01-01", [3, 0, 0, 0]);
    assert_eq!((&first["load_id"], &first["status"]), (&json!(1), &json!("loaded")));
    desk
}

#[test]
fn a_diff_shows_its_changes_and_can_say_so_in_its_status() {
    let desk = loaded();
    let (status, out, _) = desk.run("diff a.csv b.csv --key id");
    let expected = "1 inserted, 1 updated, 1 deleted, 1 unchanged\n\ncolumn  updates\nv       1\n\n   id  v\n\
        +  4   d\n~  2   b → B\n-  3   c\n";
    assert_eq!((status, out.as_str()), (0, expected));
    assert_eq!(["a.csv", "b.csv"].map(|new| desk.run(&format!("diff h {new} --exit-code")).0), [0, 1]);
    desk.counts("diff h b.csv --emit scd2 --as-of 2026-01-02 --output out.csv", [1, 1, 1, 1]);
    assert_eq!(desk.rows("out.csv")[1], "2,b,close,update,2026-01-01T00:00:00Z,2026-01-02T00:00:00Z");
}

#[test]
fn the_log_keeps_every_load() {
    let desk = loaded();
    desk.counts("load b.csv --into h --as-of 2026-01-02", [1, 1, 1, 1]);
    assert_eq!(desk.json("undo h --load 2", 0)["removed"], 3);
    desk.counts("diff h a.csv", [0, 0, 0, 3]);
    let second = &desk.json("log h", 0)["loads"][1];
    assert_eq!(["fate", "source", "as_of"].map(|name| &second[name]), ["undone", "b.csv", "2026-01-02T00:00:00Z"]);
}

#[test]
fn a_scope_is_the_same_however_it_is_written() {
    let desk = loaded();
    desk.counts("load b.csv --into h --as-of 2026-01-02 --where `id > 2`", [1, 0, 1, 0]);
    assert_eq!(desk.json("load b.csv --into h --as-of 2026-01-02 --where `(\"ID\">2)`", 0)["status"], "repeated");
    desk.counts("load b.csv --into h --as-of 2026-01-02 --where `id <= 2`", [0, 1, 0, 1]);
    desk.counts("diff h b.csv", [0, 0, 0, 3]);
}

#[test]
fn a_landed_change_set_loads_once_and_only_onto_what_it_was_made_against() {
    let desk = loaded();
    desk.counts("diff h b.csv --as-of 2026-01-02 --output first.parquet", [1, 1, 1, 1]);
    desk.counts("diff h a.csv --output stale.arrow", [0, 0, 0, 3]);
    desk.refuses("load first.parquet --into h --mode changes --as-of 2026-01-03", "invalid_option", &["landed as of"]);
    desk.refuses("load stale.arrow --into h --mode changes --as-of 2025-01-01", "contradiction", &["not later"]);
    desk.counts("load first.parquet --into h --mode changes", [1, 1, 1, 1]);
    assert_eq!(desk.json("load first.parquet --into h --mode changes", 0)["status"], "repeated");
    assert_eq!(desk.json("load b.csv --into h --as-of 2026-01-02", 0)["status"], "repeated");
    desk.refuses(
        "load stale.arrow --into h --mode changes --as-of 2026-01-03",
        "contradiction",
        &["has changed since"],
    );
    desk.counts("diff h b.csv --output none.parquet", [0, 0, 0, 3]);
    desk.counts("load none.parquet --into h --mode changes --as-of 2026-01-03", [0, 0, 0, 3]);
    desk.json("verify h --against b.csv", 0);
}

#[test]
fn a_landed_change_set_meets_the_guards_of_its_snapshot() {
    let all = (0..30).fold("id".to_owned(), |text, id| format!("{text};{id}"));
    let desk = Desk::with(&[("all.csv", &all), ("few.csv", "id;1;2"), ("none.csv", "id")]);
    desk.json("load all.csv --into h --key id --as-of 2026-01-01", 0);
    for name in ["few", "none"] {
        desk.json(&format!("diff h {name}.csv --as-of 2026-01-02 --output {name}.parquet"), 0);
    }
    desk.refuses("load none.parquet --into h --mode changes", "guard", &["none.csv has no rows"]);
    desk.refuses("load few.parquet --into h --mode changes", "guard", &["few.csv would delete 28 of 30"]);
    desk.refuses("load few.parquet --into h --mode changes --expect-rows 28", "guard", &["2 rows"]);
    desk.counts("load few.parquet --into h --mode changes --max-deletes 28 --expect-rows 2", [0, 0, 28, 2]);
}

#[test]
fn a_landed_change_set_may_change_the_columns() {
    let desk = Desk::with(&[("a.csv", "id,v,w;1,7,x;2,8,x"), ("b.csv", "id,v,n;1,7,;2,9,1.5")]);
    desk.json("load a.csv --into h --key id --as-of 2026-01-01", 0);
    desk.counts("diff h b.csv --as-of 2026-01-02 --drop w --cast v=text --output b.parquet", [0, 1, 0, 1]);
    desk.refuses("load b.parquet --into h --mode changes", "schema", &["--drop 'w'"]);
    desk.counts("load b.parquet --into h --mode changes --drop w --cast v=int", [0, 1, 0, 1]);
    desk.json("verify h --against b.csv", 0);
}

#[test]
fn rejected_rows_are_set_aside_and_never_look_deleted_or_inserted() {
    let desk = loaded();
    desk.write("bad.csv", "id,v;1,a;2,b,?;4,d");
    let set_aside = "--max-rejects 1 --rejects rejects.csv";
    assert_eq!(desk.counts(&format!("diff a.csv bad.csv --key id {set_aside}"), [1, 0, 1, 1])["rejected"], 1);
    desk.counts(&format!("diff bad.csv a.csv --key id {set_aside}"), [1, 0, 1, 1]);
    std::fs::remove_file(desk.path("rejects.csv")).unwrap();
    desk.counts(&format!("load bad.csv --into h --as-of 2026-01-02 {set_aside}"), [1, 0, 1, 1]);
    assert!(desk.rows("rejects.csv")[0].starts_with("bad.csv,3,"));
}

#[test]
fn verify_finds_what_a_checksum_missed_and_a_damaged_manifest() {
    let desk = Desk::with(&[("a.csv", "id,v;1,plumless"), ("b.csv", "id,v;1,buckeroo")]);
    desk.json("load a.csv --into h --key id --as-of 2026-01-01 --algorithm crc32", 0);
    desk.counts("load b.csv --into h --as-of 2026-01-02", [0, 0, 0, 1]);
    assert_eq!(desk.json("verify h", 0)["sound"], true);
    let finding = json!({"check": "source", "message": "1 row with other values in b.csv", "count": 1, "examples": ["id = 1 (line 2)"]});
    assert_eq!(desk.json("verify h --against b.csv", 1)["findings"], json!([finding]));
    let manifest = desk.paths().into_iter().rfind(|path| path.to_string_lossy().contains("manifest-")).unwrap();
    std::fs::write(manifest, "{").unwrap();
    assert_eq!(desk.json("verify h", 1)["findings"][0]["check"], "files");
}

#[test]
fn a_backfill_takes_times_from_paths_and_types_from_all_snapshots() {
    let desk = Desk::with(&[
        ("2020-05-05/c_20260101.csv", "id,zip,old;1,7,x"),
        ("2020-05-05/b_2026-01-02.csv", "id,zip,old;1,007,x"),
        ("2020-05-05/a_2026-01-03T093000Z.csv", "id,zip,seen;1,007,y;2,8,y"),
    ]);
    let line = "load 2020-05-05 --into h --key id --backfill --ignore seen";
    assert!(desk.run(line).2.contains("stopped after 2 of 3 snapshots"));
    let loads = &desk.counts(&format!("{line} --drop old"), [1, 0, 0, 3])["loads"];
    assert_eq!([0, 1, 2].map(|load| &loads[load]["status"]), ["repeated", "repeated", "loaded"]);
    assert_eq!(loads[2]["as_of"], "2026-01-03T09:30:00Z");
    assert_eq!(desk.json("log h", 0)["loads"][1]["counts"]["updated"], 1);
    desk.counts("load 2020-05-05/*.csv --into fresh --key id --backfill --ignore seen --drop old", [2, 1, 0, 1]);

    desk.refuses(&format!("{line} --as-of 2026-01-01"), "invalid_option", &["--as-of"]);
    desk.write("2020-05-05/latest.csv", "id;1");
    desk.refuses(line, "bad_input", &["latest.csv", "no date"]);
}

#[test]
fn a_backfill_joins_the_files_of_a_dated_folder() {
    let desk = Desk::with(&[
        ("plain/dt=2026-01-01/a.csv", "id;1"),
        ("plain/dt=2026-01-01/b.csv", "id;2"),
        ("plain/dt=2026-01-02/a.csv", "id;1;2"),
        ("split/r=EU/dt=2026-01-01/a.csv", "id;1"),
        ("split/r=US/dt=2026-01-01/a.csv", "id;2"),
        ("split/r=EU/dt=2026-01-02/a.csv", "id;1;2"),
        ("deep/2026/01/01/a.csv", "id;1"),
        ("deep/2026/01/02/a.csv", "id;1"),
    ]);
    desk.counts("load plain --into a --key id --backfill", [2, 0, 0, 2]);
    assert_eq!(desk.json("log a", 0)["loads"][0]["source"], "plain/dt=2026-01-01");
    desk.counts("load ./split/ --into b --key id --backfill", [2, 1, 0, 1]);
    desk.counts("load deep/2026/01/*/*.csv --into c --key id --backfill", [1, 0, 0, 1]);
}
