//! What is done with each input. It never chooses a file, a program or a host.

mod index;
mod key_index;
mod options;
mod sample;
mod sites;
mod text;

use hashdiff_core::{ErrorKind, Result};

/// A parser, and the work that trusts what it has read.
pub struct Target {
    pub name: &'static str,
    /// Inputs that are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
    run: fn(&[u8]) -> Result<()>,
}

impl Target {
    /// Any refusal is fine, except one that blames hashdiff itself, as a caught panic does.
    pub fn check(&self, input: &[u8]) -> Result<()> {
        (self.run)(input).inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{}: {error}", self.name))
    }
}

pub const DIGEST: Target = Target { name: "digest", seeds: sites::digests, run: sites::reconcile_digest };
pub const INDEX: Target = Target { name: "index", seeds: index::seeds, run: index::read };
pub const KEY_INDEX: Target = Target { name: "key_index", seeds: key_index::seeds, run: key_index::search };
pub const OPTIONS: Target = Target { name: "options", seeds: options::seeds, run: options::parse };
pub const REPLIES: Target = Target { name: "replies", seeds: sites::replies, run: sites::reconcile_remote };
pub const REQUESTS: Target = Target { name: "requests", seeds: sites::requests, run: sites::serve_requests };
pub const TEXT: Target = Target { name: "text", seeds: text::seeds, run: text::read };
