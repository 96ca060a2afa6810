//! `hashdiff integrate`.

use hashdiff::{IntegrateOptions, IntegrateStatus, IntegrateSummary, Result, jobs};

use super::{Failure, RunArgs, Verdict};
use crate::console::{self, ADDED, CHANGED};

/// Bring a dimension up to date with a history, or with one change set
#[derive(clap::Args)]
#[group(skip)]
#[command(
    after_help = "Example:\n  hashdiff integrate warehouse/customers --into warehouse/dim_customer --scd1 credit"
)]
pub(crate) struct IntegrateArgs {
    /// A history's folder or URL, or a change set
    history: String,
    /// The dimension's folder or URL; the first integration makes it
    #[arg(long, value_name = "DIMENSION")]
    into: String,
    #[command(flatten)]
    options: IntegrateOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl IntegrateArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let summary = self.run.writing_job("Nothing was integrated.", |resources| {
            jobs::integrate(&self.history, &self.into, &self.options, resources)
        })?;
        self.run.print(&summary, describe(&summary))?;
        Ok(Verdict::Success)
    }
}

pub(super) fn describe(summary: &IntegrateSummary) -> String {
    if summary.status == IntegrateStatus::UpToDate {
        return "already up to date".to_owned();
    }
    let [opened, closed] = [summary.opened, summary.closed].map(console::number);
    let mut text = format!("{ADDED}{opened} opened{ADDED:#}, {CHANGED}{closed} closed{CHANGED:#}");
    let others = [(summary.amended, "amended"), (summary.retracted, "retracted")].into_iter();
    text.extend(
        others.filter(|(count, _)| *count > 0).map(|(count, verb)| format!(", {} {verb}", console::number(count))),
    );
    let remarks = [
        summary.restated_from.map(|time| format!("restated from {time}")),
        summary.redefined.then(|| "the dimension has a new definition".to_owned()),
        summary.dry_run.then(|| "dry run, the dimension is as it was".to_owned()),
    ];
    text.extend(remarks.into_iter().flatten().map(|remark| format!("; {remark}")));
    text
}
