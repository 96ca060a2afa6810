//! One version of a file, read consistently or not at all.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectMeta};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{Location, block_on, filled};
use crate::{Error, ErrorKind, Resources, Result};

/// The most that one request to an object store fetches, so that a large range downloads in parallel.
const REQUEST_BYTES: u64 = 16 << 20;
const PARALLEL_REQUESTS: usize = 8;
/// A request costs about as much as this many more bytes in one.
const REQUEST_WORTH_BYTES: u64 = 1 << 20;
/// Enough for each of a wide file's columns to have one.
const UNFORESEEN_PIECES: usize = 128;

/// A file as it was when it was found. Reading it after it has changed is an error.
#[derive(Clone, Debug)]
pub struct File {
    location: Location,
    meta: ObjectMeta,
}

/// What lets another machine find the same version of a [`File`].
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Pin {
    url: String,
    size: u64,
    /// Absent for a file that is never rewritten.
    version: Option<String>,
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

    pub(crate) fn pin(&self) -> Pin {
        // A local file's tag holds its inode number, on which two mounts of one folder need not agree.
        let is_local = self.location.is_local();
        let version = self.meta.e_tag.clone().map(|tag| if is_local { self.modified().to_rfc3339() } else { tag });
        Pin { url: self.location.url().to_string(), size: self.size(), version }
    }

    pub(crate) fn pinned(pin: &Pin, resources: &Resources) -> Result<Self> {
        let location = Location::from_url(&pin.url, resources)?;
        let Some(file) = location.file()? else {
            return Err(Error::new(ErrorKind::NotFound, format!("{location} does not exist")));
        };
        let is_same = file.size() == pin.size && (pin.version.is_none() || file.pin().version == pin.version);
        if is_same { Ok(file) } else { Err(file.changed()) }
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
        let local = match self.location.is_local() {
            true => match self.location.look(self.get(GetOptions::default()))?.payload {
                GetResultPayload::File(file, _) => Some(file),
                GetResultPayload::Stream(_) => None,
            },
            false => None,
        };
        let content = match local {
            Some(file) => Content::Local(file),
            None => Content::Fetched { wanted: block_on(self.fetch_all(wanted))?, unforeseen: Default::default() },
        };
        Ok(FileReader { shared: Arc::new((self.clone(), content)), position: 0, window: None })
    }

    /// Lets the system's cache have back the memory of bytes that will not be read again. What is written next then
    /// takes that, which costs far less than fresh memory and evicts nothing else.
    pub(crate) fn uncache(&self, range: Range<u64>) {
        #[cfg(target_os = "linux")]
        if self.location.is_local()
            && let Ok(reader) = self.open(&[])
            && let Content::Local(file) = &reader.shared.1
            && let Some(length) = std::num::NonZero::new(range.end.saturating_sub(range.start))
        {
            // Only advice, so a failure costs only time.
            let _ = rustix::fs::fadvise(file, range.start, Some(length), rustix::fs::Advice::DontNeed);
        }
        #[cfg(not(target_os = "linux"))]
        let _ = range;
    }

    /// Fails if the file is no longer the one that was found.
    pub fn check_unchanged(&self) -> Result<()> {
        if self.meta.e_tag.is_some() {
            self.location.look(self.get(GetOptions { head: true, ..Default::default() }))?;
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

    /// Ranges that lie close together are fetched as one, and what lies between them is kept too.
    async fn fetch_all(&self, wanted: &[Range<u64>]) -> Result<Vec<Piece>> {
        let (mut ranges, mut merged) = (wanted.to_vec(), Vec::<Range<u64>>::new());
        ranges.sort_unstable_by_key(|range| range.start);
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            match merged.last_mut() {
                Some(last) if range.start.saturating_sub(last.end) <= REQUEST_WORTH_BYTES => {
                    last.end = last.end.max(range.end)
                }
                _ => merged.push(range),
            }
        }
        let pieces =
            futures::stream::iter(merged).map(|range| async move { Ok((range.start, self.fetch(range).await?)) });
        pieces.buffered(PARALLEL_REQUESTS).try_collect().await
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

    pub(crate) fn changed(&self) -> Error {
        Error::new(ErrorKind::SourceChanged, format!("{} changed while it was being read", self.location))
            .with_hint("run again once whatever writes it has finished")
    }
}

/// Bytes of a file, with their offset.
type Piece = (u64, Bytes);

/// What a piece holds from `offset` on, if anything.
fn rest_of((start, piece): &Piece, offset: u64) -> Option<Bytes> {
    offset
        .checked_sub(*start)
        .filter(|&within| within < piece.len() as u64)
        .map(|within| piece.slice(within as usize..))
}

enum Content {
    Local(std::fs::File),
    Fetched {
        /// In order.
        wanted: Vec<Piece>,
        /// The last pieces fetched for short reads elsewhere. A Parquet reader may decode pages that it could skip.
        unforeseen: parking_lot::Mutex<VecDeque<Piece>>,
    },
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
            Content::Fetched { unforeseen, .. } => match self.fetched_from(range.start) {
                Some(held) if held.len() >= length => Ok(held.slice(..length)),
                _ if range.is_empty() || length as u64 >= REQUEST_WORTH_BYTES => block_on(file.fetch(range)),
                _ => {
                    let mut pieces = unforeseen.lock();
                    let holds_it = |piece| rest_of(piece, range.start).filter(|held| held.len() >= length);
                    if let Some(held) = pieces.iter().find_map(holds_it) {
                        return Ok(held.slice(..length));
                    }
                    let ahead = block_on(file.fetch(range.start..file.size().min(range.start + REQUEST_WORTH_BYTES)))?;
                    // A piece that this read starts in has been used up.
                    pieces.retain(|(start, piece)| !(*start..=start + piece.len() as u64).contains(&range.start));
                    pieces.truncate(UNFORESEEN_PIECES - 1);
                    pieces.push_front((range.start, ahead.clone()));
                    Ok(ahead.slice(..length.min(ahead.len())))
                }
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
        let Content::Fetched { wanted, .. } = &self.shared.1 else { return None };
        rest_of(wanted[..wanted.partition_point(|(start, _)| *start <= offset)].last()?, offset)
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
