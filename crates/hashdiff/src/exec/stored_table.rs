//! A history or a dimension as a table, in which a query that names keys reads only their rows.

use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::utils::{Guarantee, LiteralGuarantee};
use datafusion::physical_plan::ExecutionPlan;
use hashdiff_core::Resources;
use hashdiff_core::side::{Rows, SideRef, joined};
use hashdiff_store::view::View;

use super::condition::Condition;
use super::{SideTable, blocking, resources_of};
use crate::to_engine;

/// Lists of values for the columns of a key stand for every combination, so they are looked up only up to this many.
const MOST_KEYS: usize = 1 << 20;

/// A view, which is worked out when it is scanned.
pub(crate) struct StoredTable {
    view: Arc<View>,
    /// The view without its rows.
    empty: SideTable,
}

impl StoredTable {
    /// This blocks.
    pub(crate) fn new(view: View) -> hashdiff_core::Result<Self> {
        Ok(Self { empty: SideTable(view.rows_of(&Rows::new(Vec::new(), 0))?), view: Arc::new(view) })
    }

    /// The keys outside which `filters` cannot hold, if they list values for each of the key's columns.
    fn named_keys(&self, filters: &[Expr], state: &dyn Session) -> Result<Option<Rows>> {
        let schema = self.schema();
        let Some(condition) = Condition::of(filters, &schema, state)? else { return Ok(None) };
        let guarantees = LiteralGuarantee::analyze(&condition.holds);
        let listed = |name: &String| {
            let data_type = schema.field_with_name(name).ok()?.data_type();
            let is_usable = |found: &&LiteralGuarantee| {
                (&found.column.name, found.guarantee) == (name, Guarantee::In)
                    && !found.literals.is_empty()
                    && found.literals.iter().all(|value| value.data_type() == *data_type && !data_type.is_nested())
            };
            guarantees.iter().filter(is_usable).min_by_key(|found| found.literals.len())
        };
        let Some(lists) = self.view.key_names().iter().map(listed).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let count = lists.iter().fold(1_usize, |count, list| count.saturating_mul(list.literals.len()));
        if count > MOST_KEYS {
            return Ok(None);
        }
        let (mut columns, mut stride) = (Vec::new(), 1);
        for list in lists {
            let values = ScalarValue::iter_to_array(list.literals.iter().cloned())?;
            let places = UInt32Array::from_iter_values((0..count).map(|key| (key / stride % values.len()) as u32));
            columns.push(arrow::compute::take(&values, &places, None)?);
            stride *= values.len();
        }
        Ok(Some(Rows::new(columns, count)))
    }

    /// Those of `filters` that hold of all of a key's rows or of none, if the view has use for them.
    fn key_condition(&self, filters: &[Expr], state: &dyn Session) -> Result<Option<Condition>> {
        let columns = self.view.narrowing_columns();
        let is_on_key = |filter: &&Expr| {
            !filter.is_volatile() && filter.column_refs().iter().all(|column| columns.contains(&column.name))
        };
        Condition::of(&filters.iter().filter(is_on_key).cloned().collect::<Vec<_>>(), &self.schema(), state)
    }
}

fn select(condition: &Condition, rows: &SideRef, resources: &Resources) -> hashdiff_core::Result<BooleanBuffer> {
    let possible = condition.possible_parts(rows);
    let parts = rows.each_part("searching", resources, |part| match possible.binary_search(&part) {
        Ok(_) => condition.select(rows, part),
        Err(_) => Ok(BooleanBuffer::new_unset(rows.parts().rows_in(part))),
    })?;
    Ok(joined(&parts))
}

impl std::fmt::Debug for StoredTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.empty.fmt(f)
    }
}

#[async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        self.empty.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        self.empty.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (keys, view) = (self.named_keys(filters, state)?, self.view.clone());
        let condition = self.key_condition(filters, state)?;
        let read = move |resources: &Resources| match (keys, condition) {
            _ if resources.cluster().is_some() => view.rows(),
            (Some(keys), _) => view.rows_of(&keys),
            // It may fail on a stored row that the view does not show.
            (_, Some(condition)) => {
                view.rows_where(|rows| select(&condition, rows, resources)).or_else(|_| view.rows())
            }
            _ => view.rows(),
        };
        let side = blocking(&resources_of(&state.task_ctx()), read).await.map_err(to_engine)?;
        SideTable(side).scan(state, projection, filters, limit).await
    }
}
