//! The options of `integrate`.

use clap::{Args, ValueEnum};
use hashdiff_core::Time;
use hashdiff_core::definition::{CompareOptions, Names};
use serde::{Deserialize, Serialize};

use crate::load::Preset;

/// What a change to a column does to a dimension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Scd {
    /// Overwrite it in all of the key's versions
    #[value(name = "1")]
    Type1,
    /// Open a new version
    #[default]
    #[value(name = "2")]
    Type2,
    /// Overwrite it, and keep the value before in COL_previous
    #[value(name = "3")]
    Type3,
}

/// What a delete does to a dimension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Deletes {
    /// Open a version with the last values and _is_deleted
    #[default]
    Flag,
    /// Only end the open version
    Close,
}

/// Other names for the columns that a dimension adds.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Names of the added columns", about = None, long_about = None)]
pub struct NameOptions {
    /// Use another tool's names
    #[arg(long, value_name = "TOOL", hide_possible_values = true, long_help = "Use another tool's names: dbt")]
    pub preset: Option<Preset>,

    /// The surrogate key [default: _sk]
    #[arg(long, value_name = "COL")]
    pub surrogate_key: Option<String>,

    /// When a version began [default: _valid_from]
    #[arg(long, value_name = "COL")]
    pub valid_from: Option<String>,

    /// When a version ended [default: _valid_to]
    #[arg(long, value_name = "COL")]
    pub valid_to: Option<String>,

    /// Whether a version is open and not deleted [default: _is_current]
    #[arg(long, value_name = "COL")]
    pub is_current: Option<String>,

    /// Whether a version stands for a deleted key [default: _is_deleted]
    #[arg(long, value_name = "COL")]
    pub is_deleted: Option<String>,

    /// The checksum of the type 2 columns and of the deleted flag [default: _checksum]
    #[arg(long, value_name = "COL")]
    pub checksum: Option<String>,
}

/// How a dimension is kept. The first integration stores these, so later ones need not repeat them.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
#[command(mut_arg("columns", |option| option.help("Keep only these columns, the key, and those that other options name")))]
#[command(mut_arg("ignore", |option| option.help("Show these columns as they were when each version opened")))]
#[command(mut_arg("exclude", |option| option.help("Leave these columns out")))]
pub struct IntegrateOptions {
    /// The type of the columns that no other option names [default: 2]
    #[arg(long, value_name = "TYPE")]
    pub scd: Option<Scd>,

    /// Columns that are overwritten in all of a key's versions
    #[arg(long, value_name = "COLS")]
    pub scd1: Vec<Names>,

    /// Columns whose change opens a version
    #[arg(long, value_name = "COLS")]
    pub scd2: Vec<Names>,

    /// Columns that are overwritten, and keep the value before in COL_previous
    #[arg(long, value_name = "COLS")]
    pub scd3: Vec<Names>,

    /// What a delete does [default: flag]
    #[arg(long, value_name = "HOW")]
    pub deletes: Option<Deletes>,

    /// Start each key's first version at this time, such as 1900-01-01, so that earlier facts find it
    #[arg(long, value_name = "TIME")]
    pub open_start: Option<Time>,

    /// End open versions at this time, such as 9999-12-31, and not with NULL
    #[arg(long, value_name = "TIME")]
    pub open_end: Option<Time>,

    /// Let the options change the stored definition, and restate the dimension from its history
    #[arg(long)]
    pub redefine: bool,

    /// Say what would change, and leave the dimension as it is
    #[arg(long)]
    pub dry_run: bool,

    /// When a change set's changes took effect, unless it says so itself
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<Time>,

    /// The column of a change set that tells inserts, updates and deletes apart [default: _change]
    #[arg(long, value_name = "COL")]
    pub change_column: Option<String>,

    /// The names of the added columns.
    #[command(flatten)]
    pub names: NameOptions,

    /// Which columns are kept. The rest of these describe change sets; a history has its own.
    #[command(flatten)]
    pub compare: CompareOptions,
}
