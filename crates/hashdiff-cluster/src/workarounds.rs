//! Rewrites of the plans that a cluster would otherwise get wrong.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};

/// A plan with the same results, in a form that a cluster runs rightly.
pub(crate) fn apply(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let rewrites = [constants_in_memory, series_with_its_column, whole_probe_side];
    rewrites.into_iter().try_fold(plan, |plan, rewrite| Ok(plan.transform_up(rewrite)?.data))
}

/// Under a union, Ballista swaps these leaves for another kind in some of a stage's tasks. Those tasks then have
/// more metrics than the others, and the scheduler drops the rows of whichever kind ends second, without an error.
fn constants_in_memory(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    if !node.is::<PlaceholderRowExec>() && !node.is::<EmptyExec>() {
        return Ok(Transformed::no(node));
    }
    let (schema, rows) = (node.schema(), usize::from(node.is::<PlaceholderRowExec>()));
    let columns = schema.fields().iter().map(|field| new_null_array(field.data_type(), rows)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
    let partitions = vec![vec![batch]; node.output_partitioning().partition_count()];
    Ok(Transformed::yes(MemorySourceConfig::try_new_exec(&partitions, schema, None)?))
}

/// DataFusion encodes a series such as `range(3)` without its projection, so one that is only counted would make a
/// column that its schema lacks.
fn series_with_its_column(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let series = node.downcast_ref::<LazyMemoryExec>().filter(|_| node.schema().fields().is_empty());
    let Some([generator]) = series.map(|series| &series.generators()[..]) else { return Ok(Transformed::no(node)) };
    // Only a batch tells the column's type. A series that has none cannot fail.
    let fresh = generator.read().reset_state();
    let Some(first) = fresh.write().generate_next_batch()? else { return Ok(Transformed::no(node)) };
    let whole = LazyMemoryExec::try_new(first.schema(), vec![generator.clone()])?;
    Ok(Transformed::yes(Arc::new(ProjectionExec::try_new(Vec::<ProjectionExpr>::new(), Arc::new(whole))?)))
}

/// A nested-loop join that reports its left rows, matched or not, does so once it has seen all of the right side.
/// Ballista would give each task a share of that, and each would report them.
fn whole_probe_side(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    use JoinType::*;
    let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() else { return Ok(Transformed::no(node)) };
    if matches!(join.join_type(), Inner | Right | RightSemi | RightAnti | RightMark) {
        return Ok(Transformed::no(node));
    }
    // The scheduler removes a merge that nothing requires, and a limit does require one.
    let whole = GlobalLimitExec::new(Arc::new(CoalescePartitionsExec::new(join.right().clone())), 0, None);
    let inputs = vec![join.left().clone(), Arc::new(whole)];
    replace_children_if_necessary(node, inputs).map(Transformed::yes)
}
