//! `diff`: two sources fitted to each other, ready to be compared.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use hashdiff_core::definition::{Arrival, Authority, CompareOptions, Evolution, Names};
use hashdiff_core::diff::{Counts, Diff, Emit, Input, Outcome, Shape};
use hashdiff_core::output::Output;
use hashdiff_core::side::{Selected, SideRef, bind, with_columns};
use hashdiff_core::source::{ReadOptions, Rejects, check_spared};
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time, system};
use hashdiff_store::dimension::Dimension;
use hashdiff_store::history::History;
use hashdiff_store::load::{Landing, Predicates};

use super::{OpenSource, SqlPredicates, open};

/// Everything that a diff can be told, apart from its two sources.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct DiffOptions {
    /// The shape of the change set
    #[arg(long, value_name = "SHAPE", default_value = "changes")]
    pub emit: Emit,
    /// When the changes take effect, for --emit scd2 [default: now] and for a change set that is to be loaded
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<Time>,
    /// Compare only the rows for which this condition holds
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// What is compared.
    #[command(flatten)]
    pub compare: CompareOptions,
    /// How the sources are read.
    #[command(flatten)]
    pub read: ReadOptions,
}

impl DiffOptions {
    /// The key that these options, or else the first history or dimension among `sources`, give.
    pub(crate) fn key_names<'a>(&self, sources: impl IntoIterator<Item = &'a OpenSource>) -> Vec<String> {
        let given = Some(Names::flatten(&self.compare.key)).filter(|given| !given.is_empty());
        let mut stored = sources.into_iter().map(|source| source.conventions().key);
        given.or_else(|| stored.find(|key| !key.is_empty())).unwrap_or_default()
    }
}

/// A diff whose columns and types are settled. It can be run any number of times.
#[derive(Clone, Debug)]
pub struct DiffJob {
    pub(super) diff: Diff,
    pub(super) shape: Shape,
    rejects: Vec<Arc<Rejects>>,
    rejects_file: Option<String>,
    /// What a file of the whole change set records, so that it loads as the snapshot that it stands for.
    landing: Option<Landing>,
}

impl DiffJob {
    /// Opens both sources and fits them to each other.
    pub fn open(old: &str, new: &str, options: &DiffOptions, resources: &Resources) -> Result<Self> {
        let old = open(old, &options.key_names(None), &options.read, resources)?;
        let new = open(new, &options.key_names([&old]), &options.read, resources)?;
        Self::new(&old, &new, options, resources)
    }

    /// Fits two open sources to each other. A history or dimension among them supplies what `options` leave out.
    pub fn new(old: &OpenSource, new: &OpenSource, options: &DiffOptions, resources: &Resources) -> Result<Self> {
        options.condition.iter().try_for_each(|_| resources.check_local("--where"))?;
        let key = options.key_names([old, new]);
        let mut compare = options.compare.clone();
        [old, new].iter().for_each(|source| source.conventions().complete(&mut compare));
        let history = old.history.as_deref().filter(|history| history.definition().has_key(&key));
        let (earlier, evolution) = match history {
            Some(history) => against_history(history, new, &options.compare, resources)?,
            None => {
                let (side, evolution) = Evolution::between(&old.side, &new.side, &compare, resources)?;
                let dimension = old.dimension.as_deref().filter(|_| options.emit == Emit::Scd2);
                (dimension.iter().try_fold(side, |side, own| with_starts(side, own, resources))?.into(), evolution)
            }
        };
        let definition = &evolution.definition;
        let mut diff = Diff::new(earlier, evolution.source.clone(), definition.comparison());
        if let Some(condition) = &options.condition {
            for Input { side, .. } in [&mut diff.old, &mut diff.new] {
                *side = Arc::new(Selected::new(side.clone(), SqlPredicates(resources).select(condition, side)?));
            }
        }
        diff.exact = compare.exact;
        diff.with_before = options.emit.needs_before();
        // A row that was set aside says nothing of its key, which therefore counts as unchanged.
        if let Some(rejects) = &new.rejects {
            diff.deletable = Some(!&definition.rows_with_keys(&diff.old.side, rejects.keys(), resources)?);
        }
        if let Some(rejects) = &old.rejects {
            let unknown = definition.rows_with_keys(&diff.new.side, rejects.keys(), resources)?;
            let in_old = definition.rows_with_keys(&diff.new.side, &diff.old.side, resources)?;
            diff.new.side = Arc::new(Selected::new(diff.new.side.clone(), &!&unknown | &in_old));
        }

        // A history or dimension adds columns to its side, the last of which says when each row began.
        let valid_from = (definition.columns.len()..diff.old.side.schema().fields().len()).last();
        let as_of = options.as_of.unwrap_or_else(Time::now);
        let shape =
            Shape::new(options.emit, definition.comparison(), definition.present_at(Time::MAX), as_of, valid_from)?;
        // Part of a source does not stand for a snapshot, so its changes load as an ordinary feed.
        let landing = history
            .filter(|_| options.emit == Emit::Changes && options.condition.is_none())
            .map(|history| Landing::new(history, definition, &new.side, options.as_of, compare.exact));
        let rejects = old.rejects.iter().chain(&new.rejects).cloned().collect();
        Ok(Self { diff, shape, rejects, rejects_file: options.read.rejects.clone(), landing })
    }

