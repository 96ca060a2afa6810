//! Evaluates `--where` with DataFusion.

use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, ExprSchemable, Volatility};
use datafusion::physical_plan::PhysicalExpr;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use hashdiff_checksum::fold_name;
use hashdiff_core::definition::no_such_column;
use hashdiff_core::side::SideRef;
use hashdiff_core::{Error, ErrorKind, Resources, Result};
use hashdiff_store::load::Predicates;

use crate::from_engine;

const QUOTING: &str = "text goes in 'single quotes', and a column's name with a space in \"double quotes\"";

/// The built-in functions only: a stored condition must mean the same to every later load.
static STATE: LazyLock<SessionState> = LazyLock::new(|| SessionStateBuilder::new().with_default_features().build());

/// SQL conditions on a side's rows. Their column names are matched as hashdiff matches any, without regard to case.
#[derive(Clone, Copy, Debug)]
pub(super) struct SqlPredicates<'a>(pub(super) &'a Resources);

/// The condition with every column's name folded, and those names.
pub(super) fn parse(sql: &str) -> Result<(ast::Expr, Vec<String>)> {
    let parsed = Parser::new(&GenericDialect).try_with_sql(sql).and_then(|mut parser| {
        let condition = parser.parse_expr()?;
        parser.expect_token(&Token::EOF).map(|_| condition)
    });
    let mut condition = parsed.map_err(|error| from_engine(error.into()).context("--where").with_hint(QUOTING))?;
    let mut names = Vec::new();
    let visited = ast::visit_expressions_mut(&mut condition, |expression| {
        let name = match expression {
            ast::Expr::Identifier(name) => Some(name),
            ast::Expr::CompoundIdentifier(path) => path.first_mut(),
            ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => {
                return ControlFlow::Break(());
            }
            _ => None,
        };
        if let Some(name) = name {
            name.value = fold_name(&name.value);
            let is_plain = name.value.chars().all(|character| character.is_ascii_lowercase() || character == '_');
            let is_keyword =
                datafusion::sql::sqlparser::keywords::ALL_KEYWORDS.contains(&name.value.to_uppercase().as_str());
            name.quote_style = (!is_plain || is_keyword).then_some('"');
            names.push(name.value.clone());
        }
        ControlFlow::Continue(())
    });
    if visited.is_break() {
        let message = "--where is a condition on one row, so it cannot hold a subquery";
        return Err(Error::new(ErrorKind::Sql, message).with_hint("list the values themselves"));
    }
    while let ast::Expr::Nested(inner) = condition {
        condition = *inner;
    }
    names.sort_unstable();
    names.dedup();
    Ok((condition, names))
}

/// The condition as SQL. The printer leaves a quote alone if it looks escaped, so every one is doubled first.
pub(super) fn spelled(mut condition: ast::Expr) -> String {
    let _ = ast::visit_expressions_mut(&mut condition, |expression| {
        match expression {
            ast::Expr::Identifier(name) => name.value = name.value.replace('"', "\"\""),
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => {
                *text = text.replace('\'', "''");
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    condition.to_string()
}

impl Predicates for SqlPredicates<'_> {
    fn canonical(&self, sql: &str) -> Result<String> {
        Ok(spelled(parse(sql)?.0))
    }

    fn select(&self, sql: &str, side: &SideRef) -> Result<BooleanBuffer> {
        let (condition, names) = parse(sql)?;
        let fields = side.schema().fields();
        let find = |name: &String| {
            let unknown = || {
                let error =
                    no_such_column(name, "--where", side.name(), fields.iter().map(|field| field.name().as_str()));
                let hint = error.hint().unwrap_or_default().to_owned();
                if hint.ends_with('?') { error } else { error.with_hint(format!("{hint}; {QUOTING}")) }
            };
            fields.iter().position(|field| fold_name(field.name()) == *name).ok_or_else(unknown)
        };
        let columns = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        let used = names
            .iter()
            .zip(&columns)
            .map(|(name, &column)| Field::new(name, fields[column].data_type().clone(), true));
        let schema = Arc::new(Schema::new(used.collect::<Vec<_>>()));

        let in_where = |error| from_engine(error).context("--where");
        let planned = DFSchema::try_from(schema.clone()).map_err(in_where)?;
        let condition = STATE.create_logical_expr(&spelled(condition), &planned).map_err(in_where)?;
        let varies = |part: &Expr| {
            Ok(matches!(part, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
        };
        if condition.exists(varies).map_err(in_where)? {
            let message = "--where must mean the same whenever it is run, so it cannot use the clock or chance";
            return Err(Error::new(ErrorKind::Sql, message).with_hint("write the date or value itself"));
        }
        if !matches!(condition.get_type(&planned).map_err(in_where)?, DataType::Boolean) {
            return Err(Error::new(ErrorKind::Sql, "--where is not a condition that is true or false"));
        }
        let condition = STATE.create_physical_expr(condition, &planned).map_err(in_where)?;
        side.select(&columns, self.0, |rows| rows_where(&condition, &rows.to_batch(&schema)?).map_err(in_where))
    }
}

/// The rows for which a condition is true, and neither false nor NULL.
pub(crate) fn rows_where(
    condition: &Arc<dyn PhysicalExpr>,
    batch: &RecordBatch,
) -> datafusion::error::Result<BooleanBuffer> {
    let verdicts = condition.evaluate(batch)?.cast_to(&DataType::Boolean, None)?.into_array(batch.num_rows())?;
    let (holds, known) = verdicts.as_boolean().clone().into_parts();
    Ok(known.map_or(holds.clone(), |known| &holds & known.inner()))
}
