//! Processes that die during a load.

use crate::testbed::{Testbed, until};

const ROWS: u64 = 8000;

fn load(day: u64, into: &str) -> String {
    format!("load day{day}.parquet --into {into} --key id --as-of 2026-01-0{}", day + 1)
}

/// A history of one day, and a model of both.
fn prepare() -> Testbed {
    let bed = Testbed::with_executors(2);
    for day in 0..2 {
        bed.write_day(&format!("day{day}.parquet"), day, ROWS);
        bed.run(&load(day, "model"));
    }
    bed.run(&load(0, "history"));
    bed
}

/// By then the executor has written files, and holds blocks of both shuffles and some of the results.
#[test]
fn an_executor() {
    let mut bed = prepare();
    let mut client = bed.spawn(bed.command(&bed.remote(&format!("{} --partitions 12", load(1, "history")))));
    let victim = until(|| bed.executors.iter().position(|executor| executor.log().contains("take: ")));
    drop(bed.executors.remove(victim));
    assert!(client.succeeds(), "{}", client.log());
    bed.assert_same_history("history", "model");
}

#[test]
fn the_client() {
    let bed = prepare();
    let before = bed.rows("SELECT * FROM changes('history')");
    let client = bed.spawn(bed.command(&bed.remote(&format!("{} --partitions 12", load(1, "history")))));
    until(|| bed.executors.iter().find(|executor| executor.log().contains("take: ")));
    drop(client);
    // On a busy machine, the kill may have come after the commit.
    if bed.rows("SELECT * FROM loads('history')").len() == 1 {
        assert!(bed.rows("SELECT * FROM changes('history')") == before);
    }
    bed.run(&bed.remote(&load(1, "history")));
    bed.assert_same_history("history", "model");
}
