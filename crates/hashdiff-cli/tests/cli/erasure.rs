//! `erase`, as users run it.

use serde_json::json;

use crate::desk::Desk;

#[test]
fn erase_shows_and_asks_first_and_takes_keys_out_of_stored_conditions() {
    let desk = Desk::with(&[("a.csv", "id,zone;Qz7wX9,EU;k,EU;m,US")]);
    let scopes = ["zone = 'EU' OR zone = 'US'", "id IN ('Qz7wX9', 'k')", "'Qz7wX9' = id", "id <> 'Qz7wX9'"];
    for (day, scope) in (1..).zip(scopes) {
        desk.json(&format!("load a.csv --into h --key id --as-of 2026-01-0{day} --where `{scope}`"), 0);
    }
    desk.json("integrate h --into d", 0);
    let erase = "erase h --where `id = 'Qz7wX9'`";
    desk.refuses(erase, "invalid_option", &["would erase 1 key", "id = \"Qz7wX9\"", "1 row of h", "--yes"]);
    let erased = desk.json(&format!("{erase} --yes"), 0);
    assert_eq!(
        (&erased["keys"], &erased["examples"], &erased["tables"][1]["rows"]),
        (&json!(1), &json!([]), &json!(1))
    );

    let holds_key = |path: &std::path::PathBuf| {
        std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("Qz7wX9"))
    };
    assert_eq!(desk.paths().into_iter().filter(holds_key).collect::<Vec<_>>(), [desk.path("a.csv")]);
    let log = desk.json("log h", 0).to_string().replace("\\\"", "");
    for scope in ["zone = 'EU' OR zone = 'US'", "id IN ('k')", "id <> id", "id = id"] {
        assert!(log.contains(scope), "{scope} is not in {log}");
    }
    // Late data is spliced in under the conditions as they now are.
    desk.write("late.csv", "id,zone;k,US;m,US");
    desk.json("load late.csv --into h --as-of 2025-12-31", 0);
    desk.counts("diff h a.csv", [1, 0, 0, 2]);
    ["verify h", "integrate h --into d", "verify d"].iter().for_each(|line| drop(desk.json(line, 0)));
}

#[test]
#[ignore = "needs strace"]
fn every_removal_is_synced_to_its_folder() {
    let desk = Desk::with(&[("a.csv", "id,v;1,a;2,b")]);
    desk.json("load a.csv --into h --key id --as-of 2026-01-01", 0);
    let erase = desk.command("erase h --where id=1 --yes --threads 1");
    let mut traced = std::process::Command::new("strace");
    traced.args(["-f", "-y", "-e", "trace=unlink,unlinkat,fsync", "-o", "trace"]).current_dir(desk.path(""));
    assert!(traced.arg(erase.get_program()).args(erase.get_args()).output().unwrap().status.success());
    let trace = std::fs::read_to_string(desk.path("trace")).unwrap();
    for (folder, name) in [("/h", "part-"), ("/h/_hashdiff", "manifest-"), ("/h/_hashdiff", "index-")] {
        let (_, after) = trace.rsplit_once(&format!("{folder}/{name}")).unwrap();
        assert!(after.contains(&format!("{folder}>")), "{folder} is not synced after {name} in:\n{trace}");
    }
}
