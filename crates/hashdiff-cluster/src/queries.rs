//! Sessions whose queries run on the cluster.
//!
//! A query is planned here. If it reads files, its whole plan is then sent away, or else it is refused.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::*;
use datafusion::prelude::SessionContext;
use futures::{TryFutureExt, TryStreamExt};
use hashdiff::exec::RemoteScan;
use hashdiff::to_engine;
use hashdiff_core::cluster::not_distributed;
use hashdiff_core::side::SideRef;

use crate::job::{self, Job};
use crate::marks::RememberMarks;
use crate::stages::{Scan, Stage, StageExec, slices};
use crate::{Cluster, SchedulerUrl, workarounds};

impl Cluster {
    /// A session like `local`, with its tables and functions, whose diffs, loads and queries run on this cluster.
    pub fn session(&self, local: SessionContext) -> SessionContext {
        let (state, cluster) = (local.state(), self.clone());
        let rules = ballista_core::optimizer::with_ballista_optimizer_rules(state.optimizers());
        let mut builder = SessionStateBuilder::new_from_existing(state);
        let config = job::for_cluster(builder.config().take().unwrap_or_default())
            .with_target_partitions(self.partitions(0))
            .with_extension(Arc::new(RemoteScan(Box::new(move |side, columns| scan(&cluster, side, columns)))))
            .with_extension(Arc::new(self.resources()));
        let builder = builder
            .with_config(config)
            .with_optimizer_rules(rules)
            .with_physical_optimizer_rule(Arc::new(SendAway(self.scheduler.clone())));
        let ctx = SessionContext::new_with_state(builder.build());
        hashdiff::register(&ctx);
        ctx.add_analyzer_rule(Arc::new(RememberMarks));
        ctx
    }
}

fn scan(cluster: &Cluster, side: &SideRef, columns: &[usize]) -> hashdiff_core::Result<Arc<dyn ExecutionPlan>> {
    let scan = Scan { schema: Arc::new(side.schema().project(columns)?), columns: columns.to_vec() };
    let slices = slices::divide(side, 0, side.rows().div_ceil(cluster.partitions(side.rows()) as u64))?;
    Ok(StageExec::plan(Stage::Scan(scan), vec![slices::leaf(&slices)?]))
}

/// Puts a finished plan that reads files behind a [`ClusterExec`].
#[derive(Debug)]
struct SendAway(SchedulerUrl);

impl PhysicalOptimizerRule for SendAway {
    fn name(&self) -> &str {
        "hashdiff_send_away"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        self.send_away(plan)
    }
}

impl SendAway {
    fn send_away(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        if !plan.exists(|node| Ok(reads_files(node)))? {
            return Ok(plan);
        }
        // A task may run twice, so only the client writes a statement's output.
        if plan.is::<DataSinkExec>() || plan.is::<AnalyzeExec>() {
            return Ok(plan.map_children(|input| self.send_away(input).map(Transformed::yes))?.data);
        }
        let plan = workarounds::apply(plan)?;
        if job::encode(plan.clone()).is_err() {
            let work = format!("a query that reads files and has a {}", culprit(&plan).name());
            return Err(to_engine(not_distributed(work)));
        }
        let properties = PlanProperties::new(
            EquivalenceProperties::new(plan.schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Ok(Arc::new(ClusterExec { scheduler: self.0.clone(), plan, properties: Arc::new(properties) }))
    }
}

fn reads_files(node: &Arc<dyn ExecutionPlan>) -> bool {
    let source = node.downcast_ref::<DataSourceExec>().map(DataSourceExec::data_source);
    node.is::<StageExec>() || source.is_some_and(|source| source.is::<FileScanConfig>())
}

/// The node that keeps a plan from being encoded.
fn culprit(plan: &Arc<dyn ExecutionPlan>) -> &Arc<dyn ExecutionPlan> {
    plan.children().into_iter().find(|input| job::encode(Arc::clone(input)).is_err()).map_or(plan, culprit)
}

/// The results of a plan that runs on the cluster.
#[derive(Debug)]
struct ClusterExec {
    scheduler: SchedulerUrl,
    plan: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = displayable(self.plan.as_ref()).indent(false).to_string();
        write!(f, "ClusterExec: scheduler={}", self.scheduler)?;
        plan.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (scheduler, plan) = (self.scheduler.clone(), self.plan.clone());
        let results = async move { Job::submit(&scheduler, plan, context.session_config()).await?.results().await };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), results.try_flatten_stream().map_err(to_engine))))
    }
}
