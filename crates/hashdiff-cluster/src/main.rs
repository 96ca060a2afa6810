//! The `hashdiff-cluster` command: a scheduler, an executor, and the usual commands with `--scheduler`.

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;

use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::{Resources, Result, Time, usage_error};
use hashdiff_cli::{Engine, Next};
use hashdiff_cluster::{Cluster, ExecutorOptions, SchedulerOptions, SchedulerUrl};
use hashdiff_core::cluster::not_distributed;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The commands, besides the shell, that a cluster runs.
const DISTRIBUTED: [&str; 2] = ["diff", "load"];

#[derive(Subcommand)]
enum Server {
    /// Run a cluster's scheduler
    Scheduler(SchedulerOptions),
    /// Run one of a cluster's executors
    Executor(ExecutorOptions),
}

#[derive(Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
struct ClientArgs {
    /// Run on the cluster with this scheduler, such as df://127.0.0.1:50050
    #[arg(long, value_name = "URL")]
    scheduler: Option<SchedulerUrl>,
    /// Tasks in each stage [default: from the numbers of rows and executors]
    #[arg(long, value_name = "N", requires = "scheduler")]
    partitions: Option<NonZeroUsize>,
}

struct OnCluster(Cluster);

impl Engine for OnCluster {
    fn resources(&self) -> Resources {
        self.0.resources()
    }

    fn session(&self, local: SessionContext) -> SessionContext {
        self.0.session(local)
    }
}

fn main() -> std::process::ExitCode {
    // The other commands take the options too, in order to say why they cannot be used.
    let usual = hashdiff_cli::command().name("hashdiff-cluster").mut_subcommands(|command| {
        let is_hidden = !DISTRIBUTED.contains(&command.get_name());
        let options = ClientArgs::augment_args(clap::Command::new(""));
        command.args(options.get_arguments().map(|option| option.clone().hide(is_hidden)))
    });
    let command = Server::augment_subcommands(ClientArgs::augment_args(usual));
    let command = command.about("hashdiff on an Apache Ballista cluster. With no command, a SQL shell.");
    let arguments = command_first(std::env::args_os().collect(), &command);
    hashdiff_cli::main(command, arguments, prepare)
}

/// Lets `--scheduler URL` come before a command, where the parser would take it for the shell's.
fn command_first(mut arguments: Vec<OsString>, command: &clap::Command) -> Vec<OsString> {
    let place = match arguments.get(1).and_then(|first| first.to_str()) {
        Some("--scheduler") => 3,
        Some(first) if first.starts_with("--scheduler=") => 2,
        _ => return arguments,
    };
    if arguments.get(place).is_some_and(|name| command.find_subcommand(name).is_some()) {
        arguments[1..=place].rotate_right(1);
    }
    arguments
}

fn prepare(matches: &ArgMatches) -> Result<Next> {
    if matches.subcommand_name().is_some_and(Server::has_subcommand) {
        return serve(Server::from_arg_matches(matches).map_err(|usage| usage_error(&usage))?).map(|()| Next::Exit);
    }
    let own = matches.subcommand().map_or(matches, |(_, own)| own);
    let ClientArgs { scheduler, partitions } =
        ClientArgs::from_arg_matches(own).map_err(|usage| usage_error(&usage))?;
    let Some(scheduler) = scheduler else { return Ok(Next::RunHere) };
    if let Some(other) = matches.subcommand_name().filter(|name| !DISTRIBUTED.contains(name)) {
        return Err(not_distributed(other));
    }
    let cluster = hashdiff::io_runtime()?.block_on(Cluster::connect(&scheduler.to_string()))?;
    Ok(Next::RunOn(Box::new(OnCluster(partitions.into_iter().fold(cluster, Cluster::with_partitions)))))
}

fn serve(server: Server) -> Result<()> {
    // The command line silences panics, of which a server's log must tell.
    drop(std::panic::take_hook());
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("warn,hashdiff_cluster=info"))
        .format(|out, record| writeln!(out, "{} {} {}", Time::now(), record.level(), record.args()))
        .init();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = match server {
        Server::Scheduler(options) => runtime.block_on(options.serve()),
        Server::Executor(options) => runtime.block_on(options.serve()),
    };
    runtime.shutdown_background();
    outcome
}
