//! A table's folder, and the files that an unfinished change has put in it.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use hashdiff_core::parquet::ParquetSide;
use hashdiff_core::storage::{File, Location, Upload};
use hashdiff_core::{Error, ErrorKind, Resources, Result};
use parking_lot::Mutex;

use super::FileRecord;
use crate::log::LOG_FOLDER;

/// The folder of files that only hashdiff reads. Delta's VACUUM skips names that start with `_`.
pub(crate) const PRIVATE: &str = "_hashdiff";
const VERSION_DIGITS: usize = 8;

/// The version that a file was written for, if its path is one that [`Folder::new_path`] gives.
pub(crate) fn version_in(path: &str) -> Option<u64> {
    let (stem, extension) = path.rsplit_once('.')?;
    let (stem, id) = stem.rsplit_once('-')?;
    let (kind, version) = stem.rsplit_once('-')?;
    let private = kind.strip_prefix(PRIVATE);
    let is_known = (kind, extension) == ("part", "parquet")
        || matches!(
            (private, extension),
            (Some("/manifest"), "json") | (Some("/index"), "bin") | (Some("/echoes"), "parquet")
        );
    let is_ours = is_known && version.len() >= VERSION_DIGITS && id.len() == 32 && uuid::Uuid::try_parse(id).is_ok();
    version.parse().ok().filter(|_| is_ours)
}

/// Whether a file is one that a step keeps only while it runs.
pub(crate) fn is_temporary(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_staged = name.starts_with(".hashdiff-") && name.ends_with(".tmp");
    is_staged && ["", PRIVATE, LOG_FOLDER].contains(&folder) || folder == PRIVATE && name.starts_with("probe-")
}

/// Refuses a place that holds anything but hidden files and the leavings of an unfinished first commit, because
/// tidying a Delta table removes the files that its log does not list.
pub(super) fn check_is_free(location: &Location, kind: &str) -> Result<()> {
    let is_ours = |path: &String| path.starts_with(['_', '.']) || version_in(path).is_some();
    let problem = if location.file()?.is_some() {
        "is a file".to_owned()
    } else {
        match location.list_with_paths()?.into_iter().map(|(path, _)| path).find(|path| !is_ours(path)) {
            Some(path) => format!("holds other files, such as {path}"),
            None => return Ok(()),
        }
    };
    Err(Error::new(ErrorKind::InvalidOption, format!("cannot make a {kind} at {location}, which {problem}"))
        .with_hint("name a new or empty folder"))
}

/// The writes that run in the background, and the first failure among those that have ended.
#[derive(Default)]
struct Writes {
    running: Vec<JoinHandle<Result<()>>>,
    failure: Option<Error>,
}

/// Names new files after the commit that they are meant for, and removes them unless it happens.
pub struct Folder {
    location: Location,
    version: u64,
    resources: Resources,
    /// A local folder that was not there before.
    made: Option<std::path::PathBuf>,
    new_files: Mutex<Vec<String>>,
    writes: Mutex<Writes>,
    opened: Mutex<HashMap<String, Arc<ParquetSide>>>,
}

impl Folder {
    pub(crate) fn new(location: &Location, version: u64, resources: &Resources) -> Self {
        Self {
            made: location.url().to_file_path().ok().filter(|path| location.is_local() && !path.exists()),
            location: location.clone(),
            version,
            resources: resources.clone(),
            new_files: Mutex::default(),
            writes: Mutex::default(),
            opened: Mutex::default(),
        }
    }

    /// Where the table is.
    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    /// What work on the table may use.
    pub(crate) fn resources(&self) -> &Resources {
        &self.resources
    }

    /// A path that no file has had.
    pub(crate) fn new_path(&self, prefix: &str, extension: &str) -> String {
        let path = format!("{prefix}{:0VERSION_DIGITS$}-{}.{extension}", self.version, uuid::Uuid::new_v4().simple());
        self.adopt(&path);
        path
    }

    /// Counts a file among the new ones, whoever wrote it.
    pub(crate) fn adopt(&self, path: &str) {
        self.new_files.lock().push(path.to_owned());
    }

    /// Writes a small file beside other work, since most of the time goes in waiting for the disk.
    pub(crate) fn write_in_background(&self, path: &str, bytes: Vec<u8>) {
        let location = self.location.child(path);
        self.writes.lock().running.push(std::thread::spawn(move || location.write(bytes)));
    }

    /// Like [`Self::write_in_background`], for the end of a large file.
    pub(super) fn finish_in_background(&self, mut upload: Upload) {
        self.writes.lock().running.push(std::thread::spawn(move || upload.finish().map(drop)));
    }

    /// Returns once every new file is on stable storage.
    pub(crate) fn wait_for_writes(&self) -> Result<()> {
        let Writes { running, failure } = &mut *self.writes.lock();
        for write in running.drain(..) {
            if let Err(error) = write.join().unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "a write failed")))
            {
                failure.get_or_insert(error);
            }
        }
        failure.clone().map_or(Ok(()), Err)
    }

    /// Removes a file now if it is new, and so was never part of the table.
    pub(super) fn discard_if_new(&self, path: &str) -> Result<()> {
        let is_new = self.new_files.lock().iter().any(|new| new == path);
        if is_new { self.wait_for_writes().and_then(|()| self.location.child(path).delete()) } else { Ok(()) }
    }

    pub(crate) fn keep_new_files(&self) {
        self.new_files.lock().clear();
    }

    /// Reads one of the table's files, whose absence or damage is the table's.
    pub(super) fn read<T>(&self, file: &FileRecord, read: impl FnOnce(File) -> Result<T>) -> Result<T> {
        self.wait_for_writes()?;
        read(File::immutable(self.location.child(&file.path), file.size)).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::BadInput => Error::new(ErrorKind::Corrupt, error.message()),
            _ => error,
        })
    }

    /// One of the table's Parquet files. Its footer is read once.
    pub(super) fn open(&self, file: &FileRecord) -> Result<Arc<ParquetSide>> {
        if let Some(side) = self.opened.lock().get(&file.path) {
            return Ok(side.clone());
        }
        let side = Arc::new(self.read(file, |file| ParquetSide::open(file, &self.resources))?);
        self.opened.lock().insert(file.path.clone(), side.clone());
        Ok(side)
    }
}

impl Drop for Folder {
    /// Failures are ignored: nothing refers to what is left, and `compact` removes it.
    fn drop(&mut self) {
        let _ = self.wait_for_writes();
        let abandoned = std::mem::take(self.new_files.get_mut());
        for path in &abandoned {
            let _ = self.location.child(path).delete();
        }
        if let Some(folder) = self.made.as_ref().filter(|_| !abandoned.is_empty()) {
            let _ = std::fs::remove_dir(folder.join(PRIVATE));
            let _ = std::fs::remove_dir(folder);
        }
    }
}
