//! The kind of site that a name stands for.

use std::sync::Arc;

use super::local::Local;
use super::site::SiteRef;
use super::{Host, SiteOptions, digest, postgres, remote};
use crate::{Error, ErrorKind, Resources, Result, source};

pub(super) fn open(
    name: &str,
    key: &[String],
    options: &SiteOptions,
    host: &Arc<dyn Host>,
    resources: &Resources,
) -> Result<SiteRef> {
    if options.read.max_rejects > 0 {
        let message = "--max-rejects sets rows aside, and copies cannot be said to agree without them";
        return Err(Error::new(ErrorKind::InvalidOption, message).with_hint("leave it out, or use diff"));
    }
    Ok(if remote::is_url(name) {
        Arc::new(remote::Remote::open(name, key, options, resources)?)
    } else if source::postgres::is_url(name) {
        Arc::new(postgres::Server::open(name, host, resources)?)
    } else if let Some(digest) = digest::Digest::open(name, resources)? {
        Arc::new(digest)
    } else {
        let (side, conventions) = host.open(name, key, &options.read)?;
        Arc::new(Local::new(side, conventions, host, resources))
    })
}
