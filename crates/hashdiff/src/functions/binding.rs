//! Expands `*` in a call, and fixes the column names that enter a checksum before an optimiser can change them.

use std::collections::HashSet;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{expand_qualified_wildcard, expand_wildcard, merge_schema};
use datafusion::logical_expr::{ExprSchemable, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::Expr;
use hashdiff_checksum::{Normalisation, fold_name};
use hashdiff_core::Result;

use super::options::position_name;
use super::{Modifiers, StarForm, misuse, named, star_form};
use crate::{from_engine, to_engine};

#[derive(Debug)]
pub(super) struct BindColumns;

impl AnalyzerRule for BindColumns {
    fn name(&self) -> &str {
        "hashdiff_bind_columns"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> datafusion::error::Result<LogicalPlan> {
        Ok(plan.transform_up_with_subqueries(bind_node)?.data)
    }
}

fn bind_node(plan: LogicalPlan) -> datafusion::error::Result<Transformed<LogicalPlan>> {
    let ours = |expr: &Expr| expr.exists(|expr| Ok(function_name(expr).and_then(star_form).is_some()));
    if !plan.expressions().iter().any(|expr| ours(expr).unwrap_or(true)) {
        return Ok(Transformed::no(plan));
    }
    let (node, names) = (plan.clone(), NamePreserver::new(&plan));
    let scope = Scope { inputs: node.inputs(), schema: merge_schema(&node.inputs()) };
    plan.map_expressions(|expr| {
        let name = names.save(&expr);
        let bound = expr.transform_up(|expr| scope.bind(expr).map_err(to_engine))?;
        Ok(bound.update_data(|expr| name.restore(expr)))
    })
}

fn function_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::ScalarFunction(call) => Some(call.name()),
        Expr::AggregateFunction(call) => Some(call.func.name()),
        Expr::WindowFunction(call) => Some(call.fun.name()),
        _ => None,
    }
}

/// The columns that a plan node's expressions can see.
struct Scope<'a> {
    inputs: Vec<&'a LogicalPlan>,
    schema: DFSchema,
}

