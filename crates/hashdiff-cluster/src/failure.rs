//! Errors on their way through Ballista, which keeps nothing of them but some text.

use datafusion::error::DataFusionError;
use hashdiff_core::{Error, ErrorKind};

const MARK: &str = "hashdiff-error-";

/// An error in a form that no quoting alters. Ballista runs a task again only after an I/O error.
pub(crate) fn pack(error: &Error) -> DataFusionError {
    let packed = format!("{MARK}{}", hex::encode(serde_json::to_vec(error).unwrap_or_default()));
    match error.kind() {
        ErrorKind::Unavailable => DataFusionError::IoError(std::io::Error::other(packed)),
        _ => DataFusionError::Execution(packed),
    }
}

/// The error that was packed somewhere in `text`.
pub(crate) fn unpack(text: &str) -> Option<Error> {
    let digits = text.split_once(MARK)?.1.split(|character: char| !character.is_ascii_hexdigit()).next()?;
    serde_json::from_slice(&hex::decode(digits).ok()?).ok()
}

/// Why a job failed, from the scheduler's account of it.
pub(crate) fn of_job(account: &str) -> Error {
    unpack(account).unwrap_or_else(|| match account.split_once("runtime execution error: ") {
        Some((_, cause)) => Error::new(ErrorKind::Sql, format!("an executor failed: {}", unwrapped(cause.trim()))),
        None if account.contains("rejected by executor") => {
            Error::new(ErrorKind::Unsupported, "an executor could not read the job")
                .with_hint("its log says why; check that it has the scheduler's version, and credentials for the store")
        }
        None => outage(account.trim()),
    })
}

/// An error's `Debug` text without the layers that only passed it on.
fn unwrapped(text: &str) -> &str {
    let inside = |layer| text.strip_prefix(layer)?.strip_suffix(')');
    ["DataFusionError(", "Shared(", "External(", "ArrowError("].into_iter().find_map(inside).map_or(text, unwrapped)
}

/// A failure of the cluster itself, after which the same job may succeed.
pub(crate) fn outage(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the cluster failed: {cause}"))
        .with_hint("see the logs of the scheduler and the executors, and run again")
}
