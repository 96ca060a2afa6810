//! The diff operator.
//!
//! ```text
//! spool any queries ──▶ match on the worker threads ──▶ bounded channel ──▶ output stream
//! ```

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::*;
use hashdiff_core::diff::Outcome;
use hashdiff_core::{Error, ErrorKind, Resources};

use super::{blocking, resources_of, spool};
use crate::jobs::{DiffJob, DiffOptions, OpenSource};
use crate::to_engine;

/// Batches that may wait for the consumer before the workers do.
const QUEUED_BATCHES: usize = 32;

/// All of a diff but the plans of its queries.
#[derive(Debug)]
pub(super) struct Planned {
    /// Each side, which for a query has no rows yet.
    pub(super) sources: [OpenSource; 2],
    pub(super) is_query: [bool; 2],
    pub(super) options: DiffOptions,
    pub(super) job: DiffJob,
}

/// The full-outer-join delta operator. It uses all of the session's threads, accounts to its memory pool and
/// spills when that runs out. Its stream may end in a refusal, which voids the batches before it, and dropping
/// the stream stops it.
#[derive(Debug)]
pub struct DiffExec {
    planned: Arc<Planned>,
    /// The plans of the sides that are queries.
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    projection: Vec<usize>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl DiffExec {
    pub(super) fn new(
        planned: Arc<Planned>,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
        projection: Vec<usize>,
    ) -> Result<Self> {
        let schema = Arc::new(planned.job.schema().project(&projection)?);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Ok(Self {
            planned,
            inputs,
            projection,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }
}

/// The job, with the rows of its queries.
async fn with_rows(
    planned: Arc<Planned>,
    inputs: Vec<Vec<SendableRecordBatchStream>>,
    resources: &Resources,
) -> hashdiff_core::Result<DiffJob> {
    if inputs.is_empty() {
        return Ok(planned.job.clone());
    }
    let mut sources = planned.sources.clone();
    let queries = sources.iter_mut().zip(planned.is_query).filter_map(|(source, is_query)| is_query.then_some(source));
    for (source, partitions) in queries.collect::<Vec<_>>().into_iter().zip(inputs) {
        source.side = spool(source.side.name(), source.side.schema().clone(), partitions, resources).await?;
    }
    blocking(resources, move |resources| DiffJob::new(&sources[0], &sources[1], &planned.options, resources)).await
}

fn record(metrics: &ExecutionPlanMetricsSet, outcome: &Outcome) {
    let Outcome { counts, skipped_rows, spilled_bytes, .. } = outcome;
    let figures = [
        ("inserted", counts.inserted),
        ("updated", counts.updated),
        ("deleted", counts.deleted),
        ("unchanged", counts.unchanged),
        ("skipped_rows", *skipped_rows),
    ];
    for (name, figure) in figures {
        MetricBuilder::new(metrics).counter(name, 0).add(figure as usize);
    }
    MetricBuilder::new(metrics).spilled_bytes(0).add(*spilled_bytes as usize);
}

impl DisplayAs for DiffExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Planned { sources: [old, new], options, .. }, is_tree) =
            (&*self.planned, format == DisplayFormatType::TreeRender);
        let key = options.key_names([old]).join(", ");
        let (name, separator) = if is_tree { ("", "\n") } else { ("DiffExec: ", ", ") };
        write!(f, "{name}old={old:?}{separator}new={new:?}{separator}key=[{key}]")
    }
}

impl ExecutionPlan for DiffExec {
    fn name(&self) -> &str {
        "DiffExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.planned.clone(), inputs, self.projection.clone())?))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let inputs = self
            .inputs
            .iter()
            .map(|input| execute_stream_partitioned(input.clone(), context.clone()))
            .collect::<Result<_>>()?;
        let (planned, projection, metrics) = (self.planned.clone(), self.projection.clone(), self.metrics.clone());
        let mut stream = RecordBatchReceiverStream::builder(self.schema(), QUEUED_BATCHES);
        let (sender, resources) = (stream.tx(), resources_of(&context));
        stream.spawn(async move {
            let job = with_rows(planned, inputs, &resources).await.map_err(to_engine)?;
            let run = move |resources: &Resources| {
                let baseline = BaselineMetrics::new(&metrics, 0);
                let _timer = baseline.elapsed_compute().timer();
                let outcome = job.run(resources, |batch| {
                    baseline.record_output(batch.num_rows());
                    let sent = sender.blocking_send(Ok(batch.project(&projection)?));
                    sent.map_err(|_| Error::new(ErrorKind::Cancelled, "nothing reads the changes any more"))
                })?;
                record(&metrics, &outcome);
                Ok(())
            };
            blocking(&resources, run).await.map_err(to_engine)
        });
        Ok(stream.build())
    }
}
