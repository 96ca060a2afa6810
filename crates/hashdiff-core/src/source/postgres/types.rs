//! PostgreSQL's types as Arrow's.

use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use tokio_postgres::Client;
use tokio_postgres::types::{Kind, Type};

use super::wait;
use crate::{Resources, Result};

/// The modifier of a `numeric` is its precision and scale plus this.
const MODIFIER_HEADER: i32 = 4;

/// A column of a query.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// Its name.
    pub name: String,
    /// Its type on the server.
    pub server_type: Type,
    /// The type that holds its values. A `numeric` with no precision, or too great a one, has none until it is read.
    pub data_type: Option<DataType>,
}

impl Column {
    /// Whether it holds UUIDs, which are text unless the other side has them as 16 bytes.
    pub fn is_uuid(&self) -> bool {
        self.server_type == Type::UUID
    }
}

/// The columns of a query, which is not run.
pub(crate) fn describe(client: &Client, query: &str, resources: &Resources) -> Result<Vec<Column>> {
    let statement = wait(client.prepare(query), resources)?;
    let column = |column: &tokio_postgres::Column| Column {
        name: column.name().to_owned(),
        server_type: column.type_().clone(),
        data_type: data_type(column.type_(), column.type_modifier()),
    };
    Ok(statement.columns().iter().map(column).collect())
}

/// A query's rows under the names `c0`, `c1` and so on.
pub(crate) fn relation(query: &str, columns: &[Column]) -> String {
    let names: Vec<_> = (0..columns.len()).map(|column| format!("c{column}")).collect();
    // The line break ends any comment.
    format!("({query}\n) AS source ({})", names.join(", "))
}

/// A query for the same rows, whose arrays are printed as JSON.
pub(super) fn as_text(query: &str, columns: &[Column]) -> String {
    let cells = columns.iter().enumerate().map(|(at, column)| match column.data_type {
        Some(DataType::List(_)) => format!("pg_catalog.to_json(c{at})"),
        _ => format!("c{at}"),
    });
    format!("SELECT {} FROM {}", cells.collect::<Vec<_>>().join(", "), relation(query, columns))
}

fn data_type(server_type: &Type, modifier: i32) -> Option<DataType> {
    Some(match *server_type {
        Type::BOOL => DataType::Boolean,
        Type::INT2 => DataType::Int16,
        Type::INT4 => DataType::Int32,
        Type::INT8 | Type::OID => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        Type::NUMERIC => return decimal(modifier),
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIME => DataType::Time64(TimeUnit::Microsecond),
        Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::INTERVAL => DataType::Interval(IntervalUnit::MonthDayNano),
        // Within JSON, their own nulls and strings could not be told from the array's.
        Type::JSON_ARRAY | Type::JSONB_ARRAY => DataType::Utf8,
        _ => match server_type.kind() {
            Kind::Array(item) => DataType::new_list(data_type(item, modifier).unwrap_or(DataType::Utf8), true),
            Kind::Domain(base) => return data_type(base, modifier),
            _ => DataType::Utf8,
        },
    })
}

fn decimal(modifier: i32) -> Option<DataType> {
    let packed = modifier - MODIFIER_HEADER;
    let (precision, scale) = (u8::try_from(packed >> 16).ok()?, i8::try_from(packed & 0xffff).ok()?);
    match precision {
        _ if scale as u8 > precision => None,
        1..=38 => Some(DataType::Decimal128(precision, scale)),
        39..=76 => Some(DataType::Decimal256(precision, scale)),
        _ => None,
    }
}
