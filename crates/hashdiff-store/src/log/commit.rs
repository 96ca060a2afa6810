//! One atomic commit on exactly the version that was read.
//!
//! The entry is put with a single conditional write rather than through Delta's retrying builder, which lists
//! and reloads the log around it and cannot tell a failed commit from a failed checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::DataType;
use chrono::Utc;
use deltalake_core::DeltaTable;
use deltalake_core::kernel::transaction::PROTOCOL;
use deltalake_core::kernel::{Action, Add, Remove, new_metadata};
use hashdiff_core::storage::{Location, block_on};
use hashdiff_core::types::members;
use hashdiff_core::{Error, ErrorKind, Result};
use object_store::PutMode;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{DataFile, Log, entry_location, log_store, read_entry, run};
use crate::stored::StoredSchema;

/// Opening a table reads every commit since the last checkpoint.
const CHECKPOINT_INTERVAL: u64 = 10;
/// How our entries start to name their writer.
pub(super) const ENGINE: &str = "hashdiff/";
const STATISTICS_COLUMNS: &str = "delta.dataSkippingStatsColumns";
const NAIVE_TIMESTAMPS: &str = "timestampNtz";

/// A change to a table.
#[derive(Clone, Debug)]
pub struct Commit<'a> {
    /// What other tools show in the table's history.
    pub operation: &'a str,
    /// The table's columns from now on.
    pub schema: &'a StoredSchema,
    /// Table properties to set. The others keep their values.
    pub properties: Vec<(String, String)>,
    /// Files that join the table.
    pub add: Vec<NewFile>,
    /// Files that leave it, each with whether that changes the table's rows.
    pub remove: Vec<(DataFile, bool)>,
}

/// A data file that is on stable storage.
#[derive(Clone, Debug)]
pub struct NewFile {
    /// Its path below the table's folder.
    pub path: String,
    /// Its length in bytes.
    pub size: u64,
    /// Its rows.
    pub rows: u64,
    /// False if it only holds rows that the same commit removes.
    pub data_change: bool,
}

/// What is known to have become of a commit.
#[derive(Debug)]
#[must_use]
pub enum Committed {
    /// It is this version of the table.
    Yes(u64),
    /// Another writer was first.
    Lost,
    /// It failed, and changed nothing.
    No(Error),
}

impl Log {
    /// Commits the version after `base`, or creates the table.
    ///
    /// An error means that the commit may or may not have happened, so its files must be kept.
    pub fn commit(location: &Location, base: Option<&Self>, commit: Commit<'_>) -> Result<Committed> {
        let (id, version) = (Uuid::new_v4().to_string(), base.map_or(0, |base| base.version() + 1));
        let entry = match check_writable(location, base, &commit).and_then(|()| commit.entry(base, &id)) {
            Ok(entry) => entry,
            Err(error) => return Ok(Committed::No(error)),
        };
        if let Err(error) = create(&entry_location(location, version), entry) {
            // A put that landed can still report an error, or a conflict with its own first attempt.
            let unknown = |cause: Error| {
                Error::new(
                    ErrorKind::Unavailable,
                    format!("cannot tell whether the commit succeeded: {}", cause.message()),
                )
                .with_hint("run the same command again; it does nothing twice")
            };
            let refused = matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unsupported);
            match read_entry(location, version).map_err(unknown)? {
                Some(found) if String::from_utf8_lossy(&found).contains(&id) => {}
                Some(_) => return Ok(Committed::Lost),
                None if refused || location.is_local() => return Ok(Committed::No(error)),
                // A request that timed out may still be on its way.
                None => return Err(unknown(error)),
            }
        }
        if version > 0 && version.is_multiple_of(CHECKPOINT_INTERVAL) {
            // A checkpoint only saves time, and the next one makes up for it.
            let _ = checkpoint(location, version);
        }
        Ok(Committed::Yes(version))
    }
}

fn create(file: &Location, text: String) -> Result<()> {
    let put = file.store().put_opts(file.path(), text.into(), PutMode::Create.into());
    block_on(put).map(drop).map_err(|error| error.context(file))
}

pub(super) fn checkpoint(location: &Location, version: u64) -> Result<()> {
    let mut table = DeltaTable::new(log_store(location)?);
    run(location, async {
        table.load_version(version).await?;
        deltalake_core::checkpoints::create_checkpoint(&table, None).await
    })
}

fn check_writable(location: &Location, base: Option<&Log>, commit: &Commit<'_>) -> Result<()> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Unsupported, format!("cannot write to {location}: {cause}"))
            .with_hint("undo that setting with the tool that made it")
    };
    let Some(base) = base else { return check_atomic(location) };
    PROTOCOL.can_write_to(&base.snapshot).map_err(|error| refuse(&error))?;
    if base.property("delta.appendOnly") == Some("true") && commit.remove.iter().any(|(_, changes)| *changes) {
        return Err(refuse(&"it is marked delta.appendOnly"));
    }
    if !base.snapshot.metadata().partition_columns().is_empty() {
        return Err(refuse(&"it is partitioned"));
    }
    Ok(())
}

