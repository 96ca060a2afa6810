//! Ballista's executor, with our stages and functions.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use hashdiff_core::storage::Location;
use hashdiff_core::{ByteSize, Error, ErrorKind, Resources, Result};

use crate::client::greet;
use crate::codec::{Codec, VERSION};
use crate::failure::outage;
use crate::job::{self, MAX_MESSAGE_BYTES};
use crate::marks::FUNCTIONS;
use crate::scheduler_url::{PATIENCE, SchedulerUrl};
use crate::server::{Listening, Stores};
use crate::stages::ExecutorName;

const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// How an executor runs.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct ExecutorOptions {
    /// The scheduler to work for, such as df://127.0.0.1:50050
    #[arg(long, value_name = "URL")]
    pub scheduler: SchedulerUrl,
    /// The port from which executors and clients fetch data, or 0 for any free one
    #[arg(long, default_value_t = 0)]
    pub port: u16,
    /// The port on which the scheduler hands out tasks, or 0 for any free one
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    pub control_port: u16,
    /// Where it listens.
    #[command(flatten)]
    pub listening: Listening,
    /// Tasks to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Spill to disk past this much memory, shared evenly by the tasks [default: half of the machine's]
    #[arg(short, long, value_name = "SIZE")]
    pub memory_limit: Option<ByteSize>,
    /// Keep shuffled data in a new folder below this one [default: the temporary folder]
    #[arg(long, value_name = "FOLDER")]
    pub work_dir: Option<PathBuf>,
}

impl ExecutorOptions {
    /// Runs an executor until it is interrupted or terminated, or the scheduler dismisses it.
    pub async fn serve(self) -> Result<()> {
        let host = self.listening.host()?;
        self.await_scheduler().await?;
        // Ballista removes folders below its own, so it is never given one of the user's.
        let parent = self.work_dir.clone().unwrap_or_else(std::env::temp_dir);
        let folder = std::fs::create_dir_all(&parent)
            .and_then(|()| tempfile::Builder::new().prefix("hashdiff-executor-").tempdir_in(&parent))
            .map_err(|error| Error::from(error).context(parent.display()))?;
        let (spills, stores) = (folder.path().to_owned(), Arc::new(Stores(Location::store_for)));
        let runtime = move |_: &_| {
            RuntimeEnvBuilder::new().with_temp_file_path(&spills).with_object_store_registry(stores.clone()).build_arc()
        };

        let (defaults, machine) = (ExecutorProcessConfig::default(), Resources::default());
        let (health, threads) = (defaults.health.clone(), self.threads.map_or(machine.threads(), NonZeroUsize::get));
        // Ballista binds the ports itself, and must be told their numbers first.
        let reserved = [self.listening.bind(self.port)?, self.listening.bind(self.control_port)?];
        let (port, grpc_port) = (reserved[0].local_addr()?.port(), reserved[1].local_addr()?.port());
        let name = Arc::new(ExecutorName(format!("{host}:{port}")));
        let announcement = format!("executor {} is ready at {}, for {}", *VERSION, name.0, self.scheduler);
        let config = ExecutorProcessConfig {
            bind_host: self.listening.bound_host(),
            external_host: Some(host),
            port,
            grpc_port,
            scheduler_host: self.scheduler.host.clone(),
            scheduler_port: self.scheduler.port,
            vcores: threads,
            task_scheduling_policy: TaskSchedulingPolicy::PushStaged,
            work_dir: Some(folder.path().to_string_lossy().into_owned()),
            grpc_max_decoding_message_size: MAX_MESSAGE_BYTES,
            grpc_max_encoding_message_size: MAX_MESSAGE_BYTES,
            executor_heartbeat_interval_seconds: 1,
            memory_pool_size: Some(
                self.memory_limit.map_or(machine.memory_limit(), |limit| limit.0).max(threads) as u64
            ),
            override_function_registry: Some(Arc::new((&FUNCTIONS.state()).into())),
            override_runtime_producer: Some(Arc::new(runtime)),
            override_config_producer: Some(Arc::new(move || job::config().with_extension(name.clone()))),
            override_physical_codec: Some(Arc::new(Codec::default())),
            ..defaults
        };
        tokio::spawn(async move {
            while !health.is_ready() {
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
            log::info!("{announcement}");
        });
        drop(reserved);
        start_executor_process(Arc::new(config)).await.map_err(outage)
    }

    /// The scheduler may have been started at the same moment.
    async fn await_scheduler(&self) -> Result<()> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            match greet(&self.scheduler).await {
                Err(error) if error.kind() == ErrorKind::Unavailable && tokio::time::Instant::now() < deadline => {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
                outcome => return outcome.map(drop),
            }
        }
    }
}
