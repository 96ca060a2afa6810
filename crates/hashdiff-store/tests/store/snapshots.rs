//! Snapshot loads: keys, values, repeats and guards.

use arrow::array::{Array, AsArray};
use hashdiff_core::Time;

use crate::plain_tables::read_side;
use crate::warehouse::{Warehouse, day};

/// CSV with the keys `0..rows`, each with the value `v`.
fn rows(rows: usize, v: &str) -> String {
    (0..rows).fold("id,v".to_owned(), |text, id| format!("{text};{id},{v}"))
}

#[test]
fn a_first_load_with_a_repeated_key_creates_nothing() {
    Warehouse::new()
        .refuses("id,v;1,a;1,b", "@1", &["source.csv", "id = 1", "line 2", "line 3", "--sequence-by"])
        .loads("id,v;2,c", "@1", "loaded 1 0 0")
        .refuses("id,v;2,c;2,c", "@2", &["id = 2"])
        .refuses("id,v;2,c;2,c", "@1", &["id = 2"])
        .refuses("id,v;3,c;3,c", "@2 --mode partial", &["id = 3", "--sequence-by"])
        .holds("2|c[1,)");
}

#[test]
fn a_first_load_accepts_what_an_unfinished_one_left_but_no_other_files() {
    let warehouse = Warehouse::new();
    let put = |path: &str| warehouse.location.child(path).write("").unwrap();
    [
        "part-00000000-0123456789abcdef0123456789abcdef.parquet",
        "_hashdiff/index-00000000-0b.bin",
        ".keep",
        "part-00000-0c.parquet",
    ]
    .into_iter()
    .for_each(put);
    warehouse.refuses("id;1", "@1", &["other files, such as part-00000-0c.parquet"]);
    warehouse.location.child("part-00000-0c.parquet").delete().unwrap();
    warehouse.loads("id;1", "@1", "loaded 1 0 0");
}

#[test]
fn null_equals_null_in_a_key() {
    Warehouse::new()
        .loads("a,b,v;7,,a", "@1 --key a,b", "loaded 1 0 0")
        .loads("a,b,v;7,,a", "@2 --key b,a", "loaded 0 0 0")
        .loads("a,b,v;7,,a;7,1,a", "@3 --key a,b", "loaded 1 0 0")
        .refuses("a,b,v;7,,a", "@4 --key a", &["the key of", "is a, b"])
        .holds("7||a[1,) 7|1|a[3,)");
}

#[test]
fn null_empty_text_and_na_all_differ() {
    let (warehouse, values) = (Warehouse::new(), [None, Some(""), Some("NA"), None]);
    for (at, value) in (1..).zip(values) {
        let source = format!("id int; v text | {}", serde_json::json!({"id": 1, "v": value}));
        warehouse.loads(&source, &format!("@{at}"), if at == 1 { "loaded 1 0 0" } else { "loaded 0 1 0" });
    }
    for (at, value) in (1..).zip(values) {
        let rows = read_side(&warehouse.history().as_of(day(at)).unwrap());
        assert_eq!(rows.column(1).as_string::<i32>().iter().collect::<Vec<_>>(), [value]);
    }
}

