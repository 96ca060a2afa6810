//! `--where` for PostgreSQL. It is written anew from its parts, and only if each means the same in both engines.

use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate, NaiveDateTime};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr, TimezoneInfo, UnaryOperator, Value};
use hashdiff_core::reconcile::ServerColumns;

/// Comparisons of a column with constants, joined by `AND`, `OR` and `NOT`.
pub(super) fn condition(expression: &Expr, columns: ServerColumns<'_>) -> Option<String> {
    use BinaryOperator::*;
    let column = |expression: &Expr| if let Expr::Identifier(name) = expression { columns(&name.value) } else { None };
    let not = |negated: &bool| if *negated { "NOT " } else { "" };
    let sql = match expression {
        Expr::Nested(inner) => condition(inner, columns)?,
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => format!("NOT {}", condition(expr, columns)?),
        Expr::BinaryOp { left, op: op @ (And | Or), right } => {
            format!("{} {op} {}", condition(left, columns)?, condition(right, columns)?)
        }
        Expr::BinaryOp { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right } => match column(left) {
            Some((cell, data_type)) => format!("{cell} {op} {}", constant(right, &data_type)?),
            None => column(right)
                .and_then(|(cell, data_type)| Some(format!("{} {op} {cell}", constant(left, &data_type)?)))?,
        },
        Expr::Between { expr, negated, low, high } => {
            let (cell, data_type) = column(expr)?;
            format!(
                "({cell}) {}BETWEEN {} AND {}",
                not(negated),
                constant(low, &data_type)?,
                constant(high, &data_type)?
            )
        }
        Expr::InList { expr, list, negated } if !list.is_empty() => {
            let (cell, data_type) = column(expr)?;
            let list = list.iter().map(|item| constant(item, &data_type)).collect::<Option<Vec<_>>>()?;
            format!("({cell}) {}IN ({})", not(negated), list.join(", "))
        }
        Expr::IsNull(expr) => format!("{} IS NULL", column(expr)?.0),
        Expr::IsNotNull(expr) => format!("{} IS NOT NULL", column(expr)?.0),
        flag => column(flag).filter(|(_, data_type)| *data_type == DataType::Boolean)?.0,
    };
    Some(format!("({sql})"))
}

/// A constant that meets a column of this type. Floats are left out: the engines order -0 differently.
fn constant(expression: &Expr, column: &DataType) -> Option<String> {
    let is_exact = column.is_integer() || column.is_decimal();
    match expression {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if is_exact => Some(format!("(-{})", constant(expr, column)?)),
        Expr::TypedString(typed) => match (&typed.data_type, column) {
            (ast::DataType::Date, _) => {
                time(&typed.value.value.clone().into_string().filter(|text| is_date(text))?, column)
            }
            (ast::DataType::Timestamp(None, TimezoneInfo::None), DataType::Timestamp(..)) => {
                time(&typed.value.value.clone().into_string()?, column)
            }
            _ => None,
        },
        Expr::Value(value) => match (&value.value, column) {
            (Value::Boolean(flag), DataType::Boolean) => Some(flag.to_string()),
            (Value::Number(digits, _), _) if is_exact => Some(digits.parse::<i64>().ok()?.to_string()),
            (Value::SingleQuotedString(text), DataType::Utf8) if !text.contains('\0') => {
                Some(format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''")))
            }
            (Value::SingleQuotedString(text), _) => time(text, column),
            _ => None,
        },
        _ => None,
    }
}

fn is_date(text: &str) -> bool {
    text.len() == 10 && text.parse::<NaiveDate>().is_ok()
}

/// A date, or a time in whole seconds. The server's session is in UTC.
fn time(text: &str, column: &DataType) -> Option<String> {
    match column {
        DataType::Date32 if is_date(text) => Some(format!("'{}'", text.parse::<NaiveDate>().ok()?)),
        DataType::Timestamp(_, zone) if matches!(zone.as_deref(), None | Some("UTC" | "+00:00")) => {
            let text = if is_date(text) { format!("{text}T00:00:00") } else { text.replacen(' ', "T", 1) };
            let zoned = || DateTime::parse_from_rfc3339(&text).ok().map(|time| time.naive_utc());
            let time = text.parse::<NaiveDateTime>().ok().or_else(zoned).filter(|_| !text.contains('.'))?;
            Some(format!("'{time}'"))
        }
        _ => None,
    }
}
