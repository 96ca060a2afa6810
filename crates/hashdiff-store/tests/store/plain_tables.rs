//! Delta tables made straight from batches.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use hashdiff_core::Resources;
use hashdiff_core::parquet::{Layout, ParquetWriter};
use hashdiff_core::side::SideRef;
use hashdiff_core::storage::{Location, Upload};
use hashdiff_store::log::{Commit, Committed, Log, NewFile, foreign};
use hashdiff_store::stored::StoredSchema;
use tempfile::TempDir;

/// A place for a table, with characters in its name that URLs escape.
pub fn folder() -> (TempDir, Location) {
    let folder = TempDir::new().unwrap();
    let location = Location::parse(folder.path().join("a table #1 100%").to_str().unwrap(), &Resources::default());
    (folder, location.unwrap())
}

/// Writes a batch as it is.
pub fn write_file(table: &Location, path: &str, batch: &RecordBatch) -> NewFile {
    let writer = ParquetWriter::new(Upload::new(table.child(path)), batch.schema(), Layout::Table).unwrap();
    writer.write(batch).unwrap();
    let file = writer.finish().unwrap().remove(0);
    NewFile { path: path.to_owned(), size: file.size, rows: file.rows, data_change: true }
}

pub fn empty_commit(schema: &StoredSchema) -> Commit<'_> {
    Commit { operation: "TEST", schema, properties: Vec::new(), add: Vec::new(), remove: Vec::new() }
}

/// Commits on the latest version, and returns the new one.
pub fn commit(table: &Location, commit: Commit<'_>) -> Log {
    let outcome = Log::commit(table, Log::open(table).unwrap().as_ref(), commit).unwrap();
    let log = Log::open(table).unwrap().unwrap();
    assert!(matches!(outcome, Committed::Yes(version) if version == log.version()), "{outcome:?}");
    log
}

/// Adds a batch, whose columns become the table's.
pub fn append(table: &Location, path: &str, batch: &RecordBatch) -> Log {
    let schema = StoredSchema::new(batch.schema()).unwrap();
    let add = vec![write_file(table, path, &schema.encode(batch).unwrap())];
    commit(table, Commit { add, ..empty_commit(&schema) })
}

pub fn read_table(table: &Location) -> RecordBatch {
    read_side(&foreign::open(table, &Log::open(table).unwrap().unwrap(), &Resources::default()).unwrap())
}

pub fn read_side(side: &SideRef) -> RecordBatch {
    let scans = (0..side.parts().len()).flat_map(|part| side.scan(part, &side.all_columns(), None).unwrap());
    let batches: Vec<_> = scans.map(|rows| rows.unwrap().to_batch(side.schema()).unwrap()).collect();
    concat_batches(side.schema(), &batches).unwrap()
}

/// A batch that Arrow's own reader makes of JSON objects. Columns are given as `name type`, parted by `;`.
pub fn batch(columns: &str, rows: &str) -> RecordBatch {
    let field = |column: &str| {
        let (name, data_type) = column.trim().split_once(' ').unwrap();
        arrow::datatypes::Field::new(name, hashdiff_core::types::parse_type(data_type).unwrap(), true)
    };
    let schema = Arc::new(arrow::datatypes::Schema::new(columns.split(';').map(field).collect::<Vec<_>>()));
    arrow::json::ReaderBuilder::new(schema).build(rows.as_bytes()).unwrap().next().unwrap().unwrap()
}

/// Each row's cells, parted by `|`.
pub fn shown(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new();
    let columns: Vec<_> =
        batch.columns().iter().map(|cells| ArrayFormatter::try_new(cells, &options).unwrap()).collect();
    let row = |row| columns.iter().map(|cells| cells.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.num_rows()).map(row).collect()
}