impl Scope<'_> {
    fn bind(&self, mut expr: Expr) -> Result<Transformed<Expr>> {
        let Some((name, form)) = function_name(&expr).and_then(|name| Some((name.to_owned(), star_form(name)?))) else {
            return Ok(Transformed::no(expr));
        };
        let arguments = match &mut expr {
            Expr::ScalarFunction(call) => &mut call.args,
            Expr::AggregateFunction(call) => &mut call.params.args,
            Expr::WindowFunction(call) => &mut call.params.args,
            _ => return Ok(Transformed::no(expr)),
        };
        *arguments = self.arguments(form, std::mem::take(arguments)).map_err(|error| error.context(name))?;
        Ok(Transformed::yes(expr))
    }

    fn arguments(&self, form: StarForm, mut given: Vec<Expr>) -> Result<Vec<Expr>> {
        let modifiers = given.last().and_then(|last| Modifiers::of(&last.get_type(&self.schema).ok()?));
        let Modifiers { exclude, mut checksum } = modifiers.inspect(|_| drop(given.pop())).unwrap_or_default();
        let starred = given.iter().any(|argument| star(argument).is_some());
        let mut arguments = self.expand(given, &exclude)?;
        match form {
            StarForm::List => Ok(arguments),
            // One value, which may be a struct of them all, needs no name.
            StarForm::Named if arguments.len() < 2 || (arguments.len() == 2 && !starred) => Ok(arguments),
            StarForm::Named => {
                let columns = by_column_name(arguments.split_off(1), |expr| {
                    let columns: Vec<_> = expr.column_refs().into_iter().collect();
                    <[_; 1]>::try_from(columns).ok().map(|[column]| column)
                });
                // Constants have no names, and keep their order.
                arguments.extend(columns.unwrap_or_else(|unnamed| unnamed));
                Ok(arguments)
            }
            StarForm::Row => {
                if starred {
                    arguments = by_column_name(arguments, Expr::try_as_col).map_err(|_| {
                        misuse(
                            "with * every argument is hashed by name, so each must be a column with a name of its own",
                        )
                        .with_hint("use t.* or EXCLUDE for the columns of a join, and a subquery to name an expression")
                    })?;
                }
                self.bind_rounding(&arguments, &mut checksum.normalisation)?;
                checksum.after(arguments)
            }
        }
    }

    fn expand(&self, given: Vec<Expr>, exclude: &[String]) -> Result<Vec<Expr>> {
        let (mut arguments, mut unused) = (Vec::new(), exclude.iter().collect::<Vec<_>>());
        for argument in given {
            let Some(table) = star(&argument) else {
                arguments.push(argument);
                continue;
            };
            let mut columns = self.columns(table)?;
            columns.retain(|column| {
                let is = |name: &String| column.try_as_col().is_some_and(|column| is_called(column, name));
                unused.retain(|name| !is(name));
                !exclude.iter().any(is)
            });
            if columns.is_empty() {
                return Err(misuse("* stands for no columns here"));
            }
            arguments.extend(columns);
        }
        match unused.first() {
            Some(name) => Err(misuse(format!("cannot exclude '{name}', which is not among the columns of a *"))),
            None => Ok(arguments),
        }
    }

    /// The columns of the `FROM` clause, or of one of its tables, without those that window functions add.
    fn columns(&self, table: Option<&TableReference>) -> Result<Vec<Expr>> {
        let mut from = match self.inputs[..] {
            [input] => input,
            _ => return self.columns_of(table, None),
        };
        loop {
            from = match from {
                LogicalPlan::Window(window) => &window.input,
                LogicalPlan::Filter(filter) => &filter.input,
                LogicalPlan::Aggregate(_) => {
                    return Err(misuse("* has no single row to stand for in a grouped query")
                        .with_hint("name the grouping columns, or use table_checksum(*)"));
                }
                _ => return self.columns_of(table, Some(from)),
            };
        }
    }

    fn columns_of(&self, table: Option<&TableReference>, from: Option<&LogicalPlan>) -> Result<Vec<Expr>> {
        let schema = from.map_or(&self.schema, |from| from.schema());
        let columns = match (table, from) {
            (Some(table), _) => expand_qualified_wildcard(table, schema, None),
            (None, Some(from)) => expand_wildcard(schema, from, None),
            (None, None) => Ok(schema.columns().into_iter().map(Expr::Column).collect()),
        };
        columns.map_err(from_engine)
    }

    /// The names of the fields, if `arguments` are one struct.
    fn struct_names(&self, arguments: &[Expr]) -> Option<Vec<String>> {
        let [argument] = arguments else { return None };
        let DataType::Struct(fields) = argument.get_type(&self.schema).ok()? else { return None };
        Some(fields.iter().map(|field| fold_name(field.name())).collect())
    }

    /// Checks that each rounded column is an argument, and names it by position if that is how it is hashed.
    fn bind_rounding(&self, arguments: &[Expr], normalisation: &mut Normalisation) -> Result<()> {
        for (name, places) in std::mem::take(&mut normalisation.round) {
            let rounded: Vec<String> = match self.struct_names(arguments) {
                Some(fields) => fields.into_iter().filter(|field| *field == name).collect(),
                None => (0..arguments.len())
                    .filter(|&position| {
                        position_name(position) == name
                            || arguments[position].try_as_col().is_some_and(|column| is_called(column, &name))
                    })
                    .map(position_name)
                    .collect(),
            };
            if rounded.is_empty() {
                return Err(misuse(format!("cannot round '{name}', which is not among the arguments")));
            }
            normalisation.round.extend(rounded.into_iter().map(|name| (name, places)));
        }
        Ok(())
    }
}

/// Whether an argument is `*`, and then its table if it has one.
#[expect(deprecated, reason = "the SQL planner still gives a function's * in this form")]
fn star(argument: &Expr) -> Option<Option<&TableReference>> {
    match argument {
        Expr::Wildcard { qualifier, .. } => Some(qualifier.as_ref()),
        _ => None,
    }
}

fn is_called(column: &Column, name: &str) -> bool {
    let name = fold_name(name);
    fold_name(&column.name) == name || fold_name(&column.flat_name()) == name
}

/// One struct of `arguments` if each has a column of its own to be named after, and else `arguments` back.
fn by_column_name(arguments: Vec<Expr>, column: fn(&Expr) -> Option<&Column>) -> Result<Vec<Expr>, Vec<Expr>> {
    let mut seen = HashSet::new();
    let name = |argument| Some(column(argument)?.name.clone()).filter(|name| seen.insert(fold_name(name)));
    match arguments.iter().map(name).collect::<Option<Vec<_>>>() {
        Some(names) => Ok(vec![named(names.into_iter().zip(arguments))]),
        None => Err(arguments),
    }
}
