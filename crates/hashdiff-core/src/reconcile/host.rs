//! What sites need from the crates above this one.

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;

use crate::Result;
use crate::definition::Conventions;
use crate::side::SideRef;
use crate::source::ReadOptions;

/// A column's SQL and type on a server, by its name, if a condition means the same for it there.
pub type ServerColumns<'a> = &'a dyn Fn(&str) -> Option<(String, DataType)>;

/// What a site needs from the layers above: Delta tables and SQL.
pub trait Host: Send + Sync {
    /// Opens a source, and gives what it asks of a comparison.
    fn open(&self, name: &str, key: &[String], options: &ReadOptions) -> Result<(SideRef, Conventions)>;

    /// One spelling for all that mean the same condition.
    fn canonical(&self, condition: &str) -> Result<String>;

    /// The rows that meet a condition.
    fn select(&self, condition: &str, side: &SideRef) -> Result<BooleanBuffer>;

    /// The condition in PostgreSQL's dialect, if it surely selects the same rows there.
    fn for_postgres(&self, condition: &str, columns: ServerColumns<'_>) -> Option<String>;
}
