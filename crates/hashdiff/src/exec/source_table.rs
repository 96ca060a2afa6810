//! A path or URL as a table.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use hashdiff_core::source::ReadOptions;
use hashdiff_core::{Resources, Result, Time};
use hashdiff_store::dimension::{Dimension, DimensionState};
use hashdiff_store::history::History;
use hashdiff_store::table::{self, State};
use hashdiff_store::view::View;

use super::{SideTable, StoredTable};
use crate::jobs::{delta_log, open_found};

/// What a name stands for as a table in SQL: a source's rows, but every version of a dimension.
pub(crate) fn open_table(name: &str, resources: &Resources) -> Result<Arc<dyn TableProvider>> {
    let view = match delta_log(name, resources)? {
        Some((location, log)) if table::kind_of(&log) == Some(DimensionState::KIND) => {
            View::Dimension(Dimension::from_log(&location, log, resources)?.into())
        }
        Some((location, log)) if table::kind_of(&log).is_some() => {
            View::AsOf(History::from_log(&location, log, resources)?, Time::MAX)
        }
        found => {
            return Ok(Arc::new(SideTable(open_found(name, found, &[], &ReadOptions::default(), resources)?.side)));
        }
    };
    Ok(Arc::new(StoredTable::new(view)?))
}
