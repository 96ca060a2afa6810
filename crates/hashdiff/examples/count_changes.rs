//! Streams the changes between two sources, and counts them.
//!
//! `cargo run --example count_changes -- OLD NEW KEY`

use futures::TryStreamExt;
use hashdiff::DiffOptions;
use hashdiff::datafusion::prelude::SessionContext;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let given = |place: usize, otherwise: &str| std::env::args().nth(place).unwrap_or(otherwise.to_owned());
    let (old, new) = (given(1, "testdata/monday.csv"), given(2, "testdata/tuesday.csv"));
    let options = DiffOptions::key(given(3, "id").split(','));

    let changes = hashdiff::diff(&SessionContext::new(), old, new, options).await?;
    let mut batches = changes.execute_stream().await?;
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows();
    }
    println!("{rows} changes");
    Ok(())
}
