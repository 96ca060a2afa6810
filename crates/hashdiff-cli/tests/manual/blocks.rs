//! Runs a page's blocks in order, in a copy of the sample files.

use std::path::{Path, PathBuf};
use std::process::Command;

use hashdiff::datafusion::sql::parser::DFParser;
use hashdiff::jobs::Project;

use crate::page::{Block, Page, root};

/// The program is built already, and copies that differ are an answer and not a failure.
const PRELUDE: &str = r#"
exec 2>&1
hashdiff() { "$HASHDIFF" "$@" || [ "$1:$?" = reconcile:1 ]; }
cargo() { if [ "$1" = run ]; then shift 2; hashdiff "$@"; fi; }
"#;

/// What shows that a block would reach beyond its folder, or take minutes.
const NEVER_RUN: [&str; 9] =
    ["ssh://", "postgres://", "s3://", "gs://", "az://", "df://", "hashdiff-cluster", "benches/", "scripts/"];

type Outcome<T = ()> = Result<T, String>;

/// A README's blocks run in its own folder, and the manual's in `testdata`.
pub fn check(page: &Page) -> Outcome {
    let copy = tempfile::tempdir().unwrap();
    let samples = ["testdata", "examples"].map(|folder| root().join(folder));
    assert!(Command::new("cp").arg("-R").args(samples).arg(copy.path()).status().unwrap().success());
    let own = page.path.parent().unwrap().strip_prefix(root()).unwrap();
    let folder = copy.path().join(if own == "docs" { Path::new("testdata") } else { own });
    let mut reader = Reader { folder, tables: String::new() };
    let failed = |block: &Block, why| format!("{}:\n{}\n{why}", page.path.display(), block.text);
    page.blocks.iter().try_for_each(|block| reader.follow(block).map_err(|why| failed(block, why)))
}

struct Reader {
    folder: PathBuf,
    /// The statements that make the tables which the page's SQL speaks of.
    tables: String,
}

impl Reader {
    fn follow(&mut self, Block { kind, text }: &Block) -> Outcome {
        match kind.as_str() {
            "sh" | "console" | "sql" | "sql tables" | "toml" if NEVER_RUN.iter().any(|sign| text.contains(sign)) => {
                Err("it cannot be run here; add parse-only after its opening fence".to_owned())
            }
            "sh" => self.run(text).map(drop),
            "console" => format!("\n{text}").split("\n$ ").skip(1).try_for_each(|turn| self.converse(turn)),
            "sql tables" => {
                self.tables += text;
                Ok(())
            }
            "sql" => {
                std::fs::write(self.folder.join("block.sql"), format!("{}{text}", self.tables)).unwrap();
                self.run("hashdiff -f block.sql").map(drop)
            }
            "toml" => {
                std::fs::write(self.folder.join(Project::FILE_NAME), text).unwrap();
                parse_project(text)
            }
            "sh parse-only" => text.replace("\\\n", " ").lines().try_for_each(parse_command),
            "sql parse-only" => parse_sql(text),
            "toml parse-only" => parse_project(text),
            "rust" => is_an_example(text),
            "text" | "csv" | "json" | "python" => Ok(()),
            _ => Err(format!("a block cannot be of the kind {kind:?}")),
        }
    }

    /// What a script prints, as an error if it fails.
    fn run(&self, script: &str) -> Outcome<String> {
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", &format!("{PRELUDE}{script}")]).current_dir(&self.folder);
        let output = bash.env("HASHDIFF", env!("CARGO_BIN_EXE_hashdiff")).env("NO_COLOR", "1").output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    /// Runs a command, which must print the lines after it. In those, `...` stands for any text.
    fn converse(&self, turn: &str) -> Outcome {
        let turn = turn.replace("\\\n", " ");
        let (command, expected) = turn.split_once('\n').unwrap_or((&turn, ""));
        let printed = self.run(command).unwrap_or_else(|refusal| refusal);
        let (mut pieces, whole) = (expected.trim_end().split("..."), printed.trim_end());
        let start = whole.strip_prefix(pieces.next().unwrap());
        let rest = start.and_then(|start| pieces.try_fold(start, |rest, piece| Some(rest.split_once(piece)?.1)));
        match rest.is_some_and(|rest| rest.is_empty() || expected.trim_end().ends_with("...")) {
            true => Ok(()),
            false => Err(format!("{command} printed:\n{printed}")),
        }
    }
}

/// Checks a line's quoting and, if it runs hashdiff, its options and SQL.
fn parse_command(line: &str) -> Outcome {
    let words = shlex::split(line).ok_or(format!("{line} has an open quote"))?;
    let words = words.iter().skip_while(|word| !["hashdiff", "hashdiff-cluster"].contains(&word.as_str()));
    let mut words: Vec<_> = words.take_while(|word| !["|", ">", "&", "&&"].contains(&word.as_str())).collect();
    // The cluster's program adds an option and two commands, which its own tests parse.
    if let Some(place) = words.iter().position(|word| *word == "--scheduler") {
        words.drain(place..place + 2);
    }
    if words.len() < 2 || ["scheduler", "executor"].contains(&words[1].as_str()) {
        return Ok(());
    }
    let matches = hashdiff_cli::command().try_get_matches_from(words).map_err(|error| error.to_string())?;
    matches.get_many::<String>("command").into_iter().flatten().try_for_each(|sql| parse_sql(sql))
}

fn parse_sql(text: &str) -> Outcome {
    DFParser::parse_sql(text).map(drop).map_err(|error| error.to_string())
}

fn parse_project(text: &str) -> Outcome {
    Project::parse(text, Path::new("")).map(drop).map_err(|error| error.to_string())
}

/// Rust is copied from an example, which `cargo test` compiles. A whole program may use only hashdiff and tokio.
fn is_an_example(text: &str) -> Outcome {
    let examples = root().join("crates/hashdiff/examples").read_dir().unwrap();
    let mut examples = examples.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    if text.contains("fn main")
        && text.lines().any(|line| line.starts_with("use ") && !line.starts_with("use hashdiff"))
    {
        return Err("it needs another crate".to_owned());
    }
    examples.any(|example| example.contains(text)).then_some(()).ok_or("no example holds it".to_owned())
}
