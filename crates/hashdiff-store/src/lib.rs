//! Histories and dimensions on Delta Lake, for hashdiff

mod any_table;
mod bits;
pub mod compact;
pub mod dimension;
pub mod erase;
pub mod history;
pub mod load;
pub mod log;
pub mod stored;
pub mod table;
pub mod verify;
pub mod view;

pub use any_table::AnyTable;
