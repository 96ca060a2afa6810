//! What the types alone tell: which holds every value of another.

use arrow::datatypes::{DataType, IntervalUnit};

use super::digits::sure_digits;
use super::{Digits, Family, decimal, tick};

/// Whether cells of type `given` can stand for cells of type `declared`: they hash alike, and
/// [`conform`](crate::side::conform) cannot fail or lose anything.
pub(crate) fn stands_for(given: &DataType, declared: &DataType) -> bool {
    use Family::*;
    if given == declared || given.is_null() {
        return true;
    }
    match (given, declared) {
        (DataType::Dictionary(_, values), _) => return stands_for(values, declared),
        (DataType::RunEndEncoded(..), _) | (_, DataType::RunEndEncoded(..) | DataType::Dictionary(..)) => return false,
        _ => {}
    }
    // Arrow's casts overflow on the way to a few types that hold the value, such as those of a negative scale.
    let usual = |data_type| Digits::of(data_type).is_some_and(|digits| (0..=18).contains(&digits.scale));
    match (Family::of(given), Family::of(declared)) {
        (Text, Text) | (Binary, Binary) | (Integer, Integer | Float) | (Float, Float) => holds(declared, given),
        (Integer | Decimal, Decimal) => usual(given) && usual(declared) && holds(declared, given),
        _ => false,
    }
}

/// Whether every value of the type `narrow` converts to `wide`. Neither is nested.
pub(crate) fn holds(wide: &DataType, narrow: &DataType) -> bool {
    use Family::*;
    let width = |data_type: &DataType| data_type.primitive_width();
    match (Family::of(narrow), Family::of(wide)) {
        _ if wide == narrow => true,
        (Null, _) | (Text | Boolean | Integer | Decimal | Float, Text) => true,
        (Text | Binary, Binary) => !matches!(wide, DataType::FixedSizeBinary(_)),
        (Integer, Integer) => width(wide) > width(narrow) && (wide.is_signed_integer() || narrow.is_unsigned_integer()),
        (Float, Float) => width(wide) > width(narrow),
        (Integer | Decimal, Decimal) => Digits::of(wide)
            .zip(Digits::of(narrow))
            .is_some_and(|(wide, narrow)| wide.whole >= narrow.whole && wide.scale >= narrow.scale),
        (Integer | Decimal, Float) => Digits::of(narrow).is_some_and(|digits| {
            (0..=18).contains(&digits.scale) && digits.whole >= 0 && digits.precision() <= sure_digits(wide)
        }),
        (Time, Time) => tick(wide) <= tick(narrow),
        (Timestamp, Timestamp) => tick(wide) == tick(narrow),
        (Date, Date) => wide == &DataType::Date64,
        (Interval, Interval) => wide == &DataType::Interval(IntervalUnit::MonthDayNano),
        _ => false,
    }
}

/// The narrowest type that has the range and the resolution of two of one family, or of an integer and a
/// decimal. A finer unit of time has a shorter range, so there it has only the resolution.
pub(crate) fn widened(old: &DataType, new: &DataType) -> Option<DataType> {
    use Family::*;
    match (Family::of(old), Family::of(new)) {
        (Timestamp, Timestamp) | (Duration, Duration) => Some(match (old, new) {
            _ if tick(old) <= tick(new) => old.clone(),
            (DataType::Timestamp(_, zone), DataType::Timestamp(unit, _)) => DataType::Timestamp(*unit, zone.clone()),
            _ => new.clone(),
        }),
        (Integer | Decimal, Integer | Decimal) => {
            let ready = [old, new, &DataType::Int16, &DataType::Int32, &DataType::Int64];
            let ready = ready.into_iter().find(|wide| holds(wide, old) && holds(wide, new)).cloned();
            ready.or_else(|| decimal(Digits::of(old)?.max(Digits::of(new)?)))
        }
        (family, other) if family != other => None,
        _ if holds(old, new) => Some(old.clone()),
        _ if holds(new, old) => Some(new.clone()),
        (Binary, _) => Some(DataType::Binary),
        (Interval, _) => Some(DataType::Interval(IntervalUnit::MonthDayNano)),
        _ => None,
    }
}

/// Whether a type is an integer or a decimal.
pub(crate) fn is_exact(data_type: &DataType) -> bool {
    data_type.is_integer() || data_type.is_decimal()
}

/// Whether a value surely keeps its checksum when it is converted from one type to the other.
pub(crate) fn hash_alike(from: &DataType, to: &DataType) -> bool {
    from == to || from.is_null() || (is_exact(from) && is_exact(to))
}
