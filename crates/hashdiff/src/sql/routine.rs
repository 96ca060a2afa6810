//! What a table function or procedure is, and what it is given when a statement uses it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::{Expr, FunctionArgExpr, ObjectName, TableFactor};
use datafusion::sql::sqlparser::tokenizer::Span;
use futures::FutureExt;
use hashdiff_core::{Error, ErrorKind, Resources, Result, catch_panic};
use parking_lot::Mutex;

use super::arguments::{Arguments, constant, invalid};
use super::spelling::Missing;
use super::syntax::relation;
use crate::exec::resources_of;
use crate::functions::Manual;
use crate::{Source, from_engine};

/// The options that name a program, which SQL may not start.
const PROGRAM_OPTIONS: [&str; 2] = ["remote_shell", "remote_program"];

/// A table function or a procedure.
pub(super) struct Routine {
    pub(super) name: &'static str,
    /// How many arguments come before the named ones.
    pub(super) positional: usize,
    pub(super) plan: fn(&mut Call) -> Result<LogicalPlanBuilder>,
    pub(super) manual: Manual,
}

/// A relation's name and plan.
pub(super) type Relation = (String, LogicalPlanBuilder);

/// What the routines of one statement of [`sql`](super::sql) share.
pub(super) struct StatementScope {
    /// What cancels the opening of sources.
    pub(super) resources: Resources,
    /// Whether the next routine is that of a `CALL`. Those among its arguments are not.
    pub(super) is_call: AtomicBool,
    /// The columns that a routine's argument lacks, which its error no longer tells.
    pub(super) missing: Mutex<Vec<Missing>>,
    /// The relations by where and how they are written, so that planning again opens no source twice.
    pub(super) planned: Mutex<HashMap<(Span, String), Relation>>,
}

impl StatementScope {
    pub(super) fn new(resources: &Resources) -> Self {
        let (missing, planned) = Default::default();
        Self { resources: resources.clone(), is_call: false.into(), missing, planned }
    }
}

/// One use of a [`Routine`].
pub(super) struct Call<'a> {
    name: &'static str,
    arguments: Arguments,
    context: &'a mut dyn RelationPlannerContext,
    pub(super) state: SessionState,
    resources: Resources,
    statement: Option<Arc<StatementScope>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        name: &'static str,
        arguments: Arguments,
        context: &'a mut dyn RelationPlannerContext,
        state: &SessionState,
        statement: Option<Arc<StatementScope>>,
    ) -> Self {
        let mut state = state.clone();
        *state.config_mut().options_mut() = context.context_provider().options().clone();
        let resources = statement.as_ref().map_or_else(|| resources_of(&state.task_ctx()), |own| own.resources.clone());
        Self { name, arguments, context, state, resources, statement }
    }

    /// The named arguments.
    pub(super) fn options<T: clap::Args>(&self) -> Result<T> {
        if self.arguments.named.iter().any(|(name, _)| PROGRAM_OPTIONS.contains(&name.as_str())) {
            return Err(invalid(format!("{}: a query cannot name a program to run", self.name))
                .with_hint("set up the host in ssh's own configuration, or use the command line"));
        }
        self.arguments.options().map_err(|error| error.context(self.name))
    }

    /// A positional argument that must be a constant.
    pub(super) fn text(&self, position: usize) -> Result<String> {
        constant(self.value(position)?).map_err(|error| error.context(self.name))
    }

    /// A positional argument that is a path in quotes, a table, a subquery or a table function.
    pub(super) fn source(&mut self, position: usize) -> Result<Source> {
        let plan = match self.value(position)?.clone() {
            Expr::Identifier(name) => self.table(name.into())?,
            Expr::CompoundIdentifier(path) => self.table(path.into())?,
            Expr::Subquery(subquery) => {
                self.plan(TableFactor::Derived { lateral: false, subquery, alias: None, sample: None })?
            }
            Expr::Function(call) => self.plan(relation(call.name, Some(call.args)))?,
            _ => return self.text(position).map(Source::Path),
        };
        Ok(DataFrame::new(self.state.clone(), plan).into())
    }

    /// Runs a job that reads, and so blocks, while the query is planned.
    pub(super) fn run<T: Send>(&self, job: impl FnOnce(&Resources) -> Result<T> + Send) -> Result<T> {
        let resources = &self.resources;
        off_runtime(|| job(resources))
    }

    pub(super) fn scan(&self, table: impl TableProvider) -> Result<LogicalPlanBuilder> {
        scan(self.name, Arc::new(table))
    }

    fn value(&self, position: usize) -> Result<&Expr> {
        match &self.arguments.positional[position] {
            FunctionArgExpr::Expr(value) => Ok(value),
            other => Err(invalid(format!("{}: cannot read the argument {other}", self.name))),
        }
    }

    fn plan(&mut self, relation: TableFactor) -> Result<LogicalPlan> {
        self.context.plan(relation).map_err(|error| {
            self.statement.iter().for_each(|statement| statement.missing.lock().extend(Missing::all_in(&error)));
            from_engine(error)
        })
    }

    /// DataFusion has looked up only the tables that follow a `FROM`, so any other is looked up here.
    fn table(&mut self, name: ObjectName) -> Result<LogicalPlan> {
        let unknown = match self.plan(relation(name.clone(), None)) {
            Ok(plan) => return Ok(plan),
            Err(unknown) => unknown,
        };
        let reference = self.context.object_name_to_table_reference(name.clone()).map_err(from_engine)?;
        let schema = self.state.schema_for_ref(reference.clone()).map_err(from_engine)?;
        let table = schema.table(reference.table()).now_or_never().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, format!("the catalog of {name} cannot be asked while planning"))
                .with_hint(format!("write (SELECT * FROM {name})"))
        })?;
        let table = table.map_err(from_engine)?.ok_or_else(|| unknown.with_hint("a path goes in single quotes"))?;
        let plan = LogicalPlanBuilder::scan(reference, provider_as_source(table), None);
        plan.and_then(LogicalPlanBuilder::build).map_err(from_engine)
    }
}

/// DataFusion takes scans with the same name and columns for the same rows, so each gets a name of its own.
pub(super) fn scan(name: &str, table: Arc<dyn TableProvider>) -> Result<LogicalPlanBuilder> {
    static SCANS: AtomicU64 = AtomicU64::new(1);
    let name = TableReference::bare(format!("{name}_{}", SCANS.fetch_add(1, Relaxed)));
    LogicalPlanBuilder::scan(name, provider_as_source(table), None).map_err(from_engine)
}

/// Planning is synchronous and may be inside an async task, where a job cannot wait for its own input.
pub(super) fn off_runtime<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || catch_panic(job))?;
        thread.join().map_err(|_| Error::new(ErrorKind::Internal, "planning failed"))?
    })
}
