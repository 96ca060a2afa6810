//! The commands. Each file has one command's arguments, and prints what its job returns.

mod compact;
mod completions;
mod diff;
mod digest;
mod erase;
mod integrate;
mod load;
mod log;
mod reconcile;
mod run;
mod undo;
mod verify;

use std::fmt::Display;
use std::sync::Arc;

use clap::{Args, Subcommand};
use hashdiff::{Resources, Result};
use serde::Serialize;

use crate::console;
use crate::failure::Failure;
use crate::limits::Limits;
use crate::progress::Meter;

/// How a command that ran to its end went, which decides the exit status.
pub(crate) enum Verdict {
    Success,
    /// A difference was found.
    Different,
    /// Some of its steps failed, which it has reported itself.
    Failed,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Diff(Box<diff::DiffArgs>),
    Load(Box<load::LoadArgs>),
    Integrate(Box<integrate::IntegrateArgs>),
    Run(Box<run::ProjectArgs>),
    Reconcile(Box<reconcile::ReconcileArgs>),
    Digest(Box<digest::DigestArgs>),
    /// Answer a reconcile or digest on another machine, over the standard streams
    #[command(hide = true)]
    Serve,
    Log(log::LogArgs),
    Undo(undo::UndoArgs),
    Verify(Box<verify::VerifyArgs>),
    Compact(compact::CompactArgs),
    Erase(erase::EraseArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// `program` is what parsed it.
    pub(crate) fn run(self, program: clap::Command) -> Result<Verdict, Failure> {
        match self {
            Self::Diff(args) => args.run(),
            Self::Load(args) => args.run(),
            Self::Integrate(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Reconcile(args) => args.run(),
            Self::Digest(args) => args.run(),
            Self::Serve => {
                hashdiff::jobs::serve(std::io::stdin(), std::io::stdout(), &Resources::default())?;
                Ok(Verdict::Success)
            }
            Self::Log(args) => args.run(),
            Self::Undo(args) => args.run(),
            Self::Verify(args) => args.run(),
            Self::Compact(args) => args.run(),
            Self::Erase(args) => args.run(),
            Self::Completions(args) => args.run(program),
        }
    }
}

/// The options of every command.
#[derive(Args)]
#[command(next_help_heading = "Running", about = None, long_about = None)]
struct RunArgs {
    /// Print the result, or the error, as one JSON object
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    limits: Limits,
}

impl RunArgs {
    /// Prints a result, as JSON or else as `text`.
    fn print(&self, summary: &impl Serialize, text: impl Display) -> Result<()> {
        if self.json { console::print_json(summary) } else { console::print(text) }
    }

    /// Runs a job with these resources, showing its progress. Ctrl-C stops it cleanly, and a second one at once.
    fn job<T>(&self, job: impl FnOnce(&Resources) -> Result<T>) -> Result<T> {
        let (mut resources, meter) = (crate::engine::resources(), Arc::new(Meter::new()));
        if let Some(threads) = self.limits.threads {
            resources = resources.with_threads(threads.get());
        }
        if let Some(limit) = self.limits.memory_limit {
            resources = resources.with_memory_limit(limit.0);
        }
        if !self.quiet {
            let meter = meter.clone();
            resources = resources.with_progress(move |progress| meter.show(progress));
        }
        let interrupted = resources.clone();
        hashdiff::io_runtime()?.spawn(async move {
            if tokio::signal::ctrl_c().await.is_ok() {
                interrupted.cancel();
                let _ = tokio::signal::ctrl_c().await;
                std::process::exit(130);
            }
        });
        let outcome = job(&resources);
        meter.clear();
        outcome
    }

    /// Like [`Self::job`], for one that writes to tables. If it fails before any commit, `assurance` says so.
    fn writing_job<T>(&self, assurance: &'static str, job: impl FnOnce(&Resources) -> Result<T>) -> Result<T, Failure> {
        self.job(|resources| {
            let failure = |error| Failure { error, assurance: (!resources.may_have_committed()).then_some(assurance) };
            Ok(job(resources).map_err(failure))
        })?
    }
}
