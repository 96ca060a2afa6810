//! Names of sources, without their secrets.

use super::postgres::{Address, is_url};

/// A source's name without any password, fit for a message or a stored table.
pub fn redact(source: &str) -> String {
    let Some((scheme, rest)) = source.split_once("://") else { return source.to_owned() };
    if is_url(source) {
        // In a malformed URL there is no telling where the password ends.
        return Address::parse(source).map_or_else(|_| format!("{scheme}://…"), |address| address.name().to_owned());
    }
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let path = match path.strip_prefix('/').filter(|inner| is_url(inner)) {
        // What another machine is to read.
        Some(inner) => &format!("/{}", redact(inner)),
        // A query with parameters may be a signature.
        None => path.split_once('?').filter(|(_, query)| query.contains('=')).map_or(path, |(path, _)| path),
    };
    match authority.rsplit_once('@') {
        Some((user, host)) => format!("{scheme}://{}@{host}{path}", user.split(':').next().unwrap_or(user)),
        None => format!("{scheme}://{authority}{path}"),
    }
}
