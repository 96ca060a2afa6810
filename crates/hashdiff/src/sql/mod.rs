//! hashdiff's SQL, on a session that the caller owns.

mod arguments;
mod function_calls;
mod planner;
mod procedures;
mod records;
mod routine;
mod spelling;
mod statements;
mod syntax;
mod tables;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use datafusion::execution::FunctionRegistry;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Documentation;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use hashdiff_core::Result;
use hashdiff_core::storage::Location;
use url::{Position, Url};

use crate::exec::{blocking, resources_of};
use crate::{from_engine, functions};
use planner::Planner;
use routine::StatementScope;
use spelling::Missing;

/// Adds hashdiff's functions and table functions to a session, whose planners, stores and memory pool stay as
/// they are. Registering twice does nothing.
///
/// `ctx.sql` then runs them, with `f(*)` and `diff` over tables and subqueries. A table function can read any
/// path that the process can, and blocks the planning thread while it opens it. `CALL`, files as table names,
/// `N'...'`, and a scalar function's named arguments or `* EXCLUDE` need [`sql`].
pub fn register(ctx: &SessionContext) {
    if ctx.udaf("table_checksum").is_err() {
        functions::register(ctx);
        // This only adds to a list.
        let _ = ctx.register_relation_planner(Arc::new(Planner { state: ctx.state(), statement: None }));
    }
}

/// Plans one statement of DataFusion's SQL and hashdiff's, calling [`register`] if need be.
///
/// Sources are opened beside the async runtime, and dropping the future stops that. Like `INSERT`, a `CALL` acts
/// when the frame is executed.
///
/// ```
/// use hashdiff::datafusion::prelude::SessionContext;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let ctx = SessionContext::new();
/// let text = "SELECT * FROM diff((SELECT 1 AS id, 'Ada' AS name), (SELECT 1 AS id, 'Eve' AS name), key => 'id')";
/// assert_eq!(hashdiff::sql(&ctx, text).await?.count().await?, 1);
/// # Ok(()) }
/// ```
pub async fn sql(ctx: &SessionContext, text: &str) -> Result<DataFrame> {
    register(ctx);
    let mut state = ctx.state();
    let dialect = state.config_options().sql_parser.dialect;
    let mut statement = state.sql_to_statement(text, &dialect).map_err(from_engine)?;
    let is_call = statements::rewrite(&mut statement)?;
    add_missing_stores(ctx, &statement)?;
    let runtime = tokio::runtime::Handle::current();
    let resources = resources_of(&state.task_ctx());
    let plan = blocking(&resources, move |resources| {
        let scope = Arc::new(StatementScope::new(resources));
        let planner = Planner { state: state.clone(), statement: Some(scope.clone()) };
        state.register_relation_planner(Arc::new(planner)).map_err(from_engine)?;
        let attempt = |statement| {
            scope.is_call.store(is_call, Relaxed);
            let planned = runtime.block_on(state.statement_to_plan(statement));
            let mut missing = std::mem::take(&mut *scope.missing.lock());
            missing.extend(planned.as_ref().err().into_iter().flat_map(Missing::all_in));
            (planned, missing)
        };
        loop {
            let (planned, missing) = attempt(statement.clone());
            match spelling::corrected(&statement, &missing, |probe| attempt(probe).1) {
                Some(corrected) if planned.is_err() => statement = corrected,
                _ => return planned.map_err(from_engine),
            }
        }
    });
    ctx.execute_logical_plan(plan.await?).await.map_err(from_engine)
}

/// The name and documentation of each table function and procedure, which DataFusion's registries cannot hold.
pub fn sql_routines() -> &'static [(&'static str, Documentation)] {
    static MANUALS: LazyLock<Vec<(&str, Documentation)>> = LazyLock::new(|| {
        let routines = tables::TABLE_FUNCTIONS.iter().chain(procedures::PROCEDURES);
        routines.map(|routine| (routine.name, routine.manual.documentation())).collect()
    });
    &MANUALS
}

/// Lets DataFusion's own statements reach the buckets that hashdiff's can.
fn add_missing_stores(ctx: &SessionContext, statement: &Statement) -> Result<()> {
    let locations = match statement {
        Statement::CreateExternalTable(table) => &table.locations[..],
        Statement::CopyTo(copy) => std::slice::from_ref(&copy.target),
        _ => &[],
    };
    for url in locations.iter().filter_map(|location| Url::parse(location).ok()).filter(Url::has_host) {
        let root = ObjectStoreUrl::parse(&url[..Position::BeforePath]).map_err(from_engine)?;
        if ctx.runtime_env().object_store(root).is_err() {
            ctx.register_object_store(&url, Location::store_for(&url)?);
        }
    }
    Ok(())
}
