//! The SQL functions, which [`register`](crate::register) adds to a session, and the same as expressions.
//!
//! ```
//! use hashdiff::datafusion::prelude::*;
//! use hashdiff::functions::{ChecksumOptions, by_name, row_checksum};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let ctx = SessionContext::new();
//! hashdiff::register(&ctx);
//! let people = ctx.sql("SELECT 'Ada' AS name, 'London' AS city").await?;
//! let checksum = row_checksum(vec![by_name(["name", "city"])], &ChecksumOptions::default())?;
//! assert_eq!(people.with_column("checksum", checksum)?.count().await?, 1);
//! # Ok(()) }
//! ```

mod binding;
mod cells;
mod crc;
mod hash_diff;
mod hash_key;
mod md5_lanes;
mod options;
mod recipe;
mod row_checksum;
mod scalar;
mod sql_server;
mod table_checksum;

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::functions::core::expr_fn::named_struct;
use datafusion::logical_expr::{DocSection, Documentation};
use datafusion::prelude::{Expr, SessionContext, lit};
use hashdiff_core::{Error, ErrorKind};

pub use options::ChecksumOptions;
pub(crate) use options::Modifiers;
pub use row_checksum::row_checksum;
pub use table_checksum::table_checksum;

/// The functions that take `*`, and how each wants its columns.
pub(crate) fn star_form(function: &str) -> Option<StarForm> {
    match function {
        "row_checksum" | "table_checksum" => Some(StarForm::Row),
        "hash_diff" => Some(StarForm::Named),
        "binary_checksum" | "checksum" | "hash_key" => Some(StarForm::List),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StarForm {
    /// One struct, and then any [`ChecksumOptions`].
    Row,
    /// A recipe, and one struct.
    Named,
    /// The columns, in the table's order.
    List,
}

pub(crate) fn register(ctx: &SessionContext) {
    let scalars = [
        &row_checksum::ROW_CHECKSUM,
        &crc::CRC32,
        &crc::CRC64,
        &hash_key::HASH_KEY,
        &hash_diff::HASH_DIFF,
        &sql_server::HASHBYTES,
        &sql_server::NVARCHAR,
        &sql_server::BINARY_CHECKSUM,
        &sql_server::CHECKSUM,
    ];
    scalars.into_iter().for_each(|scalar| ctx.register_udf(scalar.udf()));
    ctx.register_udaf(table_checksum::udaf());
    ctx.register_udaf(sql_server::checksum_agg());
    ctx.add_analyzer_rule(Arc::new(binding::BindColumns));
}

/// Columns as one argument, so that [`row_checksum`] and [`table_checksum`] hash them by name.
pub fn by_name<'a>(columns: impl IntoIterator<Item = &'a str>) -> Expr {
    named(columns.into_iter().map(|name| (name.to_owned(), Expr::Column(Column::new_unqualified(name)))))
}

/// The names are literals, which no optimisation changes.
fn named(members: impl IntoIterator<Item = (String, Expr)>) -> Expr {
    named_struct(members.into_iter().flat_map(|(name, value)| [lit(name), value]).collect())
}

/// What `\h` and `SHOW FUNCTIONS` say of a function.
pub(crate) struct Manual {
    pub(crate) syntax: &'static str,
    pub(crate) description: &'static str,
    pub(crate) arguments: &'static [(&'static str, &'static str)],
    pub(crate) example: &'static str,
}

impl Manual {
    pub(crate) fn documentation(&self) -> Documentation {
        let section = DocSection { include: true, label: "hashdiff Functions", description: None };
        let builder = Documentation::builder(section, self.description, self.syntax).with_sql_example(self.example);
        self.arguments.iter().fold(builder, |builder, &(name, meaning)| builder.with_argument(name, meaning)).build()
    }
}

fn misuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Sql, message)
}
