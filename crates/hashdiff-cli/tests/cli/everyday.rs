//! The slips and questions of everyday use.

use serde_json::json;

use crate::desk::Desk;
use crate::reconcile::{RELAY, counts, through};

const GOOD: (&str, &str) = ("good.csv", "id,v;1,a;2,b");

#[test]
fn a_table_does_not_differ_from_its_source_by_what_it_does_not_compare() {
    let desk = Desk::with(&[
        ("1.csv", "id,name,price,note,at,secret;1,Oak,1.001,a,1,s;2,Ash,2.000,a,1,s"),
        ("2.csv", "id,title,price,note,at,secret;1, OAK,1.002,a,2,t;2,Ash,2.000,b,2,t"),
        ("3.csv", "id,title,price,note,at,secret;1,Elm,1.002,a,3,t;2,Ash,2.000,b,3,t"),
    ]);
    let options = "--key id --ignore at --exclude secret --trim --fold-case --round price=2 --alias title=name";
    desk.json(&format!("load 1.csv --into h --as-of 2026-01-01 {options}"), 0);
    desk.counts("load 2.csv --into h --as-of 2026-01-02", [0, 1, 0, 1]);
    desk.json("integrate h --into whole", 0);
    desk.json("integrate h --into carrying --ignore note", 0);
    desk.json("integrate h --into narrow --columns name", 0);
    for table in ["h", "whole", "carrying", "narrow"] {
        desk.json(&format!("digest {table} --output t.digest"), 0);
        for (source, updated) in [("2.csv", 0), ("3.csv", 1)] {
            let expected = [0, updated, 0, 2 - updated];
            desk.counts(&format!("diff {table} {source}"), expected);
            desk.counts(&format!("diff {source} {table}"), expected);
            desk.json(&format!("verify {table} --against {source}"), updated as i32);
            desk.json(&format!("reconcile t.digest {source} --alias title=name"), updated as i32);
            let remote = format!("{source} ssh://there/~/{table} {}", through(&desk, RELAY));
            for sites in [format!("{table} {source}"), remote] {
                assert_eq!(counts(&desk.json(&format!("reconcile {sites}"), updated as i32)), expected, "{sites}");
            }
        }
    }
    // What is asked for still wins.
    assert_eq!(desk.json("reconcile h 2.csv --columns at", 1)["updated"], 1);
    assert_eq!(desk.json("reconcile h 2.csv --trim=false", 1)["updated"], 1);
}

#[test]
fn no_result_overwrites_a_source() {
    let (bad, feed) = ("id,v;1,a;2,b,x", "id,v,_change;1,a,I");
    let desk =
        Desk::with(&[GOOD, ("bad.csv", bad), ("feed.csv", feed), ("days/2026-01-01.csv", bad), ("set/a.csv", GOOD.1)]);
    for line in [
        "diff good.csv bad.csv --max-rejects 1 --rejects bad.csv",
        "diff good.csv bad.csv --max-rejects 1 --rejects ./good.csv",
        "load bad.csv --into h --as-of now --max-rejects 1 --rejects bad.csv",
        "load days --into h --backfill --max-rejects 1 --rejects days/2026-01-01.csv",
        "integrate feed.csv --into d --as-of now --output feed.csv",
        "diff set good.csv --output set/a.csv",
        "reconcile good.csv s*/*.csv --output set/a.csv",
        "digest set --output set/a.csv",
    ] {
        desk.refuses(&format!("{line} --key id"), "invalid_option", &["would overwrite"]);
    }
    let line = "diff good.csv bad.csv --key id --max-rejects 1 --rejects out.csv --output out.csv";
    desk.refuses(line, "invalid_option", &["both --output and --rejects"]);
}

#[test]
fn a_refusal_says_that_nothing_was_changed_only_if_that_is_so() {
    let desk = Desk::with(&[("days/2026-01-01.csv", GOOD.1), ("days/2026-01-02.csv", "id,v;1,a;1,b")]);
    let backfill = "load days --into h --key id --backfill";
    assert!(!desk.run(backfill).2.contains("Nothing"));
    for (line, assurance) in [
        (backfill, "Nothing was loaded.\n"),
        ("load days/2026-01-02.csv --into h --as-of now", "Nothing was loaded.\n"),
        ("integrate h --into d --scd1 w", "Nothing was integrated.\n"),
        ("undo h --load 5", "Nothing was undone.\n"),
        ("erase h --where id=1", "Nothing was erased.\n"),
        ("erase h --where w=1 --yes", "Nothing was erased.\n"),
    ] {
        let (status, _, err) = desk.run(line);
        assert!(status == 2 && err.ends_with(assurance), "{line}: {err}");
    }
}