#[test]
fn only_a_different_value_is_a_change_whatever_its_type() {
    let sequences: [(&[(&str, &str)], &str); 5] = [
        (
            &[("Int32", "6"), ("Int64", "6"), ("Int64", "5000000000"), ("Int64", "5000000000")],
            "1|6[1,3) 1|5000000000[3,)",
        ),
        (
            &[("decimal(5,2)", "3.50"), ("decimal(7,4)", "3.5000"), ("decimal(7,4)", "3.5001")],
            "1|3.5000[1,3) 1|3.5001[3,)",
        ),
        (
            &[
                ("Timestamp(ms)", r#""2026-01-01T12:00:00.250""#),
                ("Timestamp(ns)", r#""2026-01-01T12:00:00.250""#),
                ("Timestamp(ns)", r#""2026-01-01T12:00:00.250000001""#),
            ],
            "1|2026-01-01T12:00:00.250[1,3) 1|2026-01-01T12:00:00.250000001[3,)",
        ),
        (&[("Int64", "5"), ("Float64", "5.0"), ("Int64", "5")], "1|5[1,)"),
        (
            &[
                (r#"Struct("w": Int32)"#, r#"{"w":1}"#),
                (r#"Struct("h": Int32, "w": Int32)"#, r#"{"h":null,"w":1}"#),
                (r#"Struct("h": Int32, "w": Int32)"#, r#"{"h":2,"w":1}"#),
            ],
            "1|{w: 1, h: }[1,3) 1|{w: 1, h: 2}[3,)",
        ),
    ];
    for (sequence, expected) in sequences {
        let warehouse = Warehouse::new();
        for (at, (data_type, value)) in (1..).zip(sequence) {
            warehouse.load(&format!(r#"id int; v {data_type} | {{"id":1,"v":{value}}}"#), &format!("@{at}")).unwrap();
        }
        warehouse.holds(expected);
    }
}

#[test]
fn a_value_that_returns_is_a_new_version() {
    Warehouse::new()
        .loads("id,v;1,red", "@1", "loaded 1 0 0")
        .loads("id,v;1,blue", "@2", "loaded 0 1 0")
        .loads("id,v;1,red", "@3", "loaded 0 1 0")
        .holds("1|red[1,2) 1|blue[2,3) 1|red[3,)");
}

#[test]
fn a_key_that_leaves_is_deleted_once_and_may_return() {
    Warehouse::new()
        .loads("id,v;1,a;2,z", "@1", "loaded 2 0 0")
        .loads("id,v;2,z", "@2", "loaded 0 0 1")
        .loads("id,v;2,z", "@3", "loaded 0 0 0")
        .loads("id,v;2,z", "@4", "loaded 0 0 0")
        .loads("id,v;1,a;2,z", "@5", "loaded 1 0 0")
        .holds("1|a[1,2) -1|a[2,5) 1|a[5,) 2|z[1,)")
        .shows(0, "")
        .shows(1, "1|a 2|z")
        .shows(4, "2|z")
        .shows(5, "1|a 2|z");
}

#[test]
fn a_repeat_writes_nothing_and_a_different_one_is_refused() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;1,a;2,b", "@1", "loaded 2 0 0").loads("id,v;1,c;2,b", "@2 --mode partial", "loaded 0 1 0");
    let before = warehouse.paths();
    warehouse
        .loads("V,ID;b,2;a,1", "@1", "repeated 0 0 0")
        .loads("id,v;2,b;1,c", "@2 --mode partial --replace", "repeated 0 0 0")
        .refuses("id,v;1,a", "@1", &["load 1", "1 deleted", "--replace"])
        .refuses("id,v;1,c", "@2 --mode partial", &["load 2", "1 key", "--replace"])
        .refuses("id,v;1,d;2,b", "@2", &["load 2", "disagree about id = 1"]);
    assert_eq!(warehouse.paths(), before);
}

#[test]
fn an_ignored_column_shows_as_of_the_last_real_change() {
    Warehouse::new()
        .loads("id,v,seen,secret;1,a,x,s", "@1 --ignore seen --exclude secret", "loaded 1 0 0")
        .loads("id,v,seen,secret;1,a,y,t", "@2", "loaded 0 0 0")
        .loads("id,v,seen,secret;1,b,z,u", "@3", "loaded 0 1 0")
        .refuses("id,v,seen;1,b,z", "@4 --where seen=z", &["cannot use an ignored column"])
        .holds("1|a|x[1,3) 1|b|z[3,)");
}

#[test]
fn a_sequence_picks_each_keys_latest_row_before_the_scope_applies() {
    Warehouse::new()
        .loads("id,v,n;1,b,10;1,a,9;2,c,1;2,c,1", "@1 --sequence-by n", "loaded 2 0 0")
        .loads("id,v,n;1,b,11;2,c,2", "@2 --sequence-by n", "loaded 0 0 0")
        .refuses("id,v,n;1,a,3;1,b,3", "@3 --sequence-by n", &["same n", "id = 1"])
        .refuses("id,v,n;1,a,3;1,b,", "@3 --sequence-by n", &["line 3", "n is empty"])
        .loads("id,v,n;1,b,11;1,a,12;3,b,1", "@3 --sequence-by n --where v=b", "loaded 1 0 1")
        .holds("1|b|10[1,3) -1|b|10[3,) 2|c|1[1,) 3|b|1[3,)");
}

#[test]
fn an_empty_or_cut_off_snapshot_is_refused() {
    Warehouse::new()
        .refuses("id,v", "@1", &["no rows"])
        .loads(&rows(100, "a"), "@1", "loaded 100 0 0")
        .refuses("id,v", "@2", &["no rows", "--max-deletes 100%"])
        .refuses(&rows(10, "a"), "@2", &["90 of 100", "id = 10", "--max-deletes 90"])
        .refuses(&rows(10, "a"), "@2 --where v=b", &["no rows where v=b"])
        .loads(&rows(10, "a"), "@2 --max-deletes 100%", "loaded 0 0 90")
        .loads("id,v", "@3 --max-deletes 100%", "loaded 0 0 10")
        .shows(3, "");
}

#[test]
fn each_guard_holds_exactly_at_its_bound() {
    let warehouse = Warehouse::new();
    warehouse.loads(&rows(40, "a"), "@1", "loaded 40 0 0").loads(&rows(40, "a"), "@3", "loaded 0 0 0");
    // On time, late, and in place of a load.
    for (at, status) in [("@4", "loaded"), ("@2", "late"), ("@3 --replace", "replaced")] {
        let with = |guard: &str| format!("{at} --dry-run {guard}");
        warehouse
            .loads(&rows(20, "a"), &with(""), &format!("{status} 0 0 20"))
            .refuses(&rows(19, "a"), &with(""), &["21 of 40"])
            .loads(&rows(37, "a"), &with("--max-deletes 3"), &format!("{status} 0 0 3"))
            .refuses(&rows(36, "a"), &with("--max-deletes 3"), &["more than 3"])
            .loads(&rows(36, "a"), &with("--max-deletes 10%"), &format!("{status} 0 0 4"))
            .refuses(&rows(35, "a"), &with("--max-deletes 10%"), &["more than 10%"])
            .loads(&rows(40, "b"), &with("--max-updates 40 --expect-rows 40"), &format!("{status} 0 40 0"))
            .refuses(&rows(40, "b"), &with("--max-updates 99%"), &["update 40 of 40"])
            .refuses(&rows(40, "a"), &with("--expect-rows 41"), &["40 rows, not 41"]);
    }
    warehouse.refuses("id,v,_change;1,,D;2,,D", "@4 --mode changes --max-deletes 1", &["2 of 40"]).refuses(
        "id,v;1,b",
        "@4 --mode partial --max-updates 0",
        &["1 of 40"],
    );
    Warehouse::new().loads(&rows(11, "a"), "@1", "loaded 11 0 0").loads(&rows(1, "a"), "@2", "loaded 0 0 10");
}

#[test]
fn a_time_is_needed_and_may_not_be_far_ahead() {
    let in_hours = |hours: i64| Time(Time::now().0 + hours * 3_600_000_000);
    Warehouse::new()
        .refuses("id,v;1,a", "", &["needs --as-of"])
        .refuses("id,v;1,a", &format!("--as-of {}", in_hours(49)), &["more than two days ahead"])
        .refuses("id,at;1,2999-01-01", "--mode partial --sequence-by at", &["more than two days ahead"])
        .loads("id,v;1,a", "@1 --dry-run", "loaded 1 0 0")
        .loads("id,v;1,a", &format!("--as-of {}", in_hours(47)), "loaded 1 0 0");
}

#[test]
fn the_key_of_a_rejected_row_counts_as_unchanged() {
    let (warehouse, elsewhere) = (Warehouse::new(), tempfile::tempdir().unwrap());
    let set_aside = |at| format!("@{at} --max-rejects 1 --rejects {}", elsewhere.path().join("bad.csv").display());
    warehouse
        .loads("id,v;1,a;2,b;3,c;4,d", "@1", "loaded 4 0 0")
        .refuses("id,v;1,a;2,x,y;4,d", "@3", &["line 3"])
        .loads("id,v;1,a;2,x,y;4,d", &set_aside(3), "loaded 0 0 1")
        .loads("id,v;1,a;2,x,y;4,d", &set_aside(3), "repeated 0 0 0")
        .loads("id,v;2,b;1,x,y;3,c;4,d", &set_aside(2), "late 0 0 0")
        .holds("1|a[1,) 2|b[1,) 3|c[1,3) -3|c[3,) 4|d[1,)");
}

#[test]
fn exact_catches_a_crc32_collision() {
    let warehouse = Warehouse::new();
    warehouse
        .loads("id,v;1,plumless", "@1 --algorithm crc32", "loaded 1 0 0")
        .loads("id,v;1,buckeroo", "@3 --dry-run", "loaded 0 0 0")
        .loads("id,v;1,buckeroo", "@3 --exact", "loaded 0 1 0")
        .refuses("id,v;1,plumless", "@3 --exact", &["1 updated"])
        .loads("id,v;1,buckeroo", "@2 --exact", "late 0 1 0")
        .loads("id,v;1,plumless", "@4 --exact --mode partial", "loaded 0 1 0")
        .holds("1|plumless[1,2) 1|buckeroo[2,4) 1|plumless[4,)");
    let checksums = read_side(&warehouse.history().rows().unwrap()).column_by_name("_checksum").unwrap().clone();
    assert!((1..checksums.len()).all(|row| checksums.slice(row, 1) == checksums.slice(0, 1)));
}
