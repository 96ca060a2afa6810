//! The functions from Rust, and on a session that only `register` has touched.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Int32Type, Schema};
use hashdiff::datafusion::prelude::*;
use hashdiff::functions::{ChecksumOptions, by_name, row_checksum, table_checksum};
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher, TableChecksum};

fn people() -> (SessionContext, Vec<ArrayRef>) {
    let names: ArrayRef = Arc::new(DictionaryArray::<Int32Type>::from_iter([Some("Ada"), None, Some("Ada")]));
    let ages: ArrayRef = Arc::new(Int64Array::from(vec![36, 41, 7]));
    let ctx = SessionContext::new();
    hashdiff::register(&ctx);
    let batch = RecordBatch::try_from_iter([("Name", names.clone()), ("age", ages.clone())]).unwrap();
    ctx.register_batch("people", batch).unwrap();
    (ctx, vec![names, ages])
}

async fn column(frame: DataFrame) -> ArrayRef {
    frame.collect().await.unwrap()[0].column(0).clone()
}

async fn bytes(frame: DataFrame) -> Vec<u8> {
    column(frame).await.as_binary::<i32>().iter().flatten().flatten().copied().collect()
}

#[tokio::test]
async fn a_star_in_plain_sql_gives_the_stored_checksum() {
    let (ctx, columns) = people();
    let by_name = RowHasher::new(Algorithm::Xxh3, ["name", "age"].map(ColumnId::named)).checksums(&columns, 3).unwrap();
    let by_position = RowHasher::new(Algorithm::Xxh3, [0, 1].map(ColumnId::at)).checksums(&columns, 3).unwrap();
    let mut total = TableChecksum::default();
    total.add_all(&by_name);
    for (call, expected) in [
        ("row_checksum(*)", by_name.value_data()),
        ("row_checksum(people.*)", by_name.value_data()),
        ("row_checksum(\"Name\", age)", by_position.value_data()),
        ("table_checksum(*)", &total.to_bytes()),
    ] {
        assert_eq!(bytes(ctx.sql(&format!("SELECT {call} FROM people")).await.unwrap()).await, expected, "{call}");
    }
}

#[tokio::test]
async fn expressions_take_every_algorithm() {
    let (ctx, columns) = people();
    for algorithm in Algorithm::ALL {
        let options = ChecksumOptions { algorithm, ..Default::default() };
        let expected = RowHasher::new(algorithm, ["name", "age"].map(ColumnId::named)).checksums(&columns, 3).unwrap();
        let mut total = TableChecksum::default();
        total.add_all(&expected);
        let (people, all) = (ctx.table("people").await.unwrap(), vec![by_name(["age", "Name"])]);
        let rows = people.clone().select([row_checksum(all.clone(), &options).unwrap()]).unwrap();
        assert_eq!(bytes(rows).await, expected.value_data());
        let table = people.aggregate(vec![], vec![table_checksum(all, &options).unwrap()]).unwrap();
        assert_eq!(bytes(table).await, total.to_bytes());
    }
}

#[tokio::test]
async fn an_optimised_plan_can_be_optimised_again() {
    let (ctx, _) = people();
    let text = "SELECT row_checksum(age / 7.0, round => '$1=1') || row_checksum(* EXCLUDE age, trim => true) \
                || hash_diff('automate_dv', \"Name\", age) FROM people";
    let frame = hashdiff::sql(&ctx, text).await.unwrap();
    let again = DataFrame::new(ctx.state(), frame.clone().into_optimized_plan().unwrap());
    assert_eq!(&column(again).await, &column(frame).await);
}

#[tokio::test]
async fn every_function_has_an_example_that_runs() {
    let (ctx, plain) = (people().0, SessionContext::new().state());
    let state = ctx.state();
    let scalars = state.scalar_functions().iter().filter(|(name, _)| !plain.scalar_functions().contains_key(*name));
    let aggregates =
        state.aggregate_functions().iter().filter(|(name, _)| !plain.aggregate_functions().contains_key(*name));
    let manuals = scalars.map(|(_, it)| it.documentation()).chain(aggregates.map(|(_, it)| it.documentation()));
    let examples: Vec<_> = manuals.map(|manual| manual.unwrap().sql_example.clone().unwrap()).collect();
    assert_eq!(examples.len(), 11);
    for example in examples {
        let batches = hashdiff::sql(&ctx, &example).await.unwrap().collect().await.unwrap();
        if let Some((_, promised)) = example.split_once("-- ") {
            let cell = |column: &ArrayRef| arrow::util::display::array_value_to_string(column, 0).unwrap();
            assert_eq!(batches[0].columns().iter().map(cell).collect::<Vec<_>>().join(", "), promised);
        }
    }
}

/// The value is from github.com/RyanLamansky/sql-server-simulator.
#[tokio::test]
async fn a_uuid_column_is_a_uniqueidentifier() {
    let extension = HashMap::from([("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())]);
    let schema = Schema::new(vec![Field::new("id", DataType::FixedSizeBinary(16), false).with_metadata(extension)]);
    let uuid = FixedSizeBinaryArray::try_from_iter([hex::decode("6F9619FF8B86D011B42D00C04FC964FF").unwrap()].iter());
    let ctx = people().0;
    ctx.register_batch("t", RecordBatch::try_new(schema.into(), vec![Arc::new(uuid.unwrap())]).unwrap()).unwrap();
    let checksums = column(ctx.sql("SELECT binary_checksum(*) FROM t").await.unwrap()).await;
    assert_eq!(checksums.as_primitive::<Int32Type>().value(0), -1916545669);
}
