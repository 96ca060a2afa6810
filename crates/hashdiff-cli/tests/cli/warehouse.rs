//! `integrate` and `run`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::desk::Desk;

const PROJECT: &str = "[guards];max_deletes = 0;\
    [sources.a];path = 'a_{date}.csv';[sources.b];path = 'b_{date}.csv';[sources.c];path = '${HASHDIFF_TEST_UNSET}';\
    [histories.b];key = 'id';[histories.a];key = ['id'];cast = { v = 'text' };[histories.c];\
    [dimensions.dim_a];history = 'a';scd = 1;output = 'out.csv';[dimensions.b]";

/// Each step of a run, as `name:status`.
fn statuses(summary: &Value) -> String {
    let steps = summary["steps"].as_array().unwrap().iter();
    let steps = steps.map(|step| format!("{}:{}", step["name"].as_str().unwrap(), step["status"].as_str().unwrap()));
    steps.collect::<Vec<_>>().join(" ")
}

fn query(desk: &Desk, arguments: &str) -> String {
    let (status, out, err) = desk.run(&format!("-q --format csv {arguments}"));
    assert_eq!(status, 0, "{err}");
    out
}

#[test]
fn the_example_gives_what_its_page_shows() {
    let (desk, example) = (Desk::with(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/warehouse"));
    let extracts = example.join("extracts").read_dir().unwrap();
    let extracts = extracts.map(|file| format!("extracts/{}", file.unwrap().file_name().display()));
    std::fs::create_dir(desk.path("extracts")).unwrap();
    for name in extracts.chain(["hashdiff.toml", "orders.csv", "sales.sql"].map(str::to_owned)) {
        std::fs::copy(example.join(&name), desk.path(&name)).unwrap();
    }
    assert_eq!(desk.json("run --as-of 2026-01-05", 0)["succeeded"], 4);
    assert_eq!(desk.json("run", 0)["succeeded"], 6);
    let page = std::fs::read_to_string(example.join("README.md")).unwrap();
    let sales = query(&desk, "-f sales.sql");
    assert!(page.contains(&format!("```csv\n{sales}```")), "{sales}");
    let counts = "SELECT (SELECT count(*) FROM landing.customers) AS l, (SELECT count(*) FROM psa.customers) AS p";
    assert_eq!(query(&desk, &format!("-c `{counts}`")), "l,p\n2,9\n");
    assert_eq!(desk.json("verify warehouse/integration/dim_customer", 0)["notes"], json!([]));
}

#[test]
fn a_failing_table_does_not_stop_the_others() {
    let desk = Desk::with(&[
        ("p/hashdiff.toml", PROJECT),
        ("p/a_2026-01-01.csv", "id,v;1,5"),
        ("p/a_2026-01-02.csv", "id,v;1,6"),
        ("p/b_2026-01-01.csv", "id,v;1,5;2,5"),
        ("p/b_2026-01-02.csv", "id,v;1,5"),
        ("p/b_2026-01-03.csv", "id,v;1,6"),
    ]);
    let summary = desk.json("run p/hashdiff.toml", 2);
    assert_eq!(statuses(&summary), "b:loaded b:failed a:loaded a:loaded c:failed dim_a:integrated b:skipped");
    assert_eq!((&summary["failed"], &summary["error"]["kind"]), (&json!(2), &json!("guard")));
    let (status, out, err) = desk.run("run p/hashdiff.toml");
    assert!(
        status == 2 && out.ends_with("2 failed: b, c\n") && err.contains("HASHDIFF_TEST_UNSET is not set"),
        "{out}{err}"
    );
    // The second run had nothing new, and left the change set of the first.
    assert_eq!(desk.rows("p/out.csv").len(), 1);

    let summary = desk.json("run p/hashdiff.toml --select b,dim_a --max-deletes 1", 0);
    assert_eq!(statuses(&summary), "b:loaded b:loaded dim_a:up_to_date b:integrated");
    desk.json("undo p/warehouse/psa/a --load 2", 0);
    assert_eq!(statuses(&desk.json("run p/hashdiff.toml --select a", 0)), "a:skipped dim_a:integrated");
    assert_eq!(query(&desk, "--project p/hashdiff.toml -c `SELECT v FROM integration.dim_a`"), "v\n5\n");
}

#[test]
fn a_faulty_project_is_refused_before_anything_runs() {
    for (text, phrase) in [
        ("[history.a]", "line 1: unknown field `history`"),
        ("[histories.a];keys = 'id'", "[histories.a]: there is no option 'keys'"),
        ("[histories.a];as_of = 2026-01-01", "belongs to one run"),
        ("[histories.a];max_deletes = 'many'", "max_deletes: 'many' is not"),
        ("[histories.a];source = 'b'", "there is no source b"),
        ("[guards];key = 'id'", "[guards]: there is no option 'key'"),
        ("[sources.a];path = 'a.csv'", "no history loads [sources.a]"),
        ("[sources.a];[histories.a]", "it needs a path"),
        ("[dimensions.a]", "it needs a history"),
        ("[histories.a];[dimensions.a];delimiter = ','", "there is no option 'delimiter'"),
        ("[histories.a];path = 'x';[dimensions.a];path = 'x'", "two tables write to x"),
        ("[histories.'../a']", "a name has only"),
        ("", "declares no history"),
    ] {
        Desk::with(&[("hashdiff.toml", text)]).refuses("run", "invalid_option", &[phrase]);
    }
    Desk::with(&[("hashdiff.toml", PROJECT)]).refuses(
        "run --select d",
        "invalid_option",
        &["no history or dimension d"],
    );
    Desk::with(&[]).refuses("run", "not_found", &["hashdiff.toml"]);
}

#[test]
fn a_dimension_is_a_source_and_takes_change_sets() {
    let desk = Desk::with(&[("1.csv", "id,v;1,a;2,b"), ("2.csv", "id,v;1,c;2,b"), ("3.csv", "id,v;1,d;2,b")]);
    desk.json("load 1.csv --into h --key id --as-of 2026-01-01", 0);
    assert_eq!(desk.json("integrate h --into d", 0)["opened"], 2);
    desk.counts("diff d 2.csv --emit scd2 --as-of 2026-01-02 --output scd2.csv", [0, 1, 0, 1]);
    assert_eq!(desk.rows("scd2.csv")[0], "1,a,close,update,2026-01-01T00:00:00Z,2026-01-02T00:00:00Z");
    desk.refuses("integrate d --into e", "invalid_option", &["d is a dimension, not a history"]);
    desk.refuses("integrate h --into h", "invalid_option", &["h is a history, not a dimension"]);
    desk.refuses("integrate nothing --into e", "not_found", &["nothing"]);
    desk.refuses("integrate h --into e --output changes.xyz", "invalid_option", &["changes.xyz"]);

    desk.json("diff h 2.csv --as-of 2026-01-02 --output landed.parquet", 0);
    assert_eq!(desk.json("integrate landed.parquet --into fed", 0)["opened"], 1);
    desk.json("diff 2.csv 3.csv --key id --output changes.csv", 0);
    assert_eq!(desk.json("integrate changes.csv --into fed --as-of 2026-01-03", 0)["closed"], 1);
    assert_eq!(query(&desk, "-c `SELECT v, _is_current AS c FROM 'fed' ORDER BY _sk`"), "v,c\nc,false\nd,true\n");
}

/// Runs statements in the server of `scripts/test-with-servers`, and returns what they print.
fn psql(desk: &Desk, statements: &[&str]) -> String {
    std::env::var("HASHDIFF_TEST_POSTGRES").expect("run this through scripts/test-with-servers");
    let arguments = statements.iter().flat_map(|statement| ["-c", statement]);
    let mut command = Command::new("psql");
    let output =
        command.current_dir(desk.path("")).args(["-XqAt", "-v", "ON_ERROR_STOP=1"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn change_sets_keep_a_copy_in_postgresql_equal() {
    const COLUMNS: &str = "id bigint, a text, b text, c text, c_previous text, _sk bigint, _valid_from timestamptz, \
        _valid_to timestamptz, _is_current boolean, _is_deleted boolean, _checksum text";
    let names: Vec<&str> = COLUMNS.split(", ").map(|column| column.split(' ').next().unwrap()).collect();
    let (own, given) = (names.join(", "), format!("s.{}", names.join(", s.")));
    let merge = format!(
        "MERGE INTO dimension_copy d USING changes s ON d._sk = s._sk \
         WHEN MATCHED AND s._action = 'close' THEN UPDATE SET _valid_to = s._valid_to, _is_current = s._is_current \
         WHEN MATCHED THEN UPDATE SET ({own}) = ({given}) \
         WHEN NOT MATCHED AND s._action = 'open' THEN INSERT VALUES ({given})"
    );
    let (desk, mut state, mut loads, mut seen) = (Desk::with(&[]), 7_u64, 0, [0; 4]);
    let mut random = |below: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % below
    };
    psql(&desk, &[&format!("CREATE TABLE dimension_copy ({COLUMNS}, PRIMARY KEY (_sk))")]);
    for step in 0..40 {
        if loads > 0 && random(5) == 0 {
            desk.json(&format!("undo h --load {}", random(loads) + 1), 0);
        } else {
            let cell = |choice| ["x", "y", ""][choice as usize];
            let row = |id| {
                (id == 0 || random(4) > 0)
                    .then(|| format!(";{id},{},{},{}", cell(random(2)), cell(random(3)), cell(random(3))))
            };
            let rows: String = (0..8).filter_map(row).collect();
            desk.write("s.csv", &format!("id,a,b,c{rows}"));
            let (on, algorithm) = (step / 2 + random(6) + 1, ["xxh3", "sha256"][step as usize / 20]);
            let options = format!("--key id --cast b=text --cast c=text --replace --redefine --algorithm {algorithm}");
            loads = loads.max(
                desk.json(&format!("load s.csv --into h --as-of 2026-01-{on:02} {options}"), 0)["load_id"]
                    .as_u64()
                    .unwrap(),
            );
        }
        if random(3) == 0 {
            continue;
        }
        let summary = desk.json("integrate h --into d --scd1 b --scd3 c --output changes.csv", 0);
        seen.iter_mut()
            .zip(["opened", "closed", "amended", "retracted"])
            .for_each(|(seen, name)| *seen += summary[name].as_u64().unwrap());
        std::fs::write(desk.path("whole.csv"), query(&desk, "-c `SELECT * FROM 'd'`")).unwrap();
        let differing = psql(
            &desk,
            &[
                &format!(
                    "CREATE TEMP TABLE changes ({COLUMNS}, _action text, _change text); CREATE TEMP TABLE whole ({COLUMNS})"
                ),
                "\\copy changes FROM 'changes.csv' CSV HEADER",
                "\\copy whole FROM 'whole.csv' CSV HEADER",
                &merge,
                "(TABLE whole EXCEPT ALL TABLE dimension_copy) UNION ALL (TABLE dimension_copy EXCEPT ALL TABLE whole)",
            ],
        );
        assert_eq!(differing, "", "after step {step}");
    }
    assert!(seen.iter().all(|&count| count > 0), "{seen:?}");
}
