//! One version of a file, read consistently or not at all.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectMeta};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{Location, block_on, filled};
use crate::{Error, ErrorKind, Result};

/// The most that one request to an object store fetches, so that a large range downloads in parallel.
const REQUEST_BYTES: u64 = 16 << 20;
const PARALLEL_REQUESTS: usize = 8;

/// A file as it was when it was found. Reading it after it has changed is an error.
#[derive(Clone, Debug)]
pub struct File {
    location: Location,
    meta: ObjectMeta,
}

impl File {
    pub(super) fn new(location: Location, meta: ObjectMeta) -> Self {
        Self { location, meta }
    }

    /// A file that is never rewritten and whose size is known, such as one that a table's log lists.
    pub fn immutable(location: Location, size: u64) -> Self {
        let path = location.path().clone();
        Self::new(
            location,
            ObjectMeta { location: path, last_modified: Default::default(), size, e_tag: None, version: None },
        )
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.meta.size
    }

    /// When it was last written.
    pub fn modified(&self) -> chrono::DateTime<chrono::Utc> {
        self.meta.last_modified
    }

    /// Opens it for reading. An object store fetches `wanted` now, in few requests; a disk reads on demand.
    pub fn open(&self, wanted: &[Range<u64>]) -> Result<FileReader> {
        let local = match self.location.url().scheme() {
            "file" => match block_on(self.get(GetOptions::default()))?.payload {
                GetResultPayload::File(file, _) => Some(file),
                GetResultPayload::Stream(_) => None,
            },
            _ => None,
        };
        let content = match local {
            Some(file) => Content::Local(file),
            None => {
                let fetch = |range| self.fetch(range);
                let fetched = block_on(object_store::coalesce_ranges(
                    wanted,
                    fetch,
                    object_store::OBJECT_STORE_COALESCE_DEFAULT,
                ))?;
                let mut fetched: Vec<_> = wanted.iter().map(|range| range.start).zip(fetched).collect();
                fetched.sort_by_key(|(start, _)| *start);
                Content::Fetched(fetched)
            }
        };
        Ok(FileReader { shared: Arc::new((self.clone(), content)), position: 0, window: None })
    }

    /// Fails if the file is no longer the one that was found.
    pub fn check_unchanged(&self) -> Result<()> {
        if self.meta.e_tag.is_some() {
            block_on(self.get(GetOptions { head: true, ..Default::default() }))?;
        }
        Ok(())
    }

    async fn get(&self, options: GetOptions) -> Result<GetResult> {
        let options = GetOptions { if_match: self.meta.e_tag.clone(), ..options };
        self.location.store().get_opts(self.location.path(), options).await.map_err(|error| {
            let error = Error::from(error);
            match error.kind() {
                ErrorKind::SourceChanged | ErrorKind::NotFound if self.meta.e_tag.is_some() => self.changed(),
                _ => error.context(&self.location),
            }
        })
    }

    async fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        let starts = range.clone().step_by(REQUEST_BYTES as usize);
        let requests = futures::stream::iter(starts).map(|start| {
            let range = Some((start..range.end.min(start + REQUEST_BYTES)).into());
            async { Ok::<_, Error>(self.get(GetOptions { range, ..Default::default() }).await?.bytes().await?) }
        });
        let pieces: Vec<Bytes> = requests.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(if let [piece] = &pieces[..] { piece.clone() } else { pieces.concat().into() })
    }

    fn changed(&self) -> Error {
        Error::new(ErrorKind::SourceChanged, format!("{} changed while it was being read", self.location))
            .with_hint("run again once whatever writes it has finished")
    }
}

enum Content {
    Local(std::fs::File),
    /// Pieces with their offsets, in order.
    Fetched(Vec<(u64, Bytes)>),
}

/// An open [`File`]. It reads by range, or as a stream from its start.
#[derive(Clone)]
pub struct FileReader {
    shared: Arc<(File, Content)>,
    position: u64,
    window: Option<Arc<Window>>,
}

/// The bytes last read ahead, with their offset.
struct Window {
    length: u64,
    end: u64,
    held: parking_lot::Mutex<(u64, Bytes)>,
}

impl FileReader {
    /// The same file, from which [`Self::bytes`] reads at least `length` bytes at a time, up to `end`.
    pub(crate) fn reading_ahead(&self, length: u64, end: u64) -> Self {
        Self {
            window: Some(Arc::new(Window { length, end: end.min(self.len()), held: Default::default() })),
            ..self.clone()
        }
    }

    /// Exactly the bytes of `range`.
    pub fn bytes(&self, range: Range<u64>) -> Result<Bytes> {
        let (file, content) = &*self.shared;
        if range.start > range.end || range.end > file.size() {
            return Err(Error::new(ErrorKind::Internal, "it points past its own end"));
        }
        let length = (range.end - range.start) as usize;
        match content {
            Content::Local(_) => {
                let read =
                    |end: u64| filled((end - range.start) as usize, |bytes| self.read_exact_at(range.start, bytes));
                let Some(window) = &self.window else { return read(range.end) };
                let (start, held) = &mut *window.held.lock();
                if range.start < *start || range.end > *start + held.len() as u64 {
                    (*start, *held) = (range.start, read(range.end.max(window.end.min(range.start + window.length)))?);
                }
                Ok(held.slice((range.start - *start) as usize..(range.end - *start) as usize))
            }
            Content::Fetched(_) => match self.fetched_from(range.start) {
                Some(held) if held.len() >= length => Ok(held.slice(..length)),
                _ => block_on(file.fetch(range)),
            },
        }
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let (file, Content::Local(handle)) = &*self.shared else {
            buffer.copy_from_slice(&self.bytes(offset..offset + buffer.len() as u64)?);
            return Ok(());
        };
        read_exact_at(handle, offset, buffer).map_err(|error| match file.check_unchanged() {
            Err(changed) => changed,
            Ok(()) => Error::from(error).context(&file.location),
        })
    }

    fn fetched_from(&self, offset: u64) -> Option<Bytes> {
        let Content::Fetched(pieces) = &self.shared.1 else { return None };
        let (start, piece) = pieces[..pieces.partition_point(|(start, _)| *start <= offset)].last()?;
        (offset - start < piece.len() as u64).then(|| piece.slice((offset - start) as usize..))
    }
}

#[cfg(unix)]
pub(crate) fn read_exact_at(file: &std::fs::File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(not(unix))]
pub(crate) fn read_exact_at(file: &std::fs::File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    static SEEKING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let (_alone, mut file) = (SEEKING.lock(), file);
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

/// Each call may be a request to an object store, so read in large pieces.
impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let held = self.fetched_from(self.position).map(|held| held.len() as u64);
        let length = held.unwrap_or(self.len().saturating_sub(self.position)).min(buffer.len() as u64);
        self.read_exact_at(self.position, &mut buffer[..length as usize]).map_err(io::Error::other)?;
        self.position += length;
        Ok(length as usize)
    }
}

impl Length for FileReader {
    fn len(&self) -> u64 {
        self.shared.0.size()
    }
}

impl ChunkReader for FileReader {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        // Small, because this mostly reads page headers.
        Ok(BufReader::with_capacity(512, Self { shared: self.shared.clone(), position: start, window: None }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.bytes(start..start.saturating_add(length as u64)).map_err(|error| ParquetError::External(Box::new(error)))
    }
}
