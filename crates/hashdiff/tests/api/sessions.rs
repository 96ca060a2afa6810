//! Table functions on a caller's own session.

use std::sync::Arc;

use hashdiff::datafusion::catalog::TableFunction;
use hashdiff::datafusion::execution::object_store::ObjectStoreUrl;
use hashdiff::datafusion::prelude::*;
use hashdiff::{ErrorKind, from_engine};

async fn session() -> SessionContext {
    let ctx = SessionContext::new();
    hashdiff::register(&ctx);
    ctx.sql("CREATE TABLE old AS SELECT value AS id, value AS v FROM range(10)").await.unwrap();
    ctx
}

#[tokio::test]
async fn plain_sql_diffs_tables_subqueries_and_paths() {
    let (ctx, folder) = (session().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("new.csv").display().to_string();
    std::fs::write(&path, "id,v\n0,0\n1,5\n").unwrap();
    for new in ["(SELECT id, v * 5 AS v FROM old WHERE id < 2)".to_owned(), format!("'{path}'")] {
        let changes = ctx.sql(&format!("SELECT * FROM diff(old, {new}, key => 'id')")).await.unwrap();
        assert_eq!(changes.count().await.unwrap(), 9);
    }
    let unknown = from_engine(ctx.sql(&format!("SELECT * FROM '{path}'")).await.unwrap_err());
    assert!(unknown.message().contains("not found"), "{unknown}");
}

#[tokio::test]
async fn a_refusal_keeps_its_kind_and_hint() {
    let text = "SELECT * FROM diff(old, (SELECT 1 AS id, v FROM old), key => 'id')";
    let refusal = from_engine(hashdiff::sql(&session().await, text).await.unwrap().collect().await.unwrap_err());
    assert_eq!((refusal.kind(), refusal.hint().is_some()), (ErrorKind::DuplicateKey, true));
}

#[tokio::test]
async fn the_sessions_own_function_of_the_same_name_wins() {
    let ctx = SessionContext::new();
    let range: Arc<TableFunction> = ctx.table_function("range").unwrap();
    ctx.register_udtf("history", range.function().clone());
    assert_eq!(hashdiff::sql(&ctx, "SELECT * FROM history(3)").await.unwrap().count().await.unwrap(), 3);
}

#[tokio::test]
async fn urls_go_to_the_sessions_own_stores() {
    let ctx = session().await;
    let bucket = ObjectStoreUrl::parse("memory://bucket").unwrap();
    ctx.register_object_store(bucket.as_ref(), Arc::new(object_store::memory::InMemory::new()));
    for text in [
        "COPY old TO 'memory://bucket/old.parquet'",
        "CALL load('memory://bucket/old.parquet', into => 'memory://bucket/history', key => 'id', as_of => '2026-01-01')",
    ] {
        hashdiff::sql(&ctx, text).await.unwrap().collect().await.unwrap();
    }
    let rows = hashdiff::sql(&ctx, "SELECT * FROM 'memory://bucket/history' WHERE v > 6").await.unwrap();
    assert_eq!(rows.count().await.unwrap(), 3);
}
