//! The options of a load.

use std::fmt;
use std::str::FromStr;

use clap::Args;
use hashdiff_core::Time;
use hashdiff_core::definition::CompareOptions;

use crate::history::Mode;

/// A bound on a number of rows: `500`, or `20%` of the live ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// At most this many.
    Rows(u64),
    /// At most this percentage of the rows that were live.
    Percent(f64),
}

impl Bound {
    pub(super) fn allows(self, rows: u64, live: u64) -> bool {
        match self {
            Self::Rows(most) => rows <= most,
            Self::Percent(most) => most >= 100.0 || rows as f64 * 100.0 <= most * live as f64,
        }
    }
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bound = match text.trim().strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|percent| (0.0..=100.0).contains(percent)).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Rows),
        };
        bound.ok_or_else(|| format!("'{text}' is not a number of rows, or a percentage up to 100%"))
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(rows) => write!(f, "{rows}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// Checks that refuse a suspicious load before it is committed. They belong to one run.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Guards", about = None, long_about = None)]
pub struct Guards {
    /// Refuse more deletes than this [default: a snapshot may delete 10 rows, or half of the live ones]
    #[arg(long, value_name = "N|P%")]
    pub max_deletes: Option<Bound>,

    /// Refuse more updates than this
    #[arg(long, value_name = "N|P%")]
    pub max_updates: Option<Bound>,

    /// Refuse a source that does not have exactly this many rows
    #[arg(long, value_name = "N")]
    pub expect_rows: Option<u64>,
}

/// Another tool's names for the columns of an SCD2 table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// A dbt snapshot: dbt_valid_from, dbt_valid_to, dbt_scd_id, dbt_updated_at and dbt_is_deleted
    Dbt,
}

/// The columns of an existing SCD2 table.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "With --mode scd2", about = None, long_about = None)]
pub struct Scd2Columns {
    /// Use another tool's column names
    #[arg(long, value_name = "TOOL")]
    pub preset: Option<Preset>,

    /// When each version began [default: _valid_from]
    #[arg(long, value_name = "COL")]
    pub valid_from: Option<String>,

    /// When each version ended [default: _valid_to]
    #[arg(long, value_name = "COL")]
    pub valid_to: Option<String>,

    /// Whether a version stands for a deleted key [default: _is_deleted, if there is one]
    #[arg(long, value_name = "COL")]
    pub is_deleted: Option<String>,

    /// The old surrogate key, which is carried along
    #[arg(long, value_name = "COL")]
    pub surrogate_key: Option<String>,
}

/// How a source is loaded into a history.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct LoadOptions {
    /// The time at which the source was true: a date, an RFC 3339 timestamp, or now
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<Time>,

    /// What the source says about the keys
    #[arg(long, value_name = "MODE", default_value = "snapshot")]
    pub mode: Mode,

    /// Load only the rows for which this holds, and delete only among those
    #[arg(long = "where", value_name = "SQL")]
    pub scope: Option<String>,

    /// The column that orders the rows of one key; outside snapshots, a time is also each row's _as_of
    #[arg(long, value_name = "COL")]
    pub sequence_by: Option<String>,

    /// With --mode changes, the column that tells inserts, updates and deletes apart [default: _change]
    #[arg(long, value_name = "COL")]
    pub change_column: Option<String>,

    /// Take the place of the load with the same --as-of, mode and --where
    #[arg(long)]
    pub replace: bool,

    /// Let the options change the stored algorithm, normalisation or compared columns
    #[arg(long)]
    pub redefine: bool,

    /// Say what would change, and write nothing
    #[arg(long)]
    pub dry_run: bool,

    /// What is compared.
    #[command(flatten)]
    pub compare: CompareOptions,

    /// What is refused.
    #[command(flatten)]
    pub guards: Guards,

    /// The columns of an SCD2 source.
    #[command(flatten)]
    pub scd2: Scd2Columns,
}
