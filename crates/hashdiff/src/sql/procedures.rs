//! What `CALL` runs. A procedure acts when its plan is executed, so `EXPLAIN` writes nothing.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::SessionContext;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use hashdiff_core::{Result, Time};
use serde::Serialize;

use super::planner::{Call, Routine};
use super::records::{self, COUNTS};
use super::tables::SOURCE;
use crate::functions::Manual;
use crate::{IntegrateOptions, LoadOptions, from_engine, to_engine};

pub(super) const PROCEDURES: &[Routine] = &[
    Routine {
        name: "load",
        positional: 1,
        plan: load,
        manual: Manual {
            syntax: "CALL load(source, into => history, as_of => time [, option => setting, ...])",
            description: "Adds a source's changes to a history, and gives one row of counts.",
            arguments: &[("source", SOURCE), ("option", "Any of hashdiff load's, such as key, mode or max_deletes.")],
            example: "CALL load('tuesday.csv', into => 'warehouse/customers', key => 'id', as_of => '2026-01-02');",
        },
    },
    Routine {
        name: "integrate",
        positional: 1,
        plan: integrate,
        manual: Manual {
            syntax: "CALL integrate(history, into => dimension [, option => setting, ...])",
            description: "Brings a dimension up to date, and gives one row of counts.",
            arguments: &[
                ("history", "A history's folder or URL, or a change set: a 'path', a table or a (subquery)."),
                ("option", "Any of hashdiff integrate's, such as scd1, deletes or output."),
            ],
            example: "CALL integrate('warehouse/customers', into => 'warehouse/dim_customer', scd1 => ['phone']);",
        },
    },
];

/// A job's options, and the table that it writes.
#[derive(clap::Args)]
struct Targeted<T: clap::Args> {
    #[arg(long)]
    into: String,
    #[command(flatten)]
    options: T,
}

fn load(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (Targeted::<LoadOptions> { into, options }, source) = (call.options()?, call.source(0)?);
    let schema = records::schema(&[
        (&["load_id"], DataType::Int64),
        (&["status"], DataType::Utf8),
        (&["as_of"], Time::data_type()),
        (COUNTS, DataType::Int64),
        (&["rejected"], DataType::Int64),
        (&["redefined", "dry_run"], DataType::Boolean),
    ]);
    deferred(call, schema, |ctx| async move { crate::load(&ctx, source, &into, options).await })
}

fn integrate(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (Targeted::<IntegrateOptions> { into, options }, source) = (call.options()?, call.source(0)?);
    let schema = records::schema(&[
        (&["status"], DataType::Utf8),
        (&["opened", "closed", "amended", "retracted"], DataType::Int64),
        (&["restated_from"], Time::data_type()),
        (&["redefined", "dry_run"], DataType::Boolean),
    ]);
    deferred(call, schema, |ctx| async move { crate::integrate(&ctx, source, &into, options).await })
}

/// A plan that runs `job` each time that it is executed, and gives its summary as one row.
fn deferred<Job: Future<Output = Result<impl Serialize>> + Send + 'static>(
    call: &Call,
    schema: SchemaRef,
    job: impl FnOnce(SessionContext) -> Job + Clone + Send + Sync + 'static,
) -> Result<LogicalPlanBuilder> {
    let (ctx, columns) = (SessionContext::new_with_state(call.state.clone()), schema.clone());
    let start = Box::new(move || {
        let columns = columns.clone();
        job.clone()(ctx.clone()).map(move |summary| records::batch(&columns, &[summary?])).boxed()
    });
    call.scan(StreamingTable::try_new(schema.clone(), vec![Arc::new(Deferred { schema, start })]).map_err(from_engine)?)
}

struct Deferred {
    schema: SchemaRef,
    start: Box<dyn Fn() -> BoxFuture<'static, Result<RecordBatch>> + Send + Sync>,
}

impl std::fmt::Debug for Deferred {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Deferred")
    }
}

impl PartitionStream for Deferred {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), (self.start)().map_err(to_engine).into_stream()))
    }
}
