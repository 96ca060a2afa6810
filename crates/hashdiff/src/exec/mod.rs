//! hashdiff inside DataFusion: the diff operator, and any side as a table.

mod condition;
mod diff_exec;
mod diff_table;
mod project_schemas;
mod remote_scan;
mod session;
mod side_table;
mod source_table;
mod stored_table;

pub use diff_exec::DiffExec;
pub(crate) use diff_table::{DiffTable, Operand};
pub use remote_scan::RemoteScan;
pub(crate) use session::spool;
pub use session::{blocking, resources_of};
pub(crate) use side_table::SideTable;
pub(crate) use source_table::open_table;
pub(crate) use stored_table::StoredTable;
