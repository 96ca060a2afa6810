//! The program among kills, interruptions, rivals and files that change or are damaged.

use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Instant;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::desk::Desk;

/// An extract in which a tenth of the rows differ from day to day.
fn extract(day: u64) -> String {
    let rows = (day..day + 500).map(|id| format!(";{id},v{}", (day + id % 10) / 10));
    format!("id,v{}", rows.collect::<String>())
}

fn load(table: &str, day: u64) -> String {
    format!("load {day}.csv --into {table} --key id --as-of {}-01-01", 1800 + day)
}

fn start(desk: &Desk, line: &str) -> Child {
    let mut command = desk.command(&format!("{line} --json"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn result_of(child: Child) -> Value {
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

fn query(desk: &Desk, sql: &str) -> String {
    let (status, out, err) = desk.run(&format!("--format csv -c `{sql}`"));
    assert_eq!(status, 0, "{err}");
    out
}

/// A checksum of every version.
fn state(desk: &Desk, table: &str) -> String {
    query(desk, &format!("SELECT table_checksum(id, v, _valid_from, _valid_to, _change) FROM history('{table}')"))
}

/// Kills each of a series of steps at a random moment and runs it again, beside a twin that is left in peace.
/// `HASHDIFF_TEST_KILLS` sets their number.
pub fn survives_kills(place: &str) {
    let kills = std::env::var("HASHDIFF_TEST_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (desk, mut random) = (Desk::with(&[("0.csv", &extract(0))]), StdRng::seed_from_u64(9));
    let [calm, killed] = ["calm", "killed"].map(|name| format!("{place}/{name}"));
    for table in [&calm, &killed] {
        desk.json(&load(table, 0), 0);
    }
    let mut old = state(&desk, &calm);
    for round in 0..kills {
        let day = round + 2;
        let step = |table: &str| match round % 8 {
            0 | 4 => load(table, day),
            1 => load(table, day - 2),
            2 | 5 => format!("integrate {table} --into {table}-dimension"),
            3 => format!("undo {table} --load {}", round / 8 * 3 + 2),
            6 => format!("compact {table} --retain 0"),
            _ => format!("erase {table} --where id={} --yes", day + 100),
        };
        [day, day - 2].iter().for_each(|day| desk.write(&format!("{day}.csv"), &extract(*day)));
        let started = Instant::now();
        desk.json(&step(&calm), 0);
        let moment = started.elapsed().mul_f64(random.random_range(0.2..1.0));
        let mut child = start(&desk, &step(&killed));
        std::thread::sleep(moment);
        child.kill().and_then(|()| child.wait()).unwrap();

        let (seen, new) = (state(&desk, &killed), state(&desk, &calm));
        assert!(seen == old || seen == new, "round {round}");
        desk.json(&step(&killed), 0);
        assert_eq!(state(&desk, &killed), new, "round {round}");
        desk.json(&format!("verify {killed}{}", if step("").starts_with("integrate") { "-dimension" } else { "" }), 0);
        old = new;
    }
}

/// Eight loads at once, the table's first among them, end as they do one after another.
pub fn survives_rivals(place: &str) {
    let (desk, table) = (Desk::with(&[]), format!("{place}/raced"));
    (0..8).for_each(|day| desk.write(&format!("{day}.csv"), &extract(day)));
    let rivals: Vec<Child> = (0..8).map(|day| start(&desk, &load(&table, day))).collect();
    let mut ids: Vec<_> =
        rivals.into_iter().map(result_of).map(|it| it["load_id"].as_u64().ok_or(it).unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(1..=8));
    (0..8).for_each(|day| drop(desk.json(&load("in_turn", day), 0)));
    assert_eq!(state(&desk, &table), state(&desk, "in_turn"));
    desk.json(&format!("verify {table}"), 0);
}

#[test]
fn a_killed_step_is_all_or_nothing_and_can_be_run_again() {
    survives_kills("tables");
}

#[test]
fn rival_loads_all_arrive() {
    survives_rivals("tables");
}

#[test]
#[cfg(unix)]
fn ctrl_c_stops_a_load_and_leaves_nothing() {
    let desk = Desk::with(&[("0.csv", &extract(0))]);
    desk.json(&load("h", 0), 0);
    let (before, mut child) = (desk.paths(), start(&desk, "load - --into h --as-of 2026-01-01"));
    let mut pipe = child.stdin.take().unwrap();
    let mut chunks = (0..4000).map(|chunk| (0..5000).map(|row| format!("{chunk}{row:04},a\n")).collect::<String>());
    // More than a pipe holds, so the load is under way.
    pipe.write_all(format!("id,v\n{}", chunks.by_ref().skip(1).take(10).collect::<String>()).as_bytes()).unwrap();
    let signal = std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status();
    assert!(signal.unwrap().success());
    assert!(chunks.any(|chunk| pipe.write_all(chunk.as_bytes()).is_err()), "it went on reading");
    assert_eq!(result_of(child)["error"]["kind"], "cancelled");
    assert_eq!(desk.paths(), before);
}

#[test]
fn a_source_that_is_replaced_is_read_as_one_version_or_refused() {
    let (desk, mut random) = (Desk::with(&[]), StdRng::seed_from_u64(33));
    let put = |value: char| {
        desk.write("next", &format!("id,v{}", (0..20_000).map(|id| format!(";{id},{value}")).collect::<String>()));
        || std::fs::rename(desk.path("next"), desk.path("0.csv")).unwrap()
    };
    put('a')();
    let started = Instant::now();
    desk.json(&load("timed", 0), 0);
    let length = started.elapsed();
    for (table, value) in ["t1", "t2", "t3", "t4"].into_iter().zip('b'..) {
        let (replace, child) = (put(value), start(&desk, &load(table, 0)));
        std::thread::sleep(length.mul_f64(random.random()));
        replace();
        match &result_of(child)["error"] {
            Value::Null => {
                assert_eq!(query(&desk, &format!("SELECT count(*) n FROM latest('{table}') GROUP BY v")), "n\n20000\n")
            }
            error => assert!(error["kind"] == "source_changed" && !desk.path(table).exists(), "{error}"),
        }
    }
}

#[test]
fn a_newer_format_and_another_programs_table_are_refused_as_targets() {
    for (ours, theirs, kind, phrase) in [
        (r#""hashdiff.format":"1""#, r#""hashdiff.format":"2""#, "unsupported", "a newer hashdiff"),
        (r#""hashdiff."#, r#""other."#, "invalid_option", "another program's Delta table"),
    ] {
        let desk = Desk::with(&[("0.csv", "id,v;1,a"), ("1.csv", "id,v;1,b")]);
        ["h", "t"].iter().for_each(|table| drop(desk.json(&load(table, 0), 0)));
        let entry = desk.path("t/_delta_log/00000000000000000000.json");
        std::fs::write(&entry, std::fs::read_to_string(&entry).unwrap().replace(ours, theirs)).unwrap();
        let steps = ["integrate h --into t", "undo t --load 1", "compact t --retain 0", "erase t --where id=1 --yes"];
        steps.iter().chain([&load("t", 1).as_str()]).for_each(|line| desk.refuses(line, kind, &[phrase]));
    }
}

#[test]
fn damaged_parquet_is_an_error_and_never_a_fault_of_ours() {
    let (desk, mut random) = (Desk::with(&[("1.csv", &extract(1))]), StdRng::seed_from_u64(5));
    query(&desk, "COPY (SELECT id, v, id / 7.0 AS x, [id] AS l FROM '1.csv' LIMIT 40) TO 'good.parquet'");
    let (good, mut refused) = (std::fs::read(desk.path("good.parquet")).unwrap(), 0);
    for round in 0..60 {
        let (mut bytes, at) = (good.clone(), random.random_range(0..good.len()));
        match round % 10 {
            0 => bytes.truncate(at),
            _ => bytes[at..].iter_mut().take(round % 3 + 1).for_each(|byte| *byte = random.random()),
        }
        std::fs::write(desk.path("bad.parquet"), bytes).unwrap();
        let (status, out, err) = desk.run("diff good.parquet bad.parquet --key id -o changes.arrow --json");
        let error = &serde_json::from_str::<Value>(&out).unwrap()["error"];
        assert!(status == 0 || error["kind"] != "internal" && error["retryable"] == false, "round {round}: {err}");
        refused += usize::from(status == 2);
    }
    assert!(refused > 10);
}
