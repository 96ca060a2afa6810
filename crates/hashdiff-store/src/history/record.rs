//! What a history remembers of each load.

use std::fmt;

use hashdiff_core::Time;
use hashdiff_core::diff::Counts;
use serde::{Deserialize, Serialize};

/// A load's number in its history, from 1. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LoadId(pub u64);

impl fmt::Display for LoadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a source says about the keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Every live row: an absent key is deleted
    #[default]
    Snapshot,
    /// Some rows: absent keys stay
    Partial,
    /// Inserts, updates and deletes, told apart by a change column
    Changes,
    /// An existing SCD2 table, with all its versions
    Scd2,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Snapshot => "snapshot",
            Self::Partial => "partial",
            Self::Changes => "changes",
            Self::Scd2 => "scd2",
        })
    }
}

/// Whether a load still counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It does.
    Standing,
    /// `undo` took it back.
    Undone,
    /// A load with `--replace` took its place.
    Replaced,
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Standing => "standing",
            Self::Undone => "undone",
            Self::Replaced => "replaced",
        })
    }
}

/// One load. Its `as_of`, `mode` and `scope` identify it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LoadRecord {
    /// Its number, which its rows have as `_load_id`.
    #[serde(rename = "load_id")]
    pub id: LoadId,
    /// Its `--as-of`, which a source that carries its own times need not have.
    pub as_of: Option<Time>,
    /// Its `--mode`.
    pub mode: Mode,
    /// Its `--where`.
    #[serde(rename = "where")]
    pub scope: Option<String>,
    /// Whether it still counts.
    pub fate: Fate,
    /// What it changed when it ran.
    pub counts: Counts,
    /// The latest time that it speaks of, unless it had no rows and no `--as-of`.
    pub latest: Option<Time>,
    /// Its source, without any password.
    pub source: String,
    /// The id of the landed change set that stood for its snapshot, if one did.
    pub landing: Option<String>,
    /// When it ran.
    pub loaded_at: Time,
}
