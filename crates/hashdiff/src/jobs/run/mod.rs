//! `run`: every load and integration that a project file declares.

mod project;
mod template;

use std::collections::BTreeSet;

use hashdiff_core::source::ReadOptions;
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, Resources, Result, Time};
use hashdiff_store::dimension::{IntegrateOptions, IntegrateSummary};
use hashdiff_store::history::History;
use hashdiff_store::load::{Guards, LoadSummary, Predicates};

pub use project::{Project, ProjectDimension, ProjectHistory, ProjectSource};
pub use template::DatedPath;

use super::{LoadOptions, SqlPredicates, dated, integrate, load, open_history};
use crate::settings::{self, invalid};

/// What belongs to one run of a project.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct RunOptions {
    /// Load the sources as of this time [default: each time that a dated path has a file for, and no load yet]
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<Time>,
    /// Run only these histories, with their dimensions, and these dimensions
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub select: Vec<String>,
    /// Take the place of the loads with the same --as-of
    #[arg(long, requires = "as_of")]
    pub replace: bool,
    /// Let the file change the tables' stored definitions
    #[arg(long)]
    pub redefine: bool,
    /// Say what each load would change in its history as that is now, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Bounds in place of the file's.
    #[command(flatten)]
    pub guards: Guards,
}

/// What became of one step of a run.
#[derive(Clone, Debug)]
pub enum StepOutcome {
    /// A source was loaded.
    Loaded(LoadSummary),
    /// A dimension was brought up to date.
    Integrated(IntegrateSummary),
    /// The step was not taken, for this reason.
    Skipped(String),
    /// The step failed, and changed nothing.
    Failed(Error),
}

/// One load or integration of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// `history` or `dimension`.
    pub kind: &'static str,
    /// The table's name in the project.
    pub name: String,
    /// The time of a load.
    pub as_of: Option<Time>,
    /// What became of it.
    pub outcome: StepOutcome,
}

impl Step {
    /// Why it failed, if it did.
    pub fn error(&self) -> Option<&Error> {
        if let StepOutcome::Failed(error) = &self.outcome { Some(error) } else { None }
    }
}

/// Loads a project's histories and then integrates its dimensions. Each step is given to `done` as it ends.
///
/// A table that fails is a [`StepOutcome::Failed`] among the steps, and stops only the dimensions that follow it.
pub fn run(
    project: &Project,
    options: &RunOptions,
    resources: &Resources,
    mut done: impl FnMut(&Step),
) -> Result<Vec<Step>> {
    check_selection(project, &options.select)?;
    let is_selected = |name: &String| options.select.is_empty() || options.select.contains(name);
    let (run, mut steps, mut failed) = (Run { options, resources }, Vec::new(), BTreeSet::new());
    let mut record = |kind, name: &str, as_of, outcome: Result<StepOutcome>| {
        let step = Step { kind, name: name.to_owned(), as_of, outcome: outcome.unwrap_or_else(StepOutcome::Failed) };
        done(&step);
        steps.push(step);
        resources.check_cancelled()
    };
    for history in project.histories.iter().filter(|history| is_selected(&history.name)) {
        let Some(source) = history.source.map(|source| &project.sources[source]) else { continue };
        let times = run.times_to_load(source, history);
        if let Ok([]) | Err(_) = times.as_deref() {
            failed.extend(times.is_err().then_some(&history.path));
            record(
                "history",
                &history.name,
                None,
                times.clone().map(|_| StepOutcome::Skipped("no new files".to_owned())),
            )?;
        }
        for as_of in times.unwrap_or_default() {
            let outcome = run.load(source, history, as_of).map(StepOutcome::Loaded).map_err(|error| {
                let error = placing::<ReadOptions>(error, "sources", &source.name);
                placing::<hashdiff_store::load::LoadOptions>(error, "histories", &history.name)
            });
            let has_failed = outcome.is_err();
            record("history", &history.name, as_of, outcome)?;
            // A later file would be measured against a state that is known to be incomplete.
            if has_failed {
                failed.insert(&history.path);
                break;
            }
        }
    }
    for dimension in &project.dimensions {
        let history = &project.histories[dimension.history];
        if !is_selected(&dimension.name) && !is_selected(&history.name) {
            continue;
        }
        let outcome = if failed.contains(&history.path) {
            Ok(StepOutcome::Skipped(format!("history {} failed", history.name)))
        } else if options.dry_run {
            Ok(StepOutcome::Skipped("dry run".to_owned()))
        } else {
            let outcome = run.integrate(history, dimension).map(StepOutcome::Integrated);
            outcome.map_err(|error| placing::<IntegrateOptions>(error, "dimensions", &dimension.name))
        };
        record("dimension", &dimension.name, None, outcome)?;
    }
    Ok(steps)
}

