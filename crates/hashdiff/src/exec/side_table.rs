//! Any side as a table.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use hashdiff_core::side::SideRef;

use crate::{from_engine, to_engine};

const QUEUED_BATCHES: usize = 2;

/// A side as a table, whose parts are scanned in parallel, for only the columns and rows that a query needs.
#[derive(Clone, Debug)]
pub struct SideTable(pub SideRef);

#[async_trait]
impl TableProvider for SideTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let needs_more_than_the_row = |part: &Expr| {
            use Expr::*;
            Ok(matches!(
                part,
                ScalarSubquery(_) | InSubquery(_) | Exists(_) | SetComparison(_) | OuterReferenceColumn(..)
            ))
        };
        let support = |filter: &&Expr| match filter.exists(needs_more_than_the_row)? {
            false if filter.any_column_refs() => Ok(TableProviderFilterPushDown::Exact),
            _ => Ok(TableProviderFilterPushDown::Unsupported),
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| self.0.all_columns());
        let schema = Arc::new(self.0.schema().project(&columns)?);
        let condition = conjunction(unnormalize_cols(filters.iter().cloned()));
        let condition = condition.map(|condition| Condition::new(condition, &self.0, state)).transpose()?;
        let count = state.config().target_partitions().min(self.0.parts().len()).max(1);
        let partition = |first| {
            let parts = (first..self.0.parts().len()).step_by(count).collect();
            Arc::new(Partition {
                side: self.0.clone(),
                parts,
                columns: columns.clone(),
                condition: condition.clone(),
                schema: schema.clone(),
            }) as Arc<dyn PartitionStream>
        };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema.clone(),
            (0..count).map(partition).collect(),
            None,
            [],
            false,
            limit,
        )?))
    }
}

#[derive(Clone, Debug)]
struct Partition {
    side: SideRef,
    parts: Vec<usize>,
    columns: Vec<usize>,
    condition: Option<Condition>,
    schema: SchemaRef,
}

/// A filter. Its own columns are read first, so that the others are read only where it holds.
#[derive(Clone, Debug)]
struct Condition {
    columns: Vec<usize>,
    schema: SchemaRef,
    holds: Arc<dyn PhysicalExpr>,
}

impl Condition {
    fn new(condition: Expr, side: &SideRef, state: &dyn Session) -> Result<Self> {
        let columns = condition.column_refs().into_iter().map(|column| side.schema().index_of(&column.name));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let schema = Arc::new(side.schema().project(&columns)?);
        let holds = state.create_physical_expr(condition, &schema.clone().try_into()?)?;
        Ok(Self { columns, schema, holds })
    }

    fn select(&self, side: &SideRef, part: usize) -> hashdiff_core::Result<BooleanBuffer> {
        let mut selected = BooleanBufferBuilder::new(side.parts().rows_in(part));
        for rows in side.scan(part, &self.columns, None)? {
            let batch = rows?.to_batch(&self.schema)?;
            selected.append_buffer(&rows_where(&self.holds, &batch).map_err(from_engine)?);
        }
        Ok(selected.finish())
    }
}

/// The rows for which a condition is true, and neither false nor NULL.
pub(crate) fn rows_where(condition: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let verdicts = condition.evaluate(batch)?.cast_to(&DataType::Boolean, None)?.into_array(batch.num_rows())?;
    let (holds, known) = verdicts.as_boolean().clone().into_parts();
    Ok(known.map_or(holds.clone(), |known| &holds & known.inner()))
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(self.schema.clone(), QUEUED_BATCHES);
        let (sender, Self { side, parts, columns, condition, schema }) = (stream.tx(), self.clone());
        let send_all = move || {
            for part in parts {
                let selection = condition.as_ref().map(|condition| condition.select(&side, part)).transpose()?;
                if sender.is_closed() {
                    return Ok(());
                }
                if selection.as_ref().is_some_and(|selected| selected.count_set_bits() == 0) {
                    continue;
                }
                let selection = selection.filter(|selected| selected.count_set_bits() < selected.len());
                for rows in side.scan(part, &columns, selection.as_ref())? {
                    if sender.blocking_send(Ok(rows?.to_batch(&schema)?)).is_err() {
                        return Ok(());
                    }
                }
            }
            side.check_unchanged()
        };
        stream.spawn_blocking(move || send_all().map_err(to_engine));
        stream.build()
    }
}
