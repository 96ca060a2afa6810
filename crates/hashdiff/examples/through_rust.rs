//! A program with hashdiff's options among its own arguments. The benchmarks time the Rust API through it.
//!
//! `cargo run --example through_rust -- diff OLD NEW --key id --output changes.parquet`

use clap::{CommandFactory, Parser};
use hashdiff::datafusion::dataframe::DataFrameWriteOptions;
use hashdiff::datafusion::prelude::{SessionConfig, SessionContext};
use hashdiff::{DiffOptions, LoadOptions, ReconcileOptions};

#[derive(Parser)]
enum Job {
    Diff {
        old: String,
        new: String,
        #[arg(long)]
        output: String,
        #[command(flatten)]
        options: DiffOptions,
    },
    Reconcile {
        a: String,
        b: String,
        #[arg(long)]
        output: String,
        #[command(flatten)]
        options: ReconcileOptions,
    },
    Load {
        source: String,
        #[arg(long)]
        into: String,
        #[command(flatten)]
        options: LoadOptions,
    },
    Sql {
        text: String,
    },
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().len() == 1 {
        return Ok(Job::command().print_help()?);
    }
    let config = SessionConfig::new().set_str("datafusion.execution.parquet.compression", "snappy");
    let ctx = SessionContext::new_with_config(config);
    let (changes, output) = match Job::parse() {
        Job::Diff { old, new, output, options } => (hashdiff::diff(&ctx, old, new, options).await?, output),
        Job::Reconcile { a, b, output, options } => (hashdiff::reconcile(&ctx, &a, &b, options).await?, output),
        Job::Load { source, into, options } => {
            println!("{:?}", hashdiff::load(&ctx, source, &into, options).await?.counts);
            return Ok(());
        }
        Job::Sql { text } => return Ok(hashdiff::sql(&ctx, &text).await?.show().await?),
    };
    changes.write_parquet(&output, DataFrameWriteOptions::new(), None).await?;
    Ok(())
}