/// Says where in the file those options of `T` go that an error's hint names and that `run` does not take.
fn placing<T: clap::Args>(error: Error, kind: &str, name: &str) -> Error {
    let (hint, of_run) = (error.hint().unwrap_or_default().to_owned(), settings::names::<RunOptions>());
    let named: Vec<_> = hint.split([' ', ',', ';', '=']).filter_map(|word| word.strip_prefix("--")).collect();
    let mut options = settings::names::<T>();
    options.retain(|option| !of_run.contains(option) && named.contains(&option.replace('_', "-").as_str()));
    if options.is_empty() {
        return error;
    }
    error.with_hint(format!("{hint}\n  in the project file, [{kind}.{name}] takes {}", options.join(" and ")))
}

fn check_selection(project: &Project, selected: &[String]) -> Result<()> {
    let histories = project.histories.iter().map(|history| history.name.as_str());
    let names: Vec<&str> =
        histories.chain(project.dimensions.iter().map(|dimension| dimension.name.as_str())).collect();
    match selected.iter().find(|name| !names.contains(&name.as_str())) {
        _ if names.is_empty() => Err(invalid("the project declares no history")),
        Some(name) => Err(invalid(format!("the project has no history or dimension {name}, which --select names"))
            .with_hint(format!("it has {}", names.join(", ")))),
        None => Ok(()),
    }
}

struct Run<'a> {
    options: &'a RunOptions,
    resources: &'a Resources,
}

impl Run<'_> {
    /// The run's own time, or else those for which the source has files that the history has never had. A load that
    /// was undone counts as had, so that it stays undone.
    fn times_to_load(&self, source: &ProjectSource, history: &ProjectHistory) -> Result<Vec<Option<Time>>> {
        let path = source.path.as_ref().map_err(Error::clone)?;
        if self.options.as_of.is_some() || !path.is_dated() {
            return Ok(vec![self.options.as_of]);
        }
        let found = dated::by_time(&path.glob()?, self.resources)?;
        let mut times = found.into_keys().map(|time| path.round(time)).collect::<Result<BTreeSet<Time>>>()?;
        let stored = History::open_if_exists(&Location::parse(&history.path, self.resources)?, self.resources)?;
        let wanted = &history.options;
        let scope = wanted.scope.as_deref().map(|sql| SqlPredicates(self.resources).canonical(sql)).transpose()?;
        let loads =
            stored.iter().flat_map(History::loads).filter(|load| (load.mode, &load.scope) == (wanted.mode, &scope));
        for as_of in loads.filter_map(|load| load.as_of) {
            times.remove(&path.round(as_of)?);
        }
        Ok(times.into_iter().map(Some).collect())
    }

    fn load(&self, source: &ProjectSource, history: &ProjectHistory, as_of: Option<Time>) -> Result<LoadSummary> {
        let RunOptions { replace, redefine, dry_run, guards, .. } = self.options.clone();
        let mut options = LoadOptions { load: history.options.clone(), read: source.read.clone() };
        let own = &mut options.load;
        (own.as_of, own.replace, own.redefine, own.dry_run) = (as_of, replace, redefine, dry_run);
        own.guards = Guards {
            max_deletes: guards.max_deletes.or(own.guards.max_deletes),
            max_updates: guards.max_updates.or(own.guards.max_updates),
            expect_rows: guards.expect_rows.or(own.guards.expect_rows),
        };
        options.read.rejects = options.read.rejects.map(|path| DatedPath(path).at(as_of)).transpose()?;
        load(&source.path.clone()?.at(as_of)?, &history.path, &options, self.resources)
    }

    fn integrate(&self, history: &ProjectHistory, dimension: &ProjectDimension) -> Result<IntegrateSummary> {
        let mut options = dimension.options.clone();
        options.integrate.redefine = self.options.redefine;
        // This also keeps a history that is missing from being looked for as a change set.
        let latest = open_history(&history.path, self.resources)?.latest_time();
        options.output = options.output.map(|path| DatedPath(path).at(self.options.as_of.or(latest))).transpose()?;
        integrate(&history.path, &dimension.path, &options, self.resources)
    }
}
