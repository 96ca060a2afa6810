//! `hashdiff reconcile`.

use hashdiff::jobs::ReconcileJob;
use hashdiff::{ReconcileOptions, ReconcileSummary, Result};

use super::diff::{SAMPLE_ROWS, print_preview};
use super::{RunArgs, Verdict};
use crate::console::{self, ADDED, FAINT, REMOVED, harmless};

/// Find whether two copies agree, and which rows do not, without moving their data
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff reconcile lake/orders ssh://site-b/data/orders --key id")]
pub(crate) struct ReconcileArgs {
    /// A source, a digest, ssh://host/path or postgres://host/database#table
    a: String,
    /// The other copy
    b: String,
    /// Write the changes from A to B to a .parquet, .csv, .tsv, .jsonl or .arrow file
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    #[command(flatten)]
    options: ReconcileOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl ReconcileArgs {
    pub(super) fn run(self) -> Result<Verdict> {
        let (job, (summary, preview)) = self.run.job(|resources| {
            let job = ReconcileJob::open(&self.a, &self.b, &self.options, resources)?;
            let found = match &self.output {
                Some(output) => (job.write(output, resources)?, None),
                None if self.run.json => (job.summary(resources)?, None),
                None => job.preview(SAMPLE_ROWS, resources)?,
            };
            Ok((job, found))
        })?;
        job.note().iter().for_each(|note| console::note(format_args!("note: {}", harmless(note))));
        if self.run.json {
            console::print_json(&summary)?;
        } else {
            print(&summary)?;
            preview.iter().try_for_each(print_preview)?;
        }
        Ok(if summary.equal { Verdict::Success } else { Verdict::Different })
    }
}

fn print(summary: &ReconcileSummary) -> Result<()> {
    let verdict = match summary.equal {
        true => format!("{ADDED}equal{ADDED:#}: "),
        false => format!("{REMOVED}different{REMOVED:#}: {}", if summary.estimated { "about " } else { "" }),
    };
    let moved = match summary.bytes_transferred {
        0 => String::new(),
        bytes => format!(" {FAINT}({} transferred){FAINT:#}", indicatif::DecimalBytes(bytes)),
    };
    console::print(format_args!("{verdict}{}{moved}", console::counts(&summary.counts)))
}
