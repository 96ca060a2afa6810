//! Compaction: merges a table's small files, and removes those that nothing has referred to for a while.
//!
//! It is run on request, and as upkeep after a load or an integration once it is likely to repay its cost.

use std::str::FromStr;
use std::time::Duration;

use hashdiff_core::storage::{File, Location};
use hashdiff_core::{Resources, Result, catch_panic};
use serde::Serialize;

use crate::table::{FileRecord, State, Table};

/// A file is worth merging below this size.
const SMALL_FILE_BYTES: u64 = 16 << 20;
/// Upkeep merges small files once there are this many.
const PILE: usize = 32;
/// Upkeep lists a table's folder, to remove what is old, once in this many versions.
const SWEEP_INTERVAL: u64 = 8;
const DAY_SECONDS: u64 = 24 * 3600;

/// How long a file stays after the last version that refers to it has been replaced. Written like `7d` or `12h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention(pub Duration);

impl Default for Retention {
    /// A week, as for Delta's VACUUM.
    fn default() -> Self {
        Self(Duration::from_secs(7 * DAY_SECONDS))
    }
}

impl FromStr for Retention {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let units = [("s", 1), ("m", 60), ("h", 3600), ("d", DAY_SECONDS)];
        let seconds = |(unit, length)| text.strip_suffix::<&str>(unit)?.parse::<u64>().ok()?.checked_mul(length);
        let seconds = units.into_iter().find_map(seconds).or((text == "0").then_some(0));
        seconds.map(Duration::from_secs).map(Self).ok_or(format!("'{text}' is not an age such as 7d, 12h or 30m"))
    }
}

/// Everything that `compact` can be told, apart from its table.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct CompactOptions {
    /// Keep the files of every version that was current within this time; a reader that runs for longer may fail
    #[arg(long, value_name = "AGE", default_value = "7d")]
    pub retain: Retention,
    /// Count the files that would be merged and those that are already old enough to remove, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// What `compact` did, or with `--dry-run` would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CompactSummary {
    /// The files whose rows moved to new ones.
    pub rewritten_files: u64,
    /// The unreferenced files that were removed.
    pub removed_files: u64,
    /// Their size.
    pub removed_bytes: u64,
    /// Whether the table was left as it was.
    pub dry_run: bool,
}

/// Why files are merged, which decides how much is worth doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    Request,
    Upkeep,
}

/// The ascending numbers of the files to write again, in each of two sets that are never mixed.
pub(crate) type Choice = [Vec<usize>; 2];

/// A kind of table that can be compacted.
pub(crate) trait Compactable: Sized {
    type State: State;

    fn reopen(location: &Location, resources: &Resources) -> Result<Self>;

    fn table(&self) -> &Table<Self::State>;

    fn choose(&self, occasion: Occasion) -> Result<Choice>;

    /// Writes the chosen files' rows again, and commits.
    fn rewrite(self, choice: &Choice) -> Result<()>;
}

pub(crate) fn run<T: Compactable>(
    mut table: T,
    occasion: Occasion,
    options: &CompactOptions,
) -> Result<CompactSummary> {
    let (choice, (location, resources)) = (table.choose(occasion)?, place_of(&table));
    let rewritten_files = choice.iter().flatten().count() as u64;
    if rewritten_files > 0 && !options.dry_run {
        table.rewrite(&choice)?;
        table = T::reopen(&location, &resources)?;
    }
    let unreferenced = table.table().unreferenced(options.retain.0)?;
    if !options.dry_run {
        remove(&unreferenced, &resources)?;
    }
    Ok(CompactSummary {
        rewritten_files,
        removed_files: unreferenced.len() as u64,
        removed_bytes: unreferenced.iter().map(File::size).sum(),
        dry_run: options.dry_run,
    })
}

fn place_of(table: &impl Compactable) -> (Location, Resources) {
    let folder = table.table().folder();
    (folder.location().clone(), folder.resources().clone())
}

pub(crate) fn remove(files: &[File], resources: &Resources) -> Result<()> {
    resources.run(files.len(), |file| files[file].location().delete()).map(drop)
}

/// Commits a step's changes to `table`, and then does any upkeep that is due, in a commit of its own.
pub(crate) fn with_upkeep<T: Compactable>(table: T, commit: impl FnOnce(T) -> Result<()>) -> Result<()> {
    let (version, (location, resources)) = (table.table().next_version(), place_of(&table));
    // A table's first two commits have nothing to gain.
    let is_due = version >= 2
        && resources.cluster().is_none()
        && (version.is_multiple_of(SWEEP_INTERVAL)
            || table.choose(Occasion::Upkeep)?.iter().any(|files| !files.is_empty()));
    commit(table)?;
    if is_due {
        // The step has succeeded whatever becomes of this, and a later one tries again.
        let _ = catch_panic(|| run(T::reopen(&location, &resources)?, Occasion::Upkeep, &CompactOptions::default()));
    }
    Ok(())
}

/// The small files among `candidates`, if there are enough to merge.
pub(crate) fn small_files(
    files: &[FileRecord],
    candidates: impl IntoIterator<Item = usize>,
    occasion: Occasion,
) -> Vec<usize> {
    let mut small: Vec<usize> = candidates.into_iter().filter(|&file| is_small(&files[file])).collect();
    if small.len() < if occasion == Occasion::Request { 2 } else { PILE } {
        return Vec::new();
    }
    if occasion == Occasion::Upkeep {
        // A file that is larger than all smaller ones together stays, or every pile would write its rows again.
        small.sort_by_key(|&file| files[file].size);
        let size_of = |some: &[usize]| some.iter().map(|&file| files[file].size).sum::<u64>();
        while small.len() > PILE / 2 && size_of(&small[small.len() - 1..]) * 2 > size_of(&small) {
            small.pop();
        }
        small.sort_unstable();
    }
    small
}

pub(crate) fn is_small(file: &FileRecord) -> bool {
    file.size < SMALL_FILE_BYTES
}
