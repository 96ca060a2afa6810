//! Tests that run the `hashdiff` program.
#![cfg(test)]

mod shell;
