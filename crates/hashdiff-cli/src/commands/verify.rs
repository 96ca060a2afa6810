//! `hashdiff verify`.

use hashdiff::jobs::{self, VerifySummary};
use hashdiff::{Result, Verification, VerifyOptions, plural};

use super::{Failure, RunArgs, Verdict};
use crate::console::{self, ADDED, REMOVED};
use crate::text::harmless;

/// Recompute a table's checksums and check its invariants
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff verify warehouse/customers --against tuesday.csv")]
pub(crate) struct VerifyArgs {
    /// The folder or URL of a history or dimension
    table: String,
    #[command(flatten)]
    options: VerifyOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl VerifyArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let found = self.run.job(|resources| jobs::verify(&self.table, &self.options, resources))?;
        let summary = VerifySummary::from(found);
        if self.run.json { console::print_json(&summary) } else { print(&summary.found) }?;
        Ok(if summary.sound { Verdict::Success } else { Verdict::Different })
    }
}

fn print(found: &Verification) -> Result<()> {
    for finding in &found.findings {
        console::print(format_args!("{REMOVED}{}{REMOVED:#}", harmless(&finding.message)))?;
        finding.examples.iter().try_for_each(|example| console::print(format_args!("  {}", harmless(example))))?;
        if (1..finding.count).contains(&(finding.examples.len() as u64)) {
            console::print(format_args!("  and {} more", finding.count - finding.examples.len() as u64))?;
        }
    }
    console::notes(&found.notes);
    let verdict = match found.findings.len() {
        0 => format!("{ADDED}sound{ADDED:#}"),
        count => plural(count as u64, "finding"),
    };
    console::print(format_args!("{verdict}: {} in {}", plural(found.rows, "row"), plural(found.files, "file")))
}
