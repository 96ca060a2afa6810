//! Diffs two `DataFrame`s that are in memory, and queries the result.

use hashdiff::datafusion::prelude::{SessionContext, col};
use hashdiff::{DiffOptions, Emit};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ctx = SessionContext::new();
    let old =
        ctx.sql("SELECT * FROM (VALUES (1, 'oak', 40), (2, 'ash', 25), (3, 'elm', 10)) AS t(id, wood, stock)").await?;
    let new =
        ctx.sql("SELECT * FROM (VALUES (1, 'oak', 40), (2, 'ash', 19), (4, 'yew', 5)) AS t(id, wood, stock)").await?;

    let options = DiffOptions::key(["id"]).with_emit(Emit::Pairs);
    hashdiff::diff(&ctx, old, new, options).await?.sort_by(vec![col("id")])?.show().await?;
    Ok(())
}
