//! The threads, memory and stores that a job may use, and the means to watch or stop it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rayon::ThreadPool;

use crate::cluster::{Cluster, not_distributed};
use crate::memory::{DEFAULT_MEMORY_LIMIT, Memory, MemoryBudget, Reservation};
use crate::{Error, ErrorKind, Result, catch_panic};

/// How often a wait for another process looks whether its job was cancelled.
pub(crate) const CANCEL_CHECK: Duration = Duration::from_millis(100);

/// How far a stage of a job has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done, such as `reading monday.parquet`.
    pub stage: &'a str,
    /// How much of this stage is done.
    pub done: u64,
    /// How much it has in all, or 0 if that is not known.
    pub total: u64,
    /// What those two count.
    pub unit: Unit,
}

/// What a stage's progress is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Rows of a side.
    Rows,
    /// Bytes of text, whose rows have not been counted yet.
    Bytes,
}

/// Gives the object store for a URL, or `None` to have one made from the environment.
pub type StoreResolver = Arc<dyn Fn(&url::Url) -> Option<Arc<dyn object_store::ObjectStore>> + Send + Sync>;

type ProgressCallback = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

/// What a job may use. Clones share the same threads, memory and cancellation.
#[derive(Clone)]
pub struct Resources {
    threads: usize,
    pool: Arc<OnceLock<Result<ThreadPool>>>,
    memory: Arc<Memory>,
    batch_rows: usize,
    /// This job's own flag is the last; the others are those of the jobs that it is part of.
    cancelled: Vec<Arc<AtomicBool>>,
    may_have_committed: Arc<AtomicBool>,
    progress: Option<ProgressCallback>,
    stores: Option<StoreResolver>,
    cluster: Option<Arc<dyn Cluster>>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            pool: Arc::default(),
            memory: Memory::new(*DEFAULT_MEMORY_LIMIT, None),
            batch_rows: 4096,
            cancelled: vec![Arc::default()],
            may_have_committed: Arc::default(),
            progress: None,
            stores: None,
            cluster: None,
        }
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resources {{ threads: {}, memory_limit: {} }}", self.threads, self.memory.limit)
    }
}

impl Resources {
    /// Works on this many threads. The default is one for each core.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), pool: Arc::default(), ..self }
    }

    /// Spills to disk past this many bytes. The default is half of the machine's or container's memory.
    pub fn with_memory_limit(self, limit: usize) -> Self {
        Self { memory: Memory::new(limit, self.memory.shared.clone()), ..self }
    }

    /// Also accounts to a budget that others share, and spills when that runs out.
    pub fn with_shared_memory(self, shared: Arc<dyn MemoryBudget>) -> Self {
        Self { memory: Memory::new(self.memory.limit, Some(shared)), ..self }
    }

    /// Reads this many rows at a time.
    pub fn with_batch_rows(self, batch_rows: usize) -> Self {
        Self { batch_rows: batch_rows.max(1), ..self }
    }

    /// Reports progress, from any thread.
    pub fn with_progress(self, callback: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(callback)), ..self }
    }

    /// Asks `stores` for the object store behind a URL before making one from the environment.
    pub fn with_stores(self, stores: StoreResolver) -> Self {
        Self { stores: Some(stores), ..self }
    }

    /// Gives diffs and snapshot loads to a cluster and refuses other work, or with `None` does everything here.
    pub fn with_cluster(self, cluster: Option<Arc<dyn Cluster>>) -> Self {
        Self { cluster, ..self }
    }

    /// The cluster that does the work, if one does.
    pub fn cluster(&self) -> Option<&dyn Cluster> {
        self.cluster.as_deref()
    }

    /// Refuses `work`, which only one machine can do, if it was meant for a cluster.
    pub fn check_local(&self, work: impl fmt::Display) -> Result<()> {
        if self.cluster.is_some() { Err(not_distributed(work)) } else { Ok(()) }
    }

    /// The same resources for one job, which can be cancelled without the others.
    pub fn for_job(&self) -> Self {
        let mut job = self.clone();
        job.cancelled.push(Arc::default());
        job
    }

    /// Makes the job stop at its next batch, with [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.last().iter().for_each(|flag| flag.store(true, Relaxed));
    }

    /// Fails if the job was cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.iter().any(|flag| flag.load(Relaxed)) {
            return Err(Error::new(ErrorKind::Cancelled, "cancelled"));
        }
        Ok(())
    }

    /// Records that a commit was made, or that its outcome is unknown.
    pub fn note_commit(&self) {
        self.may_have_committed.store(true, Relaxed);
    }

    /// False if no job with these resources can have changed a table.
    pub fn may_have_committed(&self) -> bool {
        self.may_have_committed.load(Relaxed)
    }

    /// The number of worker threads.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The bytes past which work spills to disk.
    pub fn memory_limit(&self) -> usize {
        self.memory.limit
    }

    /// The rows read at a time.
    pub fn batch_rows(&self) -> usize {
        self.batch_rows
    }

    /// An empty reservation.
    pub fn reservation(&self) -> Reservation {
        self.memory.reservation()
    }

    /// Tells the progress callback, if there is one.
    pub fn report(&self, stage: &str, done: u64, total: u64) {
        self.report_in(Unit::Rows, stage, done, total);
    }

    pub(crate) fn report_in(&self, unit: Unit, stage: &str, done: u64, total: u64) {
        self.progress.iter().for_each(|callback| callback(Progress { stage, done, total, unit }));
    }

    pub(crate) fn stores(&self) -> Option<&StoreResolver> {
        self.stores.as_ref()
    }

    /// Runs `task` for each number below `tasks` on the worker threads, and returns the results in order.
    ///
    /// Tasks start in order and none starts after a failure, so the error returned, that of the first task
    /// to have one, is the same on every run.
    pub fn run<T: Send>(&self, tasks: usize, task: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let (next, results) = (AtomicUsize::new(0), parking_lot::Mutex::new(Vec::with_capacity(tasks)));
        let work = || {
            while let Ok(index) = next.fetch_update(Relaxed, Relaxed, |next| (next < tasks).then_some(next + 1)) {
                let result = self.check_cancelled().and_then(|()| catch_panic(|| task(index)));
                if result.is_err() {
                    next.store(tasks, Relaxed);
                }
                results.lock().push((index, result));
            }
        };
        match self.threads.min(tasks) {
            0 | 1 => work(),
            workers => self.pool()?.in_place_scope(|scope| (0..workers).for_each(|_| scope.spawn(|_| work()))),
        }
        let mut results = results.into_inner();
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn pool(&self) -> Result<&ThreadPool> {
        let build = || {
            let builder =
                rayon::ThreadPoolBuilder::new().num_threads(self.threads).thread_name(|n| format!("hashdiff-{n}"));
            builder
                .build()
                .map_err(|error| Error::new(ErrorKind::Unavailable, format!("cannot start threads: {error}")))
        };
        self.pool.get_or_init(build).as_ref().map_err(Error::clone)
    }
}
