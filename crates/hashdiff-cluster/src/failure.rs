//! Errors on their way through Ballista, which keeps nothing of them but some text.

use arrow::error::ArrowError;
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
        Some((_, cause)) => from_debug_text(cause.trim()),
        None if account.contains("rejected by executor") => {
            Error::new(ErrorKind::Unsupported, "an executor could not read the job")
                .with_hint("its log says why; check that it has the scheduler's version, and credentials for the store")
        }
        None => outage(account.trim()),
    })
}

/// An error of a query, of which Ballista passes on only the `Debug` text. Its words are the strings in that.
fn from_debug_text(text: &str) -> Error {
    let (mut causes, mut hint, mut rest) = (Vec::new(), None, text);
    while let Some((before, string, after)) = first_string(rest) {
        if before.ends_with("hint: Some(") {
            hint = Some(string);
        } else if !string.is_empty() {
            causes.push(string);
        }
        rest = after;
    }
    let cause = match &causes[..] {
        [] if text.contains("DivideByZero") => ArrowError::DivideByZero.to_string(),
        [] => text.to_owned(),
        _ => causes.join(": "),
    };
    hint.into_iter().fold(Error::new(ErrorKind::Sql, format!("an executor failed: {cause}")), Error::with_hint)
}

/// The first quoted string in `Debug` text, with the text before it and after it.
fn first_string(text: &str) -> Option<(&str, String, &str)> {
    let (before, rest) = text.split_once('"')?;
    let mut is_escaped = false;
    let end = rest.find(|character| {
        let is_end = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_end
    })?;
    // JSON has the same escapes, but for those of unprintable characters, which may as well stay.
    let escaped = &rest[..end];
    let string = serde_json::from_str(&format!("\"{escaped}\"")).unwrap_or_else(|_| escaped.to_owned());
    Some((before, string, &rest[end + 1..]))
}

/// A failure of the cluster itself, after which the same job may succeed.
pub(crate) fn outage(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the cluster failed: {cause}"))
        .with_hint("see the logs of the scheduler and the executors, and run again")
}