/// Some look-alikes of S3 accept a conditional put and ignore the condition, which would let two writers win.
fn check_atomic(location: &Location) -> Result<()> {
    if location.is_local() {
        return Ok(());
    }
    let probe = location.child(&format!("_hashdiff/probe-{}", Uuid::new_v4()));
    let is_refused = || match create(&probe, "probe".into()) {
        Err(error) if error.kind() == ErrorKind::Conflict => Ok(true),
        other => other.map(|()| false),
    };
    let verdict = is_refused().and_then(|_| is_refused());
    // One that is left behind does no harm.
    let _ = probe.delete();
    match verdict {
        Ok(true) => Ok(()),
        Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
        _ => Err(Error::new(ErrorKind::Unsupported, format!("the store at {location} cannot commit atomically"))
            .with_hint("use a store, or a version of this one, that honours conditional puts (If-None-Match)")),
    }
}

impl Commit<'_> {
    /// The lines of the log entry.
    fn entry(&self, base: Option<&Log>, id: &str) -> Result<String> {
        let now = Utc::now().timestamp_millis();
        let mut actions = vec![json!({ "commitInfo": {
            "timestamp": now,
            "operation": self.operation,
            "operationParameters": {},
            "readVersion": base.map(Log::version),
            "isBlindAppend": false,
            "engineInfo": format!("{ENGINE}{}", env!("CARGO_PKG_VERSION")),
            "txnId": id,
        }})];
        actions.extend(self.protocol(base)?.map(|protocol| json!({ "protocol": protocol })));
        actions.extend(self.metadata(base)?.map(|metadata| json!({ "metaData": metadata })));
        for (file, data_change) in &self.remove {
            actions.push(serde_json::to_value(Action::Remove(Remove {
                path: file.path.clone(),
                data_change: *data_change,
                deletion_timestamp: Some(now),
                extended_file_metadata: Some(true),
                partition_values: Some(Default::default()),
                size: Some(file.size as i64),
                ..Default::default()
            }))?);
        }
        for file in &self.add {
            actions.push(serde_json::to_value(Action::Add(Add {
                path: file.path.clone(),
                size: file.size as i64,
                modification_time: now,
                data_change: file.data_change,
                stats: Some(statistics(file).to_string()),
                ..Default::default()
            }))?);
        }
        Ok(actions.iter().map(|action| format!("{action}\n")).collect())
    }

    /// The protocol, if it changes. It stays the oldest that serves, so that the most readers open the table.
    fn protocol(&self, base: Option<&Log>) -> Result<Option<Value>> {
        fn is_naive(data_type: &DataType) -> bool {
            matches!(data_type, DataType::Timestamp(_, None))
                || members(data_type).iter().any(|member| is_naive(member.data_type()))
        }
        let oldest = json!({ "minReaderVersion": 1, "minWriterVersion": 2 });
        let before = base.map(|base| serde_json::to_value(base.snapshot.protocol())).transpose()?;
        let mut protocol = before.clone().unwrap_or(oldest);
        if self.schema.file_schema().fields().iter().any(|field| is_naive(field.data_type())) {
            for (version, least, list) in
                [("minReaderVersion", 3, "readerFeatures"), ("minWriterVersion", 7, "writerFeatures")]
            {
                let mut features = protocol[list].as_array().cloned().unwrap_or_default();
                if !features.contains(&NAIVE_TIMESTAMPS.into()) {
                    features.push(NAIVE_TIMESTAMPS.into());
                    (protocol[version], protocol[list]) = (least.into(), features.into());
                }
            }
        }
        Ok(Some(protocol).filter(|protocol| Some(protocol) != before.as_ref()))
    }

    /// The schema and properties, if they change.
    fn metadata(&self, base: Option<&Log>) -> Result<Option<Value>> {
        let (schema, properties) = (self.schema.delta_schema(), self.all_properties(base));
        let Some(base) = base else {
            let metadata = new_metadata(schema, Vec::<String>::new(), properties);
            let metadata = metadata.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
            return Ok(Some(serde_json::to_value(metadata)?));
        };
        if base.schema() == schema && properties.iter().all(|(name, value)| base.property(name) == Some(value)) {
            return Ok(None);
        }
        let mut metadata = serde_json::to_value(base.snapshot.metadata())?;
        metadata["schemaString"] = serde_json::to_string(schema)?.into();
        metadata["configuration"] = serde_json::to_value(properties)?;
        Ok(Some(metadata))
    }

    fn all_properties(&self, base: Option<&Log>) -> BTreeMap<String, String> {
        let mut properties = BTreeMap::from([("delta.checkpointInterval".into(), CHECKPOINT_INTERVAL.to_string())]);
        properties.extend(base.iter().flat_map(|base| base.snapshot.metadata().configuration().clone()));
        // Edits by other tools are noticed from their commits, so those must stay.
        properties.insert("delta.enableExpiredLogCleanup".into(), "false".into());
        // Other writers then gather statistics only on columns that someone has listed, and that still exist.
        properties.insert("delta.dataSkippingNumIndexedCols".into(), "0".into());
        let listed = properties.remove(STATISTICS_COLUMNS).unwrap_or_default();
        let exists = |name: &&str| self.schema.file_schema().field_with_name(name).is_ok();
        let columns: BTreeSet<_> = listed.split(',').filter(exists).collect();
        if !columns.is_empty() {
            properties.insert(STATISTICS_COLUMNS.into(), Vec::from_iter(columns).join(","));
        }
        properties.extend(self.properties.iter().cloned());
        properties
    }
}

/// Only the number of rows. The log outlives an erasure, so it holds no values.
fn statistics(file: &NewFile) -> Value {
    json!({ "numRecords": file.rows, "minValues": {}, "maxValues": {}, "nullCount": {} })
}
