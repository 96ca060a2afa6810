//! A snapshot's changes, written by a cluster's tasks. Only the process that sent them commits.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use hashdiff_core::cluster::{Applied, Cluster, Consigned};
use hashdiff_core::diff::{Comparison, Diff, Sink};
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time, wire};
use serde::{Deserialize, Serialize};

use super::LoadOptions;
use crate::history::{Appender, History, LoadId, Mode};
use crate::stored::StoredSchema;
use crate::table::{FileRecord, FileSet, Folder, PRIVATE, Tagger};

/// A task's files of live rows, and of others.
type Receipt = [Vec<FileRecord>; 2];

/// Refuses the options that a cluster does not have, if there is one.
pub(super) fn check_options(options: &LoadOptions, resources: &Resources) -> Result<()> {
    let mode = format!("--mode {}", options.mode);
    let local_options = [
        (options.mode != Mode::Snapshot, mode.as_str()),
        (options.scope.is_some(), "--where"),
        (options.sequence_by.is_some(), "--sequence-by"),
        (options.replace, "--replace"),
    ];
    local_options.iter().filter(|(is_given, _)| *is_given).try_for_each(|(_, name)| resources.check_local(name))
}

/// All that a task needs to write a history's data files.
#[derive(Serialize, Deserialize)]
pub struct Consignment {
    folder: String,
    /// A file that is in the folder while the load runs. A task that cannot see it would write somewhere else.
    probe: String,
    version: u64,
    #[serde(with = "wire::exact_schema")]
    schema: SchemaRef,
    comparison: Comparison,
    scanned: Vec<usize>,
    time: Time,
    load: LoadId,
}

impl Consignment {
    pub(super) fn new(history: &History, time: Time, load: LoadId) -> Self {
        Self {
            folder: history.location().url().to_string(),
            probe: format!("{PRIVATE}/probe-{}", uuid::Uuid::new_v4()),
            version: history.table.next_version(),
            schema: history.table.data.schema().logical().clone(),
            comparison: history.definition().comparison(),
            scanned: Appender::scanned_columns(history),
            time,
            load,
        }
    }

    /// Has `cluster` write the changes of `diff`, and gives the files to `appender`.
    pub(super) fn send(
        &self,
        cluster: &dyn Cluster,
        diff: &Diff,
        history: &History,
        appender: &mut Appender,
    ) -> Result<Applied> {
        let (folder, probe) = (history.table.folder(), history.location().child(&self.probe));
        let files_of = |receipt: &str| serde_json::from_str::<Receipt>(receipt);
        let reported = parking_lot::Mutex::new(Vec::new());
        let on_receipt = |receipt: &str| {
            files_of(receipt)?.iter().flatten().for_each(|file| folder.adopt(&file.path));
            reported.lock().push(receipt.to_owned());
            Ok(())
        };
        folder.adopt(&self.probe);
        probe.write("probe")?;
        let consigned = Consigned { consignment: &serde_json::to_string(self)?, on_receipt: &on_receipt };
        let applied = cluster.apply(diff, Some(consigned), history.resources())?;
        probe.delete()?;
        for receipt in reported.into_inner() {
            let files = files_of(&receipt)?;
            if applied.receipts.contains(&receipt) {
                appender.adopt(files);
            } else {
                files.iter().flatten().try_for_each(|file| history.location().child(&file.path).delete())?;
            }
        }
        Ok(applied)
    }

    /// Fails unless this machine sees the folder that the sender does.
    pub fn check(&self, resources: &Resources) -> Result<Location> {
        let location = Location::from_url(&self.folder, resources)?;
        match location.child(&self.probe).file()? {
            Some(_) => Ok(location),
            None => Err(Error::new(ErrorKind::NotFound, format!("{location} is not the folder that the client sees"))),
        }
    }

    /// Writes the changes that `produce` sends to new files, and gives the receipt for them.
    pub fn write(&self, resources: &Resources, produce: impl FnOnce(Sink<'_>) -> Result<()>) -> Result<String> {
        let folder = Arc::new(Folder::new(&self.check(resources)?, self.version, resources));
        let data = FileSet::new(&folder, "part-", Arc::new(StoredSchema::new(self.schema.clone())?), Vec::new());
        let appender = Appender::to(&data.with_tagger(Tagger::new(&self.comparison)), &self.scanned)?;
        let width = self.comparison.schema.fields().len();
        produce(&|changes| appender.write_changes(&changes, width, self.time, self.load))?;
        let receipt: Receipt = appender.close()?;
        folder.wait_for_writes()?;
        // If the load was given up meanwhile, nobody else would remove the files.
        self.check(resources)?;
        folder.keep_new_files();
        Ok(serde_json::to_string(&receipt)?)
    }
}
