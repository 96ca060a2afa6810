//! Rewrites the statements that DataFusion parses but cannot plan into queries.

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, DescribeAlias, ObjectName, Query, SetExpr, TableFactor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use hashdiff_core::{Error, ErrorKind, Result};

use super::function_calls::Rewriter;
use super::procedures::PROCEDURES;
use super::syntax::{relation, single, visit};
use crate::from_engine;

/// Rewrites a statement and the calls in it, and says whether it is a `CALL`.
pub(super) fn rewrite(statement: &mut Statement) -> Result<bool> {
    let is_call = match statement {
        Statement::Explain(explain) => return rewrite(&mut explain.statement),
        Statement::Statement(statement) => rewrite_standard(statement)?,
        Statement::CopyTo(copy) => {
            if let CopyToSource::Relation(name) = &copy.source
                && is_quoted(name)
            {
                copy.source = CopyToSource::Query(select_all(relation(name.clone(), None))?);
            }
            false
        }
        Statement::CreateExternalTable(_) | Statement::Reset(_) => false,
    };
    visit(statement, &mut Rewriter).break_value().map_or(Ok(is_call), Err)
}

fn rewrite_standard(statement: &mut ast::Statement) -> Result<bool> {
    match statement {
        ast::Statement::Call(call) => {
            let name = single(&call.name).map(|name| name.value.to_lowercase());
            if !PROCEDURES.iter().any(|procedure| Some(procedure.name) == name.as_deref()) {
                let known: Vec<_> = PROCEDURES.iter().map(|procedure| procedure.name).collect();
                return Err(Error::new(ErrorKind::Sql, format!("there is no procedure {}", call.name))
                    .with_hint(format!("CALL takes {}", known.join(", "))));
            }
            *statement = ast::Statement::Query(select_all(relation(call.name.clone(), Some(call.args.clone())))?);
            return Ok(true);
        }
        ast::Statement::ExplainTable { table_name, .. } if is_quoted(table_name) => {
            *statement = ast::Statement::Explain {
                describe_alias: DescribeAlias::Describe,
                statement: Box::new(ast::Statement::Query(select_all(relation(table_name.clone(), None))?)),
                analyze: false,
                verbose: false,
                query_plan: false,
                estimate: false,
                format: None,
                options: None,
            };
        }
        _ => {}
    }
    Ok(false)
}

/// Whether a table's name may be a path.
fn is_quoted(name: &ObjectName) -> bool {
    single(name).is_some_and(|name| name.quote_style.is_some())
}

/// The relation goes in as a tree, so nothing that the user wrote is parsed twice.
fn select_all(relation: TableFactor) -> Result<Box<Query>> {
    let parsed =
        Parser::new(&GenericDialect).try_with_sql("SELECT * FROM t").and_then(|mut parser| parser.parse_query());
    let mut query = parsed.map_err(|error| from_engine(error.into()))?;
    if let SetExpr::Select(select) = &mut *query.body {
        select.from[0].relation = relation;
    }
    Ok(query)
}
