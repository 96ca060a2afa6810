//! How other tools turn columns into one MD5.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, LargeStringArray, LargeStringBuilder};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;
use arrow::util::display::FormatOptions;
use hashdiff_core::Result;
use md5::{Digest, Md5};

use super::cells::per_value;
use super::misuse;
use super::scalar::Call;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Recipe {
    DbtUtils,
    AutomateDv,
}

/// What a row of nothing but NULLs gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AllNull {
    Null,
    Hashed,
}

impl Recipe {
    pub(super) const NAMES: [(&str, Self); 2] = [("dbt_utils", Self::DbtUtils), ("automate_dv", Self::AutomateDv)];

    /// The recipe that a call's first argument names, and the columns after it.
    pub(super) fn of(call: &Call) -> Result<(Self, Vec<ArrayRef>)> {
        let (recipe, columns) = (call.choice("recipe", &Self::NAMES)?, call.arrays_from(1)?);
        if columns.is_empty() {
            return Err(misuse("there is nothing to hash").with_hint("give columns after the recipe"));
        }
        Ok((recipe, columns))
    }

    /// The type that the tool stores, given the first argument of a call.
    pub(super) fn result_type(name: Option<&str>) -> DataType {
        if name.is_some_and(|name| name.eq_ignore_ascii_case("dbt_utils")) { DataType::Utf8 } else { DataType::Binary }
    }

    pub(super) fn hash(self, columns: &[ArrayRef], rows: usize, all_null: AllNull) -> Result<ArrayRef> {
        let (separator, null) = match self {
            Self::DbtUtils => ("-", "_dbt_utils_surrogate_key_null_"),
            Self::AutomateDv => ("||", "^^"),
        };
        let texts = columns.iter().map(|column| per_value(column, &|values| self.spell(values)));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let texts: Vec<&LargeStringArray> = texts.iter().map(|text| text.as_string()).collect();
        // AutomateDV compares the joined text with this, so a key of literal '^^' is NULL too.
        let absent = (all_null == AllNull::Null).then(|| vec![null; columns.len()].join(separator));
        let (mut out, mut joined) = (BinaryBuilder::with_capacity(rows, rows * 32), String::new());
        for row in 0..rows {
            joined.clear();
            for (position, text) in texts.iter().enumerate() {
                joined.push_str(if position == 0 { "" } else { separator });
                joined.push_str(if text.is_valid(row) { text.value(row) } else { null });
            }
            if absent.as_ref() == Some(&joined) && (texts.len() > 1 || texts[0].is_null(row)) {
                out.append_null();
            } else if self == Self::DbtUtils {
                out.append_value(hexadecimal(Md5::digest(&joined).into()));
            } else {
                out.append_value(Md5::digest(&joined));
            }
        }
        Ok(match self {
            Self::DbtUtils => Arc::new(arrow::array::StringArray::try_from_binary(out.finish())?),
            Self::AutomateDv => Arc::new(out.finish()),
        })
    }

    /// Each cell as the text that enters the hash.
    fn spell(self, values: &ArrayRef) -> Result<ArrayRef> {
        let data_type = values.data_type();
        if data_type.is_nested() || data_type.is_binary() {
            return Err(misuse(format!("warehouses do not agree on how to spell {data_type}"))
                .with_hint("turn it into text as yours does, with encode() or CAST"));
        }
        let format_options = FormatOptions::new()
            .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
            .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"));
        let texts = cast_with_options(values, &DataType::LargeUtf8, &CastOptions { safe: false, format_options })?;
        if self == Self::DbtUtils {
            return Ok(texts);
        }
        let texts: &LargeStringArray = texts.as_string();
        let (mut out, mut upper) = (LargeStringBuilder::with_capacity(texts.len(), texts.len() * 16), String::new());
        for text in texts {
            let text = text.unwrap_or_default().trim_matches(' ');
            if text.is_ascii() {
                text.clone_into(&mut upper);
                upper.make_ascii_uppercase();
            } else {
                upper = text.to_uppercase();
            }
            out.append_option(Some(&upper).filter(|upper| !upper.is_empty()));
        }
        Ok(Arc::new(out.finish()))
    }
}

fn hexadecimal(digest: [u8; 16]) -> [u8; 32] {
    std::array::from_fn(|place| b"0123456789abcdef"[usize::from(digest[place / 2] >> (4 - place % 2 * 4) & 15)])
}
