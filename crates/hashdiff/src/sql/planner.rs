//! Plans hashdiff's table functions and procedures, and files that are named as tables.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, TableFactor, TableFunctionArgs,
};
use futures::FutureExt;
use hashdiff_core::source::redact;
use hashdiff_core::{Error, ErrorKind, Resources, Result, catch_panic, plural};

use super::arguments::{Arguments, constant, invalid, single};
use super::procedures::PROCEDURES;
use super::tables::TABLE_FUNCTIONS;
use crate::exec::resources_of;
use crate::functions::Manual;
use crate::{Source, from_engine, jobs, to_engine};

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

pub(super) struct Planner {
    /// The session, for its catalogs, stores and memory pool. Its settings may be out of date.
    pub(super) state: SessionState,
    /// Set when planning one statement of [`sql`](super::sql), and not for any of `ctx.sql`.
    pub(super) statement: Option<StatementScope>,
}

pub(super) struct StatementScope {
    /// What cancels the opening of sources.
    pub(super) resources: Resources,
    /// Whether the next routine is that of a `CALL`. Those among its arguments are not.
    pub(super) is_call: AtomicBool,
}

impl std::fmt::Debug for Planner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("hashdiff")
    }
}

impl RelationPlanner for Planner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> datafusion::error::Result<RelationPlanning> {
        if let TableFactor::Table { name, alias, args, .. } = &relation
            && let Some(name) = single(name)
            && let Some((name, plan)) = match args {
                Some(args) => self.routine(name, &args.args, context),
                None => self.file(name, context),
            }
            .map_err(to_engine)?
        {
            let plan = if alias.is_none() { plan.alias(TableReference::bare(name))? } else { plan };
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan.build()?, alias.clone()))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

/// A relation's name and plan, if it is one of ours.
type Planned = Result<Option<(String, LogicalPlanBuilder)>>;

impl Planner {
    fn routine(&self, name: &Ident, arguments: &[FunctionArg], context: &mut dyn RelationPlannerContext) -> Planned {
        let name = name.value.to_lowercase();
        let is_call = self.statement.as_ref().is_some_and(|statement| statement.is_call.swap(false, Relaxed));
        let find = |routines: &'static [Routine]| routines.iter().find(|routine| routine.name == name);
        let routine = match (find(TABLE_FUNCTIONS), find(PROCEDURES)) {
            (_, Some(procedure)) if is_call => procedure,
            // The session's own function of the same name wins.
            _ if self.state.table_functions().contains_key(&name) => return Ok(None),
            (Some(function), _) => function,
            (None, Some(procedure)) => {
                return Err(invalid(format!("{name} is a procedure, so it cannot be part of a query"))
                    .with_hint(format!("write {}", procedure.manual.syntax)));
            }
            (None, None) => return Ok(None),
        };
        let arguments = Arguments::new(arguments.to_vec())?;
        if arguments.positional.len() != routine.positional {
            let expected = plural(routine.positional as u64, "argument");
            return Err(invalid(format!("{name} takes {expected} before any named ones"))
                .with_hint(format!("write {}", routine.manual.syntax)));
        }
        Ok(Some((name, (routine.plan)(&mut self.call(routine.name, arguments, context))?)))
    }

    /// A name in single quotes is a source. So is one in double quotes that looks like a path and exists.
    fn file(&self, name: &Ident, context: &mut dyn RelationPlannerContext) -> Planned {
        let is_path = name.quote_style == Some('\'');
        let may_be_path = name.quote_style.is_some() && name.value.contains(['.', '/']);
        let Some(statement) = self.statement.as_ref().filter(|_| is_path || may_be_path) else { return Ok(None) };
        if context.context_provider().get_table_source(TableReference::bare(name.value.as_str())).is_ok() {
            return Ok(None);
        }
        match off_runtime(|| jobs::open_table(&name.value, &statement.resources)) {
            Err(error) if error.kind() == ErrorKind::NotFound && !is_path => Ok(None),
            opened => Ok(Some((redact(&name.value).to_string(), scan("source", opened?)?))),
        }
    }

    fn call<'a>(
        &self,
        name: &'static str,
        arguments: Arguments,
        context: &'a mut dyn RelationPlannerContext,
    ) -> Call<'a> {
        let mut state = self.state.clone();
        *state.config_mut().options_mut() = context.context_provider().options().clone();
        let resources = match &self.statement {
            Some(statement) => statement.resources.clone(),
            None => resources_of(&state.task_ctx()),
        };
        Call { name, arguments, context, state, resources }
    }
}

/// One use of a [`Routine`].
pub(super) struct Call<'a> {
    name: &'static str,
    arguments: Arguments,
    context: &'a mut dyn RelationPlannerContext,
    pub(super) state: SessionState,
    resources: Resources,
}

impl Call<'_> {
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
        self.context.plan(relation).map_err(from_engine)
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

/// A table, or with `arguments` a table function, as it would be written after `FROM`.
pub(super) fn relation(name: ObjectName, arguments: Option<FunctionArguments>) -> TableFactor {
    let listed = |arguments| if let FunctionArguments::List(list) = arguments { list.args } else { Vec::new() };
    TableFactor::Table {
        name,
        alias: None,
        args: arguments.map(|arguments| TableFunctionArgs { args: listed(arguments), settings: None }),
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    }
}

/// DataFusion takes scans with the same name and columns for the same rows, so each gets a name of its own.
fn scan(name: &str, table: Arc<dyn TableProvider>) -> Result<LogicalPlanBuilder> {
    static SCANS: AtomicU64 = AtomicU64::new(1);
    let name = TableReference::bare(format!("{name}_{}", SCANS.fetch_add(1, Relaxed)));
    LogicalPlanBuilder::scan(name, provider_as_source(table), None).map_err(from_engine)
}

/// Planning is synchronous and may be inside an async task, where a job cannot wait for its own input.
fn off_runtime<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || catch_panic(job))?;
        thread.join().map_err(|_| Error::new(ErrorKind::Internal, "planning failed"))?
    })
}
