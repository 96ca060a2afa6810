//! Connection URLs, and the passwords that must not leave them.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Error, ErrorKind, Result};

/// Whether a source is in PostgreSQL.
pub fn is_url(source: &str) -> bool {
    let is_ours = |scheme: &str| ["postgres", "postgresql"].iter().any(|ours| scheme.eq_ignore_ascii_case(ours));
    source.split_once("://").is_some_and(|(scheme, _)| is_ours(scheme))
}

/// A server, and a table or query on it. It prints without its password.
#[derive(Clone)]
pub struct Address {
    name: String,
    /// By libpq's names.
    pub(super) settings: BTreeMap<String, String>,
    target: String,
}

impl Address {
    /// Reads a URL in libpq's form, followed by `#` and a table or query.
    pub fn parse(source: &str) -> Result<Self> {
        let malformed = || {
            Error::new(ErrorKind::InvalidOption, "the PostgreSQL URL is malformed").with_hint(
                "write postgres://user@host:port/database#schema.table, and give the password in PGPASSWORD \
                 or percent-encode it",
            )
        };
        let (scheme, rest) = source.split_once("://").ok_or_else(malformed)?;
        let (url, target) = split(rest, '#');
        let (place, query) = split(url, '?');
        let (authority, database) = split(place, '/');
        let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = split(login, ':');
        let server = |server| match str::strip_prefix(server, '[').and_then(|rest| rest.split_once(']')) {
            Some((host, port)) => (host, port.trim_start_matches(':')),
            None => split(server, ':'),
        };
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(server).unzip();
        let parameters: Vec<_> =
            query.split('&').filter(|pair| !pair.is_empty()).map(|pair| split(pair, '=')).collect();
        // Each of these is what a password with a bare `/`, `?`, `#` or `&` looks like.
        if database.contains('@')
            || !place.contains('/') && rest[place.len()..].contains('@')
            || !ports.iter().all(|port| port.bytes().all(|byte| byte.is_ascii_digit()))
            || parameters.iter().any(|(_, value)| value.is_empty())
        {
            return Err(malformed());
        }
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let given = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        let given = given.into_iter().chain(parameters.iter().copied()).filter(|(_, value)| !value.is_empty());
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8().map_err(|_| malformed());
        let settings = given.map(|(name, value)| Ok((decode(name)?.into_owned(), decode(value)?.into_owned())));

        let mut name = format!("{scheme}://{user}{}{servers}/{database}", if user.is_empty() { "" } else { "@" });
        let places = parameters.iter().filter(|(name, _)| ["host", "port", "dbname"].contains(name));
        name.extend(places.enumerate().map(|(n, (name, value))| format!("{}{name}={value}", ["?", "&"][n.min(1)])));
        name.extend((!target.is_empty()).then(|| format!("#{target}")));
        Ok(Self { name, settings: settings.collect::<Result<_>>()?, target: target.trim().to_owned() })
    }

    /// The URL without its password, or any setting that does not tell where the data is.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the rows are those of one whole table or view.
    pub(crate) fn is_table(&self) -> bool {
        self.query().is_ok_and(|query| query.strip_prefix("SELECT * FROM ") == Some(&self.target))
    }

    /// The query that gives the rows. A table's name is read as SQL reads it, so capitals need double quotes.
    pub fn query(&self) -> Result<String> {
        // A query has `%` of its own, so it is decoded only if it is written with no space at all.
        let target = match self.target.contains(char::is_whitespace) {
            true => self.target.as_str().into(),
            false => percent_encoding::percent_decode_str(&self.target).decode_utf8_lossy(),
        };
        if target.is_empty() {
            return Err(Error::new(ErrorKind::InvalidOption, format!("{self} names no table"))
                .with_hint("end the URL with #schema.table, or with #SELECT and a query"));
        }
        let mut unquoted = target.split('"').step_by(2);
        let is_query = unquoted.any(|text| text.contains(|c: char| c.is_whitespace() || c == '('));
        Ok(if is_query { target.trim_end_matches([';', ' ']).to_owned() } else { format!("SELECT * FROM {target}") })
    }
}

fn split(text: &str, at: char) -> (&str, &str) {
    text.split_once(at).unwrap_or((text, ""))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
