//! A Delta table's log: which files the table has, and commits that change them atomically.

mod commit;
pub mod foreign;
mod scrub;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use deltalake_core::kernel::{DataType, EagerSnapshot, StructField, StructType};
use deltalake_core::logstore::{LogStoreRef, StorageConfig, default_logstore};
use deltalake_core::{DeltaResult, DeltaTableError};
use futures::FutureExt;
use hashdiff_core::storage::{Location, block_on};
use hashdiff_core::{Error, ErrorKind, Result};
use object_store::prefix::PrefixStore;
use serde_json::Value;

pub use commit::{Commit, Committed, NewFile};

pub(crate) const LOG_FOLDER: &str = "_delta_log";

/// The reader features that ask nothing of us, or whose use is looked for separately.
const READ_FEATURES: [&str; 10] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];

/// A file that holds some of a table's rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DataFile {
    /// Its path below the table's folder.
    pub path: String,
    /// Its length in bytes.
    pub size: u64,
}

/// One version of a table.
#[derive(Clone)]
pub struct Log {
    location: Location,
    snapshot: EagerSnapshot,
    schema: Arc<StructType>,
    files: Vec<DataFile>,
    /// The values of the partition columns in each file.
    partitions: Vec<HashMap<String, Option<String>>>,
}

impl Log {
    /// The latest version of the table at `location`, if there is one. A table whose files cannot be read as
    /// they stand, such as one with deletion vectors, is refused.
    pub fn open(location: &Location) -> Result<Option<Self>> {
        if !has_log(location)? {
            return Ok(None);
        }
        Self::load(location, None)
    }

    /// An earlier version of a table.
    pub(crate) fn open_version(location: &Location, version: u64) -> Result<Self> {
        let missing = || Error::new(ErrorKind::NotFound, format!("{location} has no version {version}"));
        Self::load(location, Some(version))?.ok_or_else(missing)
    }

    fn load(location: &Location, version: Option<u64>) -> Result<Option<Self>> {
        let store = log_store(location)?;
        let loaded = run(location, async {
            let snapshot = match EagerSnapshot::try_new(&store, version).await {
                Err(DeltaTableError::NotATable(_)) => return Ok(None),
                other => other?,
            };
            let mut has_deletion_vectors = false;
            let mut files = Vec::new();
            for file in snapshot.try_log_data()?.iter() {
                has_deletion_vectors |= file.deletion_vector_descriptor().is_some();
                let data = DataFile { path: file.path().into_owned(), size: file.size().max(0) as u64 };
                files.push((data, file.partition_values_map()));
            }
            Ok(Some((snapshot, files, has_deletion_vectors)))
        })?;
        let Some((snapshot, mut files, has_deletion_vectors)) = loaded else { return Ok(None) };
        files.sort_unstable_by(|a, b| a.0.path.cmp(&b.0.path));
        let (files, partitions) = files.into_iter().unzip();
        let log = Self { location: location.clone(), schema: snapshot.schema(), snapshot, files, partitions };
        match log.unread_feature(has_deletion_vectors) {
            Some(feature) => Err(unread(location, &feature)),
            None => Ok(Some(log)),
        }
    }

    fn unread_feature(&self, has_deletion_vectors: bool) -> Option<String> {
        if has_deletion_vectors {
            return Some("deletion vectors".into());
        }
        if self.property("delta.columnMapping.mode").is_some_and(|mode| !mode.eq_ignore_ascii_case("none")) {
            return Some("column mapping".into());
        }
        if self.files.iter().any(|file| file.path.starts_with('/') || url::Url::parse(&file.path).is_ok()) {
            return Some("absolute file paths, as a shallow clone does".into());
        }
        // Writers disagree about how bytes are spelled in the log, so any reading could be the wrong one.
        let is_binary = |name: &&String| self.schema.field(name).is_some_and(|it| it.data_type == DataType::BINARY);
        if let Some(name) = self.snapshot.metadata().partition_columns().iter().find(is_binary) {
            return Some(format!("the binary partition column {name}"));
        }
        let features = self.snapshot.protocol().reader_features().unwrap_or_default();
        let unknown = features.iter().map(ToString::to_string).find(|name| !READ_FEATURES.contains(&name.as_str()));
        unknown.map(|name| format!("the feature {name}"))
    }

    /// The number of its last commit, from 0.
    pub fn version(&self) -> u64 {
        self.snapshot.version()
    }

    /// Its columns, which [`StoredSchema::from_delta`](crate::stored::StoredSchema::from_delta) reads.
    pub fn schema(&self) -> &StructType {
        &self.schema
    }

