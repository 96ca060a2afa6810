//! The one error type: what is wrong, where, and what to do.

use std::fmt;

use arrow::error::ArrowError;
use parquet::errors::ParquetError;
use serde::{Deserialize, Serialize};

/// A result whose error is hashdiff's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is malformed, missing, or contradicts another or the stored definition.
    InvalidOption,
    /// A file, table or load does not exist.
    NotFound,
    /// A source is damaged, malformed or ambiguous.
    BadInput,
    /// A key occurs more than once.
    DuplicateKey,
    /// A column is missing, repeated, or of a type that cannot be compared or stored.
    Schema,
    /// A guard, such as the bound on deletes, refused a load.
    Guard,
    /// A load disagrees with one that the history already holds.
    Contradiction,
    /// Another writer committed first.
    Conflict,
    /// A source changed while it was being read.
    SourceChanged,
    /// A disk, object store, server or link failed.
    Unavailable,
    /// Access was denied.
    Denied,
    /// A stored table is damaged, or was edited by another tool.
    Corrupt,
    /// The input is past a stated limit.
    Limit,
    /// The input uses a feature that hashdiff does not have.
    Unsupported,
    /// A SQL statement could not be planned or run.
    Sql,
    /// The work was cancelled.
    Cancelled,
    /// A fault in hashdiff.
    Internal,
}

/// A refusal or failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    /// An error that says what is wrong and where.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    /// Adds the way forward.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Puts what was being done, or read, before the cause.
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Gives an error from a decoder, which knows nothing of whose bytes it had, a kind and a place.
    pub fn blame(self, kind: ErrorKind, context: impl fmt::Display) -> Self {
        if self.kind == ErrorKind::Internal { Self { kind, ..self.context(context) } } else { self }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What is wrong and where, without the hint.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// Whether the same step may succeed if it is simply run again.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self.kind,
            ErrorKind::Conflict | ErrorKind::SourceChanged | ErrorKind::Unavailable | ErrorKind::Cancelled
        )
    }

    /// The hashdiff error that another library has wrapped, if there is one.
    pub fn within(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        if let Some(ours) = error.downcast_ref::<Self>() {
            return Some(ours.clone());
        }
        match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
            Some(inner) => Self::within(inner),
            None => Self::within(error.source()?),
        }
    }

    fn from_library(error: &(dyn std::error::Error + 'static), kind: ErrorKind) -> Self {
        Self::within(error).unwrap_or_else(|| Self::new(kind, error.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::from_library(&error, ErrorKind::Internal)
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::from_library(&error, ErrorKind::Internal)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::from_library(&error, ErrorKind::Internal)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let kind = match error.kind() {
            NotFound => ErrorKind::NotFound,
            PermissionDenied | ReadOnlyFilesystem => ErrorKind::Denied,
            InvalidData | InvalidInput | UnexpectedEof | IsADirectory | NotADirectory => ErrorKind::BadInput,
            _ => ErrorKind::Unavailable,
        };
        Self::from_library(&error, kind)
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::*;
        let kind = match error {
            NotFound { .. } => ErrorKind::NotFound,
            AlreadyExists { .. } => ErrorKind::Conflict,
            Precondition { .. } => ErrorKind::SourceChanged,
            PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::Denied,
            NotSupported { .. } | NotImplemented { .. } => ErrorKind::Unsupported,
            InvalidPath { .. } | UnknownConfigurationKey { .. } => ErrorKind::InvalidOption,
            _ => ErrorKind::Unavailable,
        };
        Self::from_library(&error, kind)
    }
}

/// A count and its noun, for messages: "1 key", "2 keys".
pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Turns a panic into an error. Decoders panic on some damaged files.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(ErrorKind::Internal, text.unwrap_or("a worker failed")))
    })
}

/// The refusal of an option.
pub(crate) fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOption, message.to_string())
}
