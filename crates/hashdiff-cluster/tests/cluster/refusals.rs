//! What a cluster will not or cannot do gets an error that says so.

use crate::testbed::Testbed;

#[track_caller]
fn refuses(bed: &Testbed, line: &str, kind: &str, phrase: &str) {
    let error = bed.error(&bed.remote(line));
    assert!(error["kind"] == kind && error["message"].as_str().unwrap().contains(phrase), "{line}: {error}");
}

fn files(bed: &Testbed, folder: &str) -> Vec<std::path::PathBuf> {
    let entries = [folder.to_owned(), format!("{folder}/_hashdiff")].map(|name| bed.path(&name).read_dir().unwrap());
    let mut paths: Vec<_> = entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[test]
fn a_scheduler_that_is_gone_or_alone() {
    let mut bed = Testbed::with_executors(0);
    refuses(&bed, "diff a.parquet b.parquet", "unavailable", "has no executors");

    // A port that is held but never answers, which no other test can take meanwhile.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    bed.url = format!("df://{}", silent.local_addr().unwrap());
    refuses(&bed, "diff a.parquet b.parquet", "unavailable", &format!("cannot reach the scheduler at {}", bed.url));
    bed.url = "127.0.0.1".to_owned();
    refuses(&bed, "diff a.parquet b.parquet", "invalid_option", "df://HOST:PORT");
}

#[test]
fn another_version() {
    let bed = Testbed::with_executors(0);
    for line in ["diff a.parquet b.parquet", "executor --work-dir ."] {
        let mut command = bed.server(&bed.remote(line));
        command.env("HASHDIFF_BUILD_LABEL", "other");
        let mut process = bed.spawn(command);
        assert!(!process.succeeds());
        assert!(["versions differ", "+other"].iter().all(|phrase| process.log().contains(phrase)), "{}", process.log());
    }
}

/// A link through `/proc/self/cwd` leads to another place in each process, as a path does on another machine.
#[cfg(target_os = "linux")]
#[test]
fn a_path_that_executors_do_not_see() {
    let bed = Testbed::with_executors(1);
    bed.write_day("day0.parquet", 0, 100);
    for folder in ["private", "servers/private"] {
        std::fs::create_dir(bed.path(folder)).unwrap();
    }
    std::os::unix::fs::symlink("/proc/self/cwd/day0.parquet", bed.path("mine.parquet")).unwrap();
    std::os::unix::fs::symlink("/proc/self/cwd/private", bed.path("history")).unwrap();
    refuses(&bed, "diff day0.parquet mine.parquet --key id", "not_found", "on the executor at");
    let load = "load day0.parquet --into history --key id --as-of 2026-01-01";
    refuses(&bed, load, "not_found", "is not the folder that the client sees");
    assert_eq!(bed.path("servers/private").read_dir().unwrap().count(), 0);

    bed.write_day("servers/day0.parquet", 1, 100);
    refuses(&bed, "diff day0.parquet mine.parquet --key id", "source_changed", "on the executor at");
}

#[test]
fn an_error_in_a_query_is_given_in_words() {
    let bed = Testbed::with_executors(1);
    bed.write_day("day0.parquet", 0, 100);
    for (value, words) in [
        ("CAST('\"' || name AS INT)", "Cannot cast string '\"name "),
        ("1 / region", "Divide by zero error"),
        ("hashbytes('MD6', name)", "hashbytes: unknown algorithm 'MD6'\nhint: use one of"),
    ] {
        let mut shell = bed.spawn(bed.command(&bed.remote(&format!("-c `SELECT {value} FROM 'day0.parquet'`"))));
        assert!(!shell.succeeds());
        assert!(shell.log().contains(&format!("an executor failed: {words}")), "{value}: {}", shell.log());
    }
}

#[test]
fn checks_are_global_and_the_rest_is_refused_by_name() {
    let bed = Testbed::with_executors(2);
    bed.write_day("day0.parquet", 0, 2000);
    bed.write(
        "twice.parquet",
        "SELECT * FROM 'day0.parquet' UNION ALL SELECT * FROM 'day0.parquet' WHERE id % 200 = 0",
    );
    bed.write("few.parquet", "SELECT * FROM 'day0.parquet' WHERE id < 900");
    std::fs::write(bed.path("day0.csv"), "id\n1\n").unwrap();
    bed.run("load day0.parquet --into history --key id --as-of 2026-01-05");
    let before = files(&bed, "history");
    for line in [
        "diff twice.parquet day0.parquet --key id",
        "load twice.parquet --into history --as-of 2026-01-06",
        "load twice.parquet --into first --key id --as-of 2026-01-06",
        "load few.parquet --into history --as-of 2026-01-06",
        "load few.parquet --into history --as-of 2026-01-05",
    ] {
        assert_eq!(bed.error(&bed.remote(line)), bed.error(line));
    }
    let load = "load day0.parquet --into history --as-of";
    for (line, name) in [
        ("diff day0.csv day0.parquet", "day0.csv, which is not Parquet"),
        ("diff - day0.parquet", "standard input"),
        ("diff day0.parquet few.parquet --exact", "--exact"),
        ("diff day0.parquet few.parquet --where id>1", "--where"),
        (&format!("{load} 2026-01-06 --mode partial"), "--mode partial"),
        (&format!("{load} 2026-01-06 --where id>1"), "--where"),
        (&format!("{load} 2026-01-06 --sequence-by seen"), "--sequence-by"),
        (&format!("{load} 2026-01-06 --rename name=title"), "rewriting"),
        (&format!("{load} 2026-01-05 --replace"), "--replace"),
        (&format!("{load} 2026-01-04"), "not later than the history's latest"),
        ("integrate history --into dimension", "integrate"),
        ("verify history", "verify"),
    ] {
        refuses(&bed, line, "unsupported", name);
    }
    for query in [
        "SELECT * FROM history('history')",
        "SELECT * FROM reconcile('day0.parquet', 'few.parquet')",
        "SELECT * FROM diff('day0.parquet', 'few.parquet', key => 'id') JOIN 'few.parquet' USING (id)",
        "CALL integrate('history', into => 'dimension')",
        "CALL load((SELECT * FROM 'day0.parquet'), into => 'history', as_of => '2026-01-06')",
    ] {
        let mut shell = bed.spawn(bed.command(&bed.remote(&format!("-c `{query}`"))));
        assert!(!shell.succeeds() && shell.log().contains("does not run on a cluster"), "{query}: {}", shell.log());
    }
    assert_eq!(files(&bed, "history"), before);
    assert!(!bed.path("first").exists());
}
