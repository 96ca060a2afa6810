//! Runs each file of `tests/slt` through `hashdiff::sql`. `$DIR` in a statement is an empty folder.

use arrow::util::display::{ArrayFormatter, FormatOptions};
use hashdiff::datafusion::prelude::{SessionConfig, SessionContext};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

struct Session {
    ctx: SessionContext,
    folder: tempfile::TempDir,
}

#[async_trait::async_trait]
impl AsyncDB for Session {
    type Error = hashdiff::Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> hashdiff::Result<DBOutput<DefaultColumnType>> {
        let frame = hashdiff::sql(&self.ctx, &sql.replace("$DIR", &self.folder.path().to_string_lossy())).await?;
        let types = vec![DefaultColumnType::Any; frame.schema().fields().len()];
        let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
        for batch in frame.collect().await.map_err(hashdiff::from_engine)? {
            let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect();
            rows.extend((0..batch.num_rows()).map(cells));
        }
        Ok(DBOutput::Rows { types, rows })
    }

    async fn shutdown(&mut self) {}
}

pub fn session() -> SessionContext {
    SessionContext::new_with_config(SessionConfig::new().with_target_partitions(3).with_batch_size(100))
}

pub async fn run(name: &str, ctx: &SessionContext) {
    let session = || async { Ok(Session { ctx: ctx.clone(), folder: tempfile::tempdir()? }) };
    let (mut runner, mut failures) = (Runner::new(session), Vec::new());
    for record in sqllogictest::parse_file(format!("{}/tests/slt/{name}.slt", env!("CARGO_MANIFEST_DIR"))).unwrap() {
        failures.extend(runner.run_async(record).await.err().map(|failure| failure.display(false).to_string()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            run(stringify!($name), &session()).await;
        }
    )*};
}

files!(
    row_checksum,
    table_checksum,
    recipes,
    sql_server,
    sql_server_patterns,
    diff,
    files,
    histories,
    lookups,
    dimensions,
    procedures,
    spelling
);
