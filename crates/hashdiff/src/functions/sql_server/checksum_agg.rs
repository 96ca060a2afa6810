//! `checksum_agg`, which is DataFusion's `bit_xor` of 32-bit integers.

use std::sync::LazyLock;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::functions_aggregate::bit_and_or_xor::bit_xor_udaf;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, GroupsAccumulator, Signature, Volatility,
};

use crate::functions::Manual;

const MANUAL: Manual = Manual {
    syntax: "checksum_agg([DISTINCT] integer)",
    description: "SQL Server's CHECKSUM_AGG: the XOR of the integers that are not NULL. Equal rows cancel, \
                  as they do not in table_checksum.",
    arguments: &[("integer", "A 32-bit integer, usually binary_checksum(*).")],
    example: "SELECT checksum_agg(binary_checksum(*)) FROM (VALUES ('a'), ('b')) AS t(name); -- 3",
};

pub(in crate::functions) fn checksum_agg() -> AggregateUDF {
    AggregateUDF::new_from_impl(ChecksumAgg(Signature::user_defined(Volatility::Immutable)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ChecksumAgg(Signature);

impl AggregateUDFImpl for ChecksumAgg {
    fn name(&self) -> &str {
        "checksum_agg"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        match arguments {
            [only] if only.is_integer() || only.is_null() => Ok(vec![DataType::Int32]),
            _ => plan_err!("checksum_agg takes one integer, such as binary_checksum(*)"),
        }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int32)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        bit_xor_udaf().accumulator(args)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        bit_xor_udaf().state_fields(args)
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !args.is_distinct
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        bit_xor_udaf().create_groups_accumulator(args)
    }

    fn documentation(&self) -> Option<&Documentation> {
        static DOCUMENTATION: LazyLock<Documentation> = LazyLock::new(|| MANUAL.documentation());
        Some(&DOCUMENTATION)
    }
}
