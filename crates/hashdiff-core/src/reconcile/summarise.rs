//! Makes a digest of a site.

use std::sync::Arc;

use serde::Serialize;

use super::agreement::agree;
use super::digest::{LEVEL, encode};
use super::open::open;
use super::sums::Buckets;
use super::{Host, SiteOptions};
use crate::definition::Names;
use crate::source::check_spared;
use crate::storage::Location;
use crate::{Error, ErrorKind, Resources, Result};

/// What `digest` wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DigestSummary {
    /// The rows that it stands for.
    pub rows: u64,
    /// The size of the file.
    pub bytes: u64,
}

/// Writes a source's digest to `output`, whole or not at all.
pub fn digest(
    source: &str,
    output: &str,
    options: &SiteOptions,
    host: &Arc<dyn Host>,
    resources: &Resources,
) -> Result<DigestSummary> {
    check_spared(source, "--output", output, resources)?;
    if options.compare.exact {
        return Err(Error::new(ErrorKind::InvalidOption, "--exact needs the values, which a digest does not have")
            .with_hint("use --algorithm sha256 where someone may craft collisions"));
    }
    let location = Location::parse(output, resources)?;
    let site = open(source, &Names::flatten(&options.compare.key), options, host, resources)?;
    let [plan, _] = agree([&site, &site], options, host.as_ref(), resources)?;
    let rows = site.prepare(&plan)?.rows;
    let is_inferred = |&column: &usize| {
        plan.terms.schema.field(column).data_type().is_floating()
            && plan.from[column].is_some_and(|from| site.outline().inferred.contains(&from))
    };
    let inferred = (0..plan.from.len()).filter(is_inferred).collect();
    let file = encode(plan.terms, inferred, &site.sums(&Buckets::all(), LEVEL)?)?;
    let bytes = file.len() as u64;
    location.write(file).map(|()| DigestSummary { rows, bytes })
}
