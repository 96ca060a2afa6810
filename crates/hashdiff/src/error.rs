//! Errors on their way into and out of DataFusion.

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use hashdiff_core::{Error, ErrorKind};

/// Wraps an error so that it passes through a query, and [`from_engine`] gives it back whole.
pub fn to_engine(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The hashdiff error inside one of DataFusion's, or else its cause under the nearest [`ErrorKind`].
///
/// ```
/// use hashdiff::{Error, ErrorKind, from_engine, to_engine};
///
/// let refusal = Error::new(ErrorKind::DuplicateKey, "id = 7 occurs twice").with_hint("add a column to the key");
/// assert_eq!(from_engine(to_engine(refusal.clone()).context("while planning")), refusal);
/// ```
pub fn from_engine(error: DataFusionError) -> Error {
    Error::within(&error).unwrap_or_else(|| translate(error))
}

/// An error in options, from the parser that the command line, SQL and `hashdiff.toml` share.
pub fn usage_error(error: &clap::Error) -> Error {
    let text = error.render().to_string();
    let mut paragraphs = text.trim_start_matches("error: ").split("\n\n").map(str::trim);
    let error = Error::new(ErrorKind::InvalidOption, paragraphs.next().unwrap_or_default());
    paragraphs.filter_map(|paragraph| paragraph.strip_prefix("tip: ")).fold(error, Error::with_hint)
}

fn translate(error: DataFusionError) -> Error {
    use DataFusionError::*;
    let kind = match error {
        Context(_, cause) | Diagnostic(_, cause) => return translate(*cause),
        Collection(mut causes) if !causes.is_empty() => return translate(causes.swap_remove(0)),
        IoError(cause) => return cause.into(),
        ObjectStore(cause) => return (*cause).into(),
        SQL(cause, _) => return syntax(*cause),
        _ => match error.find_root() {
            IoError(_) | ObjectStore(_) => ErrorKind::Unavailable,
            ParquetError(_) => ErrorKind::BadInput,
            NotImplemented(_) => ErrorKind::Unsupported,
            Configuration(_) => ErrorKind::InvalidOption,
            ResourcesExhausted(_) => ErrorKind::Limit,
            ExecutionJoin(task) if task.is_cancelled() => ErrorKind::Cancelled,
            ExecutionJoin(_) | Internal(_) => ErrorKind::Internal,
            _ => ErrorKind::Sql,
        },
    };
    let error = Error::new(kind, error.find_root().message());
    match error.message().starts_with("table '") && error.message().ends_with("' not found") {
        true => error.with_hint("a file or folder goes in single quotes, as in FROM 'orders.csv'"),
        false => error,
    }
}

fn syntax(error: ParserError) -> Error {
    match error {
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => Error::new(ErrorKind::Sql, cause),
        ParserError::RecursionLimitExceeded => Error::new(ErrorKind::Limit, "the statement is nested too deeply")
            .with_hint("raise the bound with SET datafusion.sql_parser.recursion_limit = N"),
    }
}
