//! The shell at a terminal: editing, history, completion and Ctrl-C.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hashdiff::datafusion::common::utils::quote_identifier;
use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::{Error, ErrorKind};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Editor};

use super::commands::functions;
use super::script::Script;
use super::{Shell, Stop};
use crate::console::note;
use crate::failure::Failure;
use crate::text::harmless;

const HISTORY_ENTRIES: usize = 1000;
const KEYWORDS: &str = "ANALYZE BETWEEN CALL COPY CREATE DESCRIBE DISTINCT DROP EXCEPT EXCLUDE EXPLAIN EXTERNAL FILTER \
                        FROM GROUP HAVING INSERT JOIN LIMIT LOCATION ORDER SELECT SHOW STORED TABLE UNION USING VALUES \
                        VIEW WHERE WITH";

/// Reads and runs entries until the user leaves. An error or Ctrl-C ends only the entry.
pub(super) async fn converse(shell: &mut Shell) -> Result<(), Stop> {
    let config = Config::builder().completion_type(CompletionType::List).history_ignore_space(true);
    let config = config.max_history_size(HISTORY_ENTRIES).map_err(terminal)?.build();
    let mut editor = Editor::<Assistant, FileHistory>::with_config(config).map_err(terminal)?;
    let history = history_file();
    // The shell works without a history, as on its first run or in a read-only home.
    history.iter().for_each(|file| drop(editor.load_history(file)));
    if !shell.quiet {
        note(concat!("hashdiff ", env!("CARGO_PKG_VERSION"), r". End a statement with ; and type \? for help."));
    }
    loop {
        editor.set_helper(Some(Assistant { names: names(&shell.ctx).await }));
        let text = match editor.readline("> ") {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(terminal(error).into()),
        };
        editor.add_history_entry(&text).map_err(terminal)?;
        history.iter().for_each(|file| drop(editor.append_history(file)));
        // Dropping a statement's future stops its work.
        let outcome = tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => Err(Error::new(ErrorKind::Cancelled, "cancelled").into()),
            outcome = shell.run_script(text.as_bytes(), None) => outcome,
        };
        shell.running.clear();
        match outcome {
            Err(Stop::Failed(error)) => Failure::from(error).print(false),
            other => other?,
        }
    }
}

fn terminal(error: ReadlineError) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot use the terminal: {error}"))
}

fn history_file() -> Option<PathBuf> {
    std::env::var_os("HASHDIFF_HISTORY")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".hashdiff_history")))
}

/// The keywords, functions, schemas, tables and columns that Tab completes, as they must be typed.
async fn names(ctx: &SessionContext) -> BTreeSet<String> {
    let mut found = Vec::new();
    for catalog in ctx.catalog_names().iter().filter_map(|name| ctx.catalog(name)) {
        for (name, schema) in
            catalog.schema_names().into_iter().filter_map(|name| Some((name.clone(), catalog.schema(&name)?)))
        {
            found.push(name);
            for name in schema.table_names() {
                if let Ok(Some(table)) = schema.table(&name).await {
                    found.extend(table.schema().fields().iter().map(|field| field.name().clone()));
                }
                found.push(name);
            }
        }
    }
    let quoted = found.iter().map(|name| harmless(&quote_identifier(name)).into_owned());
    quoted.chain(KEYWORDS.split(' ').chain(functions(&ctx.state()).into_keys()).map(str::to_owned)).collect()
}

struct Assistant {
    names: BTreeSet<String>,
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        if typed.starts_with(r"\i ") || typed.matches('\'').count() % 2 == 1 {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let start = typed.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '"').len();
        let bare = |name: &str| name.trim_start_matches('"').to_lowercase();
        let prefix = bare(&typed[start..]);
        let names = self.names.iter().filter(|name| !prefix.is_empty() && bare(name).starts_with(&prefix));
        Ok((start, names.map(|name| Pair { display: name.clone(), replacement: name.clone() }).collect()))
    }
}

impl Validator for Assistant {
    fn validate(&self, entry: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if Script::is_complete(entry.input()) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl rustyline::hint::Hinter for Assistant {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Assistant {}

impl rustyline::Helper for Assistant {}
