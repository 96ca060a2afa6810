//! Tests of hashdiff-core through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cloud;
mod common_types;
mod conversions;
mod joined_sides;
mod operator;
mod source;
mod typed_columns;
