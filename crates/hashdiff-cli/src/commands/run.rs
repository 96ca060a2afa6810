//! `hashdiff run`.

use std::path::PathBuf;

use hashdiff::jobs::{self, Project, RunOptions, Step, StepOutcome};
use hashdiff::{Error, ErrorKind, Result, plural};
use serde_json::{Value, json};

use super::{Failure, RunArgs, Verdict, integrate, load};
use crate::console::{self, FAINT, REMOVED, STRONG};
use crate::failure;

const NO_FILE: &str = "run this in the project's folder, or name its file; --select NAMES picks some of its tables";

/// Run every load and dimension that a project file declares
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff run --as-of 2026-01-06 --select customers")]
pub(crate) struct ProjectArgs {
    /// The project file
    #[arg(default_value = Project::FILE_NAME)]
    file: PathBuf,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    run: RunArgs,
}

impl ProjectArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let project = Project::read(&self.file).map_err(|error| match error.kind() {
            ErrorKind::NotFound => error.with_hint(NO_FILE),
            _ => error,
        })?;
        let names = project.histories.iter().map(|own| &own.name).chain(project.dimensions.iter().map(|own| &own.name));
        let width = names.map(|name| name.chars().count()).max().unwrap_or(0);
        let report = |step: &Step| {
            if !self.run.json {
                // The run goes on without its report, and the last line below says if nothing can be printed.
                let _ = console::print(format_args!("{STRONG}{:width$}{STRONG:#}  {}", step.name, describe(step)));
            }
            step.error().into_iter().for_each(|error| Failure::from(error.clone().context(&step.name)).print(false));
        };
        let steps = self.run.job(|resources| jobs::run(&project, &self.options, resources, report))?;
        let failures: Vec<(&Step, &Error)> = steps.iter().filter_map(|step| Some((step, step.error()?))).collect();
        let skipped = steps.iter().filter(|step| matches!(step.outcome, StepOutcome::Skipped(_))).count();
        let (succeeded, failed) = (steps.len() - skipped - failures.len(), failures.len());
        if self.run.json {
            let steps = steps.iter().map(step_json).collect::<Result<Vec<_>>>()?;
            let mut summary = json!({"succeeded": succeeded, "skipped": skipped, "failed": failed, "steps": steps});
            // A scheduler should retry the run only if that could mend every failure.
            if let Some((step, error)) = failures.iter().min_by_key(|(_, error)| error.is_retryable()) {
                summary["error"] = failure::json(&Error::clone(error).context(&step.name));
            }
            console::print_json(&summary)?;
        } else {
            let mut text = format!("{} done", plural(succeeded as u64, "step"));
            text.extend((skipped > 0).then(|| format!(", {skipped} skipped")));
            let names: Vec<&str> = failures.iter().map(|(step, _)| step.name.as_str()).collect();
            text.extend((failed > 0).then(|| format!(", {REMOVED}{failed} failed: {}{REMOVED:#}", names.join(", "))));
            console::print(text)?;
        }
        Ok(if failed == 0 { Verdict::Success } else { Verdict::Failed })
    }
}

fn describe(step: &Step) -> String {
    let time = step.as_of.map(|time| format!("{}  ", time.to_string().trim_end_matches("T00:00:00Z")));
    let outcome = match &step.outcome {
        StepOutcome::Loaded(summary) => load::describe(summary),
        StepOutcome::Integrated(summary) => integrate::describe(summary),
        StepOutcome::Skipped(reason) => format!("{FAINT}skipped: {reason}{FAINT:#}"),
        StepOutcome::Failed(_) => format!("{REMOVED}failed{REMOVED:#}"),
    };
    time.unwrap_or_default() + &outcome
}

/// A step's names, and then what its own command prints.
fn step_json(step: &Step) -> Result<Value> {
    let outcome = match &step.outcome {
        StepOutcome::Loaded(summary) => serde_json::to_value(summary)?,
        StepOutcome::Integrated(summary) => serde_json::to_value(summary)?,
        StepOutcome::Skipped(reason) => json!({"status": "skipped", "reason": reason}),
        StepOutcome::Failed(error) => {
            json!({"status": "failed", "as_of": step.as_of, "error": failure::json(error)})
        }
    };
    let mut whole = json!({"name": step.name, "kind": step.kind});
    outcome.as_object().into_iter().flatten().for_each(|(name, value)| whole[name] = value.clone());
    Ok(whole)
}
