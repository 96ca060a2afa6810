//! The local file system as an object store whose writes survive a power cut.

use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path as LocalPath, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

/// A long file is synced this often, which lets the disk work while the rest is made.
const SYNC_BYTES: u64 = 8 << 20;

/// Like [`LocalFileSystem`], but a file is synced before it gets its name, and its folder after that or
/// its removal.
#[derive(Debug, Default)]
pub struct SyncedFileSystem(LocalFileSystem);

impl std::fmt::Display for SyncedFileSystem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the local file system")
    }
}

/// A file that has no name yet, and is removed if it never gets one.
#[derive(Debug)]
struct Staged {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Staged {
    /// The file's folder must exist.
    fn create(destination: PathBuf) -> io::Result<Self> {
        let folder = folder_of(&destination);
        let create = |path: &LocalPath| std::fs::File::create_new(path);
        let file = tempfile::Builder::new().prefix(".hashdiff-").suffix(".tmp").make_in(folder, create)?;
        Ok(Self { file, destination })
    }

    fn write_at(&self, offset: u64, payload: &PutPayload) -> io::Result<()> {
        let mut file = self.file.as_file();
        file.seek(SeekFrom::Start(offset))?;
        payload.iter().try_for_each(|bytes| file.write_all(bytes))
    }

    fn sync(self) -> io::Result<Synced> {
        self.file.as_file().sync_all().map(|()| Synced(self))
    }
}

/// A staged file whose bytes are on stable storage.
struct Synced(Staged);

impl Synced {
    fn publish(self, mode: &PutMode) -> io::Result<PutResult> {
        let Staged { file, destination } = self.0;
        match mode {
            PutMode::Overwrite => file.persist(&destination)?,
            _ => file.persist_noclobber(&destination)?,
        };
        sync_folder(folder_of(&destination))?;
        Ok(PutResult { e_tag: None, version: None })
    }
}

fn folder_of(path: &LocalPath) -> &LocalPath {
    path.parent().unwrap_or(path)
}

/// Makes the folder of `file`, and runs `work` while any new folders are synced.
fn in_folder_of<T>(file: &LocalPath, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let missing: Vec<_> = folder_of(file).ancestors().take_while(|folder| !folder.is_dir()).collect();
    if !missing.is_empty() {
        std::fs::create_dir_all(folder_of(file))?;
    }
    std::thread::scope(|scope| {
        let syncs: Vec<_> = missing.into_iter().map(|new| scope.spawn(|| sync_folder(folder_of(new)))).collect();
        let outcome = work();
        syncs.into_iter().try_for_each(|sync| sync.join().map_err(|_| io::ErrorKind::Other)?)?;
        outcome
    })
}

fn sync_folder(folder: &LocalPath) -> io::Result<()> {
    if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
}

async fn blocking<T: Send + 'static>(path: Path, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => Error::AlreadyExists { path: path.to_string(), source: error.into() },
        _ => Error::Generic { store: "disk", source: crate::Error::from(error).into() },
    })
}

#[derive(Debug)]
struct LocalUpload {
    staged: Arc<Mutex<Option<Staged>>>,
    path: Path,
    length: u64,
}

#[async_trait]
impl MultipartUpload for LocalUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (staged, offset) = (self.staged.clone(), self.length);
        self.length += data.content_length() as u64;
        let syncs = self.length / SYNC_BYTES > offset / SYNC_BYTES;
        let write = move || {
            let guard = staged.lock();
            let staged = guard.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
            staged.write_at(offset, &data)?;
            let file = syncs.then(|| staged.file.as_file().try_clone()).transpose()?;
            drop(guard);
            file.map_or(Ok(()), |file| file.sync_data())
        };
        blocking(self.path.clone(), write).boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let staged = self.staged.lock().take();
        blocking(self.path.clone(), || staged.ok_or(io::ErrorKind::BrokenPipe)?.sync()?.publish(&PutMode::Overwrite))
            .await
    }

    async fn abort(&mut self) -> Result<()> {
        self.staged.lock().take();
        Ok(())
    }
}

#[async_trait]
impl ObjectStore for SyncedFileSystem {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        if matches!(options.mode, PutMode::Update(_)) {
            return self.0.put_opts(location, payload, options).await;
        }
        let destination = self.0.path_to_filesystem(location)?;
        let put = move || {
            let write = || {
                let staged = Staged::create(destination.clone())?;
                staged.write_at(0, &payload)?;
                staged.sync()
            };
            in_folder_of(&destination, write)?.publish(&options.mode)
        };
        blocking(location.clone(), put).await
    }

    async fn put_multipart_opts(&self, location: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        let destination = self.0.path_to_filesystem(location)?;
        let create = move || in_folder_of(&destination, || Staged::create(destination.clone()));
        let staged = blocking(location.clone(), create).await?;
        Ok(Box::new(LocalUpload { staged: Arc::new(Mutex::new(Some(staged))), path: location.clone(), length: 0 }))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.0.get_opts(location, options).await
    }

    async fn get_ranges(&self, location: &Path, ranges: &[std::ops::Range<u64>]) -> Result<Vec<bytes::Bytes>> {
        self.0.get_ranges(location, ranges).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.0.clone();
        let sync = move |path: Path| {
            let file = store.path_to_filesystem(&path);
            async move {
                let file = file?;
                blocking(path.clone(), move || sync_folder(folder_of(&file))).await.map(|()| path)
            }
        };
        self.0.delete_stream(locations).and_then(sync).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}
