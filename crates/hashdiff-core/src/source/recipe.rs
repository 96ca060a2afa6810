//! Opens the parts that another process has described.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;

use crate::parquet::ParquetSide;
use crate::side::{Decoder, Recipe, Selected, SideRef, chain, reopen};
use crate::storage::File;
use crate::wire::malformed;
use crate::{Resources, Result};

impl Recipe {
    /// The parts as a side of their own, whose rows are numbered from 0.
    pub fn open(self, decoder: Decoder, resources: &Resources) -> Result<SideRef> {
        let open = |inner: Self| inner.open(decoder, resources);
        Ok(match self {
            Self::Parquet { file, pieces } => {
                Arc::new(ParquetSide::open(File::pinned(&file, resources)?, resources)?.with_pieces(pieces))
            }
            Self::Bound { inner, schema, origins } => reopen(open(*inner)?, schema, origins)?,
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
