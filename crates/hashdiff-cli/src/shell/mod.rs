//! The SQL shell: statements from arguments, files, a pipe or a terminal.

mod commands;
mod editor;
mod output;
mod script;

use std::io::{BufRead, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use futures::TryStreamExt;
use hashdiff::datafusion::execution::memory_pool::FairSpillPool;
use hashdiff::datafusion::execution::runtime_env::RuntimeEnvBuilder;
use hashdiff::datafusion::prelude::{SessionConfig, SessionContext};
use hashdiff::jobs::Project;
use hashdiff::{Error, ErrorKind, Resources, Result, from_engine, plural};

use crate::console::note;
use crate::limits::Limits;
use crate::text::harmless;
use output::{Format, MaxRows, Printer};
use script::{Entry, Script};

const TERMINAL_ROWS: usize = 40;

/// The shell's options, which are datafusion-cli's.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct ShellArgs {
    /// Run these statements, and exit
    #[arg(short, long, value_name = "SQL", num_args = 1..)]
    command: Vec<String>,
    /// Run the statements in these files, before any of --command, and exit
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    file: Vec<PathBuf>,
    /// Add this project file's schemas landing, psa and integration [default: hashdiff.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    project: Option<PathBuf>,
    /// How results are printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Rows shown in table format, or inf [default: 40 on a terminal, else inf]
    #[arg(long, value_name = "N")]
    maxrows: Option<MaxRows>,
    /// Print only results and errors
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    limits: Limits,
}

/// Runs the shell until its input ends, a script fails, or nothing reads its output any more.
pub(crate) async fn run(args: ShellArgs) -> Result<()> {
    let on_terminal = MaxRows(if std::io::stdout().is_terminal() { TERMINAL_ROWS } else { usize::MAX });
    let mut shell = Shell {
        ctx: session(&args)?,
        format: args.format,
        max_rows: args.maxrows.unwrap_or(on_terminal),
        quiet: args.quiet,
        running: Vec::new(),
    };
    match shell.run_input(&args).await {
        Ok(()) | Err(Stop::Quit) => Ok(()),
        Err(Stop::Failed(error)) => Err(error),
    }
}

fn session(args: &ShellArgs) -> Result<SessionContext> {
    let mut config = SessionConfig::from_env().map_err(from_engine)?.with_information_schema(true);
    // As for --output. DataFusion's own choice, zstd, takes longer.
    if std::env::var_os("DATAFUSION_EXECUTION_PARQUET_COMPRESSION").is_none() {
        config.options_mut().execution.parquet.compression = Some("snappy".to_owned());
    }
    if let Some(threads) = args.limits.threads {
        config = config.with_target_partitions(threads.get());
    }
    let limit = args.limits.memory_limit.map_or_else(|| Resources::default().memory_limit(), |limit| limit.0);
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(limit)));
    let ctx =
        crate::engine::session(SessionContext::new_with_config_rt(config, runtime.build_arc().map_err(from_engine)?));
    hashdiff::register(&ctx);
    let add_project = |file: &Path| Project::read(file)?.register(&ctx);
    match (&args.project, Path::new(Project::FILE_NAME)) {
        (Some(file), _) => add_project(file)?,
        // A file that nobody asked for does not stop other work.
        (None, file) if file.exists() => {
            add_project(file).unwrap_or_else(|error| note(format_args!("warning: {}", harmless(error.message()))));
        }
        (None, _) => {}
    }
    Ok(ctx)
}

/// Why the shell goes no further.
enum Stop {
    /// The user asked to leave, or the output was closed.
    Quit,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

struct Shell {
    ctx: SessionContext,
    format: Format,
    max_rows: MaxRows,
    quiet: bool,
    /// The files being run, the outermost first.
    running: Vec<PathBuf>,
}

impl Shell {
    async fn run_input(&mut self, args: &ShellArgs) -> Result<(), Stop> {
        if args.file.is_empty() && args.command.is_empty() {
            return match std::io::stdin() {
                input if input.is_terminal() => editor::converse(self).await,
                input => self.run_script(std::io::BufReader::new(input), Some("standard input")).await,
            };
        }
        for file in &args.file {
            self.run_file(file).await?;
        }
        for command in &args.command {
            self.run_script(command.as_bytes(), None).await?;
        }
        Ok(())
    }

    async fn run_file(&mut self, path: &Path) -> Result<(), Stop> {
        let name = path.display().to_string();
        if self.running.iter().any(|running| running == path) {
            return Err(Error::new(ErrorKind::BadInput, format!("{name} includes itself")).into());
        }
        let file = std::fs::File::open(path).map_err(|error| Error::from(error).context(&name))?;
        self.running.push(path.to_owned());
        let outcome = Box::pin(self.run_script(std::io::BufReader::new(file), Some(&name))).await;
        self.running.pop();
        outcome
    }

    /// Runs each statement as soon as it is complete, up to the first that fails.
    async fn run_script(&mut self, input: impl BufRead, name: Option<&str>) -> Result<(), Stop> {
        let mut script = Script::default();
        for line in input.lines() {
            let line = line.map_err(|error| Error::from(error).context(name.unwrap_or_default()))?;
            self.run_entries(script.push(&line), name).await?;
        }
        self.run_entries(script.finish(), name).await
    }

    async fn run_entries(&mut self, entries: impl IntoIterator<Item = Entry>, name: Option<&str>) -> Result<(), Stop> {
        for Entry { text, line } in entries {
            let outcome = match text.strip_prefix('\\') {
                Some(command) => self.run_command(command).await,
                None => self.run_statement(&text).await,
            };
            outcome.map_err(|stop| match (stop, name) {
                (Stop::Failed(error), Some(name)) => error.context(format_args!("{name}, line {line}")).into(),
                (stop, _) => stop,
            })?;
        }
        Ok(())
    }

    async fn run_statement(&self, text: &str) -> Result<(), Stop> {
        let start = Instant::now();
        let mut batches = hashdiff::sql(&self.ctx, text).await?.execute_stream().await.map_err(from_engine)?;
        let mut printer = Printer::new(self.format, self.max_rows, batches.schema());
        while let Some(batch) = batches.try_next().await.map_err(from_engine)? {
            printer.print(&batch)?;
        }
        let (rows, hidden) = printer.finish()?;
        if hidden > 0 {
            note(format_args!("{} not shown; use --maxrows or \\pset maxrows.", plural(hidden, "more row")));
        }
        if !self.quiet {
            note(format_args!("{} in {:.3} s", plural(rows, "row"), start.elapsed().as_secs_f64()));
        }
        Ok(())
    }
}
