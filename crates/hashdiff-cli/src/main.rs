//! The `hashdiff` command.

mod commands;
mod console;
mod progress;
mod shell;

use std::process::ExitCode;

use clap::Parser;

use commands::{Command, Verdict};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Checksum-based change detection for warehouses and lakehouses. With no command, a SQL shell.
#[derive(Parser)]
#[command(name = "hashdiff", version, args_conflicts_with_subcommands = true, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    shell: shell::ShellArgs,
}

fn main() -> ExitCode {
    // Decoders panic on some damaged files. That is caught, and reported as the error that it is.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let wants_json = std::env::args_os().any(|argument| argument == "--json");
    let outcome = match Cli::try_parse() {
        Ok(cli) => hashdiff::catch_panic(|| run(cli)),
        Err(usage) if wants_json && usage.use_stderr() => Err(hashdiff::usage_error(&usage)),
        Err(usage) => usage.exit(),
    };
    match outcome {
        Ok(Verdict::Success) => ExitCode::SUCCESS,
        Ok(Verdict::Different) => ExitCode::from(1),
        Ok(Verdict::Failed) => ExitCode::from(2),
        Err(error) => {
            console::report(&error, wants_json);
            ExitCode::from(2)
        }
    }
}

fn run(cli: Cli) -> hashdiff::Result<Verdict> {
    let Some(command) = cli.command else {
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(shell::run(cli.shell));
        runtime.shutdown_background();
        return outcome.map(|()| Verdict::Success);
    };
    command.run()
}
