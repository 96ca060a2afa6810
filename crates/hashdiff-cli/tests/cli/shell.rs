//! The shell, driven by arguments, files and pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

fn start(args: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hashdiff"));
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit status, standard output and standard error.
fn shell(args: &[&str], input: &str) -> (i32, String, String) {
    let mut child = start(args);
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn printed(format: &str, sql: &str) -> String {
    let (status, out, err) = shell(&["-q", "--format", format, "-c", sql], "");
    assert_eq!((status, err.as_str()), (0, ""));
    out
}

#[test]
fn every_format_prints_checksums_as_hex_and_nested_values() {
    let sql = "SELECT X'0aff' AS c, [1, NULL] AS l, NULL AS n FROM range(2)";
    let object = r#"{"c":"0aff","l":[1,null],"n":null}"#;
    assert_eq!(printed("csv", sql), "c,l,n\n0aff,\"[1, NULL]\",\n0aff,\"[1, NULL]\",\n");
    assert_eq!(printed("tsv", sql), "c\tl\tn\n0aff\t[1, NULL]\t\n0aff\t[1, NULL]\t\n");
    assert_eq!(printed("json", sql), format!("[{object},{object}]\n"));
    assert_eq!(printed("nd-json", sql), format!("{object}\n{object}\n"));
    assert!(printed("table", sql).contains("| 0aff | [1, NULL] | NULL |"));
}

#[test]
fn an_empty_result_keeps_its_header_and_a_definition_prints_nothing() {
    let sql = "CREATE TABLE t(a INT); SELECT * FROM t";
    assert_eq!(["csv", "json", "nd-json"].map(|format| printed(format, sql)), ["a\n", "[]\n", ""]);
    assert!(printed("table", sql).starts_with("+---+\n| a |\n"));
}

#[test]
fn many_batches_make_one_document() {
    let sql = "SELECT * FROM range(20000)";
    assert_eq!(serde_json::from_str::<Vec<serde_json::Value>>(&printed("json", sql)).unwrap().len(), 20000);
    assert_eq!(printed("csv", sql).lines().count(), 20001);
    assert_eq!(printed("table", sql).lines().filter(|line| line.contains(char::is_numeric)).count(), 20000);
}

#[test]
fn maxrows_says_what_it_hides() {
    let (_, out, err) = shell(&["--maxrows", "2", "-c", "SELECT * FROM range(5)"], "");
    assert_eq!(out.lines().count(), 6);
    assert!(err.starts_with("3 more rows not shown") && err.contains("\n5 rows in "), "{err}");
}

#[test]
fn data_cannot_drive_the_terminal() {
    let out = printed("table", "SELECT chr(27) || '[2J' || chr(13) || chr(155) AS \"a\u{7}\", [chr(27)] AS l");
    assert!(!out.contains(|c: char| c.is_control() && c != '\n'), "{out:?}");
    assert!(out.contains(r"\u{1b}[2J\r\u{9b}"));
}

#[test]
fn a_script_stops_at_its_first_error_and_names_the_line() {
    let (status, out, err) = shell(&["-q", "--format", "csv"], "SELECT 1 AS a;\n\nSELECT\nnope;\nSELECT 2;");
    assert_eq!((status, out.as_str()), (2, "a\n1\n"));
    assert!(err.contains("standard input, line 3: ") && err.contains("nope"), "{err}");
}

#[test]
fn commands_describe_include_and_quit() {
    let folder = tempfile::tempdir().unwrap();
    let (setup, cycle) = (folder.path().join("set up.sql"), folder.path().join("cycle.sql"));
    std::fs::write(&setup, "\u{feff}CREATE TABLE people(id INT)\r\n").unwrap();
    std::fs::write(&cycle, format!("\\i {}", cycle.display())).unwrap();
    let script = format!("\\i {}\n\\pset format csv\n\\d\n\\d people\n\\h crc32\n\\h\n\\q\nnonsense", setup.display());
    let (status, out, _) = shell(&[], &script);
    assert_eq!(status, 0);
    for expected in ["public,people,BASE TABLE", "id,Int32,YES", "SELECT crc32('123456789')", "row_checksum"] {
        assert!(out.contains(expected), "{expected} is not in {out}");
    }
    let (status, _, err) = shell(&["-f", cycle.to_str().unwrap()], "");
    assert!(status == 2 && err.contains("includes itself"), "{err}");
}

#[test]
fn results_stream_and_a_closed_pipe_is_quiet() {
    let mut child = start(&["--format", "csv", "-c", "SELECT * FROM range(1000000000000)"]);
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap(), "0");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
