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
use hashdiff_core::{Resources, Result, Time};
use serde::Serialize;

use super::records::{self, COUNTS};
use super::routine::{Call, Routine};
use super::tables::{HISTORY, SOURCE};
use crate::exec::{blocking, resources_of};
use crate::functions::Manual;
use crate::jobs::{self, IntegrateOptions, LoadOptions, VerifyOptions, VerifySummary};
use crate::{CompactOptions, EraseOptions, LoadId, SiteOptions, from_engine, to_engine};

const TABLE: (&str, &str) = ("table", "The folder or URL of a history or dimension.");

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
    Routine {
        name: "undo",
        positional: 1,
        plan: undo,
        manual: Manual {
            syntax: "CALL undo(history, load => id)",
            description: "Removes a load as though it had never run.",
            arguments: &[HISTORY, ("load", "The load's id, as loads() gives it.")],
            example: "CALL undo('warehouse/customers', load => 2);",
        },
    },
    Routine {
        name: "verify",
        positional: 1,
        plan: verify,
        manual: Manual {
            syntax: "CALL verify(table [, against => 'source', ...])",
            description: "Checks a table's files, checksums and invariants, and says in one row if it is sound.",
            arguments: &[TABLE, ("against", "A source that the live rows must equal, value by value.")],
            example: "CALL verify('warehouse/customers', against => 'tuesday.csv');",
        },
    },
    Routine {
        name: "compact",
        positional: 1,
        plan: compact,
        manual: Manual {
            syntax: "CALL compact(table [, retain => age] [, dry_run => true])",
            description: "Merges a table's small files and removes unreferenced ones.",
            arguments: &[TABLE, ("retain", "Keeps the files of every version that was current within this time.")],
            example: "CALL compact('warehouse/customers', retain => '2d');",
        },
    },
    Routine {
        name: "erase",
        positional: 1,
        plan: erase,
        manual: Manual {
            syntax: "CALL erase(history, where => condition [, dry_run => true])",
            description: "Removes keys for good, from a history and its dimensions. It does not ask first.",
            arguments: &[HISTORY, ("where", "Picks each key that has a version of which this is true.")],
            example: "CALL erase('warehouse/customers', where => 'id IN (1042, 7731)', dry_run => true);",
        },
    },
    Routine {
        name: "digest",
        positional: 1,
        plan: digest,
        manual: Manual {
            syntax: "CALL digest(source, output => file [, option => setting, ...])",
            description: "Writes a small file that stands in for a source in hashdiff reconcile.",
            arguments: &[("source", "A path or URL."), ("option", "Any of hashdiff digest's, such as key or where.")],
            example: "CALL digest('lake/orders', key => 'id', output => 'orders.digest');",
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

#[derive(clap::Args)]
struct UndoOptions {
    #[arg(long)]
    load: u64,
}

fn undo(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (UndoOptions { load }, history) = (call.options()?, call.text(0)?);
    let schema =
        records::schema(&[(&["load_id", "removed", "added"], DataType::Int64), (&["repeated"], DataType::Boolean)]);
    deferred_job(call, schema, move |resources| jobs::undo(&history, LoadId(load), resources))
}

fn verify(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (options, table): (VerifyOptions, _) = (call.options()?, call.text(0)?);
    let findings = records::list_of(&[
        (&["check", "message"], DataType::Utf8),
        (&["count"], DataType::Int64),
        (&["examples"], records::texts()),
    ]);
    let schema = records::schema(&[
        (&["sound"], DataType::Boolean),
        (&["rows", "files"], DataType::Int64),
        (&["findings"], findings),
        (&["notes"], records::texts()),
    ]);
    deferred_job(call, schema, move |resources| jobs::verify(&table, &options, resources).map(VerifySummary::from))
}

fn compact(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (options, table): (CompactOptions, _) = (call.options()?, call.text(0)?);
    let schema = records::schema(&[
        (&["rewritten_files", "removed_files", "removed_bytes"], DataType::Int64),
        (&["dry_run"], DataType::Boolean),
    ]);
    deferred_job(call, schema, move |resources| jobs::compact(&table, &options, resources))
}

fn erase(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (options, history): (EraseOptions, _) = (call.options()?, call.text(0)?);
    let schema = records::schema(&[
        (&["keys"], DataType::Int64),
        (&["examples"], records::texts()),
        (&["tables"], records::list_of(&[(&["table"], DataType::Utf8), (&["rows"], DataType::Int64)])),
        (&["removed_files"], DataType::Int64),
        (&["notes"], records::texts()),
        (&["dry_run"], DataType::Boolean),
    ]);
    deferred_job(call, schema, move |resources| jobs::erase(&history, &options, resources))
}

#[derive(clap::Args)]
struct DigestOptions {
    #[arg(long)]
    output: String,
    #[command(flatten)]
    sites: SiteOptions,
}

fn digest(call: &mut Call) -> Result<LogicalPlanBuilder> {
    let (DigestOptions { output, sites }, source) = (call.options()?, call.text(0)?);
    let schema = records::schema(&[(&["rows", "bytes"], DataType::Int64)]);
    deferred_job(call, schema, move |resources| jobs::digest(&source, &output, &sites, resources))
}

/// Like [`deferred`], for a job that blocks.
fn deferred_job<Summary: Serialize + Send + 'static>(
    call: &Call,
    schema: SchemaRef,
    job: impl FnOnce(&Resources) -> Result<Summary> + Clone + Send + Sync + 'static,
) -> Result<LogicalPlanBuilder> {
    deferred(call, schema, |ctx| async move { blocking(&resources_of(&ctx.task_ctx()), job).await })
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
