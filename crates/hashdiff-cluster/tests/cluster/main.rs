//! A scheduler and executors as separate processes on loopback, held against one process.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod equality;
mod kills;
mod refusals;
mod s3;
mod testbed;
