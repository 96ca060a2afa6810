//! Brings a dimension up to date, in one commit.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use hashdiff_core::output::Output;
use hashdiff_core::side::{SideRef, project};
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time};
use serde::Serialize;

use super::definition::{Columns, DimensionDefinition};
use super::feed::{Feed, Offer, Upstream};
use super::plan::Inputs;
use super::render::change_set_schema;
use super::write::{Writing, Written, is_small};
use super::{Deletes, Dimension, IntegrateOptions};
use crate::compact::with_upkeep;
use crate::history::History;
use crate::stored::StoredSchema;
use crate::table::{FileRecord, Tagger};

/// What an integration turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IntegrateStatus {
    /// It took changes, which may have left every version as it was.
    Integrated,
    /// The dimension had had them all.
    UpToDate,
}

impl IntegrateStatus {
    /// Its spelling in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integrated => "integrated",
            Self::UpToDate => "up_to_date",
        }
    }
}

/// What an integration did, or with `--dry-run` would do. The counts are those of its change set's actions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct IntegrateSummary {
    /// What it turned out to be.
    pub status: IntegrateStatus,
    /// New versions.
    pub opened: u64,
    /// Open versions that ended, and changed in nothing else.
    pub closed: u64,
    /// Versions that changed in any other way.
    pub amended: u64,
    /// Versions that no longer exist, and stay as rows of zero length.
    pub retracted: u64,
    /// The time from which versions changed, if the dimension already covered it. Facts since then may point
    /// at the wrong version.
    pub restated_from: Option<Time>,
    /// Whether the stored rows were written again under a new definition.
    pub redefined: bool,
    /// Whether the dimension was left as it was.
    pub dry_run: bool,
}

/// Changes on their way into a dimension, which is made if there is none. Fails with [`ErrorKind::Conflict`] if
/// another writer commits first.
#[derive(Clone, Copy)]
pub struct Integration<'a> {
    /// The dimension's folder.
    pub into: &'a Location,
    /// How it is kept.
    pub options: &'a IntegrateOptions,
    /// The file to write its change set to.
    pub output: Option<&'a Location>,
    /// What the work may use.
    pub resources: &'a Resources,
}

