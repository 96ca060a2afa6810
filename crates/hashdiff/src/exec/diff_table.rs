//! A diff as a table, which needs no planner of its own.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use hashdiff_core::definition::{Assignment, same_name};
use hashdiff_core::side::chain;
use hashdiff_core::{Resources, Result};

use super::diff_exec::{DiffExec, Planned};
use crate::jobs::{DiffJob, DiffOptions, OpenSource};

/// One side of a diff in a query.
#[derive(Clone, Debug)]
pub(crate) enum Operand {
    /// A source, which is read in place.
    Source(OpenSource),
    /// A query, whose rows are spooled because they are read more than once.
    Query(Box<LogicalPlan>),
}

const QUERY_NAMES: [&str; 2] = ["the old query", "the new query"];

/// The change set between two operands.
#[derive(Debug)]
pub(crate) struct DiffTable {
    planned: Arc<Planned>,
    queries: Vec<LogicalPlan>,
}

impl DiffTable {
    /// Settles the columns and their types. It blocks, since that may take a scan of a source.
    pub(crate) fn new(old: Operand, new: Operand, mut options: DiffOptions, resources: &Resources) -> Result<Self> {
        let is_query = [&old, &new].map(|operand| matches!(operand, Operand::Query(_)));
        let mut queries = Vec::new();
        let sources = [(old, QUERY_NAMES[0]), (new, QUERY_NAMES[1])].map(|(operand, name)| match operand {
            Operand::Source(source) => source,
            Operand::Query(query) => {
                let side = chain(name, query.schema().inner().clone(), Vec::new());
                queries.push(*query);
                side.into()
            }
        });
        if !queries.is_empty() {
            resources.check_local("a diff of a table or subquery, as opposed to a path,")?;
            options.compare.cast.splice(..0, float_casts(sources[0].side.schema(), sources[1].side.schema()));
        }
        let job = DiffJob::new(&sources[0], &sources[1], &options, resources)?;
        // The rows that a query turns out to have must not change the types that were promised.
        let settled = job
            .columns()
            .fields()
            .iter()
            .map(|field| Assignment { column: field.name().clone(), value: field.data_type().clone() });
        options.compare.cast = settled.collect();
        Ok(Self { planned: Arc::new(Planned { sources, is_query, options, job }), queries })
    }
}

/// With no values to look at, a float column that meets another kind of number is compared as a float.
fn float_casts(old: &Schema, new: &Schema) -> Vec<Assignment<DataType>> {
    let is_mixed = |a: &DataType, b: &DataType| a.is_numeric() && b.is_numeric() && a.is_floating() != b.is_floating();
    let mixed = old.fields().iter().filter(|old| {
        new.fields().iter().any(|new| same_name(old.name(), new.name()) && is_mixed(old.data_type(), new.data_type()))
    });
    mixed.map(|field| Assignment { column: field.name().clone(), value: DataType::Float64 }).collect()
}

#[async_trait]
impl TableProvider for DiffTable {
    fn schema(&self) -> SchemaRef {
        self.planned.job.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let mut inputs = Vec::new();
        for query in &self.queries {
            inputs.push(state.create_physical_plan(query).await?);
        }
        let projection = projection.cloned().unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        Ok(Arc::new(DiffExec::new(self.planned.clone(), inputs, projection)?))
    }
}
