//! Sides that a query reads on other machines.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExecBuilder;
use hashdiff_core::side::SideRef;

use super::condition::Condition;
use crate::to_engine;

type Plan = dyn Fn(&SideRef, &[usize]) -> hashdiff_core::Result<Arc<dyn ExecutionPlan>> + Send + Sync;

/// Among a session configuration's extensions, it plans every scan of some of a side's columns.
pub struct RemoteScan(pub Box<Plan>);

impl RemoteScan {
    pub(super) fn filtered(
        &self,
        side: &SideRef,
        columns: &[usize],
        condition: Option<Condition>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(condition) = condition else { return self.0(side, columns).map_err(to_engine) };
        // The condition knows its columns by their places, so they come first.
        let mut read = condition.columns_in(side)?;
        let place_of = |column: &usize| {
            read.iter().position(|other| other == column).unwrap_or_else(|| {
                read.push(*column);
                read.len() - 1
            })
        };
        let places = columns.iter().map(place_of).collect();
        let filter = FilterExecBuilder::new(condition.holds, self.0(side, &read).map_err(to_engine)?);
        Ok(Arc::new(filter.apply_projection(Some(places))?.build()?))
    }
}
