//! What the two ends of a link say to each other.

use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::site::Outline;
use super::sums::{Buckets, Sum};
use crate::Error;
use crate::source::ReadOptions;

/// What a serving process says first. The number changes with the protocol or the checksum scheme.
pub(super) const GREETING: &[u8] = b"hashdiff site 1\n";

/// A call of [`Site`](super::site::Site).
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Open {
        source: String,
        key: Vec<String>,
        read: ReadOptions,
    },
    /// The type is that of the schema's only field.
    Fit(usize, #[serde(with = "super::plain_schema")] SchemaRef),
    Obstacle(Plan),
    Prepare(Plan),
    Sums(Buckets, u8),
    Rows(Buckets),
}

/// Each request has one reply, which for `Rows` follows any number of `Batch`es.
#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Outline(Box<Outline>),
    Obstacle(Option<String>),
    Total(Sum),
    /// The frame's body has them.
    Sums,
    /// The frame's body has rows of this part.
    Batch(usize),
    Done,
    Failed(Error),
}
