//! `hashdiff erase`.

use std::io::IsTerminal;

use hashdiff::{EraseOptions, EraseSummary, Error, ErrorKind, Result, jobs, plural};

use super::{Failure, RunArgs, Verdict};
use crate::console;
use crate::text::harmless;

const ASSURANCE: &str = "Nothing was erased.";

/// Remove keys for good, from a history and its dimensions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff erase warehouse/customers --where \"id IN (1042, 7731)\"")]
pub(crate) struct EraseArgs {
    /// The history's folder or URL
    history: String,
    #[command(flatten)]
    options: EraseOptions,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    run: RunArgs,
}

impl EraseArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let erase = |options: &EraseOptions| {
            self.run.writing_job(ASSURANCE, |resources| jobs::erase(&self.history, options, resources))
        };
        if !self.yes && !self.options.dry_run {
            let plan = erase(&EraseOptions { dry_run: true, ..self.options.clone() })?;
            console::note(describe(&plan));
            console::notes(&plan.notes);
            confirm().map_err(|error| Failure { error, assurance: Some(ASSURANCE) })?;
        }
        let summary = erase(&self.options)?;
        self.run.print(&summary, describe(&summary))?;
        console::notes(&summary.notes);
        Ok(Verdict::Success)
    }
}

fn describe(summary: &EraseSummary) -> String {
    let verb = if summary.dry_run { "would erase" } else { "erased" };
    let mut lines = vec![format!("{verb} {}", plural(summary.keys, "key"))];
    lines.extend(summary.examples.iter().map(|key| format!("  {}", harmless(key))));
    if (1..summary.keys).contains(&(summary.examples.len() as u64)) {
        lines.push(format!("  and {} more", summary.keys - summary.examples.len() as u64));
    }
    lines.extend(summary.tables.iter().map(|it| format!("{} of {}", plural(it.rows, "row"), harmless(&it.table))));
    lines.push("and the files of every earlier Delta version".to_owned());
    lines.join("\n")
}

fn confirm() -> Result<()> {
    if !std::io::stdin().is_terminal() {
        let message = "there is no terminal on which to ask first";
        return Err(Error::new(ErrorKind::InvalidOption, message).with_hint("add --yes"));
    }
    console::note("This cannot be undone. Type yes to go on.");
    // The editor makes Ctrl-C an answer, where a plain read would carry on waiting.
    match rustyline::DefaultEditor::new().and_then(|mut editor| editor.readline("")) {
        Ok(answer) if answer.trim().eq_ignore_ascii_case("yes") => Ok(()),
        _ => Err(Error::new(ErrorKind::Cancelled, "cancelled")),
    }
}
