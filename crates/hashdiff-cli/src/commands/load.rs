//! `hashdiff load`.

use hashdiff::{LoadOptions, LoadStatus, LoadSummary, Mode, Result, jobs, plural};

use super::{Failure, RunArgs, Verdict};
use crate::console;
use crate::preview::TELLING_ROWS;
use crate::text::harmless;

const ASSURANCE: &str = "Nothing was loaded.";
const ALL_CHANGED: &str = "every row changed; if a column such as an export time did that, undo this load and repeat it with --ignore COL --redefine";

/// Add a source's changes to a history
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  hashdiff load tuesday.csv --into warehouse/customers --key id --as-of 2026-01-06")]
pub(crate) struct LoadArgs {
    /// A file, folder, glob, Delta table, PostgreSQL table, or - for standard input
    source: String,
    /// The history's folder or URL; the first load makes it
    #[arg(long, value_name = "HISTORY")]
    into: String,
    /// Load every snapshot in a folder or glob, each as of the time in its path
    #[arg(long)]
    backfill: bool,
    #[command(flatten)]
    options: LoadOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl LoadArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        if self.backfill {
            return self.run_backfill();
        }
        let summary = self
            .run
            .writing_job(ASSURANCE, |resources| jobs::load(&self.source, &self.into, &self.options, resources))?;
        self.run.print(&summary, describe(&summary))?;
        let is_snapshot = self.options.load.mode == Mode::Snapshot;
        if is_snapshot && !self.run.json && summary.counts.unchanged == 0 && summary.counts.updated >= TELLING_ROWS {
            console::notes([ALL_CHANGED]);
        }
        Ok(Verdict::Success)
    }

    fn run_backfill(self) -> Result<Verdict, Failure> {
        let report = |load: &LoadSummary| {
            if let Some(as_of) = load.as_of.filter(|_| !self.run.quiet) {
                console::note(format_args!("{as_of}  {}", describe(load)));
            }
        };
        let summary = self.run.writing_job(ASSURANCE, |resources| {
            jobs::backfill(&self.source, &self.into, &self.options, resources, report)
        })?;
        let text = format!("{}: {}", plural(summary.loads.len() as u64, "load"), console::counts(&summary.counts));
        self.run.print(&summary, text)?;
        Ok(Verdict::Success)
    }
}

pub(super) fn describe(summary: &LoadSummary) -> String {
    let (id, counts) = (summary.load_id, console::counts(&summary.counts));
    let mut text = match summary.status {
        LoadStatus::Repeated => format!("already loaded, as load {id}"),
        LoadStatus::Loaded => format!("load {id}: {counts}"),
        LoadStatus::Late => format!("load {id}, spliced in before later ones: {counts}"),
        LoadStatus::Replaced => format!("load {id}, in place of an earlier one: {counts}"),
    };
    let remarks = [
        (summary.rejected > 0, format!("{} set aside", plural(summary.rejected, "row"))),
        (!summary.column_changes.is_empty(), harmless(&summary.column_changes.join(", ")).into_owned()),
        (summary.redefined && summary.column_changes.is_empty(), "the history has a new definition".to_owned()),
        (summary.dry_run, "dry run, nothing was written".to_owned()),
    ];
    text.extend(remarks.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| format!("; {remark}")));
    text
}
