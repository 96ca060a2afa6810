//! Tests of the public API.
#![cfg(test)]

mod diffs;
mod functions;
mod golden;
mod reconcile;
mod sessions;
mod slt;
