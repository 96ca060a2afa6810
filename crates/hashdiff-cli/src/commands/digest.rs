//! `hashdiff digest`.

use hashdiff::{Result, SiteOptions, jobs, plural};

use super::{Failure, RunArgs, Verdict};

/// Write a small file that stands in for a source in reconcile
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff digest lake/orders --key id --output orders.digest")]
pub(crate) struct DigestArgs {
    /// A source, or ssh://host/path
    source: String,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: String,
    #[command(flatten)]
    options: SiteOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl DigestArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let summary = self.run.job(|resources| jobs::digest(&self.source, &self.output, &self.options, resources))?;
        let text = format!("{} in {}", plural(summary.rows, "row"), indicatif::DecimalBytes(summary.bytes));
        self.run.print(&summary, text)?;
        Ok(Verdict::Success)
    }
}
