//! What the scalar functions share, so that each is a constant and one Rust function.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use hashdiff_core::{ErrorKind, Result};

use super::{Manual, misuse};
use crate::{from_engine, to_engine};

pub(super) struct Scalar {
    pub(super) name: &'static str,
    /// The number of arguments, or `None` for one or more.
    pub(super) arity: Option<usize>,
    /// The result, given the first argument if that is constant text.
    pub(super) returns: fn(Option<&str>) -> Field,
    pub(super) invoke: fn(&Call) -> Result<ArrayRef>,
    pub(super) manual: Manual,
}

impl Scalar {
    pub(super) fn udf(&'static self) -> ScalarUDF {
        let signature = match self.arity {
            Some(arity) => Signature::any(arity, Volatility::Immutable),
            None => Signature::variadic_any(Volatility::Immutable),
        };
        ScalarUDF::new_from_impl(Udf { scalar: self, signature, documentation: OnceLock::new() })
    }

    /// If all that varies is one small dictionary, calls the function once for each of its values and for NULL.
    /// A failure gives `None`, since it may be that of a value which no row uses.
    fn by_dictionary(&self, call: &Call) -> Option<ArrayRef> {
        let mut arrays = call.values.iter().enumerate().filter_map(|(position, value)| match value {
            ColumnarValue::Array(array) => Some((position, array)),
            ColumnarValue::Scalar(_) => None,
        });
        let (position, array) = arrays.next().filter(|_| arrays.next().is_none())?;
        let dictionary = array.as_any_dictionary_opt().filter(|it| (1..it.len()).contains(&it.values().len()))?;
        let entries = dictionary.values();
        let with_null = concat(&[entries, &new_null_array(entries.data_type(), 1)]).ok()?;
        let mut once = Call { values: call.values.clone(), fields: call.fields.clone(), rows: with_null.len() };
        once.values[position] = with_null.into();
        let mut keys = dictionary.normalized_keys();
        array.nulls().iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| keys[row] = entries.len()));
        let keys = UInt64Array::from_iter_values(keys.into_iter().map(|key| key as u64));
        take(&(self.invoke)(&once).ok()?, &keys, None).ok()
    }
}

/// A result of this type, for [`Scalar::returns`].
pub(super) fn result(data_type: DataType) -> Field {
    Field::new("", data_type, true)
}

/// The arguments of one batch.
pub(super) struct Call {
    values: Vec<ColumnarValue>,
    pub(super) fields: Vec<FieldRef>,
    pub(super) rows: usize,
}

impl Call {
    pub(super) fn is_constant(&self) -> bool {
        self.values.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)))
    }

    pub(super) fn array(&self, position: usize) -> Result<ArrayRef> {
        self.values[position].to_array(self.rows).map_err(from_engine)
    }

    pub(super) fn arrays_from(&self, first: usize) -> Result<Vec<ArrayRef>> {
        (first..self.values.len()).map(|position| self.array(position)).collect()
    }

    /// What the first argument chooses among `choices`, whatever its letter case.
    pub(super) fn choice<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = match &self.values[0] {
            ColumnarValue::Scalar(value) => value.try_as_str().flatten(),
            ColumnarValue::Array(_) => None,
        };
        let chosen = text.and_then(|text| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)));
        chosen.map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
            let message = match text {
                Some(text) => format!("unknown {what} '{text}'"),
                None => format!("the first argument must name the {what}, as constant text"),
            };
            misuse(message).with_hint(format!("use one of {}", names.join(", ")))
        })
    }
}

struct Udf {
    scalar: &'static Scalar,
    signature: Signature,
    documentation: OnceLock<Documentation>,
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.scalar.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok((self.scalar.returns)(None).data_type().clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> datafusion::error::Result<FieldRef> {
        let first = args.scalar_arguments.first().and_then(|first| first.as_ref()?.try_as_str()?);
        Ok(Arc::new((self.scalar.returns)(first).with_name(self.name())))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let mut call = Call { values: args.args, fields: args.arg_fields, rows: args.number_rows };
        let constant = call.is_constant();
        if constant {
            call.rows = 1;
        }
        let array =
            self.scalar.by_dictionary(&call).map_or_else(|| (self.scalar.invoke)(&call), Ok).map_err(|error| {
                match error.kind() {
                    ErrorKind::Internal => to_engine(error.blame(ErrorKind::Sql, self.name())),
                    _ => to_engine(error.context(self.name())),
                }
            })?;
        Ok(if constant { ScalarValue::try_from_array(&array, 0)?.into() } else { array.into() })
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(self.documentation.get_or_init(|| self.scalar.manual.documentation()))
    }
}

impl std::fmt::Debug for Udf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}
