//! JSON Lines.

use hashdiff_core::ErrorKind;
use hashdiff_core::source::MAX_NESTING;

use super::*;

fn json(text: &str, flags: &str) -> Result<SideRef> {
    Ok(open("t.jsonl", text, flags)?.side)
}

#[test]
fn values_lose_nothing() {
    let text = r#"{"id":18446744073709551616,"price":0.1000000000000000055,"code":"007","note":""}

{"note":"a\n\u00e9","code":"8","id":1e2,"late":true,"price":null,"day":"2026-01-31"}"#;
    let side = json(text, "").unwrap();
    let first = "18446744073709551616|0.1000000000000000055|007||~|~";
    assert_eq!(rows(&side), ["id|price|code|note|late|day", first, "100|~|8|a\né|true|2026-01-31"]);
    let types: Vec<_> = side.schema().fields().iter().map(|field| field.data_type().to_string()).collect();
    assert_eq!(types, ["Decimal128(38, 0)", "Decimal128(38, 19)", "Utf8", "Utf8", "Boolean", "Date32"]);
    assert_eq!(side.locate(1), "line 3");
}

#[test]
fn numbers_are_numbers_however_they_are_padded() {
    for text in [r#"{"id":1.0}"#, "{\"id\":1.1}\n{\"id\":1.10}"] {
        assert!(json(text, "").unwrap().schema().field(0).data_type().is_numeric(), "{text}");
    }
}

#[test]
fn nested_values_are_typed_over_all_rows() {
    let text = r#"{"id":1,"tags":[],"size":{"w":1},"any":[1]}
{"id":2,"tags":[[1.5,null]],"size":{"h":[9007199254740993],"w":null},"any":{"a": 1}}
{"id":3,"tags":null,"size":null,"any":"x"}"#;
    let expected = ["1|[]|{w: 1, h: ~}|[1]", "2|[[1.5, ~]]|{w: ~, h: [9007199254740993]}|{\"a\": 1}", "3|~|~|x"];
    assert_eq!(rows(&json(text, "").unwrap())[1..], expected);
}

#[test]
fn a_name_first_seen_in_a_late_part_is_a_column() {
    let text = format!("{{\"id\":1,\"pad\":\"{}\"}}\n", "x".repeat(1000)).repeat(9000) + "{\"ID\":2,\"late\":5}";
    let side = json(&text, "").unwrap();
    assert!(side.parts().len() > 1);
    let rows = rows(&side);
    assert_eq!([&rows[0], &rows[9001]], ["id|pad|late", "2|~|5"]);
    assert!(rows[1].ends_with("x|~"));
}

#[test]
fn malformed_lines_are_refused() {
    assert_refused(json("{\"id\":1}\n{\"id\":2,}\n", ""), &["t.jsonl, line 2", "not a JSON object"]);
    assert_refused(json("{\"id\":1}\n5\n", ""), &["line 2", "not a JSON object"]);
    assert_refused(json("{\"id\":1}\n{\"id\":2,\"v\":1,\"v\":2}\n", ""), &["line 2", "v twice"]);
    assert_refused(json("[{\"id\":1}]", ""), &["JSON array"]);
    assert_refused(json("", ""), &["is empty"]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| json(&format!("{{\"id\":{}1{}}}", "[".repeat(depth), "]".repeat(depth)), "");
    assert_eq!(rows(&nested(MAX_NESTING).unwrap())[1].len(), 2 * MAX_NESTING + 1);
    assert_eq!(nested(MAX_NESTING + 1).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(nested(100_000).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_broken_line_is_set_aside_if_its_key_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let flags = format!("--max-rejects 1 --rejects {}/bad.jsonl", folder.path().display());
    let opened = open("t.jsonl", "{\"id\":1}\n{\"id\":22,\"v\":\"cut", &flags).unwrap();
    assert_eq!(rows(opened.rejects.unwrap().keys()), ["id", "22"]);
    assert_refused(json("{\"id\":1}\n{\"id\":2", &flags), &["line 2", "key cannot be told"]);
}
