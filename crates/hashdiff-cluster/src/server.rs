//! What the scheduler and the executor share.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;

use datafusion::execution::object_store::ObjectStoreRegistry;
use hashdiff_core::{Error, ErrorKind, Result};
use object_store::ObjectStore;
use url::Url;

use crate::failure::pack;

/// Where a server listens, and how others find it.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Listening {
    /// The address to listen on. Whoever can reach it can read and write all that the executors can
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    pub bind: IpAddr,
    /// The name or address by which the others reach this machine [default: that of --bind]
    #[arg(long, value_name = "HOST")]
    pub advertise: Option<String>,
}

impl Listening {
    /// The bound address as a URL spells it.
    pub(crate) fn bound_host(&self) -> String {
        if self.bind.is_ipv6() { format!("[{}]", self.bind) } else { self.bind.to_string() }
    }

    pub(crate) fn host(&self) -> Result<String> {
        if !self.bind.is_loopback() {
            log::warn!("there is no authentication or encryption: keep {} on a trusted network", self.bind);
        }
        match &self.advertise {
            Some(host) => Ok(host.clone()),
            None if self.bind.is_unspecified() => {
                let message = format!("--bind {} does not tell the others where to find this machine", self.bind);
                Err(Error::new(ErrorKind::InvalidOption, message).with_hint("add --advertise HOST"))
            }
            None => Ok(self.bound_host()),
        }
    }

    pub(crate) fn bind(&self, port: u16) -> Result<TcpListener> {
        let address = SocketAddr::new(self.bind, port);
        TcpListener::bind(address)
            .map_err(|error| Error::from(error).context(format_args!("cannot listen on {address}")))
    }
}

/// Stores that are made on demand, so that no plan has to say how.
#[derive(Debug)]
pub(crate) struct Stores(pub(crate) fn(&Url) -> Result<Arc<dyn ObjectStore>>);

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        self.0(url).map_err(|error| pack(&error))
    }
}
