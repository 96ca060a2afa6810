//! Sources, outputs and tables on a real S3 server, which `scripts/test-with-servers` provides.

use crate::crashes::{survives_kills, survives_rivals};
use crate::desk::Desk;

fn place(name: &str) -> String {
    let bucket = std::env::var("HASHDIFF_TEST_S3");
    let bucket = bucket.expect("run this through scripts/test-with-servers, which needs micromamba or SeaweedFS");
    format!("{bucket}/{}/{name}", std::process::id())
}

#[test]
#[ignore = "needs an S3 server"]
fn outputs_can_be_read_back_as_sources() {
    let (desk, place) = (Desk::with(&[("a.csv", "id,v;1,a;2,b"), ("b.csv", "id,v;1,A;3,c")]), place("files"));
    for format in ["parquet", "csv", "jsonl", "arrow"] {
        let file = format!("{place}/{format}/changes.{format}");
        desk.counts(&format!("diff a.csv b.csv --key id -o {file}"), [1, 1, 1, 0]);
        let folder = format!("{place}/{format}/*.{format}");
        desk.counts(&format!("diff b.csv {folder} --key id --exclude _change,_checksum"), [1, 0, 0, 2]);
    }
    desk.refuses(&format!("diff a.csv {place}/absent.csv --key id"), "not_found", &["absent.csv"]);
}

#[test]
#[ignore = "needs an S3 server"]
fn a_large_output_goes_in_parts() {
    let rows: String = (0..2000).map(|id| format!(";{id},{}", "x".repeat(5000))).collect();
    let desk = Desk::with(&[("a.csv", "id,v;0,a"), ("b.csv", &format!("id,v{rows}"))]);
    let file = format!("{}/changes.csv", place("large"));
    desk.counts(&format!("diff a.csv b.csv --key id -o {file}"), [1999, 1, 0, 0]);
    desk.counts(&format!("diff b.csv {file} --key id --exclude _change,_checksum"), [0, 0, 0, 2000]);
}

#[test]
#[ignore = "needs an S3 server"]
fn every_step_works_and_survives_a_kill() {
    survives_kills(&place("kills"));
}

#[test]
#[ignore = "needs an S3 server"]
fn rival_loads_all_arrive() {
    survives_rivals(&place("rivals"));
}
