//! Tests of the public API.
#![cfg(test)]

mod diffs;
mod functions;
mod sessions;
mod slt;
