//! A temporary file that threads append to and read from.

use std::io::Write;
use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::storage::read_exact_at;
use crate::{Error, ErrorKind, Result};

/// A file that is made on first use and has no name, so it cannot outlive the process.
#[derive(Default)]
pub(crate) struct SpillFile {
    file: OnceLock<std::io::Result<std::fs::File>>,
    length: Mutex<u64>,
}

impl SpillFile {
    /// Adds bytes, and says where they are.
    pub(crate) fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let (mut file, mut length) = (self.file()?, self.length.lock());
        file.write_all(bytes).map_err(|error| failed(&error))?;
        *length += bytes.len() as u64;
        Ok(*length - bytes.len() as u64..*length)
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        read_exact_at(self.file()?, range.start, &mut bytes).map_err(|error| failed(&error))?;
        Ok(bytes)
    }

    pub(super) fn length(&self) -> u64 {
        *self.length.lock()
    }

    fn file(&self) -> Result<&std::fs::File> {
        self.file.get_or_init(tempfile::tempfile).as_ref().map_err(failed)
    }
}

fn failed(error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot spill to {}: {error}", std::env::temp_dir().display()))
        .with_hint("set TMPDIR to a folder with more room, or raise --memory-limit")
}
