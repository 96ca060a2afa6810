//! `verify`.

use hashdiff_core::diff::Change;
use hashdiff_core::source::ReadOptions;
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::AnyTable;
use hashdiff_store::verify::{Check, Verification, describe_row};
use parking_lot::Mutex;
use serde::Serialize;

use super::{DiffJob, DiffOptions};

/// Everything that `verify` can be told, apart from its table.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct VerifyOptions {
    /// Also compare the live rows with this source, value by value
    #[arg(long, value_name = "SOURCE")]
    pub against: Option<String>,
    /// How that source is read.
    #[command(flatten)]
    pub read: ReadOptions,
}

/// A verification with its verdict, as `--json` and SQL give it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VerifySummary {
    /// Whether there are no findings.
    pub sound: bool,
    /// What was looked at and found.
    #[serde(flatten)]
    pub found: Verification,
}

impl From<Verification> for VerifySummary {
    fn from(found: Verification) -> Self {
        Self { sound: found.is_sound(), found }
    }
}

/// Checks a table's files, checksums and invariants. What is wrong with it is a finding, not an error.
pub fn verify(table: &str, options: &VerifyOptions, resources: &Resources) -> Result<Verification> {
    Verification::of(|found| {
        *found = AnyTable::open(&Location::parse(table, resources)?, resources)?.verify()?;
        let can_be_read = found.findings.iter().all(|finding| finding.check != Check::Files);
        match &options.against {
            Some(source) if can_be_read => compare_with_source(table, source, &options.read, found, resources),
            _ => Ok(()),
        }
    })
}

fn compare_with_source(
    table: &str,
    source: &str,
    read: &ReadOptions,
    found: &mut Verification,
    resources: &Resources,
) -> Result<()> {
    let mut options = DiffOptions { read: read.clone(), ..DiffOptions::default() };
    options.compare.exact = true;
    let job = DiffJob::open(table, source, &options, resources)?;
    let (diff, differing) = (&job.diff, Mutex::new(<[Vec<usize>; 3]>::default()));
    diff.run(resources, &|changes| {
        let (ids, mut differing) =
            (if changes.are_deletes() { &changes.old_ids } else { &changes.new_ids }, differing.lock());
        changes.kinds().zip(ids).for_each(|(change, &id)| differing[change as usize].push(id as usize));
        Ok(())
    })?;
    job.write_rejects()?;
    for (change, rows) in Change::ALL.into_iter().zip(differing.into_inner()) {
        let (side, problem) = match change {
            Change::Insert => (&diff.new.side, format!("only in {}", diff.new.side.name())),
            Change::Update => (&diff.new.side, format!("with other values in {}", diff.new.side.name())),
            Change::Delete => (&diff.old.side, format!("missing from {}", diff.new.side.name())),
        };
        found.report_rows(Check::Source, &problem, rows, |row| describe_row(side, &diff.comparison.key, row))?;
    }
    Ok(())
}