#[test]
fn a_load_says_what_became_of_the_columns() {
    let desk = Desk::with(&[("1.csv", "id,a,b,c,d;1,1,1,1,1"), ("2.csv", "id,a,e,d,f;1,1.5,1,1,")]);
    assert_eq!(desk.json("load 1.csv --into h --key id --as-of 20260101", 0)["column_changes"], json!([]));
    let summary =
        desk.json("load 2.csv --into h --as-of 2026-01-02T01:00+01:00 --rename b=e --drop c --ignore d --redefine", 0);
    let changes = summary["column_changes"].as_array().unwrap();
    assert!(changes[0].as_str().unwrap().starts_with("a is now decimal"), "{changes:?}");
    assert_eq!(changes[1..], ["b is now called e", "c is dropped", "d is now ignored", "new column f"]);
    let loads = &desk.json("log h", 0)["loads"];
    assert_eq!([&loads[0]["as_of"], &loads[1]["as_of"]], ["2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"]);
}

#[test]
fn a_slip_is_met_with_the_way_forward() {
    let stamped = |day: u32| (0..30).fold("id,at".to_owned(), |text, id| text + &format!(";{id},{day}"));
    let project = "[sources.c];path = 'days/{date}.csv';[histories.c];key = 'id'";
    let desk = Desk::with(&[
        ("days/2026-01-01.csv", &stamped(1)),
        ("days/2026-01-02.csv", &stamped(2)),
        ("days/2026-01-03.csv", "id;1"),
        ("hashdiff.toml", project),
    ]);
    for (line, advice) in [
        ("diff days/2026-01-01.csv days/2026-01-02.csv", "without --key"),
        ("diff days/2026-01-01.csv days/2026-01-02.csv --key id", "say --ignore 'at'"),
        ("load days --into h --key id --as-of now", "use --backfill"),
        ("load days/2026-01-01.csv --into=~/h --key id --as-of now", "only a shell expands ~"),
        ("run", "[histories.c] takes rename and drop"),
        ("run c", "--select"),
        ("log c", "is at warehouse/psa/c"),
        ("diff warehouse days/2026-01-01.csv", "warehouse/psa/c is a Delta table"),
        ("erase warehouse/psa/c --where `my id = 1`", "\"double quotes\""),
        ("-c `SELECT * FROM orders.csv`", "single quotes"),
    ] {
        let err = desk.run(line).2;
        assert!(err.contains(advice), "{line}: {err}");
    }
}

#[test]
fn a_diff_can_be_limited_as_a_reconciliation_can() {
    let desk =
        Desk::with(&[("a.csv", "id,at,v;1,EU,a;2,EU,b;3,US,c;4,EU,d"), ("b.csv", "id,at,v;1,EU,x;2,US,b;4,EU,d")]);
    desk.json("load a.csv --into h --key id --as-of 2026-01-01", 0);
    for old in ["a.csv", "h"] {
        let line = format!("{old} b.csv --key id --where `AT = 'EU'`");
        assert_eq!(counts(&crate::reconcile::agrees_with_diff(&desk, &line, &line)), [0, 1, 1, 1]);
    }
}

#[test]
fn changes_that_were_edited_or_queried_on_the_way_load_soundly() {
    let desk = Desk::with(&[GOOD, ("next.csv", "id,v;1,a;2,c")]);
    desk.json("load good.csv --into h --key id --as-of 2026-01-01", 0);
    desk.json("diff h next.csv --as-of 2026-01-02 --output landed.parquet", 0);
    assert_eq!(desk.run("-c `COPY (SELECT * REPLACE ('z' AS v) FROM 'landed.parquet') TO 'edited.parquet'`").0, 0);
    desk.counts("load edited.parquet --into h --mode changes", [0, 1, 0, 1]);
    let changes = "diff('h', (SELECT * FROM 'next.csv'))";
    let (status, _, err) = desk.run(&format!("-c `CALL load({changes}, into => 'h', mode => changes, as_of => now)`"));
    assert_eq!(status, 0, "{err}");
    desk.json("verify h --against next.csv", 0);
}

#[test]
fn a_source_is_opened_once_however_its_columns_are_spelled() {
    let desk = Desk::with(&[("a.csv", "ID,Wood;1,oak;2,ash")]);
    let mut query = desk.command("-q --format csv -c `SELECT a.wood FROM '-' AS a JOIN '-' AS b ON a.id = b.id + 1`");
    let output = query.stdin(std::fs::File::open(desk.path("a.csv")).unwrap()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "Wood\nash\n");
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let (status, script, _) = Desk::with(&[]).run(&format!("completions {shell}"));
        assert!(status == 0 && script.contains("integrate") && script.contains("max-deletes"), "{shell}");
    }
}
