//! Tests that run the `hashdiff` program.
#![cfg(test)]

mod bad_input;
mod crashes;
mod desk;
mod erasure;
mod everyday;
mod loading;
mod reconcile;
mod reconcile_postgres;
mod report;
mod s3;
mod shell;
mod warehouse;
