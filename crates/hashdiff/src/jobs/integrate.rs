//! `integrate`.

use hashdiff_core::definition::Names;
use hashdiff_core::source::{ReadOptions, Rejects, check_spared};
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Resources, Result};
use hashdiff_store::dimension::{self as store, Dimension, IntegrateSummary, Integration};
use hashdiff_store::history::History;
use hashdiff_store::table::kind_of;

use super::open::delta_log;
use super::{OpenSource, open, retrying};

/// Everything that an integration can be told, apart from its source and its dimension.
#[derive(clap::Args, Clone, Debug, Default)]
#[group(skip)]
#[command(about = None, long_about = None)]
pub struct IntegrateOptions {
    /// Write the dimension's change set to a .parquet, .csv, .tsv, .jsonl or .arrow file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<String>,
    /// How the dimension is kept.
    #[command(flatten)]
    pub integrate: store::IntegrateOptions,
    /// How a change set is read.
    #[command(flatten)]
    pub read: ReadOptions,
}

/// Brings the dimension at `into` up to date with a history, or with one change set. It is made if there is none.
pub fn integrate(
    source: &str,
    into: &str,
    options: &IntegrateOptions,
    resources: &Resources,
) -> Result<IntegrateSummary> {
    let mut change_set = None;
    run(into, options, resources, |integration, dimension| {
        if let Some((location, log)) = delta_log(source, resources)?.filter(|(_, log)| kind_of(log).is_some()) {
            return integration.follow(dimension, &History::from_log(&location, log, resources)?);
        }
        options.output.iter().try_for_each(|output| check_spared(source, "--output", output, resources))?;
        let key =
            dimension.as_ref().map_or_else(|| Names::flatten(&options.integrate.compare.key), Dimension::key_names);
        // Standard input can be read only once.
        let opened = change_set.take().map_or_else(|| open(source, &key, &options.read, resources), Ok)?;
        take(integration, dimension, change_set.insert(opened))
    })
}

/// Like [`integrate`], for a change set that is open already.
pub(crate) fn integrate_opened(
    change_set: &OpenSource,
    into: &str,
    options: &IntegrateOptions,
    resources: &Resources,
) -> Result<IntegrateSummary> {
    run(into, options, resources, |integration, dimension| take(integration, dimension, change_set))
}

fn take(integration: Integration<'_>, dimension: Option<Dimension>, source: &OpenSource) -> Result<IntegrateSummary> {
    if source.rejects.as_deref().is_some_and(|rejects| Rejects::count(rejects) > 0) {
        let message = format!("{} has bad rows, and a change that is passed over would be lost", source.side.name());
        return Err(Error::new(ErrorKind::BadInput, message).with_hint("leave --max-rejects out to see the first"));
    }
    integration.take(dimension, &source.side)
}

fn run(
    into: &str,
    options: &IntegrateOptions,
    resources: &Resources,
    mut step: impl FnMut(Integration<'_>, Option<Dimension>) -> Result<IntegrateSummary>,
) -> Result<IntegrateSummary> {
    resources.check_local("integrate")?;
    let into = &Location::parse(into, resources)?;
    let output = options.output.as_deref().map(|output| Location::parse(output, resources)).transpose()?;
    let integration = Integration { into, options: &options.integrate, output: output.as_ref(), resources };
    retrying(resources, || step(integration, Dimension::open_if_exists(into, resources)?))
}