    /// The columns of the change set.
    pub fn schema(&self) -> &SchemaRef {
        self.shape.schema()
    }

    /// The user's columns, in the types that both sides are compared in.
    pub fn columns(&self) -> &SchemaRef {
        &self.diff.comparison.schema
    }

    /// The rows of both sources that were set aside.
    pub fn rejected(&self) -> u64 {
        self.rejects.iter().map(|rejects| rejects.count()).sum()
    }

    /// Gives `sink` the change set, from the worker threads. An error voids the batches that came before it.
    pub fn run(&self, resources: &Resources, sink: impl Fn(RecordBatch) -> Result<()> + Sync) -> Result<Outcome> {
        let outcome =
            self.diff.run(resources, &|changes| self.shape.batches(&changes)?.into_iter().try_for_each(&sink))?;
        self.write_rejects().map(|()| outcome)
    }

    /// Only counts the changes.
    pub fn count(&self, resources: &Resources) -> Result<Counts> {
        if let Some(cluster) = resources.cluster() {
            return cluster.apply(&self.diff, None, resources).map(|applied| applied.counts);
        }
        let outcome = Diff { with_before: false, ..self.diff.clone() }.run(resources, &|_| Ok(()))?;
        self.write_rejects().map(|()| outcome.counts)
    }

    /// Writes the change set to a file, in the format of its extension. A refusal leaves no file.
    pub fn write(&self, path: &str, resources: &Resources) -> Result<Counts> {
        let output = self.output(path, resources)?;
        let outcome = self.run(resources, |batch| output.write(batch))?;
        output.finish().map(|()| outcome.counts)
    }

    pub(super) fn output(&self, path: &str, resources: &Resources) -> Result<Output> {
        for source in [&self.diff.old, &self.diff.new] {
            check_spared(source.side.name(), "--output", path, resources)?;
        }
        let location = Location::parse(path, resources)?;
        if let Some(rejects) = &self.rejects_file
            && Location::parse(rejects, resources)?.url() == location.url()
        {
            let message = format!("both --output and --rejects name {path}");
            return Err(Error::new(ErrorKind::InvalidOption, message).with_hint("give each a file of its own"));
        }
        let mut schema = Schema::clone(self.schema());
        if let Some(landing) = &self.landing {
            schema.metadata.insert(Landing::METADATA.to_owned(), serde_json::to_string(landing)?);
        }
        Output::create(location, Arc::new(schema), resources)
    }

    pub(super) fn write_rejects(&self) -> Result<()> {
        Rejects::write_all(self.rejects.iter().map(AsRef::as_ref))
    }
}

/// A dimension's live `rows`, then the start of each.
fn with_starts(rows: SideRef, dimension: &Dimension, resources: &Resources) -> Result<SideRef> {
    let starts = dimension.current()?.column(dimension.added_columns().valid_from, &Time::data_type(), resources)?;
    Ok(with_columns(rows, RecordBatch::try_from_iter([(system::VALID_FROM, starts)])?))
}

/// The history's live rows with the evolved columns, then `_checksum` and `_as_of`.
fn against_history(
    history: &History,
    new: &OpenSource,
    options: &CompareOptions,
    resources: &Resources,
) -> Result<(Input, Evolution)> {
    let (live, added) = (history.live_at(Time::MAX)?.side(), history.system_columns());
    let time = history.latest_time().map_or(Time(0), |latest| Time(latest.0 + 1));
    let arrival = Arrival { time, since: time, ..Arrival::new(&new.side, options) };
    let evolution = Evolution::next(history.definition(), &live, arrival, Authority::Redefining, resources)?;
    let width = evolution.definition.columns.len();
    let kept = [added.checksum, added.as_of];
    let from: Vec<_> =
        (0..width).map(|column| (column < added.change).then_some(column)).chain(kept.map(Some)).collect();
    let fields =
        [evolution.definition.schema().fields().to_vec(), live.schema().project(&kept)?.fields().to_vec()].concat();
    let side = bind(live, Arc::new(Schema::new(fields)), &from)?;
    Ok((Input { side, checksums: (!evolution.rehashes).then_some(width) }, evolution))
}
