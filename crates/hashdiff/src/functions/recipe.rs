//! How other tools turn columns into one MD5.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray, LargeStringBuilder};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::DataType;
use arrow::util::display::FormatOptions;
use hashdiff_core::Result;

use super::cells::{checksums, per_value};
use super::scalar::Call;
use super::{md5_lanes, misuse};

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
        let (mut joined, mut ends) = (Vec::new(), vec![0]);
        for row in 0..rows {
            for (position, text) in texts.iter().enumerate() {
                joined.extend_from_slice(if position == 0 { "" } else { separator }.as_bytes());
                joined.extend_from_slice(if text.is_valid(row) { text.value(row) } else { null }.as_bytes());
            }
            ends.push(joined.len());
        }
        let messages: Vec<&[u8]> = ends.windows(2).map(|ends| &joined[ends[0]..ends[1]]).collect();
        let nulls = match (all_null, &texts[..]) {
            (AllNull::Hashed, _) => None,
            (AllNull::Null, [only]) => only.nulls().cloned(),
            (AllNull::Null, _) => {
                // AutomateDV compares the joined text with this, so a key of literal '^^' is NULL too.
                let absent = vec![null; texts.len()].join(separator);
                Some(messages.iter().map(|message| *message != absent.as_bytes()).collect())
            }
        };
        let digests = md5_lanes::digests(&messages).into_flattened();
        Ok(match self {
            Self::DbtUtils => cast(&checksums(hexadecimal(&digests).into(), 32, nulls)?, &DataType::Utf8)?,
            Self::AutomateDv => checksums(digests.into(), 16, nulls)?,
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

fn hexadecimal(bytes: &[u8]) -> Vec<u8> {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    bytes.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect::<Vec<_>>().into_flattened()
}
