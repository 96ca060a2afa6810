//! The parts of hashdiff that need no query engine: sources, matching, spilling and Parquet writing.
//!
//! Everything here blocks, and spreads its own work over the threads of a [`Resources`].

mod byte_size;
pub mod cluster;
mod dated_path;
pub mod definition;
pub mod diff;
mod error;
mod format;
mod identity;
mod memory;
mod names;
pub mod output;
pub mod parquet;
pub mod reconcile;
mod resources;
pub mod side;
pub mod source;
pub mod spill;
pub mod storage;
pub mod system;
mod time;
pub mod types;
pub mod wire;

pub use byte_size::ByteSize;
pub use error::{Error, ErrorKind, Result, catch_panic, plural};
pub use memory::{MemoryBudget, Reservation};
pub use resources::{Progress, Resources, StoreResolver, Unit};
pub use time::Time;
