//! Families of types.

use arrow::datatypes::DataType;

/// Types whose values can be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Null,
    Boolean,
    Integer,
    Decimal,
    Float,
    Date,
    Timestamp,
    Time,
    Duration,
    Interval,
    Text,
    Binary,
    List,
    Map,
    Struct,
    Union,
}

impl Family {
    pub(crate) fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Null => Self::Null,
            Boolean => Self::Boolean,
            Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => Self::Integer,
            Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Self::Decimal,
            Float16 | Float32 | Float64 => Self::Float,
            Date32 | Date64 => Self::Date,
            Timestamp(..) => Self::Timestamp,
            Time32(_) | Time64(_) => Self::Time,
            Duration(_) => Self::Duration,
            Interval(_) => Self::Interval,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Binary,
            List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) => Self::List,
            Map(..) => Self::Map,
            Struct(_) => Self::Struct,
            Union(..) => Self::Union,
            Dictionary(_, values) => Self::of(values),
            RunEndEncoded(_, values) => Self::of(values.data_type()),
        }
    }

    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal | Self::Float)
    }

    pub(crate) fn is_nested(self) -> bool {
        matches!(self, Self::List | Self::Map | Self::Struct | Self::Union)
    }
}
