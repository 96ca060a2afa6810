//! Runs blocking jobs within a session's threads, memory pool and object stores.

use std::sync::Arc;

use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use futures::{StreamExt, TryStreamExt};
use hashdiff_core::side::{SideRef, SpoolWriter};
use hashdiff_core::{Error, ErrorKind, MemoryBudget, Resources, Result};

use crate::from_engine;

struct PoolBudget(MemoryReservation);

impl MemoryBudget for PoolBudget {
    fn try_grow(&self, bytes: usize) -> bool {
        self.0.try_grow(bytes).is_ok()
    }

    fn shrink(&self, bytes: usize) {
        self.0.shrink(bytes);
    }
}

/// The resources for one job in a session: its target partitions as threads, its memory pool and its stores.
///
/// A [`Resources`] among the session configuration's extensions is the starting point instead, which is how a
/// program sets a progress callback.
pub fn resources_of(context: &TaskContext) -> Resources {
    let (config, pool) = (context.session_config(), context.memory_pool());
    let mut resources = match config.get_extension::<Resources>() {
        Some(given) => given.for_job(),
        None => Resources::default().with_threads(config.target_partitions()),
    };
    if let MemoryLimit::Finite(limit) = pool.memory_limit() {
        resources = resources.with_memory_limit(limit);
    }
    let runtime = context.runtime_env();
    // The session's own local store does not sync what it writes.
    let registered = move |url: &url::Url| {
        let root = ObjectStoreUrl::parse(&url[..url::Position::BeforePath]).ok().filter(|_| url.scheme() != "file")?;
        runtime.object_store(root).ok()
    };
    let budget = PoolBudget(MemoryConsumer::new("hashdiff").with_can_spill(true).register(pool));
    resources.with_shared_memory(Arc::new(budget)).with_stores(Arc::new(registered))
}

/// Cancels a job when whatever waits for it is dropped.
struct CancelOnDrop(Option<Resources>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(Resources::cancel);
    }
}

/// Runs a blocking job beside the async runtime. Dropping the future cancels the job.
pub async fn blocking<T: Send + 'static>(
    resources: &Resources,
    job: impl FnOnce(&Resources) -> Result<T> + Send + 'static,
) -> Result<T> {
    let resources = resources.for_job();
    let mut guard = CancelOnDrop(Some(resources.clone()));
    let outcome = tokio::task::spawn_blocking(move || job(&resources)).await;
    // What the job returns, such as an open history, may go on using its resources.
    guard.0 = None;
    outcome.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?
}

/// Collects a query's partitions, in parallel, as a side that can be read more than once.
pub(crate) async fn spool(
    name: &str,
    schema: arrow::datatypes::SchemaRef,
    partitions: Vec<SendableRecordBatchStream>,
    resources: &Resources,
) -> Result<SideRef> {
    let (writer, mut tasks) = (Arc::new(SpoolWriter::new(resources)), tokio::task::JoinSet::new());
    for (place, partition) in partitions.into_iter().enumerate() {
        let writer = writer.clone();
        let mut batches = partition.map_err(from_engine).map(move |batch| writer.push(place, batch?));
        tasks.spawn(async move {
            while batches.try_next().await?.is_some() {}
            Ok::<_, Error>(())
        });
    }
    while let Some(finished) = tasks.join_next().await {
        finished.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))??;
    }
    let writer = Arc::into_inner(writer).ok_or_else(|| Error::new(ErrorKind::Internal, "a query is still running"))?;
    Ok(Arc::new(writer.finish(name, schema)))
}