impl Integration<'_> {
    /// Catches up with a history. Open that after the dimension, or it may be older than one that a rival has
    /// integrated, and would then be taken for a restatement.
    pub fn follow(self, dimension: Option<Dimension>, history: &History) -> Result<IntegrateSummary> {
        let offer = Offer::of_history(history, dimension.as_ref(), self.options)?;
        let (definition, rewrites) = self.define(dimension.as_ref(), &offer)?;
        let feed = match dimension.as_ref().and_then(Dimension::position) {
            Some(seen) if seen.leads_to(history) && !rewrites => Feed::after(history, seen)?,
            seen => Feed::up_to(history, history.loads().len() as u64, seen.is_some())?,
        };
        self.apply(dimension, definition, rewrites, offer, &feed, Some(history))
    }

    /// Takes a change set that is later than all before it.
    pub fn take(self, dimension: Option<Dimension>, change_set: &SideRef) -> Result<IntegrateSummary> {
        let (offer, feed) = Offer::of_change_set(change_set, dimension.as_ref(), self.options, self.resources)?;
        let (definition, rewrites) = self.define(dimension.as_ref(), &offer)?;
        self.apply(dimension, definition, rewrites, offer, &feed, None)
    }

    /// The definition that holds from now on, and whether the stored rows must be written again under it.
    fn define(&self, dimension: Option<&Dimension>, offer: &Offer) -> Result<(DimensionDefinition, bool)> {
        let stored = dimension.map(|dimension| &dimension.table.state.definition);
        let followed = stored.cloned().unwrap_or_default().following(&offer.definition);
        let definition = followed.clone().with_options(self.options, &offer.name)?;
        definition.columns()?;
        if let Some(end) = definition.open_end
            && let Some(time) =
                offer.until.into_iter().chain(definition.open_start).chain([Time::now()]).find(|&time| end <= time)
        {
            let message = format!("--open-end is {end}, which is not after {time}");
            return Err(Error::new(ErrorKind::InvalidOption, message).with_hint("use a far time, such as 9999-12-31"));
        }
        let Some(stored) = stored else { return Ok((definition, false)) };
        let known = stored.source.columns.len().min(definition.source.columns.len());
        let hint = match offer.upstream {
            Upstream::History(_) if self.options.redefine => None,
            Upstream::History(_) => {
                Some("to change that, add --redefine, which restates the dimension from its history")
            }
            Upstream::ChangeSets(_) => Some("only a dimension that follows a history can change that; start a new one"),
        };
        match followed.contradiction(&definition, known).zip(hint) {
            Some((has, hint)) => {
                let message = format!("{} has {has}, and the options say otherwise", self.into);
                Err(Error::new(ErrorKind::InvalidOption, message).with_hint(hint))
            }
            None => Ok((definition.clone(), !stored.holds_under(&definition))),
        }
    }

    fn apply(
        self,
        dimension: Option<Dimension>,
        definition: DimensionDefinition,
        rewrites: bool,
        offer: Offer,
        feed: &Feed,
        history: Option<&History>,
    ) -> Result<IntegrateSummary> {
        let (columns, is_new) = (definition.columns()?, dimension.is_none());
        let mut dimension = match dimension {
            Some(dimension) => dimension,
            None => Dimension::create(self.into, definition.clone(), offer.upstream.clone(), self.resources)?,
        };
        let (state, data) = (&dimension.table.state, &dimension.table.data);
        let is_up_to_date = !is_new && !rewrites && !feed.restates && state.upstream.has_seen(&offer.upstream);
        let (files, affected) = dimension.rows_to_read(&definition, &columns, feed, rewrites)?;
        let inputs = Inputs {
            definition: &definition,
            columns: &columns,
            stored: columns.adopt(data.side_of(&files)?, &dimension.columns)?,
            affected,
            stored_open_end: state.definition.open_end,
            rewrites,
            feed,
            resources: self.resources,
        };
        let plan = inputs.plan()?;
        let [opened, closed, amended, retracted] = plan.actions();
        let summary = IntegrateSummary {
            status: if is_up_to_date { IntegrateStatus::UpToDate } else { IntegrateStatus::Integrated },
            opened,
            closed,
            amended,
            retracted,
            restated_from: plan.earliest.filter(|&earliest| state.known_until.is_some_and(|known| earliest <= known)),
            redefined: rewrites,
            dry_run: self.options.dry_run,
        };

        let create =
            |location: &Location| Output::create(location.clone(), change_set_schema(&columns), self.resources);
        let output_url = self.output.map(|output| output.url().to_string());
        // A job that is run again must not put an empty change set in place of one that nothing has applied yet.
        let output = match self.output {
            Some(output) if is_up_to_date && output_url == state.last_output && output.file()?.is_some() => None,
            output => output.map(create).transpose()?,
        };
        // After the last refusal, and before any of the history's values is written where `erase` could not find it.
        history.filter(|_| !self.options.dry_run).map_or(Ok(()), |history| history.register(self.into))?;
        let new_data = data.with_schema(Arc::new(StoredSchema::new(columns.schema.clone())?));
        let new_data = new_data.with_tagger(Tagger::new(&definition.comparison(&columns)));
        let written = Writing {
            plan: &plan,
            stored: &data.row_groups_of(&files)?,
            data: Some(&new_data).filter(|_| !self.options.dry_run),
            output: output.as_ref(),
            next_sk: state.next_sk,
        }
        .run()?;
        feed.rows.check_unchanged()?;
        if let Some(history) = history.filter(|_| is_new && !self.options.dry_run) {
            dimension.table.folder().wait_for_writes().and_then(|()| history.check_not_restated())?;
        }
        // Before the commit: once that is made, no later run can give these changes again.
        output.map(|output| dimension.table.folder().wait_for_writes().and_then(|()| output.finish())).transpose()?;
        drop(plan);

        let is_same = is_up_to_date
            && state.upstream == offer.upstream
            && serde_json::to_value(&state.definition)? == serde_json::to_value(&definition)?;
        if self.options.dry_run || is_same {
            return Ok(summary);
        }
        dimension.table.data = new_data;
        let state = &mut dimension.table.state;
        (state.definition, state.upstream, state.known_until) = (definition, offer.upstream, offer.until);
        state.next_sk += opened as i64;
        if !is_up_to_date {
            state.last_output = output_url;
        }
        dimension.columns = columns;
        dimension.replace_files(written)?;
        match with_upkeep(dimension, |dimension| dimension.table.commit("integrate", true)) {
            Err(error) if !is_up_to_date => Err(self.withdraw_output(error)),
            outcome => outcome.map(|()| summary),
        }
    }

    /// After an outage the commit may have been made, and then the file is the only record of its changes.
    fn withdraw_output(&self, error: Error) -> Error {
        if let Some(output) = self.output.filter(|_| error.kind() != ErrorKind::Unavailable) {
            // The error that stopped the commit matters more than one here.
            let _ = output.delete();
        }
        error
    }
}

impl Dimension {
    /// The files with versions that `feed` could alter or that the fold must know of, and which of their rows those
    /// are, unless any could be.
    fn rows_to_read(
        &self,
        definition: &DimensionDefinition,
        columns: &Columns,
        feed: &Feed,
        rewrites: bool,
    ) -> Result<(Vec<usize>, Option<BooleanBuffer>)> {
        let data = &self.table.data;
        if feed.restates || rewrites || data.files().is_empty() {
            return Ok((data.every_file(), None));
        }
        if feed.rows.rows() == 0 {
            return Ok((Vec::new(), None));
        }
        // Only a closed version tells a key that comes back from one that is new.
        let needs_past = !columns.overwritten().is_empty()
            || (definition.open_start.is_some() && definition.deletes == Deletes::Close);
        let [_, working] = self.by_class(data.every_file());
        let searched = if needs_past { data.every_file() } else { working.clone() };
        let keys = project(feed.rows.clone(), &definition.source.key());
        let Some(tags) = data.tagger().of_sides(&[keys], self.resources())? else { return Ok((searched, None)) };
        let affected = data.find(&searched, &tags)?;
        let mut files = data.files_with(&affected);
        // These may be merged.
        let is_small = |file: &FileRecord| is_small(file.rows, file.size, self.resources());
        files.extend(working.into_iter().filter(|&file| is_small(&data.files()[file])));
        files.sort_unstable();
        files.dedup();
        let affected = data.bits_of(&files, &affected);
        Ok((files, Some(affected)))
    }

    pub(super) fn replace_files(&mut self, written: Written) -> Result<()> {
        let (data, settled_files) = (&mut self.table.data, &mut self.table.state.settled_files);
        data.remove(&written.replaced)?;
        let paths = data.files().iter().map(|file| file.path.clone());
        *settled_files = paths.filter(|path| settled_files.contains(path)).collect();
        settled_files.extend(written.settled.iter().map(|file| file.path.clone()));
        data.extend(written.settled.into_iter().chain(written.working));
        Ok(())
    }
}
