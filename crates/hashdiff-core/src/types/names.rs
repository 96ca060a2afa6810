//! Types as users write and read them.

use arrow::datatypes::*;

use super::{Digits, decimal, members, plain};
use crate::{Error, ErrorKind, Result};

const UNIT_PLACES: [(TimeUnit, i32); 4] =
    [(TimeUnit::Second, 0), (TimeUnit::Millisecond, 3), (TimeUnit::Microsecond, 6), (TimeUnit::Nanosecond, 9)];

/// Reading a type recurses at each bracket.
const MAX_BRACKETS: usize = 200;
/// The most bytes that a declared type may set aside for each cell, even a NULL.
const MAX_FIXED_BYTES: u64 = 1 << 20;

/// The types that take no arguments, each with the name that messages use and then its others.
const NAMES: [(DataType, &[&str]); 17] = [
    (DataType::Null, &["null"]),
    (DataType::Boolean, &["boolean", "bool"]),
    (DataType::Int8, &["tinyint", "int8"]),
    (DataType::Int16, &["smallint", "int16"]),
    (DataType::Int32, &["int", "integer", "int32"]),
    (DataType::Int64, &["bigint", "long", "int64"]),
    (DataType::UInt8, &["uint8", "utinyint"]),
    (DataType::UInt16, &["uint16", "usmallint"]),
    (DataType::UInt32, &["uint32", "uinteger"]),
    (DataType::UInt64, &["uint64", "ubigint"]),
    (DataType::Float16, &["float16"]),
    (DataType::Float32, &["real", "float32"]),
    (DataType::Float64, &["double", "double precision", "float", "float64"]),
    (DataType::Utf8, &["text", "string", "varchar", "utf8"]),
    (DataType::Binary, &["binary", "bytes", "blob", "bytea"]),
    (DataType::Date32, &["date"]),
    (DataType::Interval(IntervalUnit::MonthDayNano), &["interval"]),
];

/// Reads a type's SQL name, such as `decimal(12,2)`, or Arrow's, such as `List(Int64)`. The result is [`plain`].
pub fn parse_type(text: &str) -> Result<DataType> {
    let text = text.trim();
    if text.matches(['(', '[']).count() > MAX_BRACKETS {
        return Err(Error::new(ErrorKind::InvalidOption, format!("a type has more than {MAX_BRACKETS} brackets")));
    }
    let parsed = parse_sql(&text.to_lowercase()).or_else(|| text.parse().ok());
    parsed.map(|data_type| plain(&data_type)).filter(|it| is_valid(it) && has_known_zones(it)).ok_or_else(|| {
        Error::new(ErrorKind::InvalidOption, format!("'{text}' is not a type")).with_hint(
            "use text, boolean, int, bigint, double, decimal(P,S), date, time, timestamp, timestamptz or binary",
        )
    })
}

fn parse_sql(text: &str) -> Option<DataType> {
    if let Some(item) = text.strip_suffix("[]").filter(|item| !item.ends_with("[][][][]")) {
        return Some(DataType::new_list(parse_sql(item.trim())?, true));
    }
    let (name, arguments) = match text.split_once('(') {
        Some((name, rest)) => {
            let arguments = rest.strip_suffix(')')?.split(',').map(|argument| argument.trim().parse::<i8>().ok());
            (name.trim(), arguments.map(|argument| argument.map(i32::from)).collect::<Option<Vec<_>>>()?)
        }
        None => (text, Vec::new()),
    };
    let unit = || match arguments[..] {
        [] => Some(TimeUnit::Microsecond),
        [wanted @ (0..)] => UNIT_PLACES.iter().find(|(_, places)| *places >= wanted).map(|(unit, _)| *unit),
        _ => None,
    };
    match (name, &arguments[..]) {
        ("decimal" | "numeric", &[whole @ (1..)]) => decimal(Digits { whole, scale: 0 }),
        ("decimal" | "numeric", &[precision @ (1..), scale]) if scale <= precision => {
            decimal(Digits { whole: precision - scale, scale })
        }
        ("timestamp" | "datetime", _) => Some(DataType::Timestamp(unit()?, None)),
        ("timestamptz", _) => Some(DataType::Timestamp(unit()?, Some("UTC".into()))),
        ("duration", _) => Some(DataType::Duration(unit()?)),
        ("time", _) => Some(match unit()? {
            unit @ (TimeUnit::Second | TimeUnit::Millisecond) => DataType::Time32(unit),
            unit => DataType::Time64(unit),
        }),
        (_, []) => NAMES.into_iter().find(|(_, names)| names.contains(&name)).map(|(data_type, _)| data_type),
        _ => None,
    }
}

