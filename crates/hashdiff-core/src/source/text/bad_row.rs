//! Malformed rows.

use crate::{Error, plural};

/// A row that cannot be split into its cells.
pub(in crate::source) struct BadRow {
    pub line: u64,
    pub error: Error,
    pub text: String,
    /// The cells of its key, if they can be told.
    pub key: Option<Vec<String>>,
}

/// The refusal of a bad row when `allowed` have been set aside already.
pub(in crate::source) fn too_many(error: Error, allowed: usize) -> Error {
    let hint = error.hint().unwrap_or_default();
    let hint = match allowed {
        0 => format!("{hint}; --max-rejects N --rejects FILE sets a few bad rows aside"),
        _ => format!("{hint}; --max-rejects allows only {}", plural(allowed as u64, "bad row")),
    };
    error.with_hint(hint)
}
