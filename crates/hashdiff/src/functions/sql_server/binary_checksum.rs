//! `binary_checksum`.

use arrow::datatypes::DataType;

use super::fold::{Collation, fold_arguments};
use crate::functions::Manual;
use crate::functions::scalar::{Scalar, result};

pub(in crate::functions) static BINARY_CHECKSUM: Scalar = Scalar {
    name: "binary_checksum",
    arity: None,
    returns: |_| result(DataType::Int32),
    invoke: |call| fold_arguments(call, Collation::Binary),
    manual: Manual {
        syntax: "binary_checksum(value, ...)",
        description: "SQL Server's BINARY_CHECKSUM. It misses many changes: use it to check against SQL Server, \
                      and row_checksum for anything else.",
        arguments: &[("value", "A value whose type matches the SQL Server column's, or *.")],
        example: "SELECT binary_checksum(1, 'x'); -- 104",
    },
};
