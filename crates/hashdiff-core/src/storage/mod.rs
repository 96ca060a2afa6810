//! Files on disk and in object stores, behind blocking calls.

mod buffers;
mod cloud;
mod file;
mod local;
mod location;
mod upload;

use std::sync::LazyLock;

pub(crate) use buffers::filled;
pub use cloud::cloud_store;
pub(crate) use file::read_exact_at;
pub use file::{File, FileReader, Pin};
pub use local::SyncedFileSystem;
pub use location::Location;
pub use upload::{Upload, Uploaded};

use crate::{Error, Result};

/// The runtime that carries out input and output, apart from the threads that compute.
pub fn runtime() -> Result<&'static tokio::runtime::Runtime> {
    static RUNTIME: LazyLock<Result<tokio::runtime::Runtime>> = LazyLock::new(|| {
        Ok(tokio::runtime::Builder::new_multi_thread().thread_name("hashdiff-io").enable_all().build()?)
    });
    RUNTIME.as_ref().map_err(Error::clone)
}

/// Waits for input or output. Not for use inside an async task.
pub fn block_on<T, E: Into<Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T> {
    runtime()?.block_on(work).map_err(Into::into)
}
