//! Loads: a source's changes are landed and added to a history, in one commit.
//!
//! A snapshot that is later than all that came before is a diff against the live rows (`snapshot`). Everything
//! else becomes events (`events`) that are spliced into their keys' timelines (`splice`, `fold`).

pub(crate) mod change_set;
mod consignment;
mod events;
mod fold;
mod guards;
mod landing;
mod options;
mod scope;
mod snapshot;
mod splice;
mod steering;
mod undo;

use hashdiff_core::definition::{Arrival, Authority, Evolution, suggest_key};
use hashdiff_core::diff::Counts;
use hashdiff_core::side::SideRef;
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time};
use serde::Serialize;

pub use consignment::Consignment;
pub use landing::Landing;
pub use options::{Bound, Guards, LoadOptions, Preset, Scd2Columns};
pub use scope::Predicates;
pub(crate) use scope::in_scope;
pub use undo::UndoSummary;

use crate::history::{Fate, History, LoadId, LoadRecord, Mode};
use steering::Steering;

/// What a load turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadStatus {
    /// It added to the history.
    Loaded,
    /// The history already had it.
    Repeated,
    /// It was spliced in before later loads.
    Late,
    /// It took the place of an earlier load.
    Replaced,
}

impl LoadStatus {
    /// Its spelling in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Loaded => "loaded",
            Self::Repeated => "repeated",
            Self::Late => "late",
            Self::Replaced => "replaced",
        }
    }
}

/// What a load did, or with `--dry-run` would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LoadSummary {
    /// The load's number, or that of the load which it repeats.
    pub load_id: LoadId,
    /// What it turned out to be.
    pub status: LoadStatus,
    /// Its time.
    pub as_of: Option<Time>,
    /// Its rows by kind of change.
    #[serde(flatten)]
    pub counts: Counts,
    /// The source's rows that were set aside.
    pub rejected: u64,
    /// Whether the stored rows were written again under a new definition.
    pub redefined: bool,
    /// What became of the history's columns, in words, such as `new column tier`.
    pub column_changes: Vec<String>,
    /// Whether nothing was written.
    pub dry_run: bool,
}

/// A source on its way into a history.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    /// The source, as it was opened.
    pub source: &'a SideRef,
    /// The key columns of its rows that were set aside. Their keys count as unchanged.
    pub rejected_keys: Option<&'a SideRef>,
    /// How to load it.
    pub options: &'a LoadOptions,
    /// The evaluator of `--where`.
    pub predicates: &'a dyn Predicates,
}

/// What a load's rows did to the history in memory.
enum Effect {
    Changed { counts: Counts, latest: Option<Time>, is_late: bool },
    Repeated { of: LoadId, rows: u64 },
}

/// A load that has been fitted to its history.
struct Fitted<'a> {
    load: Load<'a>,
    steering: Steering,
    record: LoadRecord,
    /// The source with the definition's columns.
    source: SideRef,
    /// The standing load with the same identity.
    same: Option<LoadId>,
}

