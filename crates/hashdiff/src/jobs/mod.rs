//! The jobs themselves, as blocking calls that need no session. The command line runs these directly.
//!
//! Inside an async task, use the functions at the crate's root, or `spawn_blocking`.

mod backfill;
mod compact;
mod dated;
mod diff;
mod erase;
mod integrate;
mod load;
mod open;
mod predicates;
mod preview;
mod pushdown;
mod reconcile;
mod run;
mod verify;

pub use backfill::{BackfillSummary, backfill};
pub use compact::compact;
pub use diff::{DiffJob, DiffOptions};
pub use erase::erase;
pub(crate) use integrate::integrate_opened;
pub use integrate::{IntegrateOptions, integrate};
pub(crate) use load::load_opened;
pub use load::{LoadOptions, load, undo};
pub use open::{OpenSource, open, open_history};
pub(crate) use open::{delta_log, open_found};
use predicates::SqlPredicates;
pub(crate) use predicates::rows_where;
pub use preview::{Preview, SampleRow};
pub use reconcile::{ReconcileJob, ReconcileOptions, ReconcileSummary, digest, serve};
pub use run::{
    DatedPath, Project, ProjectDimension, ProjectHistory, ProjectSource, RunOptions, Step, StepOutcome, run,
};
pub use verify::{VerifyOptions, VerifySummary, verify};

use hashdiff_store::table::retrying;
