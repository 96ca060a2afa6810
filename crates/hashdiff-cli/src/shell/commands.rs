//! The backslash commands.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use clap::ValueEnum;
use hashdiff::datafusion::execution::SessionState;
use hashdiff::datafusion::logical_expr::Documentation;
use hashdiff::{Error, ErrorKind};

use super::output::{Format, write};
use super::{Shell, Stop};

const HELP: &str = r"\d                list the tables
\d TABLE          describe a table, or a 'file'
\h                list the functions
\h FUNCTION       explain a function
\i FILE           run the statements in a file
\pset format F    print as table, csv, tsv, json or nd-json
\pset maxrows N   show N rows of a table, or inf
\quiet [BOOLEAN]  leave out row counts and times
\q                leave
";

const TABLES: &str = "SELECT table_schema, table_name, table_type FROM information_schema.tables \
                      WHERE table_schema <> 'information_schema' ORDER BY 1, 2";

impl Shell {
    /// Runs a command, given without its backslash.
    pub(super) async fn run_command(&mut self, command: &str) -> Result<(), Stop> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidOption, message);
        match first_word(command.trim_end_matches(';')) {
            ("q", "") => return Err(Stop::Quit),
            ("?", "") => write(HELP.as_bytes())?,
            ("d", "") => self.run_statement(TABLES).await?,
            ("d", table) => self.run_statement(&format!("DESCRIBE {table}")).await?,
            ("h", "") => write(catalogue(&self.ctx.state()).as_bytes())?,
            ("h", function) => write(explain(&self.ctx.state(), function)?.as_bytes())?,
            ("i", file) if !file.is_empty() => self.run_file(Path::new(file.trim_matches('\''))).await?,
            ("quiet", "" | "true" | "on") => self.quiet = true,
            ("quiet", "false" | "off") => self.quiet = false,
            ("pset", setting) if let ("format", name) = first_word(setting) => {
                let unknown = |_| invalid(format!("unknown format '{name}'")).with_hint(r"\? lists them");
                self.format = Format::from_str(name, true).map_err(unknown)?;
            }
            ("pset", setting) if let ("maxrows", rows) = first_word(setting) => {
                self.max_rows = rows.parse().map_err(invalid)?;
            }
            _ => return Err(invalid(format!(r"unknown command \{command}")).with_hint(r"\? lists them").into()),
        }
        Ok(())
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(first, rest)| (first, rest.trim()))
}

/// Every function by name, with its documentation if it has any.
pub(super) fn functions(state: &SessionState) -> BTreeMap<&str, Option<&Documentation>> {
    let scalars = state.scalar_functions().iter().map(|(name, it)| (name.as_str(), it.documentation()));
    let aggregates = state.aggregate_functions().iter().map(|(name, it)| (name.as_str(), it.documentation()));
    let windows = state.window_functions().iter().map(|(name, it)| (name.as_str(), it.documentation()));
    let lambdas = state.higher_order_functions().iter().map(|(name, it)| (name.as_str(), it.documentation()));
    let routines = hashdiff::sql_routines().iter().map(|(name, manual)| (*name, Some(manual)));
    scalars.chain(aggregates).chain(windows).chain(lambdas).chain(routines).collect()
}

fn catalogue(state: &SessionState) -> String {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for (name, documentation) in functions(state) {
        sections.entry(documentation.map_or("Other Functions", |it| it.doc_section.label)).or_default().push(name);
    }
    let mut text = String::new();
    for (label, names) in sections {
        let lines: Vec<_> = names.chunks(5).map(|names| names.join(", ")).collect();
        let _ = writeln!(text, "{label}\n  {}", lines.join(",\n  "));
    }
    text
}

fn explain(state: &SessionState, name: &str) -> Result<String, Error> {
    let Some(manual) = functions(state).get(name.to_lowercase().as_str()).copied().flatten() else {
        return Err(
            Error::new(ErrorKind::NotFound, format!("no help for '{name}'")).with_hint(r"\h lists the functions")
        );
    };
    let mut text = format!("{}\n\n{}\n\n", manual.syntax_example, manual.description);
    for (argument, meaning) in manual.arguments.iter().flatten() {
        let _ = writeln!(text, "  {argument}: {meaning}");
    }
    if let Some(example) = &manual.sql_example {
        let _ = writeln!(text, "\nExample:\n{}", example.replace("```sql", "").replace("```", "").trim());
    }
    Ok(text)
}
