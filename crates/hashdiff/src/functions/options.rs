//! The named arguments of the functions, and how they travel through a plan.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::prelude::{Expr, lit};
use hashdiff_checksum::{Algorithm, Normalisation};
use hashdiff_core::Result;
use serde::{Deserialize, Serialize};

/// How [`row_checksum`](super::row_checksum) and [`table_checksum`](super::table_checksum) hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChecksumOptions {
    /// The checksum.
    pub algorithm: Algorithm,
    /// What is done to each cell first.
    pub normalisation: Normalisation,
}

/// What a call says beside its columns.
///
/// DataFusion has no named arguments for variadic functions, so these become a last argument: a struct whose
/// one field holds no values and has them as its name. They are then part of the argument's type, which is
/// known while planning, costs nothing for each row, and survives optimisation and serialisation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Modifiers {
    /// Columns that `*` leaves out.
    pub(crate) exclude: Vec<String>,
    pub(crate) checksum: ChecksumOptions,
}

const PREFIX: &str = "hashdiff:";

impl Modifiers {
    /// The name of the field that carries them.
    pub(crate) fn field_name(&self) -> Result<String> {
        Ok(format!("{PREFIX}{}", serde_json::to_string(self)?))
    }

    /// The modifiers that an argument of this type carries, if it is such an argument.
    pub(super) fn of(argument: &DataType) -> Option<Self> {
        let DataType::Struct(fields) = argument else { return None };
        serde_json::from_str(fields.first()?.name().strip_prefix(PREFIX)?).ok()
    }
}

impl ChecksumOptions {
    /// `arguments`, and then these options unless they are the defaults.
    pub(super) fn after(&self, mut arguments: Vec<Expr>) -> Result<Vec<Expr>> {
        if *self != Self::default() {
            let name = Modifiers { exclude: Vec::new(), checksum: self.clone() }.field_name()?;
            arguments.push(super::named([(name, lit(ScalarValue::Null))]));
        }
        Ok(arguments)
    }
}

/// What [`Normalisation::round`] calls a positional argument, whose own name an optimiser may change.
pub(super) fn position_name(position: usize) -> String {
    format!("${}", position + 1)
}
