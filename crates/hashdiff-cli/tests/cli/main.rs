//! Tests that run the `hashdiff` program.
#![cfg(test)]

mod bad_input;
mod desk;
mod loading;
mod shell;
mod warehouse;
