//! Differences that a user has chosen not to count as changes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, LargeStringBuilder, PrimitiveArray};
use arrow::compute::cast;
use arrow::datatypes::*;
use serde::{Deserialize, Serialize};

use crate::{Result, fold_name, unpack};

/// Rules applied to a column's cells before they are hashed or compared. Stored values are never altered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Normalisation {
    /// Leave out white space around text.
    pub trim: bool,
    /// Compare text in lower case.
    pub fold_case: bool,
    /// Count empty text, after any trimming, as NULL.
    pub empty_as_null: bool,
    /// Decimal places for numeric columns, by folded name. Halves round away from zero.
    pub round: BTreeMap<String, u8>,
}

impl Normalisation {
    /// Whether every cell is left as it is.
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// The cells of `column` as they are to be compared.
    pub fn apply(&self, column: &str, array: &ArrayRef) -> Result<ArrayRef> {
        let places = (!self.round.is_empty()).then(|| self.round.get(&fold_name(column))).flatten().copied();
        if places.is_none() && !(self.trim || self.fold_case || self.empty_as_null) {
            return Ok(array.clone());
        }
        Ok(match (array.data_type(), places) {
            (DataType::Dictionary(_, values), _) if values.is_string() => {
                let dictionary = array.as_any_dictionary();
                if dictionary.values().len() > array.len() {
                    return self.apply(column, &unpack(array)?);
                }
                dictionary.with_values(self.apply(column, dictionary.values())?)
            }
            (DataType::Dictionary(..) | DataType::RunEndEncoded(..), _) => self.apply(column, &unpack(array)?)?,
            (DataType::Utf8, _) => self.texts(array.as_string::<i32>().iter()),
            (DataType::LargeUtf8, _) => self.texts(array.as_string::<i64>().iter()),
            (DataType::Utf8View, _) => self.texts(array.as_string_view().iter()),
            (DataType::Float64, Some(places)) => {
                Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(|v| round_float(v, places)))
            }
            (DataType::Float16 | DataType::Float32, Some(_)) => {
                // Through text, so that the float nearest to 2.675 rounds as 2.675 does.
                self.apply(column, &cast(&cast(array, &DataType::Utf8)?, &DataType::Float64)?)?
            }
            (&DataType::Decimal32(_, scale), Some(places)) => round_decimals::<Decimal32Type>(array, scale, places),
            (&DataType::Decimal64(_, scale), Some(places)) => round_decimals::<Decimal64Type>(array, scale, places),
            (&DataType::Decimal128(_, scale), Some(places)) => round_decimals::<Decimal128Type>(array, scale, places),
            (&DataType::Decimal256(_, scale), Some(places)) => round_decimals::<Decimal256Type>(array, scale, places),
            _ => array.clone(),
        })
    }

    fn texts<'a>(&self, texts: impl ExactSizeIterator<Item = Option<&'a str>>) -> ArrayRef {
        let mut out = LargeStringBuilder::with_capacity(texts.len(), texts.len() * 16);
        let mut lower = String::new();
        for text in texts {
            let text = text.map(|text| if self.trim { text.trim() } else { text });
            let text = text.filter(|text| !(self.empty_as_null && text.is_empty()));
            out.append_option(text.map(|text| match self.fold_case {
                false => Cow::Borrowed(text),
                true if text.is_ascii() => {
                    lower.clear();
                    lower.push_str(text);
                    lower.make_ascii_lowercase();
                    Cow::Borrowed(lower.as_str())
                }
                true => Cow::Owned(text.to_lowercase()),
            }));
        }
        Arc::new(out.finish())
    }
}

fn round_decimals<T: DecimalType>(array: &ArrayRef, scale: i8, places: u8) -> ArrayRef {
    let dropped = i32::from(scale) - i32::from(places);
    if dropped <= 0 {
        return array.clone();
    }
    let step = T::Native::usize_as(10).pow_wrapping(dropped as u32);
    let half = step.div_wrapping(T::Native::usize_as(2));
    let rounded: PrimitiveArray<T> = array.as_primitive::<T>().unary(|value| {
        let moved = if value.is_lt(T::Native::ZERO) { value.sub_wrapping(half) } else { value.add_wrapping(half) };
        moved.div_wrapping(step).mul_wrapping(step)
    });
    Arc::new(rounded.with_data_type(array.data_type().clone()))
}

/// Rounds the float's shortest decimal spelling, so that it agrees with a decimal of the same spelling.
fn round_float(value: f64, places: u8) -> f64 {
    let step = 10_f64.powi(places.into());
    let scaled = value * step;
    if places <= 15 && scaled.abs() < 1e11 && (scaled.fract().abs() - 0.5).abs() > 1e-3 {
        return scaled.round() / step;
    }
    let text = value.abs().to_string();
    let Some((whole, fraction)) = text.split_once('.').filter(|(_, fraction)| fraction.len() > places.into()) else {
        return value;
    };
    let (kept, dropped) = fraction.split_at(places.into());
    let Ok(digits) = format!("{whole}{kept}").parse::<u64>() else { return value };
    let digits = digits + u64::from(dropped.as_bytes()[0] >= b'5');
    format!("{digits}e-{places}").parse().map_or(value, |rounded: f64| rounded.copysign(value))
}
