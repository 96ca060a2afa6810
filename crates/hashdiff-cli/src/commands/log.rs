//! `hashdiff log`.

use anstyle::Style;
use hashdiff::{Fate, LoadRecord, Result, jobs};

use super::{Failure, RunArgs, Verdict};
use crate::console::{self, FAINT, STRONG};
use crate::text;

const HEADINGS: [&str; 10] =
    ["load", "as of", "mode", "inserted", "updated", "deleted", "unchanged", "fate", "loaded at", "source"];
const TEXT_CHARACTERS: usize = 200;

/// List a history's loads
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff log warehouse/customers")]
pub(crate) struct LogArgs {
    /// The history's folder or URL
    history: String,
    #[command(flatten)]
    run: RunArgs,
}

impl LogArgs {
    pub(super) fn run(self) -> Result<Verdict, Failure> {
        let history = self.run.job(|resources| jobs::open_history(&self.history, resources))?;
        if self.run.json {
            console::print_json(&serde_json::json!({"loads": history.loads()}))?;
        } else {
            let headings = HEADINGS.map(|heading| (STRONG, heading.to_owned())).into();
            console::print(console::table(
                &std::iter::once(headings).chain(history.loads().iter().map(row)).collect::<Vec<_>>(),
            ))?;
        }
        Ok(Verdict::Success)
    }
}

fn row(load: &LoadRecord) -> Vec<(Style, String)> {
    let scope = load.scope.as_ref().map(|scope| format!(" where {scope}")).unwrap_or_default();
    let cells = [
        load.id.to_string(),
        load.as_of.or(load.latest).map(|time| time.to_string()).unwrap_or_default(),
        text::line(&format!("{}{scope}", load.mode), TEXT_CHARACTERS),
        console::number(load.counts.inserted),
        console::number(load.counts.updated),
        console::number(load.counts.deleted),
        console::number(load.counts.unchanged),
        load.fate.to_string(),
        load.loaded_at.whole_seconds().to_string(),
        text::line(&load.source, TEXT_CHARACTERS),
    ];
    cells.map(|cell| (if load.fate == Fate::Standing { Style::new() } else { FAINT }, cell)).into()
}
