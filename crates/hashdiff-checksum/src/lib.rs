//! Row checksums of Arrow data, by logical value.
//!
//! Equal values hash alike however they are stored, and nothing else does. `docs/checksum.md`
//! specifies the scheme byte by byte.
//!
//! ```
//! use std::sync::Arc;
//! use arrow::array::{ArrayRef, Float64Array, Int8Array};
//! use hashdiff_checksum::{Algorithm, ColumnId, RowHasher};
//!
//! let mut hasher = RowHasher::new(Algorithm::Xxh3, [ColumnId::named("quantity")]);
//! let narrow: ArrayRef = Arc::new(Int8Array::from(vec![7]));
//! let float: ArrayRef = Arc::new(Float64Array::from(vec![7.0]));
//! assert_eq!(hasher.checksums(&[narrow], 1)?, hasher.checksums(&[float], 1)?);
//! # Ok::<(), arrow::error::ArrowError>(())
//! ```

mod algorithm;
mod canonical;
mod column;
mod compare;
mod digest;
mod hasher;
mod layout;
mod modular;
mod normalise;
mod table;
mod terms;

pub use algorithm::{Algorithm, crc64};
pub use column::{ColumnId, fold_name};
pub use compare::differing_cells;
pub use hasher::{Instructions, RowHasher};
pub use layout::unpack;
pub use normalise::Normalisation;
pub use table::TableChecksum;

type Result<T> = std::result::Result<T, arrow::error::ArrowError>;
