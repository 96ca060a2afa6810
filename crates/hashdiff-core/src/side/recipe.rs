//! Some of a side's parts, described so that another process can open them.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};

use super::{Selected, SideRef, bound, chain};
use crate::parquet::ParquetSide;
use crate::storage::{File, Pin};
use crate::wire::{self, malformed};
use crate::{Resources, Result};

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
        origins: Vec<bound::OriginRecipe>,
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

/// Makes a side of the fields of [`Recipe::Decoded`], which only the crate that stores tables can.
pub type Decoder = fn(SideRef, SchemaRef, Vec<Range<usize>>) -> SideRef;

impl Recipe {
    pub(super) fn selected(inner: Self, keep: &BooleanBuffer) -> Self {
        Self::Selected { inner: inner.into(), keep: hex::encode(&keep.sliced()[..keep.len().div_ceil(8)]) }
    }

    /// The parts as a side of their own, whose rows are numbered from 0.
    pub fn open(self, decoder: Decoder, resources: &Resources) -> Result<SideRef> {
        let open = |inner: Self| inner.open(decoder, resources);
        Ok(match self {
            Self::Parquet { file, pieces } => {
                Arc::new(ParquetSide::open(File::pinned(&file, resources)?, resources)?.with_pieces(pieces))
            }
            Self::Bound { inner, schema, origins } => bound::reopen(open(*inner)?, schema, origins)?,
            Self::Chain { name, schema, sides } => {
                chain(&name, schema, sides.into_iter().map(open).collect::<Result<_>>()?)
            }
            Self::Selected { inner, keep } => {
                let (inner, keep) = (open(*inner)?, hex::decode(keep).map_err(malformed)?);
                let keep = BooleanBuffer::new(keep.into(), 0, inner.rows() as usize);
                Arc::new(Selected::new(inner, keep))
            }
            Self::Decoded { stored, schema, spans } => decoder(open(*stored)?, schema, spans),
        })
    }
}
