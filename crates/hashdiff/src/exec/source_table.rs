//! A path or URL as a table.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use hashdiff_core::source::ReadOptions;
use hashdiff_core::{Resources, Result, Time};
use hashdiff_store::AnyTable;
use hashdiff_store::table::kind_of;
use hashdiff_store::view::View;

use super::{SideTable, StoredTable};
use crate::jobs::{delta_log, open_found};

/// What a name stands for as a table in SQL: a source's rows, but every version of a dimension.
pub(crate) fn open_table(name: &str, resources: &Resources) -> Result<Arc<dyn TableProvider>> {
    let view = match delta_log(name, resources)? {
        Some((location, log)) if kind_of(&log).is_some() => match AnyTable::from_log(&location, log, resources)? {
            AnyTable::Dimension(dimension) => View::Dimension(dimension),
            AnyTable::History(history) => View::AsOf(*history, Time::MAX),
        },
        found => {
            return Ok(Arc::new(SideTable(open_found(name, found, &[], &ReadOptions::default(), resources)?.side)));
        }
    };
    Ok(Arc::new(StoredTable::new(view)?))
}
