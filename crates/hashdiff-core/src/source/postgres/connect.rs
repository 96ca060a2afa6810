//! Connecting as libpq would, and the server's errors as ours.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::{Client, Config};

use super::{Address, tls};
use crate::storage::{block_on, runtime};
use crate::{Error, ErrorKind, Resources, Result};

/// Each setting that the environment may give, with its variable.
const VARIABLES: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

const DEFAULTS: [(&str, &str); 2] = [("application_name", "hashdiff"), ("connect_timeout", "30")];

/// One snapshot, in which values are printed exactly and in one way whatever the server's defaults.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET DateStyle = ISO; SET TimeZone = UTC; \
                     SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex";

const CANCEL_CHECK: Duration = Duration::from_millis(100);

pub(super) type Settings = BTreeMap<String, String>;

/// A client inside a read-only transaction, all of whose queries see one snapshot.
///
/// What the URL leaves out comes from the `PG*` variables and the password file.
pub fn connect(address: &Address, resources: &Resources) -> Result<Client> {
    let mut settings: Settings = DEFAULTS.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let variable = |variable| std::env::var(variable).ok().filter(|value| !value.is_empty());
    settings.extend(VARIABLES.iter().filter_map(|&(name, key)| Some((name.into(), variable(key)?))));
    settings.extend(address.settings.clone());
    if !settings.contains_key("hostaddr") {
        settings.entry("host".into()).or_insert("localhost".into());
    }
    let passfile = settings.remove("passfile").map(PathBuf::from).or_else(|| home_file(".pgpass"));
    if !settings.contains_key("password") {
        let password = passfile.and_then(|file| password_in(&std::fs::read_to_string(file).ok()?, &settings));
        settings.extend(password.map(|password| ("password".into(), password)));
    }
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
pub fn failure(error: tokio_postgres::Error) -> Error {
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

/// A file in the user's home folder, if it is there.
pub(super) fn home_file(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(name)).filter(|path| path.is_file())
}

/// The password on the first `host:port:database:user:password` line that matches.
fn password_in(file: &str, settings: &Settings) -> Option<String> {
    let setting = |name| settings.get(name).map(String::as_str);
    let login = std::env::var("USER").ok();
    let user = setting("user").or(login.as_deref());
    let host =
        setting("host").or(setting("hostaddr")).map(|host| if host.starts_with('/') { "localhost" } else { host });
    let wanted = [host, setting("port").or(Some("5432")), setting("dbname").or(user), user];
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.push(characters.next()?),
                _ => fields.last_mut()?.push(character),
            }
        }
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || Some(field.as_str()) == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let settings = Address::parse("postgres://ann@db.example/shop").unwrap().settings;
        let file = "#*:*:*:*:no\ndb.example:5433:*:ann:no\n*:5432:shop:ann:a\\:b\\\\\n*:*:*:*:no\n";
        assert_eq!(password_in(file, &settings).as_deref(), Some("a:b\\"));
        assert_eq!(password_in("*:*:*:bo:no\n*:*", &settings), None);
    }
}
