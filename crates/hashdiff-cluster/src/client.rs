//! Finding a cluster, and making sure that it can be used.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::Schema;
use hashdiff_core::{Error, ErrorKind, Resources, Result};

use crate::job::{self, Job};
use crate::scheduler_url::SchedulerUrl;
use crate::stages::{Scan, Stage, StageExec, slices};

/// The scheduler keeps track of a block for each pair of tasks in successive stages.
const MAX_PARTITIONS: usize = 512;
/// Smaller blocks cost more to keep track of than to read.
const BLOCK_ROWS: u64 = 20_000;
const PARTITIONS_PER_EXECUTOR: usize = 4;

/// Checks that there is a scheduler of our version, by giving it a job that does nothing. Gives the number of its
/// executors.
pub(crate) async fn greet(scheduler: &SchedulerUrl) -> Result<usize> {
    let executors = scheduler.executors().await?;
    let nothing = Stage::Scan(Scan { columns: Vec::new(), schema: Schema::empty().into() });
    let plan = StageExec::plan(nothing, vec![slices::leaf(&[])?]);
    Job::submit(scheduler, plan, &job::config()).await?.abandon();
    Ok(executors)
}

/// A cluster that has answered.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub(crate) scheduler: SchedulerUrl,
    executors: usize,
    partitions: Option<NonZeroUsize>,
}

impl Cluster {
    /// Fails unless `url`, such as `df://127.0.0.1:50050`, is a scheduler of this version with an executor.
    pub async fn connect(url: &str) -> Result<Self> {
        let scheduler: SchedulerUrl = url.parse().map_err(|why| Error::new(ErrorKind::InvalidOption, why))?;
        match greet(&scheduler).await? {
            0 => Err(Error::new(ErrorKind::Unavailable, format!("the scheduler at {scheduler} has no executors"))
                .with_hint(format!("start one with hashdiff-cluster executor --scheduler {scheduler}"))),
            executors => Ok(Self { scheduler, executors, partitions: None }),
        }
    }

    /// Divides each stage into this many tasks. The default follows the numbers of rows and executors.
    pub fn with_partitions(self, partitions: NonZeroUsize) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    /// Resources with which the calls in [`hashdiff::jobs`] run on this cluster.
    pub fn resources(&self) -> Resources {
        Resources::default().with_cluster(Some(Arc::new(self.clone())))
    }

    /// The tasks in a stage of a job that reads `rows`.
    pub(crate) fn partitions(&self, rows: u64) -> usize {
        let usual = ((rows / BLOCK_ROWS).isqrt() as usize).max(self.executors * PARTITIONS_PER_EXECUTOR);
        self.partitions.map_or(usual.min(MAX_PARTITIONS), NonZeroUsize::get)
    }
}
