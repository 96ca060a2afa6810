//! A nightly job: loads each day's extract into a history, keeps a dimension up to date, and queries both.
//!
//! Run it from the repository's root, where its extracts are.

use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::{IntegrateOptions, LoadOptions};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Any folder or object-store URL will do.
    let lake = tempfile::tempdir()?;
    let [history, dimension] = ["customers", "dim_customer"].map(|name| lake.path().join(name).display().to_string());
    let ctx = SessionContext::new();

    for (file, day) in [("testdata/monday.csv", "2026-01-05"), ("testdata/tuesday.csv", "2026-01-06")] {
        let options = LoadOptions::as_of(day.parse()?).with_key(["id"]);
        let loaded = hashdiff::load(&ctx, file, &history, options).await?;
        println!("load {}: {:?}", loaded.load_id, loaded.counts);
        let options = IntegrateOptions::default().with_scd1(["credit"]);
        hashdiff::integrate(&ctx, history.as_str(), &dimension, options).await?;
    }

    let query = format!("SELECT _sk, id, city, credit, _valid_from, _valid_to FROM '{dimension}' ORDER BY _sk");
    hashdiff::sql(&ctx, &query).await?.show().await?;
    let query = format!("SELECT id, city FROM as_of('{history}', '2026-01-05') ORDER BY id");
    hashdiff::sql(&ctx, &query).await?.show().await?;
    Ok(())
}
