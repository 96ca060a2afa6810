//! Ballista's scheduler, with our stages and functions.

use std::sync::Arc;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use hashdiff_core::Result;
use object_store::memory::InMemory;

use crate::codec::{Codec, VERSION};
use crate::failure::outage;
use crate::job::{self, MAX_MESSAGE_BYTES};
use crate::scheduler_url::DEFAULT_PORT;
use crate::server::{Listening, Stores};
use crate::slots::Recounting;

/// A client removes its own results once it has read them. This is for one that died.
const KEEP_RESULTS_SECONDS: u64 = 6 * 3600;
/// A job's state lists every block of its shuffles, and is needed only until its client hears that it has ended.
const KEEP_STATE_SECONDS: u64 = 600;

/// How a scheduler runs.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct SchedulerOptions {
    /// The port for clients and executors, or 0 for any free one
    #[arg(long, default_value_t = DEFAULT_PORT)]
    pub port: u16,
    /// Where it listens.
    #[command(flatten)]
    pub listening: Listening,
    /// Give an executor's work to others once it has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u64).range(3..=3600))]
    pub executor_timeout: u64,
}

impl SchedulerOptions {
    /// Runs a scheduler until the process ends.
    pub async fn serve(self) -> Result<()> {
        let host = self.listening.host()?;
        let listener = self.listening.bind(self.port)?;
        let port = listener.local_addr()?.port();
        listener.set_nonblocking(true)?;
        // Reading a plan asks for the stores that it names, but the scheduler never reads from one.
        let stores = Arc::new(Stores(|_| Ok(Arc::new(InMemory::new()))));
        let session = move |config| {
            let runtime = RuntimeEnvBuilder::new().with_object_store_registry(stores.clone()).build_arc()?;
            let ctx = SessionContext::new_with_config_rt(config, runtime);
            hashdiff::register(&ctx);
            Ok(ctx.state())
        };
        let config = SchedulerConfig {
            external_host: host.clone(),
            bind_port: port,
            scheduling_policy: TaskSchedulingPolicy::PushStaged,
            task_distribution: TaskDistributionPolicy::RoundRobin,
            executor_timeout_seconds: self.executor_timeout,
            no_executors_grace_period_seconds: self.executor_timeout,
            expire_dead_executor_interval_seconds: 1,
            finished_job_data_clean_up_interval_seconds: KEEP_RESULTS_SECONDS,
            finished_job_state_clean_up_interval_seconds: KEEP_STATE_SECONDS,
            grpc_server_max_decoding_message_size: MAX_MESSAGE_BYTES,
            grpc_server_max_encoding_message_size: MAX_MESSAGE_BYTES,
            grpc_client_max_message_size: MAX_MESSAGE_BYTES,
            override_config_producer: Some(Arc::new(job::config)),
            override_session_builder: Some(Arc::new(session)),
            override_physical_codec: Some(Arc::new(Codec::default())),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(outage)?;
        let cluster = BallistaCluster::new(Arc::new(Recounting(cluster.cluster_state())), cluster.job_state());
        let server = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config));
        let server = server.await.map_err(outage)?;
        log::info!("scheduler {} is ready at df://{host}:{port}", *VERSION);
        start_grpc_service_with_listener(tokio::net::TcpListener::from_std(listener)?, server).await.map_err(outage)
    }
}
