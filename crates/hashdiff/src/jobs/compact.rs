//! `compact`.

use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::AnyTable;
use hashdiff_store::compact::{CompactOptions, CompactSummary};

use super::retrying;

/// Merges the small files of a history or dimension, and removes those that have long been unreferenced.
pub fn compact(table: &str, options: &CompactOptions, resources: &Resources) -> Result<CompactSummary> {
    let location = Location::parse(table, resources)?;
    retrying(resources, || AnyTable::open(&location, resources)?.compact(options))
}
