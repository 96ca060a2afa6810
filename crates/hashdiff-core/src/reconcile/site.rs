//! A site: one copy of a table, which answers questions about its rows without sending them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::local::Local;
use super::plan::{Plan, Terms};
use super::sums::{Buckets, Sum, Sums};
use super::{SiteOptions, digest, postgres, remote};
use crate::definition::Conventions;
use crate::side::{Parts, Scan, Side, SideRef};
use crate::source::{self, ReadOptions};
use crate::wire;
use crate::{Error, ErrorKind, Resources, Result};

/// A column's SQL and type on a server, by its name, if a condition means the same for it there.
pub type ServerColumns<'a> = &'a dyn Fn(&str) -> Option<(String, DataType)>;

/// What a site needs from the layers above: Delta tables and SQL.
pub trait Host: Send + Sync {
    /// Opens a source, and gives what it asks of a comparison.
    fn open(&self, name: &str, key: &[String], options: &ReadOptions) -> Result<(SideRef, Conventions)>;

    /// One spelling for all that mean the same condition.
    fn canonical(&self, condition: &str) -> Result<String>;

    /// The rows that meet a condition.
    fn select(&self, condition: &str, side: &SideRef) -> Result<BooleanBuffer>;

    /// The condition in PostgreSQL's dialect, if it surely selects the same rows there.
    fn for_postgres(&self, condition: &str, columns: ServerColumns<'_>) -> Option<String>;
}

/// Receives rows in the plan's columns, with a number that orders them.
pub(super) type RowSink<'a> = &'a (dyn Fn(usize, RecordBatch) -> Result<()> + Sync);

pub(super) type SiteRef = Arc<dyn Site>;

/// What a site says of itself before anything is hashed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outline {
    pub name: String,
    #[serde(with = "wire::schema")]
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
        let schema = wire::plain_schema(schema);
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

pub(super) trait Site: Send + Sync {
    fn outline(&self) -> &Outline;

    /// As [`crate::types::check_fit`].
    fn fit(&self, column: usize, to: &DataType) -> Result<()>;

    /// Why a server cannot hash its rows under a plan, if it cannot.
    fn obstacle(&self, _plan: &Plan) -> Result<Option<String>> {
        Ok(None)
    }

    /// The site, if it is this process that reads its rows.
    fn as_local(&self) -> Option<&Local> {
        None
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

pub(super) fn open(
    name: &str,
    key: &[String],
    options: &SiteOptions,
    host: &Arc<dyn Host>,
    resources: &Resources,
) -> Result<SiteRef> {
    if options.read.max_rejects > 0 {
        let message = "--max-rejects sets rows aside, and copies cannot be said to agree without them";
        return Err(Error::new(ErrorKind::InvalidOption, message).with_hint("leave it out, or use diff"));
    }
    Ok(if remote::is_url(name) {
        Arc::new(remote::Remote::open(name, key, options, resources)?)
    } else if source::postgres::is_url(name) {
        Arc::new(postgres::Server::open(name, host, resources)?)
    } else if let Some(digest) = digest::Digest::open(name, resources)? {
        Arc::new(digest)
    } else {
        let (side, conventions) = host.open(name, key, &options.read)?;
        Arc::new(Local::new(side, conventions, host, resources))
    })
}

/// A side with a site's columns and no rows, by which the usual rules settle names and types.
pub(super) fn stand_in(site: &SiteRef) -> SideRef {
    Arc::new(StandIn(site.clone(), Parts::default()))
}

struct StandIn(SiteRef, Parts);

impl Side for StandIn {
    fn name(&self) -> &str {
        &self.0.outline().name
    }

    fn schema(&self) -> &SchemaRef {
        &self.0.outline().schema
    }

    fn parts(&self) -> &Parts {
        &self.1
    }

    fn scan(&self, _: usize, _: &[usize], _: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        Ok(Box::new(std::iter::empty()))
    }

    fn is_inferred(&self, column: usize) -> bool {
        self.0.outline().inferred.contains(&column)
    }

    fn fit(&self, column: usize, to: &DataType) -> Option<Result<()>> {
        Some(self.0.fit(column, to))
    }
}
