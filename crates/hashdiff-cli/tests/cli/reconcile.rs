//! `reconcile` and `digest`, with a second process behind a relay that stands in for ssh.

use rand::prelude::*;
use serde_json::Value;

use crate::desk::Desk;

/// Runs its command in a shell, as ssh does, and keeps what passes in each direction.
pub const RELAY: &str = r#"shift; tee sent | sh -c "$*" | tee received"#;

/// The options that reach this program through a shell script.
pub fn through(desk: &Desk, script: &str) -> String {
    std::fs::write(desk.path("relay"), script).unwrap();
    format!("--remote-shell `sh relay` --remote-program `{}`", env!("CARGO_BIN_EXE_hashdiff"))
}

pub fn counts(result: &Value) -> [u64; 4] {
    ["inserted", "updated", "deleted", "unchanged"].map(|name| result[name].as_u64().unwrap())
}

/// Checks that `reconcile` gives the counts and the rows that `diff` does, and gives its result.
#[track_caller]
pub fn agrees_with_diff(desk: &Desk, diff: &str, reconcile: &str) -> Value {
    let expected = counts(&desk.json(&format!("diff {diff} --output expected.csv"), 0));
    let is_equal = expected[..3] == [0; 3];
    let found = desk.json(&format!("reconcile {reconcile} --output found.csv"), i32::from(!is_equal));
    assert_eq!((counts(&found), found["equal"].as_bool()), (expected, Some(is_equal)), "{reconcile}");
    assert_eq!(desk.rows("found.csv"), desk.rows("expected.csv"), "{reconcile}");
    found
}

fn remotely(desk: &Desk, options: &str) -> Value {
    let sites = format!("a.csv ssh://there/~/b.csv {}", through(desk, RELAY));
    agrees_with_diff(desk, &format!("a.csv b.csv {options}"), &format!("{sites} {options}"))
}

fn numbered(rows: u64, value: impl Fn(u64) -> u64) -> String {
    (0..rows).fold("id,v".to_owned(), |text, id| text + &format!(";{id},{}", value(id)))
}

#[test]
fn random_tables_give_the_rows_that_a_diff_gives() {
    for seed in 0..60 {
        let mut random = StdRng::seed_from_u64(seed);
        let (rows, drift) = ([0, 3, 40, 1500][seed as usize % 4], [0.0, 0.002, 0.05, 0.3, 1.0][seed as usize % 5]);
        let key = ["", "--key k", "--key k,g"][seed as usize % 3];
        let [a, b] = [(); 2].map(|()| {
            let mut text = "k,g,v".to_owned();
            for row in 0..rows {
                let k = if key.is_empty() { row / 3 } else { row };
                let v = if random.random_bool(drift) { ["", "1.5", "2", "x"][random.random_range(0..4)] } else { "2" };
                text.extend((!random.random_bool(drift / 2.0)).then(|| format!(";k{k},{},{v}", k % 7)));
            }
            text
        });
        let desk = Desk::with(&[("a.csv", &a), ("b.csv", &b)]);
        if seed % 7 == 0 {
            agrees_with_diff(&desk, &format!("a.csv b.csv {key}"), &format!("a.csv b.csv {key}"));
        }
        remotely(&desk, key);
    }
}

#[test]
fn rows_without_a_key_are_a_multiset() {
    let desk = Desk::with(&[("a.csv", "v;x;x;x;y"), ("b.csv", "v;x;y;y;y")]);
    assert_eq!(counts(&remotely(&desk, "")), [2, 0, 2, 2]);
}

#[test]
fn errors_do_not_cancel() {
    for b in ["id,v,w;1,6,a;2,6,b;3,7,c", "id,v,w;1,5,b;2,5,a;3,7,c"] {
        let desk = Desk::with(&[("a.csv", "id,v,w;1,5,a;2,5,b;3,7,c"), ("b.csv", b)]);
        assert_eq!(counts(&remotely(&desk, "--key id")), [0, 2, 0, 1]);
    }
}

#[test]
fn keys_need_no_order() {
    let desk =
        Desk::with(&[("a.csv", "k,l,v;B,é,1;a,,2;p4,56,3;_z,x,4"), ("b.csv", "v,l,k;5,x,_z;2,,a;1,é,B;3,6,p45")]);
    assert_eq!(counts(&remotely(&desk, "--key k,l")), [1, 1, 1, 2]);
}

#[test]
fn types_and_options_mean_what_they_do_in_a_diff() {
    let desk = Desk::with(&[
        ("a.csv", "id,code,price,name,seen;1,1,1.50,Oak ,x;2,2,2.004,elm,x;3,3,3,ash,x"),
        ("b.csv", "ID,code,price,title,seen;1,1,1.5,oak,y;2,2,2.0,elm,y;3,007,3,ash,y"),
    ]);
    let options = "--key id --rename name=title --ignore seen --trim --fold-case --round price=2";
    assert_eq!(counts(&remotely(&desk, options)), [0, 1, 0, 2]);
    assert_eq!(counts(&remotely(&desk, "--key id --exclude name,title --columns price --exact")), [0, 1, 0, 2]);
    let line = format!("reconcile ssh://there/~/a.csv b.csv {options} --where `id < 3` {}", through(&desk, RELAY));
    desk.counts(&line, [0, 0, 0, 2]);
    assert_eq!(desk.json("reconcile a.csv b.csv --key id", 2)["error"]["kind"], "schema");
}

