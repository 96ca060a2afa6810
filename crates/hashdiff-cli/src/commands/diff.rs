//! `hashdiff diff`.

use anstyle::Style;
use hashdiff::jobs::{DiffJob, Preview, SampleRow};
use hashdiff::{Change, Counts, DiffOptions, Result, plural};
use serde::Serialize;

use super::{RunArgs, Verdict};
use crate::console::{self, ADDED, CHANGED, FAINT, REMOVED, STRONG};

pub(super) const SAMPLE_ROWS: usize = 5;
/// Columns in which the sample has no change are left out beyond this many.
const SAMPLE_COLUMNS: usize = 8;
const CELL_CHARACTERS: usize = 32;

/// Find the changes between two sources
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hashdiff diff monday.parquet tuesday.csv --key id --output changes.parquet")]
pub(crate) struct DiffArgs {
    /// The earlier source, or a history
    old: String,
    /// The later source
    new: String,
    /// Write the change set to a .parquet, .csv, .tsv, .jsonl or .arrow file
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Exit with status 1 if there are changes
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    options: DiffOptions,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    counts: Counts,
    rejected: u64,
}

impl DiffArgs {
    pub(super) fn run(self) -> Result<Verdict> {
        let (summary, preview) = self.run.job(|resources| {
            let job = DiffJob::open(&self.old, &self.new, &self.options, resources)?;
            let (counts, preview) = match &self.output {
                Some(output) => (job.write(output, resources)?, None),
                None if self.run.json => (job.count(resources)?, None),
                None => job.preview(SAMPLE_ROWS, resources).map(|preview| (preview.counts, Some(preview)))?,
            };
            Ok((Summary { counts, rejected: job.rejected() }, preview))
        })?;
        if self.run.json {
            console::print_json(&summary)?;
        } else {
            console::print(console::counts(&summary.counts))?;
            if summary.rejected > 0 {
                console::print(format_args!("{} set aside", plural(summary.rejected, "row")))?;
            }
            preview.iter().try_for_each(print_preview)?;
        }
        Ok(if self.exit_code && summary.counts.changed() > 0 { Verdict::Different } else { Verdict::Success })
    }
}

pub(super) fn print_preview(preview: &Preview) -> Result<()> {
    let name = |place: usize| console::cell(&preview.columns[place], CELL_CHARACTERS);
    let mut updated: Vec<usize> =
        (0..preview.columns.len()).filter(|&place| preview.updates_by_column[place] > 0).collect();
    updated.sort_by_key(|&place| std::cmp::Reverse(preview.updates_by_column[place]));
    if !updated.is_empty() {
        let row = |&place: &usize| {
            vec![(Style::new(), name(place)), (CHANGED, console::number(preview.updates_by_column[place]))]
        };
        let heading = vec![(STRONG, "column".to_owned()), (STRONG, "updates".to_owned())];
        console::print(format_args!(
            "\n{}",
            console::table(&std::iter::once(heading).chain(updated.iter().map(row)).collect::<Vec<_>>())
        ))?;
    }
    if preview.sample.is_empty() {
        return Ok(());
    }
    let is_needed =
        |place: &usize| preview.key.contains(place) || preview.sample.iter().any(|row| row.before.contains_key(place));
    let (mut shown, others): (Vec<usize>, Vec<usize>) = (0..preview.columns.len()).partition(is_needed);
    shown.extend(others.iter().take(SAMPLE_COLUMNS.saturating_sub(shown.len())));
    shown.sort_unstable();
    let heading = std::iter::once(String::new())
        .chain(shown.iter().map(|&place| name(place)))
        .map(|name| (STRONG, name))
        .collect();
    let rows: Vec<_> =
        std::iter::once(heading).chain(preview.sample.iter().map(|row| sample_cells(row, &shown))).collect();
    console::print(format_args!("\n{}", console::table(&rows)))?;
    let (more_rows, more_columns) =
        (preview.counts.changed() - preview.sample.len() as u64, (preview.columns.len() - shown.len()) as u64);
    let left_out =
        [(more_rows, "more change"), (more_columns, "more column")].into_iter().filter(|(count, _)| *count > 0);
    let left_out: Vec<String> = left_out.map(|(count, noun)| plural(count, noun)).collect();
    if left_out.is_empty() {
        return Ok(());
    }
    console::print(format_args!("{FAINT}{}; --output FILE writes them all{FAINT:#}", left_out.join(" and ")))
}

fn sample_cells(row: &SampleRow, shown: &[usize]) -> Vec<(Style, String)> {
    let (style, mark) = match row.change {
        Change::Insert => (ADDED, "+"),
        Change::Update => (Style::new(), "~"),
        Change::Delete => (REMOVED, "-"),
    };
    // Quotes show what would otherwise look like no change at all.
    let text = |value: &Option<String>| match value {
        None => "NULL".to_owned(),
        Some(text) if text.is_empty() || text.trim() != text || text == "NULL" => {
            format!("\"{}\"", console::cell(text, CELL_CHARACTERS))
        }
        Some(text) => console::cell(text, CELL_CHARACTERS),
    };
    let cell = |place: &usize| match row.before.get(place) {
        Some(before) => (CHANGED, format!("{} → {}", text(before), text(&row.values[*place]))),
        None => (style, text(&row.values[*place])),
    };
    std::iter::once((style, mark.to_owned())).chain(shown.iter().map(cell)).collect()
}
