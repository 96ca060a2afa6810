//! The `hashdiff` command line and shell, as a library so that `hashdiff-cluster` can offer them too.

mod commands;
mod console;
mod engine;
mod failure;
mod limits;
mod preview;
mod progress;
mod report;
mod shell;
mod text;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use commands::{Command, Verdict};
pub use engine::Engine;
use failure::Failure;

const EXAMPLES: &str = "Examples:
  hashdiff diff monday.csv tuesday.csv --key id
  hashdiff -c \"SELECT * FROM 'monday.csv'\"";

/// Checksum-based change detection for warehouses and lakehouses. With no command, a SQL shell.
#[derive(Parser)]
#[command(name = "hashdiff", version, args_conflicts_with_subcommands = true, max_term_width = 120)]
#[command(after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    shell: shell::ShellArgs,
}

/// What is left to do once a program has seen its arguments.
pub enum Next {
    /// Run the usual command, or the shell, in this process.
    RunHere,
    /// Run it on another engine.
    RunOn(Box<dyn Engine>),
    /// Nothing, since the command was the program's own.
    Exit,
}

/// The usual commands and options, to which a program may add its own.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Parses `arguments` as `command`, shows them to `prepare`, runs what is left and reports any error.
pub fn main(
    command: clap::Command,
    arguments: Vec<OsString>,
    prepare: impl FnOnce(&ArgMatches) -> hashdiff::Result<Next>,
) -> ExitCode {
    // Decoders panic on some damaged files. That is caught, and reported as the error that it is.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let wants_json = arguments.iter().any(|argument| argument == "--json");
    // The parser's own messages quote an argument as it is, and a glob may have brought it.
    let is_harmless =
        arguments.iter().map(|argument| argument.to_string_lossy()).all(|own| text::harmless(&own) == own);
    let outcome = match command.clone().try_get_matches_from(arguments) {
        Ok(matches) => hashdiff::catch_panic(|| Ok(run(command, &matches, prepare(&matches)?))),
        Err(usage) if (wants_json || !is_harmless) && usage.use_stderr() => Err(hashdiff::usage_error(&usage)),
        Err(usage) => usage.exit(),
    };
    match outcome.unwrap_or_else(|error| Err(error.into())) {
        Ok(Verdict::Success) => ExitCode::SUCCESS,
        Ok(Verdict::Different) => ExitCode::from(1),
        Ok(Verdict::Failed) => ExitCode::from(2),
        Err(failure) => {
            failure.print(wants_json);
            ExitCode::from(2)
        }
    }
}

fn run(program: clap::Command, matches: &ArgMatches, next: Next) -> Result<Verdict, Failure> {
    match next {
        Next::RunHere => {}
        Next::RunOn(engine) => engine::choose(engine),
        Next::Exit => return Ok(Verdict::Success),
    }
    let cli = Cli::from_arg_matches(matches).map_err(|usage| hashdiff::usage_error(&usage))?;
    let Some(command) = cli.command else {
        let runtime = tokio::runtime::Runtime::new().map_err(hashdiff::Error::from)?;
        let outcome = runtime.block_on(shell::run(cli.shell));
        runtime.shutdown_background();
        return Ok(outcome.map(|()| Verdict::Success)?);
    };
    command.run(program)
}
