//! The jobs themselves, as blocking calls that need no session. The command line runs these directly.
//!
//! Inside an async task, use the functions at the crate's root, or `spawn_blocking`.

mod backfill;
mod compact;
mod diff;
mod integrate;
mod load;
mod open;
mod predicates;
mod preview;
mod run;
mod verify;

pub use backfill::{BackfillSummary, backfill};
pub use compact::compact;
pub use diff::{DiffJob, DiffOptions};
pub use integrate::{IntegrateOptions, integrate, integrate_opened};
pub use load::{LoadOptions, load, load_opened, undo};
pub(crate) use open::open_table;
pub use open::{OpenSource, open, open_history};
pub use predicates::SqlPredicates;
pub use preview::{Preview, SampleRow};
pub use run::{
    DatedPath, Project, ProjectDimension, ProjectHistory, ProjectSource, RunOptions, Step, StepOutcome, run,
};
pub use verify::{VerifyOptions, verify};

use hashdiff_core::{ErrorKind, Resources, Result};

/// How often a writer starts again after another has committed first.
const ATTEMPTS: u32 = 12;

/// Runs a step that opens a table and commits to it, again from the start whenever it loses to another writer.
pub(crate) fn retrying<T>(resources: &Resources, mut step: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match step() {
            Err(error) if error.kind() == ErrorKind::Conflict => resources.check_cancelled()?,
            outcome => return outcome,
        }
    }
    step()
}
