//! Plans hashdiff's table functions and procedures, and files that are named as tables.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::sql::sqlparser::ast::{FunctionArg, Ident, TableFactor, TableFunctionArgs};
use datafusion::sql::sqlparser::tokenizer::Span;
use hashdiff_core::source::redact;
use hashdiff_core::{ErrorKind, Result, plural};

use super::arguments::{Arguments, invalid};
use super::procedures::PROCEDURES;
use super::routine::{Call, Relation, Routine, StatementScope, off_runtime, scan};
use super::syntax::single;
use super::tables::TABLE_FUNCTIONS;
use crate::exec::open_table;
use crate::to_engine;

pub(super) struct Planner {
    /// The session, for its catalogs, stores and memory pool. Its settings may be out of date.
    pub(super) state: SessionState,
    /// Set when planning one statement of [`sql`](super::sql), and not for any of `ctx.sql`.
    pub(super) statement: Option<Arc<StatementScope>>,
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
            && let Some((name, plan)) = self.relation(name, args.as_ref(), context).map_err(to_engine)?
        {
            let plan = if alias.is_none() { plan.alias(TableReference::bare(name))? } else { plan };
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan.build()?, alias.clone()))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

/// A relation, if it is one of ours.
type Planned = Result<Option<Relation>>;

impl Planner {
    fn relation(
        &self,
        name: &Ident,
        arguments: Option<&TableFunctionArgs>,
        context: &mut dyn RelationPlannerContext,
    ) -> Planned {
        // The parser keeps no place for a name in single quotes, but a path means the same in every place.
        let is_identified = arguments.is_none() || name.span != Span::empty();
        let known = self.statement.as_ref().filter(|_| is_identified).map(|scope| &scope.planned);
        let identity = (name.span, name.value.clone());
        if let Some(planned) = known.and_then(|known| known.lock().get(&identity).cloned()) {
            return Ok(Some(planned));
        }
        let planned = match arguments {
            Some(arguments) => self.routine(name, &arguments.args, context),
            None => self.file(name, context),
        }?;
        if let (Some(known), Some(planned)) = (known, &planned) {
            known.lock().insert(identity, planned.clone());
        }
        Ok(planned)
    }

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
        let mut call = Call::new(routine.name, arguments, context, &self.state, self.statement.clone());
        Ok(Some((name, (routine.plan)(&mut call)?)))
    }

    /// A name in single quotes is a source. So is one in double quotes that looks like a path and exists.
    fn file(&self, name: &Ident, context: &mut dyn RelationPlannerContext) -> Planned {
        let is_path = name.quote_style == Some('\'');
        let may_be_path = name.quote_style.is_some() && name.value.contains(['.', '/']);
        let Some(statement) = self.statement.as_ref().filter(|_| is_path || may_be_path) else { return Ok(None) };
        if context.context_provider().get_table_source(TableReference::bare(name.value.as_str())).is_ok() {
            return Ok(None);
        }
        match off_runtime(|| open_table(&name.value, &statement.resources)) {
            Err(error) if error.kind() == ErrorKind::NotFound && !is_path => Ok(None),
            opened => Ok(Some((redact(&name.value).to_string(), scan("source", opened?)?))),
        }
    }
}
