//! The parts of hashdiff that need no query engine: sources, matching, spilling and Parquet writing.
//!
//! Everything here blocks, and spreads its own work over the threads of a [`Resources`].

pub mod cluster;
mod dated_path;
pub mod definition;
pub mod diff;
mod error;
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

pub use error::{Error, ErrorKind, Result, plural};
pub use resources::{ByteSize, MemoryBudget, Progress, Reservation, Resources, Unit, catch_panic};
pub use time::Time;
