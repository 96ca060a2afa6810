//! A site on another machine, written `ssh://[user@]host[:port]/path`.
//!
//! The remote shell only starts `hashdiff serve`. The path and every option travel in the protocol.

use std::io::{Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parking_lot::Mutex;

use super::SiteOptions;
use super::plan::Plan;
use super::serve::{GREETING, Reply, Request};
use super::site::{Outline, RowSink, Site, unprepared};
use super::sums::{self, Buckets, Sum, Sums};
use crate::source::redact;
use crate::wire::{self, MAX_FRAME, malformed};
use crate::{Error, ErrorKind, Resources, Result};

const SCHEME: &str = "ssh://";
const CANCEL_CHECK: Duration = Duration::from_millis(100);
/// How long the remote shell has to end by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

pub(super) fn is_url(name: &str) -> bool {
    name.get(..SCHEME.len()).is_some_and(|start| start.eq_ignore_ascii_case(SCHEME))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}

/// The parts of an `ssh://` URL.
struct Address<'a> {
    authority: &'a str,
    /// The arguments that name the machine to ssh.
    arguments: Vec<String>,
    source: String,
}

impl<'a> Address<'a> {
    fn parse(url: &'a str) -> Result<Self> {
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

/// The words of a command, which quotes hold together as they do for rsync.
fn words(command: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in command.chars() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"') => (quote, word) = (Some(character), Some(word.unwrap_or_default())),
            (None, _) if character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    if quote.is_some() { Err(invalid("--remote-shell has a quote that is not closed")) } else { Ok(words) }
}

/// One word for a POSIX shell.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-~".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

struct Link {
    machine: String,
    /// The remote shell, and the frames that it has written.
    ends: Mutex<(Child, Receiver<Result<Vec<u8>>>)>,
    bytes: AtomicU64,
    resources: Resources,
}

impl Link {
    fn start(address: &Address<'_>, options: &SiteOptions, resources: &Resources) -> Result<Self> {
        let shell = words(options.remote_shell.as_deref().unwrap_or("ssh"))?;
        let (shell, arguments) = shell.split_first().ok_or_else(|| invalid("--remote-shell is empty"))?;
        let program = options.remote_program.as_deref().unwrap_or("hashdiff");
        let program = quoted(&format!("{}{program}", if program.starts_with('-') { "./" } else { "" }));
        let mut command = Command::new(shell);
        command.args(arguments).args(&address.arguments).args([&program, "serve"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(|error| {
            Error::from(error).context(format!("cannot run {shell}")).with_hint("name a command with --remote-shell")
        })?;
        let (output, (sender, frames)) = (child.stdout.take(), sync_channel(2));
        let link = Self {
            machine: format!("{SCHEME}{}", address.authority),
            ends: Mutex::new((child, frames)),
            bytes: AtomicU64::new(GREETING.len() as u64),
            resources: resources.clone(),
        };
        // A thread of its own reads, so that a job can be cancelled while the other end is silent.
        std::thread::Builder::new().spawn(move || {
            if let Some(Err(error)) = output.map(|output| listen(output, &sender)) {
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(link)
    }

    /// Sends a request and gives its reply. `batch` gets the rows that come before that.
    fn ask(&self, request: &Request, batch: impl Fn(usize, Vec<u8>) -> Result<()>) -> Result<(Reply, Vec<u8>)> {
        let ((child, frames), frame) = (&mut *self.ends.lock(), wire::frame(request, &[])?);
        self.bytes.fetch_add(frame.len() as u64, Relaxed);
        // If the other end is gone, what it left to be read says more than a broken pipe does.
        if child.stdin.as_mut().is_some_and(|input| input.write_all(&frame).is_err()) {
            child.stdin = None;
        }
        let broken = |error: Error| self.broken(error);
        loop {
            self.resources.check_cancelled()?;
            let frame = match frames.recv_timeout(CANCEL_CHECK) {
                Ok(frame) => frame.map_err(broken)?,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => {
                    let message = format!("the link to {} ended before its answer was complete", self.machine);
                    let hint = "check that the machine can be reached and has hashdiff on its PATH, or name the \
                                program with --remote-program";
                    return Err(Error::new(ErrorKind::Unavailable, message).with_hint(hint));
                }
            };
            self.bytes.fetch_add(frame.len() as u64 + 4, Relaxed);
            match wire::unpack(&frame, MAX_FRAME).map_err(broken)? {
                (Reply::Batch(part), body) => batch(part, body)?,
                (Reply::Failed(error), _) => return Err(error.context(&self.machine)),
                reply => return Ok(reply),
            }
        }
    }

    fn call(&self, request: &Request) -> Result<(Reply, Vec<u8>)> {
        self.ask(request, |_, _| Err(self.out_of_turn()))
    }

    /// Damage on the link is an outage, not a fault of the source.
    fn broken(&self, error: Error) -> Error {
        let is_damage = error.kind() == ErrorKind::BadInput;
        let error = if is_damage { Error::new(ErrorKind::Unavailable, error.message()) } else { error };
        error.context(format!("the link to {}", self.machine))
    }

    fn out_of_turn(&self) -> Error {
        self.broken(malformed("a reply does not fit its request"))
    }
}

fn listen(mut output: ChildStdout, frames: &SyncSender<Result<Vec<u8>>>) -> Result<()> {
    let mut greeting = Vec::new();
    output.by_ref().take(GREETING.len() as u64).read_to_end(&mut greeting)?;
    if !GREETING.starts_with(&greeting) {
        let message = format!("the other end began with {:?}", String::from_utf8_lossy(&greeting));
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_hint("use the same version of hashdiff on both machines, and a login that prints nothing"));
    }
    while wire::read(&mut output, MAX_FRAME)?.is_some_and(|frame| frames.send(Ok(frame)).is_ok()) {}
    Ok(())
}

impl Drop for Link {
    fn drop(&mut self) {
        let (child, start) = (&mut self.ends.get_mut().0, Instant::now());
        child.stdin = None;
        while matches!(child.try_wait(), Ok(None)) && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(2));
        }
        let _ = child.kill();
        let _ = child.wait();
    }
}

pub(super) struct Remote {
    outline: Outline,
    link: Link,
    /// The plan's columns.
    schema: OnceLock<SchemaRef>,
}

impl Remote {
    pub fn open(url: &str, key: &[String], options: &SiteOptions, resources: &Resources) -> Result<Self> {
        let address = Address::parse(url)?;
        let link = Link::start(&address, options, resources)?;
        let name = format!("{}/{}", link.machine, redact(&address.source).trim_start_matches('/'));
        match link.call(&Request::Open { source: address.source, key: key.to_vec(), read: options.read.clone() })? {
            (Reply::Outline(outline), _) => {
                Ok(Self { outline: Outline { name, ..*outline }, link, schema: OnceLock::new() })
            }
            _ => Err(link.out_of_turn()),
        }
    }

    fn done(&self, (reply, _): (Reply, Vec<u8>)) -> Result<()> {
        if let Reply::Done = reply { Ok(()) } else { Err(self.link.out_of_turn()) }
    }
}

impl Site for Remote {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn fit(&self, column: usize, to: &DataType) -> Result<()> {
        self.done(self.link.call(&Request::Fit(column, Arc::new(Schema::new(vec![Field::new("", to.clone(), true)]))))?)
    }

    fn obstacle(&self, plan: &Plan) -> Result<Option<String>> {
        match self.link.call(&Request::Obstacle(plan.clone()))? {
            (Reply::Obstacle(why), _) => Ok(why),
            _ => Err(self.link.out_of_turn()),
        }
    }

    fn prepare(&self, plan: &Plan) -> Result<Sum> {
        self.schema.set(plan.terms.schema.clone()).map_err(|_| unprepared())?;
        match self.link.call(&Request::Prepare(plan.clone()))? {
            (Reply::Total(total), _) => Ok(total),
            _ => Err(self.link.out_of_turn()),
        }
    }

    fn sums(&self, within: &Buckets, level: u8) -> Result<Sums> {
        match self.link.call(&Request::Sums(within.clone(), level))? {
            (Reply::Sums, body) => sums::decode(&body, level).map_err(|error| self.link.broken(error)),
            _ => Err(self.link.out_of_turn()),
        }
    }

    fn rows(&self, within: &Buckets, sink: RowSink<'_>) -> Result<()> {
        let schema = self.schema.get().ok_or_else(unprepared)?;
        self.done(self.link.ask(&Request::Rows(within.clone()), |part, body| {
            let batch = wire::decode_batch(body).map_err(|error| self.link.broken(error))?;
            if batch.schema_ref().fields() == schema.fields() {
                sink(part, batch)
            } else {
                Err(self.link.out_of_turn())
            }
        })?)
    }

    fn bytes(&self) -> u64 {
        self.link.bytes.load(Relaxed)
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

    #[test]
    fn quotes_hold_words_together() {
        assert_eq!(words(r#" ssh -i "my key" -o 'A="b"' '' "#).unwrap(), ["ssh", "-i", "my key", "-o", "A=\"b\"", ""]);
        assert!(words("ssh 'a").is_err());
        assert_eq!(quoted("/opt/it's; here"), r"'/opt/it'\''s; here'");
    }
}
