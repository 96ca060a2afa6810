//! The plan node of every stage.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use ballista_core::execution_plans::ShuffleReaderExec;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::*;
use futures::TryStreamExt;
use hashdiff::exec::{blocking, resources_of};
use hashdiff_core::{Error, ErrorKind, Resources, catch_panic};

use super::{Stage, Task};
use crate::failure::pack;

const QUEUED_BATCHES: usize = 4;

/// What errors call the executor, as an extension of its sessions.
pub(crate) struct ExecutorName(pub(crate) String);

/// Each partition reads the same partition of every input. It knows nothing of its own number, which Ballista changes.
#[derive(Debug)]
pub(crate) struct StageExec {
    stage: Arc<Stage>,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
}

impl StageExec {
    pub(crate) fn plan(stage: impl Into<Arc<Stage>>, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Arc<dyn ExecutionPlan> {
        let (stage, partitions) =
            (stage.into(), inputs.first().map_or(1, |input| input.output_partitioning().partition_count()));
        let properties = PlanProperties::new(
            EquivalenceProperties::new(stage.schema()),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Arc::new(Self { stage, inputs, properties: Arc::new(properties) })
    }

    pub(crate) fn stage(&self) -> &Stage {
        &self.stage
    }

    /// The size of the blocks that a partition reads, before Ballista compresses them.
    fn shuffled_bytes(&self, partition: usize) -> u64 {
        let readers = self.inputs.iter().filter_map(|input| input.downcast_ref::<ShuffleReaderExec>());
        let blocks = readers.filter_map(|reader| reader.partition.get(partition)).flatten();
        blocks.filter_map(|block| block.partition_stats.num_bytes()).sum()
    }
}

/// Says where it happened, if that may be why.
fn locate(error: Error, context: &TaskContext) -> Error {
    let name = context.session_config().get_extension::<ExecutorName>();
    let place = format!("on the executor at {}", name.as_ref().map_or("an unknown address", |name| &name.0));
    match error.kind() {
        ErrorKind::NotFound => {
            error.context(place).with_hint("every executor must see the client's files, at the same paths or URLs")
        }
        ErrorKind::Denied | ErrorKind::Unavailable | ErrorKind::SourceChanged | ErrorKind::Internal => {
            error.context(place)
        }
        _ => error,
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StageExec: {}", self.stage.name())
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        "StageExec"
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
        Ok(Self::plan(self.stage.clone(), inputs))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let inputs = self.inputs.iter().map(|input| input.execute(partition, context.clone()));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut stream = RecordBatchReceiverStream::builder(self.schema(), QUEUED_BATCHES);
        let (stage, sender, runtime) = (self.stage.clone(), stream.tx(), tokio::runtime::Handle::current());
        let (resources, shuffled_bytes) = (resources_of(&context).with_threads(1), self.shuffled_bytes(partition));
        let run = move |resources: &Resources| {
            // An input's error must come out as it went in, or Ballista would not know to make a lost block again.
            let (inputs, input_error, start) = (RefCell::new(inputs), RefCell::new(None), Instant::now());
            let stop = || Error::new(ErrorKind::Cancelled, "the task was stopped");
            let next = |input: usize| {
                runtime.block_on(inputs.borrow_mut()[input].try_next()).map_err(|error| {
                    input_error.replace(Some(error));
                    stop()
                })
            };
            let send = |batch| sender.blocking_send(Ok(batch)).map_err(|_| stop());
            let outcome = catch_panic(|| stage.run(&Task { next: &next, send: &send, resources }));
            let (name, seconds) = (stage.name(), start.elapsed().as_secs_f64());
            match &outcome {
                Ok(0) if shuffled_bytes == 0 => {}
                Ok(rows) => log::info!("{name}: {rows} rows, {shuffled_bytes} shuffled bytes read, {seconds:.3} s"),
                Err(error) => log::warn!("{name} failed: {}", error.message()),
            }
            input_error.into_inner().map_or(outcome.map(|_| Ok(())), |error| Ok(Err(error)))
        };
        stream.spawn(async move { blocking(&resources, run).await.map_err(|error| pack(&locate(error, &context)))? });
        Ok(stream.build())
    }
}
