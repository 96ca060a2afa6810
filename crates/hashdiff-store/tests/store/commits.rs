//! Reading a log, and committing to it.

use std::sync::Arc;

use futures::stream::BoxStream;
use hashdiff_core::storage::Location;
use hashdiff_core::{ErrorKind, Resources};
use hashdiff_store::log::{Commit, Committed, Log, NewFile};
use hashdiff_store::stored::StoredSchema;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::plain_tables::{append, batch, commit, empty_commit, folder, read_table, shown, write_file};

fn stored(columns: &str) -> StoredSchema {
    StoredSchema::new(batch(columns, "{}").schema()).unwrap()
}

fn action(table: &Location, version: u64, kind: &str) -> Option<Value> {
    let entry = table.child(&format!("_delta_log/{version:020}.json")).read().unwrap();
    serde_json::Deserializer::from_slice(&entry).into_iter::<Value>().find_map(|it| it.unwrap().get(kind).cloned())
}

#[test]
fn there_is_no_table_until_the_first_commit() {
    let (_folder, table) = folder();
    assert!(Log::open(&table).unwrap().is_none());
    table.child("_delta_log/.hashdiff-left.tmp").write("x").unwrap();
    table.child("a.csv").write("x").unwrap();
    assert!(Log::open(&table).unwrap().is_none() && Log::open(&table.child("a.csv")).unwrap().is_none());
    assert_eq!(commit(&table, empty_commit(&stored("v int"))).version(), 0);
    assert_eq!(read_table(&table).num_rows(), 0);
}

