//! Any side as a table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use hashdiff_core::side::SideRef;

use crate::to_engine;

const QUEUED_BATCHES: usize = 2;

/// A side as a table, whose parts are scanned in parallel.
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

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| self.0.all_columns());
        let schema = Arc::new(self.0.schema().project(&columns)?);
        let count = state.config().target_partitions().min(self.0.parts().len()).max(1);
        let partition = |first| {
            let parts = (first..self.0.parts().len()).step_by(count).collect();
            Arc::new(Partition { side: self.0.clone(), parts, columns: columns.clone(), schema: schema.clone() })
                as Arc<dyn PartitionStream>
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
    schema: SchemaRef,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(self.schema.clone(), QUEUED_BATCHES);
        let (sender, Self { side, parts, columns, schema }) = (stream.tx(), self.clone());
        let send_all = move || {
            for part in parts {
                for rows in side.scan(part, &columns, None)? {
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
