//! Tests of hashdiff-store through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commits;
mod foreign_tables;
mod plain_tables;
mod random_cells;
mod stored_types;
