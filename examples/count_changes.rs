//! Streams the changes between two sources, and counts them.
//!
//! `cargo run --example count_changes -- OLD NEW KEY`

use futures::TryStreamExt;
use hashdiff::DiffOptions;
use hashdiff::datafusion::prelude::SessionContext;

const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata");

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let given = |place: usize, otherwise: String| std::env::args().nth(place).unwrap_or(otherwise);
    let (old, new) = (given(1, format!("{TESTDATA}/monday.csv")), given(2, format!("{TESTDATA}/tuesday.csv")));
    let options = DiffOptions::key(given(3, "id".to_owned()).split(','));

    let changes = hashdiff::diff(&SessionContext::new(), old, new, options).await?;
    let mut batches = changes.execute_stream().await?;
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows();
    }
    println!("{rows} changes");
    Ok(())
}