#[test]
fn little_crosses_the_link_and_all_of_it_is_counted() {
    let desk = Desk::with(&[("a.csv", &numbered(30_000, |id| id * id))]);
    for (every, most) in [(u64::MAX, 2_000), (3_000, 30_000)] {
        desk.write("b.csv", &numbered(30_000, |id| id * id + u64::from((id + 1) % every == 0)));
        let bytes = remotely(&desk, "--key id")["bytes_transferred"].as_u64().unwrap();
        assert_eq!(
            bytes,
            ["sent", "received"].map(|name| desk.path(name).metadata().unwrap().len()).iter().sum::<u64>()
        );
        assert!(bytes < most, "{bytes}");
    }
}

#[test]
fn repeated_keys_are_refused_even_in_equal_copies() {
    let desk = Desk::with(&[("a.csv", "id,v;1,a;1,a")]);
    desk.refuses("reconcile a.csv a.csv --key id", "duplicate_key", &["id = 1"]);
    let line = format!("digest ssh://there/~/a.csv --key id -o a.digest {}", through(&desk, r#"shift; sh -c "$*""#));
    desk.refuses(&line, "duplicate_key", &["ssh://there", "id = 1"]);
}

#[test]
fn a_link_that_fails_is_an_error() {
    let desk = Desk::with(&[("a.csv", &numbered(100, |id| id)), ("b.csv", &numbered(100, |id| id.min(98)))]);
    remotely(&desk, "--key id");
    let whole = desk.path("received").metadata().unwrap().len();
    let cut = |bytes| (format!("exec 3<&0; cat <&3 >/dev/null & head -c {bytes} received"), "unavailable");
    let others = [("exit 255".to_owned(), "unavailable"), ("echo Welcome to this machine".to_owned(), "unsupported")];
    for (script, kind) in (0..8).map(|eighth| cut(whole * eighth / 8)).chain([cut(whole - 1)]).chain(others) {
        let line = format!("reconcile a.csv ssh://there/~/b.csv --key id -o out.csv {}", through(&desk, &script));
        assert_eq!(desk.json(&line, 2)["error"]["kind"], kind, "{script}");
        assert!(!desk.path("out.csv").exists());
    }
}

#[test]
fn names_and_paths_stay_data() {
    let (name, text) = ("-it's a \"b\"; touch made $(touch made).csv", "-k 'x',v;1,a");
    let desk = Desk::with(&[("a.csv", text), (name, text)]);
    for path in [format!("/~/{name}"), desk.path(name).display().to_string()] {
        let line = format!("reconcile a.csv `ssh://there{path}` `--key=-k 'x'` {}", through(&desk, RELAY));
        desk.counts(&line, [0, 0, 0, 1]);
    }
    assert!(!desk.path("made").exists());
    desk.refuses(
        &format!("reconcile a.csv ssh://-v/b.csv {}", through(&desk, RELAY)),
        "invalid_option",
        &["malformed"],
    );
}

#[test]
fn a_digest_stands_in_for_its_source() {
    let desk = Desk::with(&[
        ("a.csv", &numbered(30_000, |id| id)),
        ("b.csv", &numbered(30_000, |id| id + u64::from(id % 30 == 0))),
    ]);
    for name in ["a", "b"] {
        let bytes = desk.json(&format!("digest {name}.csv --key id --output {name}"), 0)["bytes"].as_u64().unwrap();
        assert!(bytes < 300_000, "{bytes}");
    }
    desk.counts("reconcile a a.csv", [0, 0, 0, 30_000]);
    for line in ["reconcile a b", "reconcile a.csv b --key id"] {
        let result = desk.json(line, 1);
        assert!((900..1100).contains(&counts(&result)[1]) && result["estimated"] == true, "{result}");
    }
    desk.refuses("reconcile a b --output changes.csv", "invalid_option", &["no rows"]);
}

#[test]
fn a_digest_of_other_types_is_never_drift() {
    let desk = Desk::with(&[("a.csv", "id,v;1,0.1;2,2.25")]);
    for (data_type, name) in [("float", "f"), ("decimal(5,2)", "d")] {
        let copy = format!("COPY (SELECT id::smallint AS id, v::{data_type} AS v FROM 'a.csv') TO '{name}.parquet'");
        assert_eq!(desk.run(&format!("-c `{copy}`")).0, 0);
        desk.json(&format!("digest {name}.parquet --key id --output {name}"), 0);
        desk.json(&format!("reconcile {name} a.csv"), 0);
    }
    desk.json("reconcile d f.parquet", 0);
    desk.refuses("reconcile d f", "schema", &["--cast v="]);
}

#[test]
fn digests_under_other_options_are_refused() {
    let desk = Desk::with(&[("a.csv", "id,v,w;1,1.25,a;2,2.5,b")]);
    desk.json("digest a.csv --key id --output plain", 0);
    for options in [
        "id --trim",
        "id --ignore w",
        "id --exclude w",
        "id --round v=1",
        "id --where id=1",
        "id,w",
        "id --algorithm sha256",
        "id --cast v=text",
    ] {
        desk.json(&format!("digest a.csv --key {options} --output other"), 0);
        desk.json("reconcile plain other", 2);
        desk.json("reconcile other plain", 2);
        desk.json("reconcile other a.csv", 0);
        desk.json(&format!("reconcile a.csv other --key {options}"), 0);
    }
}
