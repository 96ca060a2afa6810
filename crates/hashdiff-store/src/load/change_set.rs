//! Reads a change set for a table that is not a history, by the rules of `--mode changes`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use hashdiff_core::definition::{Arrival, Authority, CompareOptions, Definition, Evolution, Names, suggest_key};
use hashdiff_core::diff::Change;
use hashdiff_core::side::{Selected, SideRef, with_columns};
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time, system};

use super::steering::{self, Operation, Steering};
use super::{Landing, LoadOptions, guards};
use crate::history::Mode;

/// A source with a change column, and the time of each of its rows.
pub(crate) struct ChangeSet<'a> {
    source: &'a SideRef,
    steering: Steering,
    landing: Option<Landing>,
    times: Vec<i64>,
    /// The first and the last of its times. An empty change set that gives none has neither.
    pub(crate) span: Option<(Time, Time)>,
}

impl<'a> ChangeSet<'a> {
    pub(crate) fn read(
        source: &'a SideRef,
        as_of: Option<Time>,
        change_column: Option<String>,
        resources: &Resources,
    ) -> Result<Self> {
        let landing = Landing::of(source.schema())?;
        let as_of = as_of.or(landing.as_ref().and_then(|landing| landing.as_of));
        let options = LoadOptions { mode: Mode::Changes, as_of, change_column, ..Default::default() };
        let steering = Steering::of(source, &options, resources)?;
        let times = match (steering.time, as_of) {
            (Some(column), _) => steering::time_of_each_row(source, column, resources)?,
            (None, Some(as_of)) => vec![as_of.0; source.rows() as usize],
            (None, None) => {
                let message = format!("{} does not say when its changes took effect", source.name());
                return Err(Error::new(ErrorKind::InvalidOption, message).with_hint("give the time with --as-of"));
            }
        };
        let all = || times.iter().copied().map(Time).chain(as_of);
        let span = all().min().zip(all().max());
        span.iter()
            .try_for_each(|&(_, last)| guards::check_not_ahead(last, &format!("the time of {}", source.name())))?;
        Ok(Self { source, steering, landing, times, span })
    }

    /// Fits it to a definition and the rows held under that, or makes the first definition.
    pub(crate) fn fit(
        &self,
        earlier: Option<(&Definition, &SideRef, Authority)>,
        options: &CompareOptions,
        resources: &Resources,
    ) -> Result<Evolution> {
        let mut options = options.clone();
        if let Some(Landing { definition, .. }) = self.landing.as_ref().filter(|_| earlier.is_none()) {
            if options.key.is_empty() {
                options.key = Names::of(definition.key_names());
            }
            options.trim.get_or_insert(definition.normalisation.trim);
            options.fold_case.get_or_insert(definition.normalisation.fold_case);
            options.empty_as_null.get_or_insert(definition.normalisation.empty_as_null);
        }
        let arrival = Arrival {
            time: self.span.map_or_else(Time::now, |(_, last)| last),
            only_names_keys: self.steering.only_deletes(),
            consumed: &self.steering.consumed(),
            ..Arrival::new(self.source, &options)
        };
        if let Some((definition, rows, authority)) = earlier {
            return Evolution::next(definition, rows, arrival, authority, resources);
        }
        let evolution = Evolution::first(arrival, resources)?;
        if evolution.definition.key().is_empty() {
            let error = Error::new(ErrorKind::InvalidOption, "the first change set needs --key");
            return Err(error.with_hint(suggest_key(&evolution, resources)?));
        }
        Ok(evolution)
    }

    /// Its rows with the definition's columns, then `_change` and `_as_of`. An insert counts as an update.
    pub(crate) fn rows(&self, evolution: &Evolution) -> Result<SideRef> {
        let operations = self.steering.operations.as_deref().unwrap_or_default();
        let change = |&operation| if operation == Operation::Delete { Change::Delete } else { Change::Update };
        let added: [(&str, ArrayRef); 2] = [
            (system::CHANGE, system::change_column(operations.iter().map(change))),
            (system::AS_OF, Time::column(self.times.clone())),
        ];
        let rows = with_columns(evolution.source.clone(), RecordBatch::try_from_iter(added)?);
        Ok(Arc::new(Selected::new(
            rows,
            operations.iter().map(|&operation| operation != Operation::Preimage).collect(),
        )))
    }
}
