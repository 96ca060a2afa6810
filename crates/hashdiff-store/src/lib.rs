//! Histories and dimensions on Delta Lake, for hashdiff

mod bits;
pub mod log;
pub mod stored;

pub use log::foreign;
pub mod compact;
pub mod dimension;
pub mod erase;
pub mod history;
pub mod load;
pub mod table;
pub mod verify;
pub mod view;
