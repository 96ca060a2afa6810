//! hashdiff inside DataFusion: the diff operator, and any side as a table.

mod condition;
mod diff_exec;
mod diff_table;
mod session;
mod side_table;
mod stored_table;

pub(crate) use condition::rows_where;
pub use diff_exec::DiffExec;
pub use diff_table::{DiffTable, Operand};
pub use session::{blocking, resources_of, spool};
pub use side_table::SideTable;
pub(crate) use stored_table::StoredTable;
