//! What histories and dimensions share: a Delta table, and a manifest that is committed with it.
//!
//! A [`Table`] is changed in memory, with new files under names that nothing refers to yet. Committing it
//! makes all of that visible at once; dropping it removes the files.

mod file_set;
mod folder;
mod manifest;
mod sweep;
mod tags;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Resources, Result};

pub use file_set::{FileRecord, FileSet, FileSetWriter};
pub(crate) use folder::{Folder, PRIVATE, is_temporary, version_in};
pub use manifest::{State, kind_of};
pub(crate) use tags::{Tagger, Tags};

use crate::log::{Commit, Committed, Log, NewFile};
use crate::stored::StoredSchema;
use manifest::Manifest;

/// One version of a table, and any changes to it that are not yet committed.
pub struct Table<S> {
    /// What this kind of table remembers.
    pub state: S,
    /// The table's rows.
    pub data: FileSet,
    folder: Arc<Folder>,
    id: String,
    log: Option<Log>,
}

impl<S: State> Table<S> {
    /// A table that does not exist until it is committed.
    pub(crate) fn create(location: &Location, schema: SchemaRef, state: S, resources: &Resources) -> Result<Self> {
        folder::check_is_free(location, S::KIND)?;
        let folder = Arc::new(Folder::new(location, 0, resources));
        let data = FileSet::new(&folder, "part-", Arc::new(StoredSchema::new(schema)?), Vec::new());
        Ok(Self { state, data, folder, id: uuid::Uuid::new_v4().to_string(), log: None })
    }

    /// The table whose log is `log`.
    pub fn open(location: &Location, log: Log, resources: &Resources) -> Result<Self> {
        let manifest = Manifest::<S>::read(location, &log)?;
        let files = reconcile_files(location, &log, manifest.files, manifest.version)?;
        let folder = Arc::new(Folder::new(location, log.version() + 1, resources));
        let schema = StoredSchema::from_delta(log.schema()).map_err(|error| error.context(location))?;
        let mut data = FileSet::new(&folder, "part-", Arc::new(schema), files);
        data.count_adopted_rows()?;
        Ok(Self { state: manifest.state, data, folder, id: manifest.id, log: Some(log) })
    }

    /// Fails unless the stored columns have the names of those that the state describes.
    pub(crate) fn check_column_names(&self, described: &Schema) -> Result<()> {
        let stored = self.data.schema().logical().fields().iter().map(|field| field.name());
        if stored.eq(described.fields().iter().map(|field| field.name())) {
            return Ok(());
        }
        let message = format!("another program has changed the columns of {}", self.folder.location());
        Err(Error::new(ErrorKind::Corrupt, message))
    }

    /// Where the table's files are.
    pub(crate) fn folder(&self) -> &Arc<Folder> {
        &self.folder
    }

    /// What tells this table from one that is made in its place.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// The Delta log that this version was read from.
    pub(crate) fn log(&self) -> Option<&Log> {
        self.log.as_ref()
    }

    /// The version that committing it makes.
    pub(crate) fn next_version(&self) -> u64 {
        self.log.as_ref().map_or(0, |log| log.version() + 1)
    }

    /// Commits on the version that was read, or fails with [`ErrorKind::Conflict`]. `changes_rows` is false if
    /// rows only moved between files.
    pub fn commit(self, operation: &str, changes_rows: bool) -> Result<()> {
        self.folder.resources().check_cancelled()?;
        let version = self.next_version();
        let manifest = Manifest { id: self.id, version, files: self.data.files().to_vec(), state: self.state };
        let properties = manifest.write(&self.folder)?;
        self.folder.wait_for_writes()?;

        let before = self.log.as_ref().map_or(&[][..], Log::files);
        let was_there: HashSet<&str> = before.iter().map(|file| file.path.as_str()).collect();
        let stays: HashSet<&str> = manifest.files.iter().map(|file| file.path.as_str()).collect();
        let new_file = |file: &FileRecord| NewFile {
            path: file.path.clone(),
            size: file.size,
            rows: file.rows,
            data_change: changes_rows,
        };
        let commit = Commit {
            operation,
            schema: self.data.schema(),
            properties,
            add: manifest.files.iter().filter(|file| !was_there.contains(file.path.as_str())).map(new_file).collect(),
            remove: before
                .iter()
                .filter(|file| !stays.contains(file.path.as_str()))
                .map(|file| (file.clone(), changes_rows))
                .collect(),
        };
        let location = self.folder.location();
        match Log::commit(location, self.log.as_ref(), commit) {
            Ok(Committed::Lost) => {
                Err(Error::new(ErrorKind::Conflict, format!("another writer changed {location} first"))
                    .with_hint("run again"))
            }
            Ok(Committed::No(error)) => Err(error),
            // When the outcome is unknown, the log may well refer to the new files.
            committed_or_unknown => {
                self.folder.keep_new_files();
                self.folder.resources().note_commit();
                committed_or_unknown.map(drop)
            }
        }
    }
}

/// The error for a place that has no table.
pub(crate) fn missing(kind: &str, location: &Location) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no {kind} at {location}"))
}

/// The log decides which files hold the rows. Another tool may have merged ours, but may not have edited them.
fn reconcile_files(location: &Location, log: &Log, mut ours: Vec<FileRecord>, version: u64) -> Result<Vec<FileRecord>> {
    let edited = |what: &str| {
        let message = format!("another program has changed the {what} of {location} since version {version}");
        Error::new(ErrorKind::Corrupt, message).with_hint(format!("restore the Delta table to version {version}"))
    };
    if log.version() != version && log.columns_edited_since(version)? {
        return Err(edited("columns"));
    }
    let listed: HashSet<&str> = log.files().iter().map(|file| file.path.as_str()).collect();
    if listed.len() == ours.len() && ours.iter().all(|file| listed.contains(file.path.as_str())) {
        return Ok(ours);
    }
    if log.version() == version || log.rows_edited_since(version)? {
        return Err(edited("rows"));
    }
    ours.retain(|file| listed.contains(file.path.as_str()));
    let known: HashSet<String> = ours.iter().map(|file| file.path.clone()).collect();
    let adopted = log.files().iter().filter(|file| !known.contains(&file.path));
    ours.extend(adopted.map(|file| FileRecord {
        path: file.path.clone(),
        size: file.size,
        rows: 0,
        xxh3: None,
        key_index: None,
    }));
    Ok(ours)
}

/// How often a writer starts again after another has committed first.
const ATTEMPTS: u32 = 12;

/// Runs a step that opens a table and commits to it, again from the start whenever it loses to another writer.
pub fn retrying<T>(resources: &Resources, mut step: impl FnMut() -> Result<T>) -> Result<T> {
    let mut has_missed_a_file = false;
    for _ in 1..ATTEMPTS {
        match step() {
            // `erase` or `compact` may have removed the version that it read. Real damage shows a second time.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) && !has_missed_a_file => {
                has_missed_a_file = true;
            }
            Err(error) if error.kind() == ErrorKind::Conflict => resources.check_cancelled()?,
            outcome => return outcome,
        }
    }
    step()
}
