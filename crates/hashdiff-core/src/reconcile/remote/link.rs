//! The remote shell, and the frames that pass through it.

use std::io::{Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::address::{Address, SCHEME};
use crate::error::invalid;
use crate::reconcile::SiteOptions;
use crate::reconcile::protocol::{GREETING, Reply, Request};
use crate::resources::CANCEL_CHECK;
use crate::wire::{self, MAX_FRAME, malformed};
use crate::{Error, ErrorKind, Resources, Result};

/// How long the remote shell has to end by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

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

pub(super) struct Link {
    pub machine: String,
    /// The remote shell, and the frames that it has written.
    ends: Mutex<(Child, Receiver<Result<Vec<u8>>>)>,
    pub bytes: AtomicU64,
    resources: Resources,
}

impl Link {
    pub fn start(address: &Address<'_>, options: &SiteOptions, resources: &Resources) -> Result<Self> {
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
    pub fn ask(&self, request: &Request, batch: impl Fn(usize, Vec<u8>) -> Result<()>) -> Result<(Reply, Vec<u8>)> {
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

    pub fn call(&self, request: &Request) -> Result<(Reply, Vec<u8>)> {
        self.ask(request, |_, _| Err(self.out_of_turn()))
    }

    /// Damage on the link is an outage, not a fault of the source.
    pub fn broken(&self, error: Error) -> Error {
        let is_damage = error.kind() == ErrorKind::BadInput;
        let error = if is_damage { Error::new(ErrorKind::Unavailable, error.message()) } else { error };
        error.context(format!("the link to {}", self.machine))
    }

    pub fn out_of_turn(&self) -> Error {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_hold_words_together() {
        assert_eq!(words(r#" ssh -i "my key" -o 'A="b"' '' "#).unwrap(), ["ssh", "-i", "my key", "-o", "A=\"b\"", ""]);
        assert!(words("ssh 'a").is_err());
        assert_eq!(quoted("/opt/it's; here"), r"'/opt/it'\''s; here'");
    }
}
