//! The dimensions that follow a history. Each has a small file in the history's folder, and no part in its commits.

use hashdiff_core::storage::Location;
use hashdiff_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::history::History;
use crate::table::PRIVATE;

/// Where a dimension of a history is. It is written before the dimension, which may therefore not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Registration {
    /// Its absolute URL.
    pub url: String,
}

impl History {
    /// Every place at which a dimension has been integrated from this history.
    pub fn dimensions(&self) -> Result<Vec<Registration>> {
        let files = self.registry().list()?;
        let read = |location: &Location| {
            serde_json::from_slice(&location.read()?)
                .map_err(|error| Error::from(error).blame(ErrorKind::Corrupt, format_args!("{location} is damaged")))
        };
        let registrations = files.iter().map(|file| file.location());
        registrations.filter(|location| location.path().extension() == Some("json")).map(read).collect()
    }

    pub(super) fn register(&self, dimension: &Location) -> Result<()> {
        let url = dimension.url().as_str().trim_end_matches('/').to_owned();
        let file = self.registry().child(&format!("{:032x}.json", xxh3_128(url.as_bytes())));
        if file.file()?.is_some() {
            return Ok(());
        }
        file.write(serde_json::to_vec(&Registration { url })?).map_err(|error| match error.kind() {
            ErrorKind::Denied => {
                error.with_hint("a dimension notes in its history where it is, so that erase can find it")
            }
            _ => error,
        })
    }

    /// `erase` commits and then looks for dimensions, and a new dimension writes its files and then asks this. So one of
    /// the two sees the other.
    pub(super) fn check_not_restated(&self) -> Result<()> {
        if Self::open(self.location(), self.resources())?.restatements() == self.restatements() {
            return Ok(());
        }
        let message = format!("another writer restated {} while it was being read", self.location());
        Err(Error::new(ErrorKind::Conflict, message).with_hint("run again"))
    }

    fn registry(&self) -> Location {
        self.location().child(&format!("{PRIVATE}/dimensions"))
    }
}
