//! A site: one copy of a table, which answers questions about its rows without sending them.

use std::any::Any;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::plain_schema;
use super::plan::{Plan, Terms};
use super::sums::{Buckets, Sum, Sums};
use crate::definition::Conventions;
use crate::{Error, ErrorKind, Result, catch_panic, wire};

/// Receives rows in the plan's columns, with a number that orders them.
pub(super) type RowSink<'a> = &'a (dyn Fn(usize, RecordBatch) -> Result<()> + Sync);

pub(super) type SiteRef = Arc<dyn Site>;

/// What a site says of itself before anything is hashed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outline {
    pub name: String,
    #[serde(with = "plain_schema")]
    pub schema: SchemaRef,
    /// The columns whose types are inferred from text.
    pub inferred: Vec<usize>,
    /// Those of a history or dimension.
    pub conventions: Conventions,
    /// Whether it is a database, which can hash only in its own way.
    pub is_server: bool,
    /// The terms of a digest.
    pub made_under: Option<Terms>,
}

impl Outline {
    pub fn new(name: &str, schema: &Schema) -> Self {
        let schema = plain_schema::of(schema);
        Self {
            name: name.into(),
            schema,
            inferred: Vec::new(),
            conventions: Conventions::default(),
            is_server: false,
            made_under: None,
        }
    }
}

pub(super) trait Site: Any + Send + Sync {
    fn outline(&self) -> &Outline;

    /// As [`crate::side::check_fit`].
    fn fit(&self, column: usize, to: &DataType) -> Result<()>;

    /// Why a server cannot hash its rows under a plan, if it cannot.
    fn obstacle(&self, _plan: &Plan) -> Result<Option<String>> {
        Ok(None)
    }

    /// Hashes every row and refuses repeated keys. The calls below follow this plan.
    fn prepare(&self, plan: &Plan) -> Result<Sum>;

    /// The sums of the buckets at `level` that lie within coarser ones.
    fn sums(&self, within: &Buckets, level: u8) -> Result<Sums>;

    /// The rows of some buckets.
    fn rows(&self, within: &Buckets, sink: RowSink<'_>) -> Result<()>;

    /// The bytes that have crossed its link, in both directions.
    fn bytes(&self) -> u64 {
        0
    }
}

pub(super) fn unprepared() -> Error {
    wire::malformed("a site needs exactly one plan before it is asked for rows")
}

/// Does the same at both sites at once.
pub(super) fn both<T: Send>(task: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    std::thread::scope(|scope| {
        let second = std::thread::Builder::new().spawn_scoped(scope, || catch_panic(|| task(1)))?;
        let first = task(0);
        let second = second.join().map_err(|_| Error::new(ErrorKind::Internal, "a site's thread failed"))?;
        Ok([first?, second?])
    })
}
