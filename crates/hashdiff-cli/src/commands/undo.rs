//! `hashdiff undo`.

use hashdiff::{LoadId, Result, jobs, plural};

use super::{Failure, RunArgs, Verdict};

/// Remove a load as though it had never run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff undo warehouse/customers --load 7")]
pub(crate) struct UndoArgs {
    /// The history's folder or URL
    history: String,
    /// The load's number, as hashdiff log shows it
    #[arg(long, value_name = "ID")]
    load: u64,
    #[command(flatten)]
    run: RunArgs,
}

impl UndoArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let summary = self
            .run
            .writing_job("Nothing was undone.", |resources| jobs::undo(&self.history, LoadId(self.load), resources))?;
        let (load, removed, added) = (self.load, plural(summary.removed, "row"), summary.added);
        let text = match summary.repeated {
            true => format!("load {load} was already taken back"),
            false => format!("undid load {load}: {removed} taken out, {added} derived again for later loads"),
        };
        self.run.print(&summary, text)?;
        Ok(Verdict::Success)
    }
}