impl Load<'_> {
    /// Loads into `history`, or makes one at `location` if there is none. Fails with [`ErrorKind::Conflict`] if
    /// another writer commits first.
    pub fn run(self, history: Option<History>, location: &Location, resources: &Resources) -> Result<LoadSummary> {
        let options = self.options;
        consignment::check_options(options, resources)?;
        let steering = Steering::of(self.source, options, resources)?;
        let landing = Landing::of(self.source.schema())?;
        let landing = landing.filter(|landing| {
            options.mode == Mode::Changes && history.as_ref().is_some_and(|history| landing.is_from(history))
        });
        let record = self.record(history.as_ref(), &steering, landing.as_ref())?;
        let rejected = self.rejected_keys.map_or(0, |keys| keys.rows());
        options.guards.check_rows(
            &record.source,
            landing.as_ref().map_or(self.source.rows() + rejected, |landing| landing.source_rows),
        )?;
        let summary = |load_id, status, counts, redefined| LoadSummary {
            load_id,
            status,
            as_of: record.as_of,
            counts,
            rejected,
            redefined,
            column_changes: Vec::new(),
            dry_run: options.dry_run,
        };

        let same = history
            .iter()
            .flat_map(History::standing_loads)
            .find(|load| record.as_of.is_some() && is_same(load, &record));
        if let (Some(landing), Some(history)) = (&landing, &history) {
            if let Some(same) = same.filter(|same| same.landing == record.landing) {
                return Ok(summary(
                    same.id,
                    LoadStatus::Repeated,
                    Counts { unchanged: landing.source_rows, ..Counts::default() },
                    false,
                ));
            }
            landing.check_applies(history, self.source.name(), record.as_of.unwrap_or(Time::MIN))?;
        }
        let same = same.map(|load| load.id);
        let (mut history, evolution) = self.fit(history, location, &steering, &record, resources)?;
        let column_changes = evolution.definition.column_changes_since(history.definition());
        let is_redefined = history.redefine(&evolution)?;
        let fitted = Fitted { load: self, steering, record: record.clone(), source: evolution.source, same };
        let effect = match &landing {
            Some(landing) => snapshot::apply_landed(&mut history, &fitted, landing),
            None if record.mode == Mode::Snapshot => snapshot::apply(&mut history, &fitted),
            None => events::apply(&mut history, &fitted),
        };
        let effect = effect.map_err(|error| fitted.steering.advise(error))?;
        self.source.check_unchanged()?;
        let (load_id, status, counts) = match effect {
            Effect::Repeated { of, rows } => {
                (of, LoadStatus::Repeated, Counts { unchanged: rows, ..Counts::default() })
            }
            Effect::Changed { counts, latest, is_late } => {
                same.into_iter().for_each(|same| history.retire(same, Fate::Replaced));
                history.table.state.loads.push(LoadRecord { counts, latest, ..record.clone() });
                let status = if is_late { LoadStatus::Late } else { LoadStatus::Loaded };
                (record.id, if same.is_some() { LoadStatus::Replaced } else { status }, counts)
            }
        };
        if !options.dry_run && (status != LoadStatus::Repeated || is_redefined) {
            history.commit_load()?;
        }
        Ok(LoadSummary { column_changes, ..summary(load_id, status, counts, evolution.rewrites) })
    }

    fn record(&self, history: Option<&History>, steering: &Steering, landing: Option<&Landing>) -> Result<LoadRecord> {
        let options = self.options;
        let landed_as_of = landing.and_then(|landing| landing.as_of);
        if let (Some(given), Some(landed)) = (options.as_of, landed_as_of)
            && given != landed
        {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                format!("{} was landed as of {landed}, not {given}", self.source.name()),
            ));
        }
        let as_of = options.as_of.or(landed_as_of);
        match as_of {
            Some(as_of) => guards::check_not_ahead(as_of, "--as-of")?,
            None if steering.has_own_times() && !options.replace => {}
            None => {
                let hint = "give the time at which the source was true; there is no default, since a retried job would make an old file today's truth";
                return Err(Error::new(ErrorKind::InvalidOption, "this load needs --as-of").with_hint(hint));
            }
        }
        Ok(LoadRecord {
            id: LoadId(history.map_or(0, |history| history.loads().len() as u64) + 1),
            as_of,
            mode: if landing.is_some() { Mode::Snapshot } else { options.mode },
            scope: options.scope.as_deref().map(|sql| self.predicates.canonical(sql)).transpose()?,
            fate: Fate::Standing,
            counts: Counts::default(),
            latest: as_of,
            source: landing.map_or(self.source.name(), |landing| &landing.source).to_owned(),
            landing: landing.map(|landing| landing.id.clone()),
            loaded_at: Time::now(),
        })
    }

    fn fit(
        &self,
        history: Option<History>,
        location: &Location,
        steering: &Steering,
        record: &LoadRecord,
        resources: &Resources,
    ) -> Result<(History, Evolution)> {
        let others = || history.iter().flat_map(History::standing_loads).filter_map(|load| load.latest);
        let (earliest, time) = steering.span(self.source, resources)?.unwrap_or_else(|| {
            let time = record.as_of.or_else(|| others().max()).unwrap_or_else(Time::now);
            (time, time)
        });
        let arrival = Arrival {
            source: self.source,
            options: &self.options.compare,
            time,
            // A straggler in a feed does not take its columns back past the loads that had others.
            since: others().filter(|&other| other < time).map(|other| Time(other.0 + 1)).fold(earliest, Time::max),
            next: others().filter(|&other| other > time).min(),
            consumed: &steering.consumed(),
            incidental: &steering.incidental(),
            only_names_keys: steering.only_deletes(),
        };
        let Some(history) = history else {
            let evolution = Evolution::first(arrival, resources)?;
            if evolution.definition.key().is_empty() {
                return Err(Error::new(
                    ErrorKind::InvalidOption,
                    format!("there is no history at {location} yet, and a first load needs --key"),
                )
                .with_hint(suggest_key(&evolution, resources)?));
            }
            return Ok((History::create(location, evolution.definition.clone(), resources)?, evolution));
        };
        let authority = if self.options.redefine { Authority::Redefining } else { Authority::Stored };
        let fit_to = |earlier: SideRef| Evolution::next(history.definition(), &earlier, arrival, authority, resources);
        // The live rows are enough to see that nothing changes, and their files are opened anyway.
        let mut evolution = fit_to(history.live_at(Time::MAX)?.side())?;
        if evolution.definition.schema() != history.definition().schema() {
            evolution = fit_to(history.rows()?)?;
        }
        Ok((history, evolution))
    }
}

fn is_same(a: &LoadRecord, b: &LoadRecord) -> bool {
    (a.as_of, a.mode, &a.scope) == (b.as_of, b.mode, &b.scope)
}

impl Fitted<'_> {
    /// The error for a source that has the identity of a standing load, but other values.
    fn differs_from(&self, same: LoadId, detail: String) -> Error {
        let as_of = self.record.as_of.map(|as_of| format!(" as of {as_of}")).unwrap_or_default();
        let message = format!(
            "load {same} is already the {}{as_of}, and {} differs from it: {detail}",
            self.record.mode, self.record.source
        );
        Error::new(ErrorKind::Contradiction, message)
            .with_hint("to correct that load, add --replace; otherwise check --as-of")
    }
}
