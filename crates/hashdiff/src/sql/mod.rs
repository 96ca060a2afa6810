//! hashdiff's SQL, on a session that the caller owns.

mod arguments;
mod calls;

use datafusion::execution::FunctionRegistry;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{VisitMut, VisitorMut};
use hashdiff_core::{Error, Result};

use crate::{from_engine, functions};

/// Adds hashdiff's functions to a session, whose planners, stores and memory pool stay as they are.
///
/// `ctx.sql` then runs them, `f(*)` included. `* EXCLUDE` in a call, a function's named arguments and
/// `N'...'` need [`sql`]. Registering twice does nothing.
pub fn register(ctx: &SessionContext) {
    if ctx.udaf("table_checksum").is_err() {
        functions::register(ctx);
    }
}

/// Plans one statement of DataFusion's SQL and hashdiff's, after [`register`].
///
/// ```
/// use hashdiff::datafusion::prelude::SessionContext;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let ctx = SessionContext::new();
/// let text = "SELECT row_checksum(* EXCLUDE (id), trim => true) FROM (VALUES (1, ' Ada')) AS t(id, name)";
/// assert_eq!(hashdiff::sql(&ctx, text).await?.count().await?, 1);
/// # Ok(()) }
/// ```
pub async fn sql(ctx: &SessionContext, text: &str) -> Result<DataFrame> {
    register(ctx);
    let state = ctx.state();
    let dialect = state.config_options().sql_parser.dialect;
    let mut statement = state.sql_to_statement(text, &dialect).map_err(from_engine)?;
    visit(&mut statement, &mut calls::Rewriter)?;
    let plan = state.statement_to_plan(statement).await.map_err(from_engine)?;
    ctx.execute_logical_plan(plan).await.map_err(from_engine)
}

fn visit(statement: &mut Statement, visitor: &mut impl VisitorMut<Break = Error>) -> Result<()> {
    let flow = match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => return visit(&mut explain.statement, visitor),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(visitor),
            CopyToSource::Relation(name) => name.visit(visitor),
        },
        Statement::CreateExternalTable(_) | Statement::Reset(_) => return Ok(()),
    };
    flow.break_value().map_or(Ok(()), Err)
}
