//! Takes out of a log what other tools have put there of a table's values. Our own entries hold none.

use std::collections::HashSet;

use hashdiff_core::storage::File;
use hashdiff_core::{Error, ErrorKind, Result};
use object_store::path::Path;
use serde_json::{Value, json};

use super::commit::{ENGINE, checkpoint};
use super::{LOG_FOLDER, Log, entry_version};

impl Log {
    /// Strips other tools' entries of statistics and conditions. Returns what else has to go, by path: the data files
    /// that they name and this version does not have, and checkpoints, for which a new one is written.
    ///
    /// No entry is removed, since a writer that had read an old version could then commit in its place.
    pub(crate) fn scrub(&self) -> Result<Vec<(String, File)>> {
        let (listing, mut named) = (self.location.list_with_paths()?, HashSet::new());
        let is_entry = |path: &str| entry_version(path).is_some_and(|version| version <= self.version());
        for (_, entry) in listing.iter().filter(|(path, _)| is_entry(path)) {
            let (location, bytes) = (entry.location(), entry.location().read()?);
            let actions: Result<Vec<Value>, _> = serde_json::Deserializer::from_slice(&bytes).into_iter().collect();
            let actions = actions.map_err(|error| Error::from(error).blame(ErrorKind::Corrupt, location))?;
            let is_ours =
                |action: &Value| action["commitInfo"]["engineInfo"].as_str().is_some_and(|it| it.starts_with(ENGINE));
            if actions.iter().any(is_ours) {
                continue;
            }
            let mut stripped = actions.clone();
            named.extend(stripped.iter_mut().filter_map(strip));
            if stripped != actions {
                location.write(stripped.iter().map(|action| format!("{action}\n")).collect::<String>())?;
            }
        }
        if named.is_empty() {
            return Ok(Vec::new());
        }
        checkpoint(&self.location, self.version())?;
        named.retain(|path| self.files.iter().all(|file| file.path != *path));
        let is_earlier_summary = |path: &str| {
            let name = path.strip_prefix(LOG_FOLDER).and_then(|rest| rest.strip_prefix('/'));
            let version = name.and_then(|name| name.split('.').next()?.parse::<u64>().ok());
            entry_version(path).is_none() && version.is_some_and(|version| version < self.version())
        };
        Ok(listing.into_iter().filter(|(path, _)| named.contains(path) || is_earlier_summary(path)).collect())
    }
}

/// Strips an action of values, and returns the path of the file that it names, if it does.
fn strip(action: &mut Value) -> Option<String> {
    let (kind, fields) = action.as_object_mut()?.iter_mut().next()?;
    if kind == "commitInfo" {
        *fields.get_mut("operationParameters")? = json!({});
        return None;
    }
    if let Some(statistics) = fields.get_mut("stats") {
        let parsed: Option<Value> = statistics.as_str().and_then(|text| serde_json::from_str(text).ok());
        let rows = parsed.and_then(|parsed| parsed["numRecords"].as_u64());
        *statistics = rows.map(|rows| json!({ "numRecords": rows }).to_string()).into();
    }
    let path = fields.get("path")?.as_str().filter(|_| ["add", "remove", "cdc"].contains(&kind.as_str()))?;
    Path::from_url_path(path).ok().map(String::from)
}
