//! The far end of a link: a process that answers for one site over its standard streams.

use std::io::{Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use super::open::open;
use super::protocol::{GREETING, Reply, Request};
use super::site::{SiteRef, unprepared};
use super::sums::{self, FINEST};
use super::{Host, SiteOptions};
use crate::wire::{self, MAX_FRAME, malformed};
use crate::{Resources, Result, catch_panic};

/// Answers the `reconcile` or `digest` at the other end of two streams, until it closes them.
pub fn serve(
    mut input: impl Read,
    mut output: impl Write + Send,
    host: &Arc<dyn Host>,
    resources: &Resources,
) -> Result<()> {
    output.write_all(GREETING)?;
    output.flush()?;
    let output = Mutex::new(output);
    let send = |reply: Reply, body: &[u8]| {
        let (frame, mut output) = (wire::frame(&reply, body)?, output.lock());
        Ok(output.write_all(&frame).and_then(|()| output.flush())?)
    };
    let mut opened = None;
    while let Some(frame) = wire::read(&mut input, MAX_FRAME)? {
        let answered = catch_panic(|| answer(wire::unpack(&frame, MAX_FRAME)?.0, &mut opened, host, resources, &send));
        answered.or_else(|error| send(Reply::Failed(error), &[]))?;
    }
    Ok(())
}

fn answer(
    request: Request,
    opened: &mut Option<SiteRef>,
    host: &Arc<dyn Host>,
    resources: &Resources,
    send: &(dyn Fn(Reply, &[u8]) -> Result<()> + Sync),
) -> Result<()> {
    let site = opened.clone().ok_or_else(unprepared);
    let reply = match request {
        Request::Open { source, key, read } => {
            let site = open(&source, &key, &SiteOptions { read, ..SiteOptions::default() }, host, resources)?;
            Reply::Outline(Box::new(opened.insert(site).outline().clone()))
        }
        Request::Fit(column, to) => {
            let site = site?;
            let to = to.fields().first().filter(|_| column < site.outline().schema.fields().len());
            site.fit(column, to.ok_or_else(|| malformed("there is no such column"))?.data_type())?;
            Reply::Done
        }
        Request::Obstacle(plan) => {
            Reply::Obstacle(site.and_then(|site| site.obstacle(plan.check(&site.outline().schema)?))?)
        }
        Request::Prepare(plan) => {
            Reply::Total(site.and_then(|site| site.prepare(plan.check(&site.outline().schema)?))?)
        }
        Request::Sums(within, level) => {
            within.check()?;
            if !(within.level..=FINEST).contains(&level) {
                return Err(malformed("there is no such level"));
            }
            return send(Reply::Sums, &sums::encode(&site?.sums(&within, level)?));
        }
        Request::Rows(within) => {
            within.check()?;
            site?.rows(&within, &|part, batch| send(Reply::Batch(part), &wire::encode_batch(&batch)?))?;
            Reply::Done
        }
    };
    send(reply, &[])
}
