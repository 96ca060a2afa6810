//! Finds the files that a table no longer needs.
//!
//! The *horizon* is the version that was the latest when the retention began. A file that was written for it or an
//! earlier one, and that it does not refer to, is in no later version, and no writer can still commit it. A running
//! step's files are named after a version that is yet to come, so they are safe however long it takes.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use hashdiff_core::storage::{File, Location};
use hashdiff_core::{ErrorKind, Result};

use super::folder::{is_temporary, version_in};
use super::manifest::{self, Manifest};
use super::{PRIVATE, State, Table};
use crate::log::{Log, entry_version};

impl<S: State> Table<S> {
    /// Our own files that no version has referred to for as long as `retention`.
    pub(crate) fn unreferenced(&self, retention: Duration) -> Result<Vec<File>> {
        let (location, Some(log)) = (self.folder.location(), &self.log) else { return Ok(Vec::new()) };
        let cutoff = match TimeDelta::from_std(retention) {
            // The store's clock may be ahead of ours.
            _ if retention.is_zero() => DateTime::<Utc>::MAX_UTC,
            age => age.ok().and_then(|age| Utc::now().checked_sub_signed(age)).unwrap_or(DateTime::<Utc>::MIN_UTC),
        };
        let mut old = location.list_with_paths()?;
        old.retain(|(_, file)| file.modified() <= cutoff);
        let commits = old.iter().filter_map(|(path, file)| Some((entry_version(path)?, file.modified())));
        let Some((horizon, committed)) = commits.filter(|(version, _)| *version <= log.version()).max() else {
            return Ok(Vec::new());
        };
        let needed = Self::paths_in(log, Some(&self.state));
        old.retain(|(path, file)| match version_in(path) {
            Some(version) => version <= horizon && !needed.contains(path),
            // Whoever last wrote to it before that commit has lost to it.
            None => is_temporary(path) && file.modified() <= committed,
        });
        if horizon < log.version() && !old.is_empty() {
            Self::spare_version(location, horizon, &mut old)?;
        }
        Ok(old.into_iter().map(|(_, file)| file).collect())
    }

    /// Scrubs the log, and gives every file that may still hold something of an earlier version.
    pub(crate) fn remains_of_earlier_versions(&self) -> Result<Vec<File>> {
        let mut files = self.unreferenced(Duration::ZERO)?;
        if let Some(log) = &self.log {
            // Another tool's entries also name our own files, which have been judged already.
            files.extend(log.scrub()?.into_iter().filter(|(path, _)| version_in(path).is_none()).map(|(_, file)| file));
        }
        Ok(files)
    }

    /// Takes out of `files` those that a reader of `version` needs.
    fn spare_version(location: &Location, version: u64, files: &mut Vec<(String, File)>) -> Result<()> {
        let log = Log::open_version(location, version)?;
        let state = match Manifest::<S>::read(location, &log) {
            // A shorter retention has removed it, so which private files the versions after it need is unknown.
            Err(error) if error.kind() == ErrorKind::Corrupt => None,
            manifest => Some(manifest?.state),
        };
        let needed = Self::paths_in(&log, state.as_ref());
        files.retain(|(path, _)| !needed.contains(path) && (state.is_some() || !path.starts_with(PRIVATE)));
        Ok(())
    }

    fn paths_in(log: &Log, state: Option<&S>) -> HashSet<String> {
        let data = log.files().iter().map(|file| file.path.as_str());
        let private = state.into_iter().flat_map(State::private_files).chain(manifest::path_in(log));
        data.chain(private).map(str::to_owned).collect()
    }
}
