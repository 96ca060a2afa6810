//! `hashdiff compact`.

use hashdiff::{CompactOptions, Result, jobs, plural};

use super::{Failure, RunArgs, Verdict};
use crate::console;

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
        if self.run.json {
            console::print_json(&summary)?;
        } else {
            let (rewrote, removed) = if summary.dry_run { ("would rewrite", "remove") } else { ("rewrote", "removed") };
            console::print(format_args!(
                "{rewrote} {} and {removed} {} ({})",
                plural(summary.rewritten_files, "file"),
                plural(summary.removed_files, "unreferenced file"),
                indicatif::HumanBytes(summary.removed_bytes)
            ))?;
        }
        Ok(Verdict::Success)
    }
}