#[test]
fn commits_add_files_and_columns_and_keep_properties() {
    let (_folder, table) = folder();
    let set = |name: &str, value: &str| (name.to_owned(), value.to_owned());
    let schema = stored("v int");
    commit(&table, Commit { properties: vec![set("a", "1"), set("b", "1")], ..empty_commit(&schema) });
    commit(&table, Commit { properties: vec![set("b", "2")], ..empty_commit(&schema) });
    append(&table, "a 100%.parquet", &batch("v int", r#"{"v": 1}"#));
    let log = append(&table, "b.parquet", &batch("v int; at timestamp", r#"{"v": 2, "at": 0}"#));
    assert_eq!([log.property("a"), log.property("b"), log.property("c")], [Some("1"), Some("2"), None]);
    assert_eq!(shown(&read_table(&table)), ["1|", "2|1970-01-01T00:00:00"]);
    assert_eq!(action(&table, 0, "protocol").unwrap()["minReaderVersion"], 1);
    assert_eq!((action(&table, 2, "protocol"), action(&table, 2, "metaData")), (None, None));
    assert_eq!(action(&table, 3, "protocol").unwrap()["readerFeatures"], json!(["timestampNtz"]));
    assert_eq!(action(&table, 3, "metaData").unwrap()["id"], action(&table, 0, "metaData").unwrap()["id"]);

    let schema = StoredSchema::from_delta(log.schema()).unwrap();
    commit(&table, Commit { remove: vec![(log.files()[0].clone(), true)], ..empty_commit(&schema) });
    assert_eq!(shown(&read_table(&table)), ["2|1970-01-01T00:00:00"]);
    assert_eq!((action(&table, 4, "protocol"), action(&table, 4, "metaData")), (None, None));
}

#[test]
fn one_of_many_rivals_wins() {
    let ((_folder, table), schema) = (folder(), stored("v int"));
    for version in 0..3 {
        let base = Log::open(&table).unwrap();
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let rival = || Log::commit(&table, base.as_ref(), empty_commit(&schema)).unwrap();
            [(); 8].map(|()| scope.spawn(rival)).map(|rival| format!("{:?}", rival.join().unwrap())).into()
        });
        assert_eq!(outcomes.iter().filter(|outcome| *outcome == "Lost").count(), 7, "{outcomes:?}");
        assert!(outcomes.contains(&format!("Yes({version})")));
    }
}

#[test]
fn a_checkpoint_stands_in_for_the_commits_before_it() {
    let (_folder, table) = folder();
    for n in 0..12 {
        append(&table, &format!("{n:02}.parquet"), &batch("v int; at timestamp(9)", &format!(r#"{{"v": {n}}}"#)));
    }
    (0..10).for_each(|version| table.child(&format!("_delta_log/{version:020}.json")).delete().unwrap());
    assert_eq!(shown(&read_table(&table)), (0..12).map(|n| format!("{n}|")).collect::<Vec<_>>());
    assert!(Log::open(&table).unwrap().unwrap().rows_edited_since(3).unwrap());
}

#[test]
fn moving_rows_between_files_is_no_edit() {
    let ((_folder, table), rows) = (folder(), batch("v int", r#"{"v": 1}"#));
    let (log, schema) = (append(&table, "a.parquet", &rows), stored("v int"));
    let add = vec![NewFile { data_change: false, ..write_file(&table, "b.parquet", &rows) }];
    let log = commit(&table, Commit { add, remove: vec![(log.files()[0].clone(), false)], ..empty_commit(&schema) });
    assert!(!log.rows_edited_since(0).unwrap());
    let log = commit(&table, Commit { remove: vec![(log.files()[0].clone(), true)], ..empty_commit(&schema) });
    assert_eq!([0, 1, 2, 3].map(|version| log.rows_edited_since(version).unwrap()), [true, true, false, true]);
}

#[test]
fn the_log_has_no_statistics_of_values() {
    let (_folder, table) = folder();
    let log = append(&table, "a.parquet", &batch("name text; v int", r#"{"name": "x", "v": 4}"#));
    let statistics: Value = serde_json::from_str(action(&table, 0, "add").unwrap()["stats"].as_str().unwrap()).unwrap();
    assert_eq!(statistics, json!({"numRecords": 1, "minValues": {}, "maxValues": {}, "nullCount": {}}));
    assert_eq!(log.property("delta.dataSkippingNumIndexedCols"), Some("0"));
}

#[test]
fn a_damaged_log_is_reported() {
    for damage in ["", "{\"add\": {\"path\"", "{\"add\": {\"path\": 5}}"] {
        let (_folder, table) = folder();
        table.child("_delta_log/00000000000000000000.json").write(damage).unwrap();
        assert_eq!(Log::open(&table).unwrap_err().kind(), ErrorKind::Corrupt, "{damage}");
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    BeforePut,
    AfterPut,
    AfterPutAndOnReads,
    OnCheckpoints,
    IgnoresConditions,
}

#[derive(Debug, Default)]
struct Faulty(InMemory, Mutex<Fault>);

impl std::fmt::Display for Faulty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a faulty store")
    }
}

fn outage<T>() -> Result<T> {
    Err(Error::Generic { store: "faulty", source: "the link is down".into() })
}

#[async_trait::async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let fault = *self.1.lock();
        match fault {
            Fault::BeforePut => outage(),
            Fault::OnCheckpoints if path.as_ref().contains("checkpoint") => outage(),
            Fault::AfterPut | Fault::AfterPutAndOnReads => self.0.put_opts(path, payload, options).await.and(outage()),
            Fault::IgnoresConditions => self.0.put(path, payload).await,
            _ => self.0.put_opts(path, payload, options).await,
        }
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        if *self.1.lock() == Fault::AfterPutAndOnReads { outage() } else { self.0.get_opts(path, options).await }
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}

fn faulty_table(url: &str) -> (Arc<Faulty>, Location) {
    let store = Arc::new(Faulty::default());
    let shared = store.clone();
    (store, Location::parse(url, &Resources::default().with_stores(Arc::new(move |_| Some(shared.clone())))).unwrap())
}

#[test]
fn an_error_is_called_a_failure_only_when_it_surely_is_one() {
    let schema = stored("v int");
    for (url, fault, expected, version) in [
        ("file:///table", Fault::BeforePut, "Ok(No(", 9),
        ("memory:///table", Fault::BeforePut, "Err(", 9),
        ("memory:///table", Fault::AfterPut, "Ok(Yes(10", 10),
        ("memory:///table", Fault::AfterPutAndOnReads, "Err(", 10),
        ("memory:///table", Fault::OnCheckpoints, "Ok(Yes(10", 10),
    ] {
        let (store, table) = faulty_table(url);
        (0..10).for_each(|_| drop(commit(&table, empty_commit(&schema))));
        let base = Log::open(&table).unwrap();
        *store.1.lock() = fault;
        let outcome = Log::commit(&table, base.as_ref(), empty_commit(&schema));
        assert!(format!("{outcome:?}").starts_with(expected), "{fault:?}: {outcome:?}");
        *store.1.lock() = Fault::None;
        assert_eq!(Log::open(&table).unwrap().unwrap().version(), version, "{fault:?}");
    }
}

#[test]
fn an_outage_is_not_taken_for_damage() {
    let (store, table) = faulty_table("memory:///table");
    for _ in 0..12 {
        commit(&table, empty_commit(&stored("v int")));
        *store.1.lock() = Fault::AfterPutAndOnReads;
        let error = Log::open(&table).unwrap_err();
        assert!(error.is_retryable(), "{error}");
        *store.1.lock() = Fault::None;
    }
}

#[test]
fn a_store_that_ignores_conditions_is_refused() {
    let (store, table) = faulty_table("memory:///table");
    *store.1.lock() = Fault::IgnoresConditions;
    let outcome = Log::commit(&table, None, empty_commit(&stored("v int"))).unwrap();
    assert!(matches!(outcome, Committed::No(error) if error.message().contains("cannot commit atomically")));
    assert!(table.list().unwrap().is_empty());
}
