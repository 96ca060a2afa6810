//! Small pieces of SQL's syntax tree.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast::{
    FunctionArguments, Ident, ObjectName, ObjectNamePart, TableFactor, TableFunctionArgs, VisitMut, VisitorMut,
};

/// Visits the standard SQL within one of DataFusion's statements.
pub(super) fn visit<V: VisitorMut>(statement: &mut Statement, visitor: &mut V) -> ControlFlow<V::Break> {
    match statement {
        Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => query.visit(visitor),
        Statement::CopyTo(_) | Statement::CreateExternalTable(_) | Statement::Reset(_) => ControlFlow::Continue(()),
    }
}

/// The only part of a name, if it has one part.
pub(super) fn single(name: &ObjectName) -> Option<&Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(only)] => Some(only),
        _ => None,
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
