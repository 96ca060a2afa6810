//! `erase`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr};
use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::erase::{self as store, EraseOptions, EraseSummary, Redaction};

use super::SqlPredicates;
use super::predicates::{parse, spelled};

/// Removes keys for good from a history and its dimensions, without asking. Run again after a failure, it finishes.
pub fn erase(history: &str, options: &EraseOptions, resources: &Resources) -> Result<EraseSummary> {
    store::erase(&Location::parse(history, resources)?, options, &SqlPredicates(resources), resources)
}

impl Redaction for SqlPredicates<'_> {
    fn redact(&self, sql: &str, is_erased: &dyn Fn(&str) -> Result<bool>) -> Result<String> {
        let mut condition = parse(sql)?.0;
        let visited = ast::visit_expressions_mut(&mut condition, |part| {
            redact_comparison(part, is_erased).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        visited.break_value().map_or(Ok(spelled(condition)), Err)
    }
}

/// Takes the erased values out of `=`, `<>`, `IN` or `NOT IN`.
fn redact_comparison(part: &mut Expr, is_erased: &dyn Fn(&str) -> Result<bool>) -> Result<()> {
    let (subject, values, negated) = match &*part {
        Expr::BinaryOp { left, op: op @ (BinaryOperator::Eq | BinaryOperator::NotEq), right } => {
            let (subject, value) = if is_constant(left) { (right, left) } else { (left, right) };
            (subject.clone(), std::slice::from_ref(&**value), *op == BinaryOperator::NotEq)
        }
        Expr::InList { expr, list, negated } => (expr.clone(), &list[..], *negated),
        _ => return Ok(()),
    };
    let mut list = Vec::new();
    for value in values {
        let equality = Expr::BinaryOp { left: subject.clone(), op: BinaryOperator::Eq, right: Box::new(value.clone()) };
        if is_constant(&subject) || !is_constant(value) || !is_erased(&spelled(equality))? {
            list.push(value.clone());
        }
    }
    if list.is_empty() {
        // Unlike TRUE or FALSE, this is still NULL where the column is.
        let op = if negated { BinaryOperator::Eq } else { BinaryOperator::NotEq };
        *part = Expr::BinaryOp { left: subject.clone(), op, right: subject };
    } else if list.len() < values.len() {
        *part = Expr::InList { expr: subject, list, negated };
    }
    Ok(())
}

fn is_constant(expression: &Expr) -> bool {
    let column = |part: &Expr| match part {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    ast::visit_expressions(expression, column).is_continue()
}
