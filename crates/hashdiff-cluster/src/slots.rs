//! Keeps the scheduler's count of each executor's free slots true.
//!
//! Ballista 55 gives a slot back only if the task that ends is still in its job's graph. It is not if the job has
//! failed or was cancelled, or if its stage was rolled back for a lost executor. Those slots are gone for good, and
//! once all are, every job hangs. So they are counted afresh whenever tasks are handed out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::{AvailableVcores, ExecutorHeartbeat};
use ballista_core::serde::scheduler::{ExecutorData, ExecutorMetadata};
use ballista_scheduler::cluster::{BoundTask, ClusterState, ClusterStateEventStream, DistributionPolicy, ExecutorSlot};
use ballista_scheduler::config::TaskDistributionPolicy;
use ballista_scheduler::state::task_manager::JobInfoCache;

type Jobs = Arc<HashMap<JobId, JobInfoCache>>;

/// Ballista's own state, but for the counting.
pub(crate) struct Recounting(pub(crate) Arc<dyn ClusterState>);

/// Given each executor's slots, sets the free ones. Only a policy may do that; this one hands out no tasks.
#[derive(Debug)]
struct Recount(HashMap<String, u32>);

#[async_trait]
impl DistributionPolicy for Recount {
    async fn bind_tasks(
        &self,
        budgets: Vec<&mut AvailableVcores>,
        jobs: Jobs,
    ) -> datafusion::error::Result<Vec<BoundTask>> {
        let mut free = self.0.clone();
        for job in jobs.values() {
            for task in job.execution_graph.read().await.running_tasks() {
                free.entry(task.executor_id).and_modify(|slots| *slots = slots.saturating_sub(1));
            }
        }
        for budget in budgets {
            budget.vcores = free.get(&budget.executor_id).copied().unwrap_or(budget.vcores);
        }
        Ok(Vec::new())
    }

    fn name(&self) -> &str {
        "recount"
    }
}

#[async_trait]
impl ClusterState for Recounting {
    async fn bind_schedulable_tasks(
        &self,
        policy: TaskDistributionPolicy,
        jobs: Jobs,
        executors: Option<HashSet<String>>,
    ) -> Result<Vec<BoundTask>> {
        let registered = self.0.registered_executor_metadata().await.into_iter();
        let slots: HashMap<_, _> = registered.map(|executor| (executor.id, executor.specification.vcores)).collect();
        // A policy is shown only the executors that seem to have a slot free.
        self.0.unbind_tasks(slots.keys().map(|executor| (executor.clone(), 1)).collect()).await?;
        let recount = TaskDistributionPolicy::Custom(Arc::new(Recount(slots)));
        self.0.bind_schedulable_tasks(recount, jobs.clone(), None).await?;
        self.0.bind_schedulable_tasks(policy, jobs, executors).await
    }

    async fn unbind_tasks(&self, _: Vec<ExecutorSlot>) -> Result<()> {
        Ok(())
    }

    async fn init(&self) -> Result<()> {
        self.0.init().await
    }

    async fn register_executor(&self, metadata: ExecutorMetadata, data: ExecutorData) -> Result<()> {
        self.0.register_executor(metadata, data).await
    }

    async fn save_executor_metadata(&self, metadata: ExecutorMetadata) -> Result<()> {
        self.0.save_executor_metadata(metadata).await
    }

    async fn get_executor_metadata(&self, executor: &str) -> Result<ExecutorMetadata> {
        self.0.get_executor_metadata(executor).await
    }

    async fn registered_executor_metadata(&self) -> Vec<ExecutorMetadata> {
        self.0.registered_executor_metadata().await
    }

    async fn save_executor_heartbeat(&self, heartbeat: ExecutorHeartbeat) -> Result<()> {
        self.0.save_executor_heartbeat(heartbeat).await
    }

    async fn remove_executor(&self, executor: &str) -> Result<()> {
        self.0.remove_executor(executor).await
    }

    fn executor_heartbeats(&self) -> HashMap<String, ExecutorHeartbeat> {
        self.0.executor_heartbeats()
    }

    fn get_executor_heartbeat(&self, executor: &str) -> Option<ExecutorHeartbeat> {
        self.0.get_executor_heartbeat(executor)
    }

    async fn cluster_state_events(&self) -> Result<ClusterStateEventStream> {
        self.0.cluster_state_events().await
    }
}
