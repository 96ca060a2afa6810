//! Rewrites what DataFusion cannot plan in a call of one of our functions into what it can.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, DataType, ExactNumberInfo, ExcludeSelectItem, Expr, Function, FunctionArg,
    FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, ObjectName, Select, SelectItem, UnaryOperator,
    Value, VisitMut, VisitorMut, WildcardAdditionalOptions,
};
use hashdiff_checksum::{Normalisation, fold_name};
use hashdiff_core::definition::{CompareOptions, Names};
use hashdiff_core::{Error, Result};

use super::arguments::{Arguments, invalid};
use super::syntax::single;
use crate::functions::{ChecksumOptions, Modifiers, StarForm, star_form};

const ROW_OPTIONS: &[&str] = &["algorithm", "trim", "fold_case", "empty_as_null", "round", "exclude"];

/// Visiting an expression a second time changes nothing.
pub(super) struct Rewriter;

impl VisitorMut for Rewriter {
    type Break = Error;

    /// Keeps what the user wrote as the heading of a column.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(written) = item {
                let mut expr = written.clone();
                expr.visit(self)?;
                if expr != *written {
                    *item = SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('"', written.to_string()) };
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let Expr::Function(call) = expr {
            return rewrite_call(call).map_or_else(ControlFlow::Break, ControlFlow::Continue);
        }
        // Outside SQL Server's functions, nvarchar is just text.
        strip_national(expr);
        ControlFlow::Continue(())
    }
}

fn name_of(call: &Function) -> String {
    single(&call.name).map(|name| name.value.to_lowercase()).unwrap_or_default()
}

fn values(arguments: &mut FunctionArguments) -> impl Iterator<Item = &mut Expr> {
    let list = if let FunctionArguments::List(list) = arguments { &mut list.args[..] } else { &mut [] };
    list.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    })
}

fn rewrite_call(call: &mut Function) -> Result<()> {
    let name = name_of(call);
    match name.as_str() {
        "hashbytes" => values(&mut call.args).skip(1).for_each(type_as_sql_server_does),
        "binary_checksum" | "checksum" => values(&mut call.args).for_each(type_as_sql_server_does),
        _ => {}
    }
    if let (Some(form), FunctionArguments::List(list)) = (star_form(&name), &mut call.args) {
        list.args = with_modifiers(form, std::mem::take(&mut list.args)).map_err(|error| error.context(name))?;
    }
    Ok(())
}

/// Moves named arguments and `EXCLUDE` into a last positional argument.
fn with_modifiers(form: StarForm, given: Vec<FunctionArg>) -> Result<Vec<FunctionArg>> {
    let mut arguments = Arguments::new(given)?;
    let mut modifiers = Modifiers::default();
    if !arguments.named.is_empty() {
        let allowed = if form == StarForm::Row { ROW_OPTIONS } else { &["exclude"] };
        let options: CompareOptions = arguments.options_among(|name| allowed.contains(&name))?;
        let normalisation = Normalisation {
            trim: options.trim.unwrap_or_default(),
            fold_case: options.fold_case.unwrap_or_default(),
            empty_as_null: options.empty_as_null.unwrap_or_default(),
            round: options.round.iter().filter_map(|round| Some((fold_name(&round.column), round.value?))).collect(),
        };
        modifiers.checksum = ChecksumOptions { algorithm: options.algorithm.unwrap_or_default(), normalisation };
        modifiers.exclude = Names::flatten(&options.exclude);
    }
    for argument in &mut arguments.positional {
        if let FunctionArgExpr::WildcardWithOptions(options) = argument {
            modifiers.exclude.extend(excluded(options)?);
            *argument = FunctionArgExpr::Wildcard;
        }
    }
    if modifiers != Modifiers::default() {
        let member = [Expr::value(Value::SingleQuotedString(modifiers.field_name()?)), Expr::value(Value::Null)];
        arguments.positional.push(FunctionArgExpr::Expr(function("named_struct", member)));
    }
    Ok(arguments.positional.into_iter().map(FunctionArg::Unnamed).collect())
}