    /// The value of a table property.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.snapshot.metadata().configuration().get(name).map(String::as_str)
    }

    /// Its data files, in the order of their paths.
    pub fn files(&self) -> &[DataFile] {
        &self.files
    }

    /// Whether a commit after `version` changed rows, as against moving them between files.
    /// True also if the log can no longer tell.
    pub fn rows_edited_since(&self, version: u64) -> Result<bool> {
        let edits = |action: &Value| {
            ["add", "remove"].iter().any(|kind| action.get(kind).is_some_and(|file| file["dataChange"] != false))
        };
        for later in version.saturating_add(1)..=self.version() {
            let Some(entry) = read_entry(&self.location, later)? else { return Ok(true) };
            let mut actions = serde_json::Deserializer::from_slice(&entry).into_iter::<Value>();
            if actions.any(|action| action.as_ref().map_or(true, edits)) {
                return Ok(true);
            }
        }
        Ok(version > self.version())
    }

    /// Whether the columns have other names or types than in `version`. A comment on one is no change.
    /// True also if the log can no longer tell.
    pub(crate) fn columns_edited_since(&self, version: u64) -> Result<bool> {
        let columns = |log: &Self| {
            let fields = log.schema.fields().cloned();
            let ours = |(name, _): &(String, _)| name.starts_with("hashdiff.");
            let column =
                |it: StructField| (it.name, it.data_type, HashMap::from_iter(it.metadata.into_iter().filter(ours)));
            fields.map(column).collect::<Vec<(_, _, HashMap<_, _>)>>()
        };
        match Self::open_version(&self.location, version) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => Ok(true),
            earlier => Ok(columns(&earlier?) != columns(self)),
        }
    }
}

impl std::fmt::Debug for Log {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "version {} of {}", self.version(), self.location)
    }
}

/// Asking first spares a new table the start of Delta's engine, and reports a store's errors in our own kinds.
fn has_log(location: &Location) -> Result<bool> {
    match location.child(LOG_FOLDER).has_files() {
        // A disk refuses to list below a file.
        Err(_) if location.is_local() && matches!(location.file(), Ok(Some(_))) => Ok(false),
        other => other,
    }
}

/// The table as Delta sees it: at the root of a store of its own. No character of the real path can then
/// confuse it, and under this scheme it does not count on a listing being in order.
fn log_store(location: &Location) -> Result<LogStoreRef> {
    let store = Arc::new(PrefixStore::new(location.store().clone(), location.path().clone()));
    let root = url::Url::parse("file:///").map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
    Ok(default_logstore(store.clone(), store, &root, &StorageConfig::default()))
}

fn entry_location(location: &Location, version: u64) -> Location {
    location.child(&format!("{LOG_FOLDER}/{version:020}.json"))
}

/// The version whose log entry is at this path below a table's folder.
pub(crate) fn entry_version(path: &str) -> Option<u64> {
    path.strip_prefix(LOG_FOLDER)?.strip_prefix('/')?.strip_suffix(".json")?.parse().ok()
}

fn read_entry(location: &Location, version: u64) -> Result<Option<bytes::Bytes>> {
    match entry_location(location, version).read() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Waits for Delta, which panics on some damaged logs and keeps little of an error but its text.
fn run<T>(location: &Location, work: impl Future<Output = DeltaResult<T>>) -> Result<T> {
    let damaged = |cause: &str| Error::new(ErrorKind::Corrupt, format!("the log of {location} is damaged: {cause}"));
    let explain = |error: DeltaTableError| {
        let text = error.to_string();
        let says = |signs: &[&str]| signs.iter().any(|sign| text.to_lowercase().contains(sign));
        match Error::within(&error) {
            Some(ours) => ours.context(location),
            None if says(&["unsupported", "not supported"]) => unread(location, &format!("a feature ({text})")),
            None if is_from_store(&error) || says(&["object store", "objectstore", "external: generic"]) => {
                Error::new(ErrorKind::Unavailable, format!("cannot read the log of {location}: {text}"))
            }
            None => damaged(&text).with_hint(format!("restore {LOG_FOLDER} from a backup")),
        }
    };
    block_on(AssertUnwindSafe(work).catch_unwind().map(|result| match result {
        Ok(result) => result.map_err(explain),
        Err(_) => Err(damaged("it cannot be decoded")),
    }))
}

fn is_from_store(error: &(dyn std::error::Error + 'static)) -> bool {
    error.is::<object_store::Error>() || error.source().is_some_and(is_from_store)
}

fn unread(location: &Location, feature: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the Delta table {location} uses {feature}, which hashdiff cannot read"))
        .with_hint("export it to Parquet with the tool that wrote it, or have that tool drop the feature")
}
