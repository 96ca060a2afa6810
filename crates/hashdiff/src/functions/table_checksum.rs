//! `table_checksum`.

use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use datafusion::prelude::Expr;
use hashdiff_checksum::TableChecksum;
use hashdiff_core::Result;

use super::row_checksum::{ARGUMENTS, ArgumentHasher};
use super::{ChecksumOptions, Manual, cells, misuse};
use crate::to_engine;

const NAME: &str = "table_checksum";
const MANUAL: Manual = Manual {
    syntax: "table_checksum(value, ... [, option => setting, ...])",
    description: "An aggregate of 24 bytes: the number of rows, and the wrapping sum of their row_checksum. \
                  Row order does not matter, and equal rows do not cancel.",
    arguments: ARGUMENTS,
    example: "SELECT region, table_checksum(*) FROM (VALUES ('EU', 1), ('EU', 2)) AS t(region, id) GROUP BY region;",
};

/// The checksum of all rows of a group, whose `arguments` are those of [`row_checksum`](super::row_checksum).
pub fn table_checksum(arguments: Vec<Expr>, options: &ChecksumOptions) -> Result<Expr> {
    Ok(udaf().call(options.after(arguments)?))
}

pub(super) fn udaf() -> AggregateUDF {
    AggregateUDF::new_from_impl(Udaf(Signature::variadic_any(Volatility::Immutable)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Udaf(Signature);

impl AggregateUDFImpl for Udaf {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(DataType::Binary)
    }

    fn default_value(&self, _: &DataType) -> EngineResult<ScalarValue> {
        Ok(scalar(TableChecksum::default()))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, args: AccumulatorArgs) -> EngineResult<Box<dyn Accumulator>> {
        Ok(Box::new(Whole { hasher: hasher(&args)?, total: TableChecksum::default() }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> EngineResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups { hasher: hasher(&args)?, totals: Vec::new() }))
    }

    fn documentation(&self) -> Option<&Documentation> {
        static DOCUMENTATION: LazyLock<Documentation> = LazyLock::new(|| MANUAL.documentation());
        Some(&DOCUMENTATION)
    }
}

fn hasher(args: &AccumulatorArgs) -> EngineResult<ArgumentHasher> {
    let hasher = match args.is_distinct {
        true => Err(misuse("DISTINCT is not supported here").with_hint("use SELECT DISTINCT in a subquery")),
        false => ArgumentHasher::new(args.expr_fields),
    };
    hasher.map_err(|error| to_engine(error.context(NAME)))
}

/// Gives `each` the number and checksum of every row that counts.
fn each_row(
    hasher: &mut ArgumentHasher,
    arguments: &[ArrayRef],
    filter: Option<&BooleanArray>,
    mut each: impl FnMut(usize, &[u8]),
) -> EngineResult<()> {
    let (checksums, nulls) = hasher.checksums(arguments).map_err(|error| to_engine(error.context(NAME)))?;
    for (row, checksum) in checksums.values().chunks_exact(checksums.value_length() as usize).enumerate() {
        let wanted = filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row));
        if wanted && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            each(row, checksum);
        }
    }
    Ok(())
}

fn partial_totals(states: &[ArrayRef]) -> impl Iterator<Item = TableChecksum> {
    states[0].as_binary::<i32>().iter().map(|state| state.and_then(TableChecksum::from_bytes).unwrap_or_default())
}

fn scalar(total: TableChecksum) -> ScalarValue {
    ScalarValue::Binary(Some(total.to_bytes().into()))
}

fn array(totals: &[TableChecksum]) -> EngineResult<ArrayRef> {
    let bytes: Vec<_> = totals.iter().map(|total| total.to_bytes()).collect();
    cells::checksums(bytes.into_flattened().into(), TableChecksum::WIDTH, None).map_err(to_engine)
}

#[derive(Debug)]
struct Whole {
    hasher: ArgumentHasher,
    total: TableChecksum,
}

impl Accumulator for Whole {
    fn update_batch(&mut self, values: &[ArrayRef]) -> EngineResult<()> {
        each_row(&mut self.hasher, values, None, |_, checksum| self.total.add(checksum))
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> EngineResult<()> {
        partial_totals(states).for_each(|partial| self.total.merge(partial));
        Ok(())
    }

    fn state(&mut self) -> EngineResult<Vec<ScalarValue>> {
        Ok(vec![scalar(self.total)])
    }

    fn evaluate(&mut self) -> EngineResult<ScalarValue> {
        Ok(scalar(self.total))
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}

struct Groups {
    hasher: ArgumentHasher,
    totals: Vec<TableChecksum>,
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> EngineResult<()> {
        self.totals.resize(group_count, TableChecksum::default());
        each_row(&mut self.hasher, values, filter, |row, checksum| self.totals[groups[row]].add(checksum))
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> EngineResult<()> {
        self.totals.resize(group_count, TableChecksum::default());
        partial_totals(states).zip(groups).for_each(|(partial, &group)| self.totals[group].merge(partial));
        Ok(())
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> EngineResult<Vec<ArrayRef>> {
        let mut totals = vec![TableChecksum::default(); values[0].len()];
        each_row(&mut self.hasher.clone(), values, filter, |row, checksum| totals[row].add(checksum))?;
        Ok(vec![array(&totals)?])
    }

    fn state(&mut self, emit_to: EmitTo) -> EngineResult<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit_to)?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> EngineResult<ArrayRef> {
        array(&emit_to.take_needed(&mut self.totals))
    }

    fn size(&self) -> usize {
        self.totals.capacity() * size_of::<TableChecksum>()
    }
}
