//! Finding a cluster, and making sure that it can be used.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::Schema;
use hashdiff_core::{Error, ErrorKind, Resources, Result};
use url::Url;

use crate::job::{self, Job};
use crate::stages::{Scan, Stage, StageExec, slices};

pub(crate) const DEFAULT_PORT: u16 = 50050;
/// How long a scheduler may take to answer before it counts as unreachable.
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);
/// The scheduler keeps track of a block for each pair of tasks in successive stages.
const MAX_PARTITIONS: usize = 512;
/// Smaller blocks cost more to keep track of than to read.
const BLOCK_ROWS: u64 = 20_000;
const PARTITIONS_PER_EXECUTOR: usize = 4;

/// A scheduler's address, written `df://HOST:PORT`.
#[derive(Clone, Debug)]
pub struct SchedulerUrl {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl FromStr for SchedulerUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.path().len() <= 1;
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "df" && is_plain(url));
        url.and_then(|url| Some(Self { host: url.host_str()?.to_owned(), port: url.port().unwrap_or(DEFAULT_PORT) }))
            .ok_or_else(|| "a scheduler's URL is df://HOST:PORT".to_owned())
    }
}

impl fmt::Display for SchedulerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "df://{}:{}", self.host, self.port)
    }
}

impl SchedulerUrl {
    pub(crate) fn http(&self) -> String {
        format!("http://{}:{}", self.host, self.port)
    }

    pub(crate) fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::new(ErrorKind::Unavailable, format!("cannot reach the scheduler at {self}: {cause}"))
            .with_hint("check that hashdiff-cluster scheduler runs there; it listens on loopback unless given --bind")
    }

    /// The number of live executors, which the scheduler gives only in the text of its readiness page.
    async fn executors(&self) -> Result<usize> {
        let ask = async {
            let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
            client.timeout(PATIENCE).build()?.get(format!("{}/readyz", self.http())).send().await?.text().await
        };
        let page = ask.await.map_err(|error| self.unreachable(&error))?;
        let count = page.split_once("ready: ").and_then(|(_, rest)| rest.split([' ', '/']).next()?.parse().ok());
        count.ok_or_else(|| Error::new(ErrorKind::InvalidOption, format!("what answers at {self} is not a scheduler")))
    }

    /// Checks that this is a scheduler of our version, by giving it a job that does nothing. Gives the number of
    /// its executors.
    pub(crate) async fn greet(&self) -> Result<usize> {
        let executors = self.executors().await?;
        let nothing = Stage::Scan(Scan { columns: Vec::new(), schema: Schema::empty().into() });
        let plan = StageExec::plan(nothing, vec![slices::leaf(&[])?]);
        Job::submit(self, plan, &job::config()).await?.abandon();
        Ok(executors)
    }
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
        match scheduler.greet().await? {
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
