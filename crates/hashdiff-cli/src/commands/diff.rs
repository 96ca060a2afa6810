//! `hashdiff diff`.

use hashdiff::jobs::{DiffJob, Preview};
use hashdiff::{Counts, DiffOptions, Resources, Result, plural};
use serde::Serialize;

use super::{Failure, RunArgs, Verdict};
use crate::report::{self, Report};
use crate::{console, preview};

/// Find the changes between two sources
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff diff monday.csv tuesday.csv --key id --output changes.parquet")]
pub(crate) struct DiffArgs {
    /// The earlier source, or a history
    old: String,
    /// The later source
    new: String,
    /// Write the change set to a .parquet, .csv, .tsv, .jsonl or .arrow file
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Write a page with the counts and a sample of the changes
    #[arg(long, value_name = "FILE.html", value_parser = report::path)]
    report: Option<String>,
    /// Exit with status 1 if there are changes
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    options: DiffOptions,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    counts: Counts,
    rejected: u64,
}

impl DiffArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let (summary, preview, notes) = self.run.job(|resources| self.find(resources))?;
        if self.run.json {
            console::print_json(&summary)?;
        } else {
            console::print(console::counts(&summary.counts))?;
            if summary.rejected > 0 {
                console::print(format_args!("{} set aside", plural(summary.rejected, "row")))?;
            }
            preview.iter().filter(|_| self.output.is_none()).try_for_each(preview::print)?;
            console::notes(&notes);
        }
        Ok(if self.exit_code && summary.counts.changed() > 0 { Verdict::Different } else { Verdict::Success })
    }

    fn find(&self, resources: &Resources) -> Result<(Summary, Option<Preview>, Vec<String>)> {
        let job = DiffJob::open(&self.old, &self.new, &self.options, resources)?;
        let with_counts = |preview: Preview| (preview.counts, Some(preview));
        let (counts, preview) = match (&self.output, &self.report) {
            (Some(output), None) => (job.write(output, resources)?, None),
            (Some(output), Some(_)) => with_counts(job.write_and_preview(output, report::SAMPLE_ROWS, resources)?),
            (None, None) if self.run.json => (job.count(resources)?, None),
            (None, _) => with_counts(job.preview(report::SAMPLE_ROWS, resources)?),
        };
        let (rejected, advice) = (job.rejected(), preview.iter().flat_map(preview::advice).collect());
        if let Some(path) = &self.report {
            let set_aside = (rejected > 0).then(|| format!("{} set aside as malformed.", plural(rejected, "row")));
            let notes = report::scope(self.options.condition.as_deref()).into_iter().chain(set_aside).collect();
            let sources = [self.old.as_str(), &self.new];
            Report { command: "diff", sources, counts, preview: preview.as_ref(), notes }.write(path, resources)?;
        }
        Ok((Summary { counts, rejected }, preview, advice))
    }
}
