//! The README's program. Run it from the repository's root, where its sources are.

use hashdiff::{DiffOptions, datafusion::prelude::SessionContext};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (old, new) = ("testdata/monday.csv", "testdata/tuesday.csv");
    let changes = hashdiff::diff(&SessionContext::new(), old, new, DiffOptions::key(["id"])).await?;
    changes.show().await?;
    Ok(())
}
