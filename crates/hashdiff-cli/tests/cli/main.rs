//! Tests that run the `hashdiff` program.
#![cfg(test)]

mod bad_input;
mod crashes;
mod desk;
mod erasure;
mod loading;
mod s3;
mod shell;
mod warehouse;
