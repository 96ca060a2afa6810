//! Histories and dimensions on Delta Lake, for hashdiff

pub mod log;
pub mod stored;

pub use log::foreign;
