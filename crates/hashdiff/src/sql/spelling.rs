//! Lets a bare column name match whatever its case, as names do everywhere else in hashdiff.
//!
//! DataFusion puts bare names in lower case, has no hook for one that it cannot find, and does not always say where
//! that is written. So a statement that fails for such a name is planned again with a probe in each of the name's
//! places, to see what is visible from there. The column's own spelling goes only where it is the one possible meaning.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, VisitorMut};
use hashdiff_core::definition::same_name;

use super::syntax::visit;

/// A name that no column has.
const PROBE: &str = "\0probe";

/// A column that was not found.
pub(super) struct Missing {
    name: String,
    /// The names of the columns that it was looked for among.
    visible: BTreeSet<String>,
}

impl Missing {
    pub(super) fn all_in(error: &DataFusionError) -> Vec<Self> {
        let missing = |error: &DataFusionError| {
            let DataFusionError::SchemaError(cause, _) = error.find_root() else { return None };
            let SchemaError::FieldNotFound { field, valid_fields } = &**cause else { return None };
            let visible =
                valid_fields.iter().filter(|valid| field.relation.is_none() || field.relation == valid.relation);
            Some(Self { name: field.name.clone(), visible: visible.map(|valid| valid.name.clone()).collect() })
        };
        error.iter().filter_map(missing).collect()
    }

    /// The only visible column that `name` can mean.
    fn meaning(&self, name: &str) -> Option<&str> {
        let mut alike = self.visible.iter().filter(|visible| same_name(visible, name));
        alike.next().filter(|_| alike.next().is_none()).map(String::as_str)
    }
}

/// The statement with one bare name respelled, if that would find one of the `missing` columns. `attempt` plans a
/// statement, and gives the columns that it lacks.
pub(super) fn corrected(
    statement: &Statement,
    missing: &[Missing],
    attempt: impl Fn(Statement) -> Vec<Missing>,
) -> Option<Statement> {
    missing.iter().filter_map(|missing| missing.meaning(&missing.name)).find_map(|column| {
        let can_mean_only_it = |found: &Missing| found.name == PROBE && found.meaning(column) == Some(column);
        let mut probes = (0..).map_while(|place| respelled(statement, column, place, PROBE));
        let place = probes.position(|probe| attempt(probe).iter().any(can_mean_only_it))?;
        respelled(statement, column, place, column)
    })
}

/// The statement with `spelling` in quotes for the bare `name` that comes after `earlier` others, if there is one.
fn respelled(statement: &Statement, name: &str, earlier: usize, spelling: &str) -> Option<Statement> {
    let mut statement = statement.clone();
    visit(&mut statement, &mut Respeller { name, earlier, spelling }).is_break().then_some(statement)
}

struct Respeller<'a> {
    name: &'a str,
    earlier: usize,
    spelling: &'a str,
}

impl VisitorMut for Respeller<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        let name = match expression {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(path) => path.last_mut(),
            _ => None,
        };
        if let Some(name) = name.filter(|name| name.quote_style.is_none() && same_name(&name.value, self.name)) {
            if self.earlier == 0 {
                (name.value, name.quote_style) = (self.spelling.to_owned(), Some('"'));
                return ControlFlow::Break(());
            }
            self.earlier -= 1;
        }
        ControlFlow::Continue(())
    }
}
