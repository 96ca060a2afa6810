//! A call's arguments. Named ones are the command line's options: `fold_case => true` is `--fold-case`.

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, UnaryOperator, Value};
use hashdiff_core::Result;

pub(super) use crate::settings::invalid;
use crate::settings::{self, Setting};

pub(super) struct Arguments {
    pub(super) positional: Vec<FunctionArgExpr>,
    pub(super) named: Vec<(String, Expr)>,
}

impl Arguments {
    pub(super) fn new(given: Vec<FunctionArg>) -> Result<Self> {
        let mut arguments = Self { positional: Vec::new(), named: Vec::new() };
        for argument in given {
            match argument {
                FunctionArg::Unnamed(value) => arguments.positional.push(value),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
                | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg: FunctionArgExpr::Expr(value), .. } => {
                    arguments.named.push((name.value.to_lowercase(), value));
                }
                other => return Err(invalid(format!("cannot read the argument {other}"))),
            }
        }
        Ok(arguments)
    }

    /// The named arguments, read by the definitions that the command line uses.
    pub(super) fn options<T: clap::Args>(&self) -> Result<T> {
        self.options_among(|_| true)
    }

    /// Like [`Self::options`], but takes only the options whose names are `allowed`.
    pub(super) fn options_among<T: clap::Args>(&self, allowed: impl Fn(&str) -> bool) -> Result<T> {
        let setting = |value: &Expr| match value {
            Expr::Array(list) => list.elem.iter().map(constant).collect::<Result<_>>().map(Setting::List),
            _ => constant(value).map(Setting::One),
        };
        settings::parse(self.named.iter().map(|(name, value)| (name.as_str(), setting(value))), &[], allowed)
    }
}

/// The text of a literal or of a bare name.
pub(super) fn constant(value: &Expr) -> Result<String> {
    let literal = |value: &Value| match value {
        Value::Number(..) | Value::Boolean(_) => Some(value.to_string()),
        text => text.clone().into_string(),
    };
    let text = match value {
        Expr::Value(value) => literal(&value.value),
        Expr::TypedString(typed) => literal(&typed.value.value),
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => Some(format!("-{}", constant(expr)?)),
        Expr::Function(call) if call.to_string().eq_ignore_ascii_case("now()") => Some("now".to_owned()),
        _ => None,
    };
    text.ok_or_else(|| invalid(format!("{value} is not a constant")).with_hint("write a literal, such as 'text' or 5"))
}
