//! The manifest: what hashdiff knows of a version beyond Delta's log, and the table properties that lead to it.

use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{FileRecord, Folder, PRIVATE};
use crate::log::Log;

/// The version of the stored format that this release writes.
const FORMAT_VERSION: u32 = 1;

const FORMAT_PROPERTY: &str = "hashdiff.format";
const KIND_PROPERTY: &str = "hashdiff.kind";
const MANIFEST_PROPERTY: &str = "hashdiff.manifest";

/// What a kind of table keeps in its manifest.
pub trait State: Serialize + DeserializeOwned {
    /// What the kind is called, such as `history`.
    const KIND: &'static str;

    /// The paths of the files that it refers to.
    fn private_files(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// The kind of hashdiff table that a Delta table is, if it is one.
pub fn kind_of(log: &Log) -> Option<&str> {
    log.property(KIND_PROPERTY)
}

/// The path of the manifest of a table's version, if it has one.
pub(super) fn path_in(log: &Log) -> Option<&str> {
    log.property(MANIFEST_PROPERTY)
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest<S> {
    pub(super) id: String,
    /// The Delta version that this was committed as.
    pub(super) version: u64,
    pub(super) files: Vec<FileRecord>,
    pub(super) state: S,
}

/// A manifest under a hash of its text, so that damage to it is noticed.
#[derive(Serialize, Deserialize)]
struct Sealed<'a> {
    xxh3: String,
    #[serde(borrow)]
    manifest: &'a serde_json::value::RawValue,
}

fn seal_of(text: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

impl<S: State> Manifest<S> {
    pub(super) fn read(location: &Location, log: &Log) -> Result<Self> {
        let path = Self::checked_path(location, log)?;
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Corrupt, format!("{} is damaged: {cause}", location.child(path)))
        };
        let bytes = location
            .child(path)
            .read()
            .map_err(|error| if error.kind() == ErrorKind::NotFound { damaged(&"it is missing") } else { error })?;
        let sealed: Sealed<'_> = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        if sealed.xxh3 != seal_of(sealed.manifest.get()) {
            return Err(damaged(&"it does not match its hash"));
        }
        serde_json::from_str(sealed.manifest.get()).map_err(|error| damaged(&error))
    }

    /// Its path, unless the table is of another kind or a newer format.
    fn checked_path<'a>(location: &Location, log: &'a Log) -> Result<&'a str> {
        let wrong_kind =
            |what: &str| Error::new(ErrorKind::InvalidOption, format!("{location} is {what}, not a {}", S::KIND));
        let (Some(kind), Some(path)) = (kind_of(log), path_in(log)) else {
            return Err(wrong_kind("another program's Delta table")
                .with_hint("it can be a source; give hashdiff a folder of its own"));
        };
        match log.property(FORMAT_PROPERTY).and_then(|format| format.parse().ok()) {
            Some(1..=FORMAT_VERSION) if kind == S::KIND => Ok(path),
            Some(1..=FORMAT_VERSION) if kind == "dimension" => Err(wrong_kind("a dimension")
                .with_hint(format!("name the history that it follows; SELECT * FROM '{location}' gives its versions"))),
            Some(1..=FORMAT_VERSION) => Err(wrong_kind(&format!("a {kind}"))),
            _ => Err(Error::new(ErrorKind::Unsupported, format!("{location} was written by a newer hashdiff"))
                .with_hint("upgrade hashdiff")),
        }
    }

    /// Starts writing it, and gives the table properties to commit with it.
    pub(super) fn write(&self, folder: &Folder) -> Result<Vec<(String, String)>> {
        let text = serde_json::value::to_raw_value(self)?;
        let path = folder.new_path(&format!("{PRIVATE}/manifest-"), "json");
        folder.write_in_background(&path, serde_json::to_vec(&Sealed { xxh3: seal_of(text.get()), manifest: &text })?);
        let properties = [
            (FORMAT_PROPERTY, FORMAT_VERSION.to_string()),
            (KIND_PROPERTY, S::KIND.to_owned()),
            (MANIFEST_PROPERTY, path),
        ];
        Ok(properties.map(|(name, value)| (name.to_owned(), value)).into())
    }
}
