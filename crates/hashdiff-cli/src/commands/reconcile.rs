//! `hashdiff reconcile`.

use hashdiff::jobs::{Preview, ReconcileJob};
use hashdiff::{ReconcileOptions, ReconcileSummary, Resources, Result};

use super::{Failure, RunArgs, Verdict};
use crate::console::{self, ADDED, FAINT, REMOVED};
use crate::preview;
use crate::report::{self, Report};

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
    /// Write a page with the counts and a sample of the changes
    #[arg(long, value_name = "FILE.html", value_parser = report::path)]
    report: Option<String>,
    #[command(flatten)]
    options: ReconcileOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl ReconcileArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let (job, (summary, preview)) = self.run.job(|resources| {
            let job = ReconcileJob::open(&self.a, &self.b, &self.options, resources)?;
            self.find(&job, resources).map(|found| (job, found))
        })?;
        console::notes(job.note());
        if self.run.json {
            console::print_json(&summary)?;
        } else {
            print(&summary)?;
            preview.iter().filter(|_| self.output.is_none()).try_for_each(preview::print)?;
            console::notes(preview.iter().flat_map(preview::advice));
        }
        Ok(if summary.equal { Verdict::Success } else { Verdict::Different })
    }

    fn find(&self, job: &ReconcileJob, resources: &Resources) -> Result<(ReconcileSummary, Option<Preview>)> {
        let written = self.output.as_ref().map(|output| job.write(output, resources)).transpose()?;
        let (summary, preview) = match (written, &self.report) {
            (Some(summary), None) => (summary, None),
            (None, None) if self.run.json => (job.summary(resources)?, None),
            _ => job.preview(report::SAMPLE_ROWS, resources)?,
        };
        if let Some(path) = &self.report {
            let estimated =
                summary.estimated.then(|| "A digest has no rows, so these counts are estimates.".to_owned());
            let notes = report::scope(self.options.sites.condition.as_deref()).into_iter().chain(estimated).collect();
            let (sources, counts) = ([self.a.as_str(), &self.b], summary.counts);
            Report { command: "reconcile", sources, counts, preview: preview.as_ref(), notes }
                .write(path, resources)?;
        }
        Ok((summary, preview))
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
