//! `hashdiff compact`.

use hashdiff::{CompactOptions, Result, jobs, plural};

use super::{Failure, RunArgs, Verdict};

/// Merge a table's small files and remove unreferenced ones
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff compact warehouse/customers --retain 2d")]
pub(crate) struct CompactArgs {
    /// The folder or URL of a history or dimension
    table: String,
    #[command(flatten)]
    options: CompactOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl CompactArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let summary = self
            .run
            .writing_job("The table is as it was.", |resources| jobs::compact(&self.table, &self.options, resources))?;
        let (rewrote, removed) = if summary.dry_run { ("would rewrite", "remove") } else { ("rewrote", "removed") };
        let text = format!(
            "{rewrote} {} and {removed} {} ({})",
            plural(summary.rewritten_files, "file"),
            plural(summary.removed_files, "unreferenced file"),
            indicatif::HumanBytes(summary.removed_bytes)
        );
        self.run.print(&summary, text)?;
        Ok(Verdict::Success)
    }
}