fn excluded(options: &WildcardAdditionalOptions) -> Result<Vec<String>> {
    if options.opt_ilike.is_some() || options.opt_replace.is_some() || options.opt_rename.is_some() {
        return Err(invalid("in a call, * takes only EXCLUDE or EXCEPT").with_hint("do the rest in a subquery"));
    }
    let dotted = |name: &ObjectName| {
        name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect::<Vec<_>>().join(".")
    };
    let mut names: Vec<String> = match &options.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => vec![dotted(name)],
        Some(ExcludeSelectItem::Multiple(names)) => names.iter().map(dotted).collect(),
        None => Vec::new(),
    };
    for except in options.opt_except.iter() {
        let columns = std::iter::once(&except.first_element).chain(&except.additional_elements);
        names.extend(columns.map(|column| column.value.clone()));
    }
    Ok(names)
}

/// In SQL Server 1 is an `int`, 1.5 is a `decimal`, and text built from any `nvarchar` is `nvarchar`.
fn type_as_sql_server_does(argument: &mut Expr) {
    if strip_national(argument) | strip_national_parts(argument) {
        *argument = function("nvarchar", [argument.clone()]);
        return;
    }
    let (sign, number) = match &*argument {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => ("-", &**expr),
        other => ("", other),
    };
    let Expr::Value(number) = number else { return };
    let Value::Number(digits, _) = &number.value else { return };
    let number = format!("{sign}{digits}");
    let data_type = match digits.split_once('.') {
        _ if digits.contains(['e', 'E']) => return,
        None if number.parse::<i32>().is_ok() => DataType::Int(None),
        point => DataType::Decimal(ExactNumberInfo::PrecisionAndScale(38, point.map_or(0, |(_, it)| it.len() as i64))),
    };
    let expr = Box::new(Expr::value(Value::SingleQuotedString(number)));
    *argument = Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None };
}

/// Turns `N'...'` or a cast to `NVARCHAR` into plain text, and says whether it was one.
fn strip_national(expr: &mut Expr) -> bool {
    match expr {
        Expr::Value(literal) if let Value::NationalStringLiteral(text) = &literal.value => {
            literal.value = Value::SingleQuotedString(text.clone());
        }
        Expr::Cast { data_type: data_type @ DataType::Nvarchar(_), .. } => *data_type = DataType::Varchar(None),
        _ => return false,
    }
    true
}

/// The same for the parts from which an expression builds text, among which `nvarchar()` counts too.
fn strip_national_parts(expr: &mut Expr) -> bool {
    const BUILDERS: &[&str] = &[
        "concat",
        "concat_ws",
        "coalesce",
        "ifnull",
        "nvl",
        "upper",
        "lower",
        "ltrim",
        "rtrim",
        "left",
        "right",
        "replace",
        "repeat",
        "reverse",
        "lpad",
        "rpad",
    ];
    if let Expr::Function(call) = expr
        && name_of(call) == "nvarchar"
        && let [inner] = &values(&mut call.args).collect::<Vec<_>>()[..]
    {
        *expr = (*inner).clone();
        strip_national(expr);
        strip_national_parts(expr);
        return true;
    }
    let parts: Vec<&mut Expr> = match expr {
        Expr::Function(call) if BUILDERS.contains(&name_of(call).as_str()) => values(&mut call.args).collect(),
        Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => vec![left, right],
        Expr::Nested(expr) | Expr::Trim { expr, .. } | Expr::Substring { expr, .. } => vec![expr],
        Expr::Case { conditions, else_result, .. } => {
            conditions.iter_mut().map(|when| &mut when.result).chain(else_result.as_deref_mut()).collect()
        }
        _ => Vec::new(),
    };
    parts.into_iter().fold(false, |found, part| found | strip_national(part) | strip_national_parts(part))
}

fn function(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(|value| FunctionArg::Unnamed(FunctionArgExpr::Expr(value))).collect();
    Expr::Function(Function {
        name: Ident::new(name).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
