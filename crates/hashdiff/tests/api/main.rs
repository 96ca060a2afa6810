//! Tests of the public API.
#![cfg(test)]

mod functions;
mod sessions;
mod slt;
