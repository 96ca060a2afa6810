//! `ssh://` URLs.

use crate::Result;
use crate::error::invalid;

pub(super) const SCHEME: &str = "ssh://";

pub(in crate::reconcile) fn is_url(name: &str) -> bool {
    name.get(..SCHEME.len()).is_some_and(|start| start.eq_ignore_ascii_case(SCHEME))
}

/// The parts of an `ssh://` URL.
pub(super) struct Address<'a> {
    pub authority: &'a str,
    /// The arguments that name the machine to ssh.
    pub arguments: Vec<String>,
    pub source: String,
}

impl<'a> Address<'a> {
    pub fn parse(url: &'a str) -> Result<Self> {
        let refusal = || {
            invalid("the ssh:// URL is malformed").with_hint(
                "write ssh://user@host:port/path; the user and host may hold letters, digits, dots, _ and inner dashes",
            )
        };
        let (authority, path) = url[SCHEME.len()..].split_once('/').ok_or_else(refusal)?;
        let (user, place) = authority.rsplit_once('@').map_or((None, authority), |(user, place)| (Some(user), place));
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse::<u16>().map_err(|_| refusal())?)),
            None => (place, None),
        };
        // ssh would take a leading dash for an option, and may pass the rest to a shell in a ProxyCommand.
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with('-')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let numeric = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let numeric = numeric.filter(|host| host.parse::<std::net::Ipv6Addr>().is_ok());
        if !(numeric.is_some() || is_word(host)) || !user.is_none_or(is_word) || path.is_empty() {
            return Err(refusal());
        }
        let mut arguments: Vec<_> = port.into_iter().flat_map(|port| ["-p".into(), port.to_string()]).collect();
        arguments.push(user.map(|user| format!("{user}@")).unwrap_or_default() + numeric.unwrap_or(host));
        let source = match path.strip_prefix("~/") {
            Some(relative) => format!("./{relative}"),
            None if path.split_once("://").is_some_and(|(scheme, _)| is_word(scheme)) => path.to_owned(),
            None => format!("/{}", path.trim_start_matches('/')),
        };
        Ok(Self { authority, arguments, source })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_ssh_only_a_machine() {
        let parts = |url| Address::parse(url).ok().map(|address| (address.arguments.join(" "), address.source));
        assert_eq!(parts("ssh://ann@db-1:2222/a b;'c"), Some(("-p 2222 ann@db-1".into(), "/a b;'c".into())));
        assert_eq!(parts("ssh://[::1]/~/-"), Some(("::1".into(), "./-".into())));
        assert_eq!(parts("ssh://h/s3://bucket/t"), Some(("h".into(), "s3://bucket/t".into())));
        for url in ["ssh://-v/t", "ssh://-l@h/t", "ssh://a;b/t", "ssh://ann:secret@h/t", "ssh://h", "ssh:///t"] {
            assert_eq!(parts(url), None, "{url}");
        }
    }
}
