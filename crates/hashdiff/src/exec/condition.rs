//! A query's filter on a side.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_expr::expressions::{CastExpr, TryCastExpr};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::PhysicalExpr;
use hashdiff_core::side::SideRef;

use crate::from_engine;
use crate::jobs::rows_where;

/// A filter. Its own columns are read first, so that the others are read only where it holds.
#[derive(Clone, Debug)]
pub(super) struct Condition {
    schema: SchemaRef,
    pub(super) holds: Arc<dyn PhysicalExpr>,
}

impl Condition {
    /// All of `filters` together, if there are any, on columns of `schema`.
    pub(super) fn of(filters: &[Expr], schema: &Schema, state: &dyn Session) -> Result<Option<Self>> {
        let Some(condition) = conjunction(unnormalize_cols(filters.iter().cloned())) else { return Ok(None) };
        let columns = condition.column_refs().into_iter().map(|column| schema.index_of(&column.name));
        let schema = Arc::new(schema.project(&columns.collect::<Result<Vec<_>, _>>()?)?);
        let holds = state.create_physical_expr(condition, &schema.clone().try_into()?)?;
        Ok(Some(Self { schema, holds }))
    }

    /// The parts that their bounds do not rule out.
    pub(super) fn possible_parts(&self, side: &SideRef) -> Vec<usize> {
        // DataFusion would cast the bounds, though a cast to a flag or a time of day does not keep their order.
        let may_reorder = |part: &Arc<dyn PhysicalExpr>| {
            let is_cast = part.downcast_ref::<CastExpr>().is_some() || part.downcast_ref::<TryCastExpr>().is_some();
            Ok(is_cast && !part.data_type(&self.schema)?.is_numeric())
        };
        if self.holds.exists(may_reorder).unwrap_or(true) {
            return (0..side.parts().len()).collect();
        }
        let test = PruningPredicateBuilder::new().with_file_schema(self.schema.clone()).try_build(self.holds.clone());
        // A cast in the condition may fail on a bound that is no row's value.
        let verdicts = test.and_then(|test| test.prune(&Bounds(side))).unwrap_or_default();
        (0..side.parts().len()).filter(|&part| verdicts.get(part) != Some(&false)).collect()
    }

    /// Where a side has the columns that it reads.
    pub(super) fn columns_in(&self, side: &SideRef) -> Result<Vec<usize>, arrow::error::ArrowError> {
        self.schema.fields().iter().map(|field| side.schema().index_of(field.name())).collect()
    }

    /// A bit for each row of a part.
    pub(super) fn select(&self, side: &SideRef, part: usize) -> hashdiff_core::Result<BooleanBuffer> {
        let mut selected = BooleanBufferBuilder::new(side.parts().rows_in(part));
        for rows in side.scan(part, &self.columns_in(side)?, None)? {
            let batch = rows?.to_batch(&self.schema)?;
            selected.append_buffer(&rows_where(&self.holds, &batch).map_err(from_engine)?);
        }
        Ok(selected.finish())
    }
}

/// The bounds of each of a side's parts.
struct Bounds<'a>(&'a SideRef);

impl Bounds<'_> {
    fn at_end(&self, column: &Column, end: usize) -> Option<ArrayRef> {
        let (column, field) = self.0.schema().fields().find(&column.name)?;
        let known: Vec<_> = (0..self.num_containers()).map(|part| self.0.bounds(part, column)).collect();
        known.iter().find(|bounds| bounds.is_some())?;
        let unknown = new_null_array(field.data_type(), 2);
        let cells: Vec<_> = known.iter().map(|bounds| bounds.as_ref().unwrap_or(&unknown).slice(end, 1)).collect();
        arrow::compute::concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).ok()
    }
}

impl PruningStatistics for Bounds<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.at_end(column, 0)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.at_end(column, 1)
    }

    fn num_containers(&self) -> usize {
        self.0.parts().len()
    }

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        None
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        None
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
