//! A site on another machine, written `ssh://[user@]host[:port]/path`.
//!
//! The remote shell only starts `hashdiff serve`. The path and every option travel in the protocol.

mod address;
mod link;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use self::address::Address;
pub(super) use self::address::is_url;
use self::link::Link;
use super::SiteOptions;
use super::plan::Plan;
use super::protocol::{Reply, Request};
use super::site::{Outline, RowSink, Site, unprepared};
use super::sums::{self, Buckets, Sum, Sums};
use crate::source::redact;
use crate::{Resources, Result, wire};

pub(super) struct Remote {
    outline: Outline,
    link: Link,
    /// The plan's columns.
    schema: OnceLock<SchemaRef>,
}

impl Remote {
    pub fn open(url: &str, key: &[String], options: &SiteOptions, resources: &Resources) -> Result<Self> {
        let address = Address::parse(url)?;
        let link = Link::start(&address, options, resources)?;
        let name = format!("{}/{}", link.machine, redact(&address.source).trim_start_matches('/'));
        match link.call(&Request::Open { source: address.source, key: key.to_vec(), read: options.read.clone() })? {
            (Reply::Outline(outline), _) => {
                Ok(Self { outline: Outline { name, ..*outline }, link, schema: OnceLock::new() })
            }
            _ => Err(link.out_of_turn()),
        }
    }

    fn done(&self, (reply, _): (Reply, Vec<u8>)) -> Result<()> {
        if let Reply::Done = reply { Ok(()) } else { Err(self.link.out_of_turn()) }
    }
}

impl Site for Remote {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn fit(&self, column: usize, to: &DataType) -> Result<()> {
        self.done(self.link.call(&Request::Fit(column, Arc::new(Schema::new(vec![Field::new("", to.clone(), true)]))))?)
    }

    fn obstacle(&self, plan: &Plan) -> Result<Option<String>> {
        match self.link.call(&Request::Obstacle(plan.clone()))? {
            (Reply::Obstacle(why), _) => Ok(why),
            _ => Err(self.link.out_of_turn()),
        }
    }

    fn prepare(&self, plan: &Plan) -> Result<Sum> {
        self.schema.set(plan.terms.schema.clone()).map_err(|_| unprepared())?;
        match self.link.call(&Request::Prepare(plan.clone()))? {
            (Reply::Total(total), _) => Ok(total),
            _ => Err(self.link.out_of_turn()),
        }
    }

    fn sums(&self, within: &Buckets, level: u8) -> Result<Sums> {
        match self.link.call(&Request::Sums(within.clone(), level))? {
            (Reply::Sums, body) => sums::decode(&body, level).map_err(|error| self.link.broken(error)),
            _ => Err(self.link.out_of_turn()),
        }
    }

    fn rows(&self, within: &Buckets, sink: RowSink<'_>) -> Result<()> {
        let schema = self.schema.get().ok_or_else(unprepared)?;
        self.done(self.link.ask(&Request::Rows(within.clone()), |part, body| {
            let batch = wire::decode_batch(body).map_err(|error| self.link.broken(error))?;
            if batch.schema_ref().fields() == schema.fields() {
                sink(part, batch)
            } else {
                Err(self.link.out_of_turn())
            }
        })?)
    }

    fn bytes(&self) -> u64 {
        self.link.bytes.load(Relaxed)
    }
}
