//! `hashdiff verify`.

use hashdiff::{Result, Verification, VerifyOptions, jobs, plural};
use serde::Serialize;

use super::{RunArgs, Verdict};
use crate::console::{self, ADDED, REMOVED, harmless};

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

#[derive(Serialize)]
struct Summary<'a> {
    sound: bool,
    #[serde(flatten)]
    found: &'a Verification,
}

impl VerifyArgs {
    pub(super) fn run(self) -> Result<Verdict> {
        let found = self.run.job(|resources| jobs::verify(&self.table, &self.options, resources))?;
        let sound = found.is_sound();
        if self.run.json { console::print_json(&Summary { sound, found: &found }) } else { print(&found) }?;
        Ok(if sound { Verdict::Success } else { Verdict::Different })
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
    found.notes.iter().for_each(|note| console::note(format_args!("note: {}", harmless(note))));
    let verdict = match found.findings.len() {
        0 => format!("{ADDED}sound{ADDED:#}"),
        count => plural(count as u64, "finding"),
    };
    console::print(format_args!("{verdict}: {} in {}", plural(found.rows, "row"), plural(found.files, "file")))
}
