//! Delta tables whose logs other tools wrote.

use hashdiff_core::storage::Location;
use hashdiff_core::{ErrorKind, Resources};
use hashdiff_store::history::History;
use hashdiff_store::log::{Committed, Log, foreign};
use hashdiff_store::stored::StoredSchema;
use serde_json::{Value, json};

use crate::plain_tables::{batch, empty_commit, folder, read_table, shown, write_file};
use crate::warehouse::Warehouse;

fn protocol(features: &[&str]) -> Value {
    json!({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}})
}

fn metadata(columns: &[(&str, &str)], partitions: &[&str], configuration: Value) -> Value {
    let field = |(name, of): &(&str, &str)| json!({"name": name, "type": of, "nullable": true, "metadata": {}});
    json!({"metaData": {
        "id": "1",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json!({"type": "struct", "fields": columns.iter().map(field).collect::<Vec<_>>()}).to_string(),
        "partitionColumns": partitions,
        "configuration": configuration,
    }})
}

fn add(path: &str, size: u64, partitions: Value) -> Value {
    json!({"add": {"path": path, "size": size, "partitionValues": partitions, "modificationTime": 0, "dataChange": true}})
}

fn write_log(table: &Location, actions: &[Value]) {
    let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
    table.child("_delta_log/00000000000000000000.json").write(lines).unwrap();
}

#[test]
fn partition_columns_come_from_the_log_and_added_columns_are_null() {
    let (_folder, table) = folder();
    let first = write_file(&table, "city=S%C3%A3o Paulo/a.parquet", &batch("id int", r#"{"id": 1}"#));
    let second =
        write_file(&table, "x.parquet", &batch("id bigint; v text; city text", r#"{"id": 2, "v": "b", "city": "?"}"#));
    let columns = [("city", "string"), ("id", "long"), ("at", "timestamp"), ("price", "decimal(5,2)"), ("v", "string")];
    let values = json!({"city": "São Paulo", "at": "2026-01-02 03:04:05.000006", "price": "1.50"});
    write_log(
        &table,
        &[
            protocol(&["deletionVectors"]),
            metadata(&columns, &["city", "at", "price"], json!({})),
            add("city=S%25C3%25A3o%20Paulo/a.parquet", first.size, values),
            add("x.parquet", second.size, json!({"city": null, "at": "", "price": "-2.00"})),
        ],
    );
    assert_eq!(shown(&read_table(&table)), ["São Paulo|1|2026-01-02T03:04:05.000006Z|1.50|", "|2||-2.00|b"]);
}

#[test]
fn what_is_not_read_is_refused_by_name() {
    let usual = || metadata(&[("id", "long")], &[], json!({}));
    let mut with_vector = add("a.parquet", 1, json!({}));
    with_vector["add"]["deletionVector"] = json!({"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 4, "sizeInBytes": 40, "cardinality": 6});
    let mut mapped = metadata(&[], &[], json!({"delta.columnMapping.mode": "name"}));
    let physical = json!({"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"});
    let fields = json!([{"name": "id", "type": "long", "nullable": true, "metadata": physical}]);
    mapped["metaData"]["schemaString"] = json!({"type": "struct", "fields": fields}).to_string().into();
    for (actions, name) in [
        (vec![protocol(&["deletionVectors"]), usual(), with_vector], "deletion vectors"),
        (vec![protocol(&["columnMapping"]), mapped], "column mapping"),
        (vec![protocol(&[]), metadata(&[("id", "long"), ("b", "binary")], &["b"], json!({}))], "partition column b"),
        (vec![protocol(&["tomorrowsFeature"]), usual()], "tomorrowsFeature"),
        (vec![protocol(&["variantType"]), metadata(&[("v", "variant")], &[], json!({}))], "variant"),
        (vec![protocol(&[]), usual(), add("file:///elsewhere/a.parquet", 1, json!({}))], "absolute file paths"),
    ] {
        let (_folder, table) = folder();
        write_log(&table, &actions);
        let error = Log::open(&table).and_then(|log| foreign::open(&table, &log.unwrap(), &Resources::default()));
        let error = error.unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.message().contains(name), "{error}");
    }
}

#[test]
fn a_table_whose_writers_have_duties_that_we_lack_is_not_written() {
    let (_folder, table) = folder();
    let mut protocol = protocol(&[]);
    protocol["protocol"]["writerFeatures"] = json!(["checkConstraints"]);
    write_log(&table, &[protocol, metadata(&[("id", "long")], &[], json!({}))]);
    let log = Log::open(&table).unwrap().unwrap();
    let outcome = Log::commit(&table, Some(&log), empty_commit(&StoredSchema::from_delta(log.schema()).unwrap()));
    assert!(matches!(outcome, Ok(Committed::No(error)) if error.message().contains("CheckConstraints")));
}

#[test]
fn another_tools_change_to_a_column_is_refused_and_a_comment_is_not() {
    let warehouse = Warehouse::new();
    warehouse.loads("id bigint; v int | {\"id\": 1, \"v\": 2}", "@1", "loaded 1 0 0");
    let entry = |version: u64| warehouse.location.child(&format!("_delta_log/{version:020}.json"));
    let first = String::from_utf8(entry(0).read().unwrap().into()).unwrap();
    let ours: Value =
        serde_json::from_str(first.lines().find(|line| line.starts_with("{\"metaData")).unwrap()).unwrap();
    for (version, (part, value, is_harmless)) in (1..).zip([
        ("type", json!("long"), false),
        ("name", json!("w"), false),
        ("metadata", json!({"hashdiff.type": "\"UInt16\""}), false),
        ("metadata", json!({"comment": "the value"}), true),
    ]) {
        let mut action = ours.clone();
        let mut schema: Value = serde_json::from_str(action["metaData"]["schemaString"].as_str().unwrap()).unwrap();
        schema["fields"][1][part] = value;
        action["metaData"]["schemaString"] = schema.to_string().into();
        entry(version).write(format!("{action}\n")).unwrap();
        let refusal = History::open(&warehouse.location, &warehouse.resources).err().map(|error| error.to_string());
        let expected = |text: &String| text.contains("changed the columns") && text.contains("to version 0");
        assert!(if is_harmless { refusal.is_none() } else { refusal.as_ref().is_some_and(expected) }, "{refusal:?}");
    }
    warehouse.loads("id,v;1,3", "@2", "loaded 0 1 0");
}
