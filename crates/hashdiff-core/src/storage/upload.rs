//! A file being written, which appears whole or not at all.

use std::io::{self, Write};

use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinSet;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Location, block_on, runtime};
use crate::{Error, Result};

/// Equal parts, as some stores demand. S3's 10,000 parts then hold a file of 80 GiB.
const PART_BYTES: usize = 8 << 20;
/// A disk takes parts of any size, and small ones stay in the processor's cache.
const LOCAL_PART_BYTES: usize = 1 << 20;
const PARTS_IN_FLIGHT: usize = 6;

/// A finished file.
#[derive(Clone, Copy, Debug)]
pub struct Uploaded {
    /// Its length in bytes.
    pub size: u64,
    /// XXH3-64 of its bytes.
    pub hash: u64,
}

/// Writes a file in the background. Dropping it before [`Self::finish`] leaves nothing behind.
pub struct Upload {
    location: Location,
    part_bytes: usize,
    buffer: Vec<u8>,
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: JoinSet<object_store::Result<()>>,
    size: u64,
    hash: Xxh3Default,
}

impl Upload {
    /// Starts a file that will replace whatever is at `location`.
    pub fn new(location: Location) -> Self {
        Self {
            part_bytes: if location.is_local() { LOCAL_PART_BYTES } else { PART_BYTES },
            location,
            buffer: Vec::new(),
            multipart: None,
            in_flight: JoinSet::new(),
            size: 0,
            hash: Xxh3Default::new(),
        }
    }

    /// Where the file will be.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Puts the file in its place, on stable storage.
    pub fn finish(&mut self) -> Result<Uploaded> {
        if self.multipart.is_none() {
            self.location.write(std::mem::take(&mut self.buffer))?;
        } else {
            self.complete().map_err(|error| error.context(&self.location))?;
        }
        Ok(self.so_far())
    }

    /// What the file is if nothing more is written.
    pub(crate) fn so_far(&self) -> Uploaded {
        Uploaded { size: self.size, hash: self.hash.digest() }
    }

    fn complete(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.send_part()?;
        }
        self.wait_until_in_flight(0)?;
        if let Some(multipart) = &mut self.multipart {
            block_on(multipart.complete())?;
        }
        self.multipart = None;
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        self.wait_until_in_flight(PARTS_IN_FLIGHT - 1)?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            empty => empty.insert(block_on(self.location.store().put_multipart(self.location.path()))?),
        };
        let part = std::mem::replace(&mut self.buffer, Vec::with_capacity(self.part_bytes));
        self.in_flight.spawn_on(multipart.put_part(part.into()), runtime()?.handle());
        Ok(())
    }

    fn wait_until_in_flight(&mut self, parts: usize) -> Result<()> {
        while self.in_flight.len() > parts {
            block_on(async { self.in_flight.join_next().await.unwrap_or(Ok(Ok(())))? })?;
        }
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.part_bytes {
            self.send_part().map_err(|error: Error| io::Error::other(error.context(&self.location)))?;
        }
        let bytes = &bytes[..bytes.len().min(self.part_bytes - self.buffer.len())];
        self.buffer.extend_from_slice(bytes);
        self.hash.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(mut multipart), Ok(runtime)) = (self.multipart.take(), runtime()) {
            self.in_flight.abort_all();
            // A failure here leaves only an unnamed upload, and the error that caused the drop matters more.
            let _ = futures::executor::block_on(runtime.spawn(async move { multipart.abort().await }));
        }
    }
}
