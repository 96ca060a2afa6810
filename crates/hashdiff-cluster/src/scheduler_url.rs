//! Where a scheduler is, and whether it answers there.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use hashdiff_core::{Error, ErrorKind, Result};
use url::Url;

pub(crate) const DEFAULT_PORT: u16 = 50050;
/// How long a scheduler may take to answer before it counts as unreachable.
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);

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
    pub(crate) async fn executors(&self) -> Result<usize> {
        let ask = async {
            let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
            client.timeout(PATIENCE).build()?.get(format!("{}/readyz", self.http())).send().await?.text().await
        };
        let page = ask.await.map_err(|error| self.unreachable(&error))?;
        let count = page.split_once("ready: ").and_then(|(_, rest)| rest.split([' ', '/']).next()?.parse().ok());
        count.ok_or_else(|| Error::new(ErrorKind::InvalidOption, format!("what answers at {self} is not a scheduler")))
    }
}
