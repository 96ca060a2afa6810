//! Tests of hashdiff-store through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commits;
mod compaction;
mod dimensions;
mod erasure;
mod faults;
mod feeds;
mod foreign_tables;
mod fuzzing;
mod late_data;
mod lookups;
mod mart;
mod model;
mod plain_tables;
mod random_cells;
mod redefinition;
mod snapshots;
mod stored_types;
mod verify;
mod warehouse;
