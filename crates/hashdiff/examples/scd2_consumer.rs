//! Consumes an SCD2 change set batch by batch, as a job that keeps a table in another database would.
//!
//! Run it from the repository's root, where its sources are.

use futures::TryStreamExt;
use hashdiff::datafusion::arrow::util::display::array_value_to_string;
use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::{DiffOptions, Emit};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = DiffOptions::key(["id"]).with_emit(Emit::Scd2).with_as_of("2026-01-06".parse()?);
    let (old, new) = ("testdata/monday.csv", "testdata/tuesday.csv");
    let mut batches = hashdiff::diff(&SessionContext::new(), old, new, options).await?.execute_stream().await?;

    // A stream may end in a refusal, such as a repeated key, so nothing is committed before it has ended.
    let mut transaction = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        for row in 0..batch.num_rows() {
            let cell = |name: &str| array_value_to_string(&batch[name], row);
            transaction.push(match cell("_action")?.as_str() {
                "close" => format!("end the open version of {} at {}", cell("id")?, cell("_valid_to")?),
                _ => format!("add a version of {} from {}", cell("id")?, cell("_valid_from")?),
            });
        }
    }
    println!("{}", transaction.join("\n"));
    Ok(())
}
