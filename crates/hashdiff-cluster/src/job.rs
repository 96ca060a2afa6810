//! One plan on the cluster, from its submission to its last batch.
//!
//! Ballista's `execute_physical_plan` keeps the job's id to itself, so a job that nobody waits for any more would
//! run to its end, and results would stay on the executors' disks.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use ballista_core::client::BallistaClient;
use ballista_core::config as options;
use ballista_core::extension::{SessionConfigExt, SessionConfigHelperExt};
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobStatusParams, PartitionLocation,
    execute_query_failure_result::Failure, execute_query_result,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::AsExecutionPlan;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hashdiff::from_engine;
use hashdiff_core::{Error, ErrorKind, Result, storage};
use tonic::transport::{Channel, Endpoint};

use crate::codec::Codec;
use crate::failure::{self, outage};
use crate::scheduler_url::{PATIENCE, SchedulerUrl};

/// A plan lists every file, and has a compressed bit for each row of a history's files.
pub(crate) const MAX_MESSAGE_BYTES: u32 = 2047 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A scheduler that is silent for this long is given up.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_WAIT_MILLISECONDS: u64 = 500;

/// The settings of every job.
pub(crate) fn config() -> SessionConfig {
    for_cluster(SessionConfig::new())
}

pub(crate) fn for_cluster(config: SessionConfig) -> SessionConfig {
    config
        .upgrade_for_ballista()
        .with_ballista_grpc_client_max_message_size(MAX_MESSAGE_BYTES as usize)
        .set_u64(options::BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
        .set_u64(options::BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, RETRY_WAIT_MILLISECONDS)
}

pub(crate) fn encode(plan: Arc<dyn ExecutionPlan>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let encoded = PhysicalPlanNode::try_from_physical_plan(plan, &Codec::default());
    encoded.and_then(|node| node.try_encode(&mut bytes)).map_err(from_engine)?;
    Ok(bytes)
}

async fn connect(url: &SchedulerUrl) -> Result<SchedulerGrpcClient<Channel>> {
    let connect =
        async { Endpoint::new(url.http())?.connect_timeout(PATIENCE).timeout(REQUEST_TIMEOUT).connect().await };
    let client = SchedulerGrpcClient::new(connect.await.map_err(|error| url.unreachable(&error))?);
    let limit = MAX_MESSAGE_BYTES as usize;
    Ok(client.max_encoding_message_size(limit).max_decoding_message_size(limit))
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Ended,
    Abandoned,
}

/// Dropping it stops the job, or removes its results.
pub(crate) struct Job {
    url: SchedulerUrl,
    scheduler: SchedulerGrpcClient<Channel>,
    id: String,
    state: State,
}

impl Job {
    pub(crate) async fn submit(
        url: &SchedulerUrl,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<Self> {
        let plan = encode(plan)?;
        if plan.len() >= MAX_MESSAGE_BYTES as usize {
            return Err(Error::new(ErrorKind::Limit, "the job's plan is larger than 2 GiB")
                .with_hint("merge small files; for a history, run hashdiff compact"));
        }
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(plan)),
            settings: config.to_key_value_pairs(),
            session_id: uuid::Uuid::new_v4().to_string(),
            operation_id: uuid::Uuid::new_v4().to_string(),
        });
        ballista_core::version::insert_version_header(request.metadata_mut());
        let mut scheduler = connect(url).await?;
        let refusal = match scheduler.execute_query(request).await.map(|reply| reply.into_inner().result) {
            Ok(Some(execute_query_result::Result::Success(accepted))) => {
                return Ok(Self { url: url.clone(), scheduler, id: accepted.job_id, state: State::Running });
            }
            Ok(Some(execute_query_result::Result::Failure(refused))) => match refused.failure {
                Some(Failure::PlanParsingFailure(why)) => why,
                other => format!("{other:?}"),
            },
            Ok(None) => "it gave no reason".to_owned(),
            Err(status) if status.code() == tonic::Code::FailedPrecondition => status.message().to_owned(),
            Err(status) => return Err(url.unreachable(&status)),
        };
        Err(failure::unpack(&refusal).unwrap_or_else(|| {
            Error::new(ErrorKind::Unsupported, format!("the scheduler at {url} refused the job: {refusal}"))
                .with_hint("check that it is hashdiff-cluster scheduler, of this version")
        }))
    }

    /// Lets it run with nobody waiting.
    pub(crate) fn abandon(mut self) {
        self.state = State::Abandoned;
    }

    /// Waits for the job to end, and streams its results. They come from one attempt of each task.
    pub(crate) async fn results(mut self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let locations = loop {
            let reply = self.scheduler.get_job_status(GetJobStatusParams { job_id: self.id.clone() }).await;
            match reply.map_err(|status| self.url.unreachable(&status))?.into_inner().status.and_then(|job| job.status)
            {
                Some(Status::Successful(job)) => break Ok(job.partition_location),
                Some(Status::Failed(job)) => break Err(failure::of_job(&job.error)),
                _ => tokio::time::sleep(POLL_INTERVAL).await,
            }
        };
        self.state = State::Ended;
        let batches = futures::stream::iter(locations?).then(fetch).try_flatten();
        // The job lives as long as its stream.
        Ok(batches.inspect(move |_| _ = &self).boxed())
    }
}

async fn fetch(location: PartitionLocation) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let layout = location.layout();
    let (executor, partition) =
        location.executor_meta.zip(location.partition_id).ok_or_else(|| outage("a result has no location"))?;
    let (host, port, limit) = (executor.host.clone(), executor.port as u16, MAX_MESSAGE_BYTES as usize);
    let lost =
        move |cause: &dyn std::fmt::Display| outage(format_args!("cannot fetch results from {host}:{port}: {cause}"));
    let batches = async {
        let mut client = BallistaClient::try_new(&executor.host, port, limit, false, None, 1, 0, 0, 0).await?;
        client.fetch_partition(&executor.id, &partition.into(), location.file_id, layout, false).await
    };
    Ok(batches.await.map_err(|error| lost(&error))?.map_err(move |error| lost(&error)).boxed())
}

impl Drop for Job {
    /// Waits, because the process may be about to end. It may be on a runtime's thread, and so uses another.
    fn drop(&mut self) {
        let (url, job_id, state) = (&self.url, self.id.clone(), self.state);
        let tidy = async move {
            let mut scheduler = connect(url).await.ok()?;
            match state {
                State::Running => scheduler.cancel_job(CancelJobParams { job_id }).await.ok().map(drop),
                _ => scheduler.clean_job_data(CleanJobDataParams { job_id, ..Default::default() }).await.ok().map(drop),
            }
        };
        if let (Ok(runtime), true) = (storage::runtime(), state != State::Abandoned) {
            std::thread::scope(|scope| {
                scope.spawn(|| runtime.block_on(async { tokio::time::timeout(PATIENCE, tidy).await }));
            });
        }
    }
}
