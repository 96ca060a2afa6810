//! A call's arguments. Named ones are the command line's options: `fold_case => true` is `--fold-case`.

use std::any::TypeId;

use clap::error::{ContextKind, ErrorKind as Refusal};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, ObjectNamePart, UnaryOperator, Value,
};
use hashdiff_core::definition::Names;
use hashdiff_core::{Error, ErrorKind, Result};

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
        let command = T::augment_args(clap::Command::new("").no_binary_name(true).disable_help_flag(true));
        let known = command.get_arguments().filter_map(|option| Some((option.get_long()?.replace('-', "_"), option)));
        let known: Vec<_> = known.filter(|(name, _)| allowed(name)).collect();
        let mut words = Vec::new();
        for (name, value) in &self.named {
            let Some((_, option)) = known.iter().find(|(known, _)| known == name) else {
                let names: Vec<_> = known.iter().map(|(name, _)| name.as_str()).collect();
                let hint = if names.is_empty() { "leave it out".into() } else { format!("use {}", names.join(", ")) };
                return Err(invalid(format!("there is no option '{name}'")).with_hint(hint));
            };
            let long = name.replace('_', "-");
            let text = |value| constant(value).map_err(|error| error.context(name));
            match value {
                _ if !option.get_action().takes_values() => match text(value)?.as_str() {
                    "true" => words.push(format!("--{long}")),
                    "false" => {}
                    _ => return Err(invalid(format!("{name} must be true or false, and is {value}"))),
                },
                Expr::Array(list) => {
                    let takes_names = option.get_value_parser().type_id() == TypeId::of::<Names>();
                    for item in &list.elem {
                        // An item is one name, even if it holds a comma.
                        let item =
                            if takes_names { format!("\"{}\"", text(item)?.replace('"', "\"\"")) } else { text(item)? };
                        words.push(format!("--{long}={item}"));
                    }
                }
                _ => words.push(format!("--{long}={}", text(value)?)),
            }
        }
        let matches = command.try_get_matches_from(words).map_err(refusal)?;
        T::from_arg_matches(&matches).map_err(refusal)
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

/// The only part of a name, if it has one part.
pub(super) fn single(name: &ObjectName) -> Option<&Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(only)] => Some(only),
        _ => None,
    }
}

/// clap's complaint, in the names that SQL uses.
fn refusal(error: clap::Error) -> Error {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let names = |kind| {
        let options = context(kind);
        let options =
            options.split([' ', ',', '[', '=']).filter_map(|word| Some(word.strip_prefix("--")?.replace('-', "_")));
        options.collect::<Vec<_>>().join(", ")
    };
    let (option, value) = (names(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    invalid(match (error.kind(), std::error::Error::source(&error)) {
        (_, Some(cause)) => format!("{option}: {cause}"),
        (Refusal::MissingRequiredArgument, _) => format!("it needs the named arguments {option}"),
        (Refusal::InvalidValue, _) if error.get(ContextKind::ValidValue).is_some() => {
            format!("{option} cannot be '{value}': use {}", context(ContextKind::ValidValue))
        }
        (Refusal::ArgumentConflict, _) if names(ContextKind::PriorArg) == option => format!("{option} takes one value"),
        (Refusal::ArgumentConflict, _) => format!("{option} cannot be used with {}", names(ContextKind::PriorArg)),
        _ => return crate::usage_error(&error),
    })
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}
