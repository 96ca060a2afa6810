//! Some of a side's parts, described so that another process can open them.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};

use super::SideRef;
use crate::storage::Pin;
use crate::wire;

/// Each kind of side that has one, with that side's own fields. It names files, and holds no credentials.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Recipe {
    /// Rows of row groups.
    Parquet { file: Pin, pieces: Vec<(usize, Range<usize>)> },
    /// Each column is one of `inner`'s, or a constant, or absent.
    Bound {
        inner: Box<Recipe>,
        #[serde(with = "wire::exact_schema")]
        schema: SchemaRef,
        origins: Vec<OriginRecipe>,
    },
    /// Sides end to end.
    Chain {
        name: String,
        #[serde(with = "wire::exact_schema")]
        schema: SchemaRef,
        sides: Vec<Recipe>,
    },
    /// `keep` is a bitmap, in hexadecimal digits.
    Selected { inner: Box<Recipe>, keep: String },
    /// A table's data file, which a [`Decoder`] opens.
    Decoded {
        stored: Box<Recipe>,
        #[serde(with = "wire::exact_schema")]
        schema: SchemaRef,
        spans: Vec<Range<usize>>,
    },
}

/// Where a column of a [`Recipe::Bound`] comes from. A constant is a batch of one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum OriginRecipe {
    Column(usize),
    Constant(Vec<u8>),
    Absent,
}

/// Makes a side of the fields of [`Recipe::Decoded`], which only the crate that stores tables can.
pub type Decoder = fn(SideRef, SchemaRef, Vec<Range<usize>>) -> SideRef;

impl Recipe {
    pub(super) fn selected(inner: Self, keep: &BooleanBuffer) -> Self {
        Self::Selected { inner: inner.into(), keep: hex::encode(&keep.sliced()[..keep.len().div_ceil(8)]) }
    }
}
