//! Any side as a table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use hashdiff_core::side::SideRef;

use super::RemoteScan;
use super::condition::Condition;
use crate::to_engine;

const QUEUED_BATCHES: usize = 2;

/// A side as a table, whose parts are scanned in parallel, for only the columns and rows that a query needs.
#[derive(Clone, Debug)]
pub(crate) struct SideTable(pub(crate) SideRef);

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
        let condition = Condition::of(filters, self.0.schema(), state)?;
        if let Some(remote) = state.config().get_extension::<RemoteScan>() {
            return remote.filtered(&self.0, &columns, condition);
        }
        let every_part = || (0..self.0.parts().len()).collect();
        let parts: Vec<usize> = condition.as_ref().map_or_else(every_part, |it| it.possible_parts(&self.0));
        let count = state.config().target_partitions().min(parts.len()).max(1);
        let partition = |first| {
            let parts = parts.iter().copied().skip(first).step_by(count).collect();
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
