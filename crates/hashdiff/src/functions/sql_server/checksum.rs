//! `checksum`.

use arrow::datatypes::DataType;

use super::fold::{Collation, fold_arguments};
use crate::functions::Manual;
use crate::functions::scalar::{Scalar, result};

pub(in crate::functions) static CHECKSUM: Scalar = Scalar {
    name: "checksum",
    arity: None,
    returns: |_| result(DataType::Int32),
    invoke: |call| fold_arguments(call, Collation::Default),
    manual: Manual {
        syntax: "checksum(value, ...)",
        description: "SQL Server's CHECKSUM under SQL_Latin1_General_CP1_CI_AS, which ignores letter case. \
                      Text must be ASCII varchar.",
        arguments: &[("value", "A value whose type matches the SQL Server column's, or *.")],
        example: "SELECT checksum('abc'), checksum('ABC'); -- 34400, 34400",
    },
};
