//! Keeps the marks on a function's arguments, such as `nvarchar`'s, on the way to an executor.
//!
//! A mark is field metadata, which DataFusion leaves out of an encoded expression. So a call with marked arguments
//! becomes a call of a function that remembers them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;
use hashdiff::to_engine;

const PREFIX: &str = "hashdiff.";

/// A session with every function that an executor has.
pub(crate) static FUNCTIONS: LazyLock<SessionContext> = LazyLock::new(|| {
    let ctx = SessionContext::new();
    hashdiff::register(&ctx);
    ctx
});

#[derive(Debug)]
pub(crate) struct RememberMarks;

impl AnalyzerRule for RememberMarks {
    fn name(&self) -> &str {
        "hashdiff_remember_marks"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let in_node = |node: LogicalPlan| {
            let schema = merge_schema(&node.inputs());
            let marks_on = |argument: &Expr| {
                let metadata = argument.to_field(&schema).map(|(_, field)| field.metadata().clone());
                metadata.into_iter().flatten().filter(|(name, _)| name.starts_with(PREFIX)).collect::<BTreeMap<_, _>>()
            };
            let in_call = |expr: Expr| {
                let Expr::ScalarFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
                let marks: Vec<_> = call.args.iter().map(marks_on).collect();
                let is_ours = call.func.documentation().is_some_and(|it| it.doc_section.label.starts_with("hashdiff"));
                let is_marked = is_ours && marks.iter().any(|marks| !marks.is_empty());
                if is_marked {
                    call.func = Arc::new(Marked { function: call.func, marks }.into());
                }
                Ok(Transformed::new_transformed(Expr::ScalarFunction(call), is_marked))
            };
            node.map_expressions(|expr| expr.transform_up(in_call))
        };
        Ok(plan.transform_up_with_subqueries(in_node)?.data)
    }
}

/// One of hashdiff's functions, with the marks on each of its arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Marked {
    function: Arc<ScalarUDF>,
    marks: Vec<BTreeMap<String, String>>,
}

impl Marked {
    /// Writes nothing for any other function, which is then found by its name.
    pub(crate) fn encode(function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        let Some(marked) = function.inner().downcast_ref::<Self>() else { return Ok(()) };
        serde_json::to_writer(bytes, &marked.marks).map_err(|error| to_engine(error.into()))
    }

    pub(crate) fn decode(name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        let function = FUNCTIONS.udf(name)?;
        let marks = serde_json::from_slice(bytes).map_err(|error| to_engine(error.into()))?;
        Ok(Arc::new(Self { function, marks }.into()))
    }
}

impl ScalarUDFImpl for Marked {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.function.return_type(arguments)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        for (field, marks) in call.arg_fields.iter_mut().zip(&self.marks).filter(|(_, marks)| !marks.is_empty()) {
            *field = Arc::new(Field::clone(field).with_metadata(marks.clone().into_iter().collect()));
        }
        self.function.invoke_with_args(call)
    }
}
