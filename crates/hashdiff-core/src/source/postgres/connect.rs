//! Connecting as libpq would, and the server's errors as ours.

use std::time::Duration;

use tokio_postgres::{Client, Config};

use super::{Address, settings, tls};
use crate::resources::CANCEL_CHECK;
use crate::storage::{block_on, runtime};
use crate::{Error, ErrorKind, Resources, Result};

/// One snapshot, in which values are printed exactly and in one way whatever the server's defaults.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET DateStyle = ISO; SET TimeZone = UTC; \
                     SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex";

/// A client inside a read-only transaction, all of whose queries see one snapshot.
///
/// What the URL leaves out comes from the `PG*` variables and the password file.
pub fn connect(address: &Address, resources: &Resources) -> Result<Client> {
    let mut settings = settings::of(address);
    let tls = tls::connector(&mut settings)?;
    let quote = |value: &str| value.replace('\\', "\\\\").replace('\'', "\\'");
    let text: String = settings.iter().map(|(name, value)| format!("{name}='{}' ", quote(value))).collect();
    let config: Config = text.parse().map_err(|error| Error::new(ErrorKind::InvalidOption, causes(&error)))?;
    // The client's own timeout ends with the socket's, and leaves a silent server waiting for ever.
    let patience = config.get_connect_timeout().map(|each| *each * (config.get_hosts().len() as u32 + 1));
    let connecting = async { Ok(tokio::time::timeout(patience.unwrap_or(Duration::MAX), config.connect(tls)).await) };
    let silent = |_| Error::new(ErrorKind::Unavailable, "the server did not answer in time");
    let (client, connection) = wait(connecting, resources)?.map_err(silent)?.map_err(failure)?;
    runtime()?.spawn(connection);
    wait(client.batch_execute(BEGIN), resources)?;
    Ok(client)
}

/// Waits for the server, or until the job is cancelled.
pub fn wait<T>(work: impl Future<Output = Result<T, tokio_postgres::Error>>, resources: &Resources) -> Result<T> {
    let mut work = std::pin::pin!(work);
    block_on(async {
        loop {
            resources.check_cancelled()?;
            if let Ok(result) = tokio::time::timeout(CANCEL_CHECK, &mut work).await {
                return result.map_err(failure);
            }
        }
    })
}

/// An error of the client or server, with the kind that tells whether to try again.
pub(crate) fn failure(error: tokio_postgres::Error) -> Error {
    let login = "check the user, and the password in the URL, PGPASSWORD or ~/.pgpass";
    let Some(refusal) = error.as_db_error() else {
        let message = causes(&error);
        return match () {
            () if message.contains("password missing") => Error::new(ErrorKind::Denied, message).with_hint(login),
            () if message.contains("certificate") || message.contains("does not support TLS") => {
                Error::new(ErrorKind::Denied, message).with_hint("check sslmode and sslrootcert")
            }
            () => Error::new(ErrorKind::Unavailable, message),
        };
    };
    let code = refusal.code().code();
    let kind = match (code.get(..2), code) {
        (Some("28"), _) => return Error::new(ErrorKind::Denied, refusal.message()).with_hint(login),
        (_, "42501") => ErrorKind::Denied,
        (_, "42P01" | "3D000" | "3F000") => ErrorKind::NotFound,
        // The connection, a conflict with a standby's replay, the server's resources, a lock, a shutdown, its disk.
        (Some("08" | "40" | "53" | "57" | "58"), _) | (_, "55P03") => ErrorKind::Unavailable,
        _ => ErrorKind::Sql,
    };
    refusal.hint().into_iter().fold(Error::new(kind, refusal.message()), Error::with_hint)
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
