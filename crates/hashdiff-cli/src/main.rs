//! The `hashdiff` command.

mod shell;

use std::process::ExitCode;

use clap::Parser;

/// Checksum-based change detection for warehouses and lakehouses.
#[derive(Parser)]
#[command(name = "hashdiff", version)]
struct Cli {
    #[command(flatten)]
    shell: shell::ShellArgs,
}

#[tokio::main]
async fn main() -> ExitCode {
    match shell::run(Cli::parse().shell).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
