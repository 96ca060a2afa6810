//! The digits that types of numbers have room for.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};

/// The digits that a type has, or a value needs, before and after the point.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Digits {
    pub(crate) whole: i32,
    pub(crate) scale: i32,
}

impl Digits {
    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let (precision, scale) = match *data_type {
            Int8 | UInt8 => (3, 0),
            Int16 | UInt16 => (5, 0),
            Int32 | UInt32 => (10, 0),
            Int64 => (19, 0),
            UInt64 => (20, 0),
            Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => (i32::from(p), i32::from(s)),
            _ => return None,
        };
        Some(Self { whole: precision - scale, scale })
    }

    pub(crate) fn precision(self) -> i32 {
        self.whole + self.scale
    }

    pub(crate) fn max(self, other: Self) -> Self {
        Self { whole: self.whole.max(other.whole), scale: self.scale.max(other.scale) }
    }
}

/// The decimal type with these digits, if there is one.
pub(crate) fn decimal(digits: Digits) -> Option<DataType> {
    let scale = i8::try_from(digits.scale).ok()?;
    match u8::try_from(digits.precision().max(digits.scale).max(1)).ok()? {
        precision @ ..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(precision, scale)),
        precision => (precision <= DECIMAL256_MAX_PRECISION).then_some(DataType::Decimal256(precision, scale)),
    }
}

/// Every decimal of this many digits is the shortest spelling of its nearest float of this type.
pub(super) fn sure_digits(float: &DataType) -> i32 {
    match float {
        DataType::Float16 => 3,
        DataType::Float32 => 6,
        _ => 15,
    }
}