/// Arrow reads some spellings of types that it panics on later.
fn is_valid(data_type: &DataType) -> bool {
    use DataType::*;
    let own = match data_type {
        &Decimal32(p, s) => validate_decimal_precision_and_scale::<Decimal32Type>(p, s).is_ok(),
        &Decimal64(p, s) => validate_decimal_precision_and_scale::<Decimal64Type>(p, s).is_ok(),
        &Decimal128(p, s) => validate_decimal_precision_and_scale::<Decimal128Type>(p, s).is_ok(),
        &Decimal256(p, s) => validate_decimal_precision_and_scale::<Decimal256Type>(p, s).is_ok(),
        Time32(unit) => *unit <= TimeUnit::Millisecond,
        Time64(unit) => *unit >= TimeUnit::Microsecond,
        FixedSizeBinary(size) | FixedSizeList(_, size) => *size >= 0,
        Map(..) => members(data_type).len() == 2,
        Union(fields, _) => !fields.is_empty(),
        _ => true,
    };
    own && members(data_type).iter().all(|member| is_valid(member.data_type()))
}

fn has_known_zones(data_type: &DataType) -> bool {
    match data_type {
        DataType::Timestamp(_, Some(zone)) => zone.parse::<arrow::array::timezone::Tz>().is_ok(),
        _ => members(data_type).iter().all(|member| has_known_zones(member.data_type())),
    }
}

/// Refuses a [`plain`] type that an option or another process names, if no column of it could be made.
pub(crate) fn check_declared(data_type: &DataType) -> Result<()> {
    fn fixed_bytes(data_type: &DataType) -> u64 {
        let inner = members(data_type).iter().map(|it| fixed_bytes(it.data_type())).fold(0, u64::saturating_add);
        match *data_type {
            DataType::FixedSizeBinary(size) => size as u64,
            DataType::FixedSizeList(_, size) => inner.max(1).saturating_mul(size.max(1) as u64),
            _ => data_type.primitive_width().map_or(inner, |width| width as u64),
        }
    }
    let problem = match () {
        () if !is_valid(data_type) => "is not a valid type",
        () if fixed_bytes(data_type) > MAX_FIXED_BYTES => "has a fixed size of more than 1 MiB",
        () => return Ok(()),
    };
    Err(Error::new(ErrorKind::Limit, format!("{data_type} {problem}")))
}

/// What messages call a type, whatever its layout.
pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let timed = |name: &str, unit: &TimeUnit| match UNIT_PLACES.iter().find(|(other, _)| other == unit) {
        Some((_, places)) if *places != 6 => format!("{name}({places})"),
        _ => name.to_owned(),
    };
    let data_type = plain(data_type);
    let list = |show: fn(&FieldRef) -> String| members(&data_type).iter().map(show).collect::<Vec<_>>().join(", ");
    let named = || list(|field| format!("{} {}", field.name(), type_name(field.data_type())));
    match &data_type {
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => format!("decimal({p},{s})"),
        Timestamp(unit, zone) => timed(if zone.is_some() { "timestamptz" } else { "timestamp" }, unit),
        Time32(unit) | Time64(unit) => timed("time", unit),
        Duration(unit) => timed("duration", unit),
        List(item) => format!("{}[]", type_name(item.data_type())),
        FixedSizeList(item, size) => format!("{}[{size}]", type_name(item.data_type())),
        Map(..) => format!("map({})", list(|field| type_name(field.data_type()))),
        Struct(_) => format!("struct({})", named()),
        Union(..) => format!("union({})", named()),
        other => NAMES
            .iter()
            .find(|(known, _)| known == other)
            .map_or_else(|| other.to_string(), |(_, names)| names[0].into()),
    }
}
