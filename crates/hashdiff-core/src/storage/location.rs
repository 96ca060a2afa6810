//! A place in a file system or object store.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use url::Url;

use super::cloud::{self, Address};
use super::{File, SyncedFileSystem, block_on};
use crate::{Error, ErrorKind, Resources, Result};

/// A file or folder, which need not exist. It displays as the user wrote it.
#[derive(Clone, Debug)]
pub struct Location {
    store: Arc<dyn ObjectStore>,
    path: Path,
    url: Url,
    shown: String,
}

impl Location {
    /// Reads a local path or an object-store URL.
    pub fn parse(text: &str, resources: &Resources) -> Result<Self> {
        let invalid = |cause: &dyn fmt::Display| {
            Error::new(ErrorKind::InvalidOption, format!("'{text}' is not a usable path or URL: {cause}"))
        };
        let url = if text.contains("://") {
            check_no_secret(text)?;
            // In an object's name or a glob, these are characters like any other.
            Url::parse(&text.replace('?', "%3F").replace('#', "%23")).map_err(|cause| invalid(&cause))?
        } else if text.starts_with("~/") {
            // It would make a folder called ~, which is dangerous to remove.
            return Err(invalid(&"only a shell expands ~").with_hint("write the home folder's own path"));
        } else {
            let path = resolve(&std::path::absolute(text).map_err(|cause| invalid(&cause))?);
            Url::from_file_path(path).map_err(|()| invalid(&"it is not absolute"))?
        };
        let path = Address::of(&url).map_or(url.path(), |address| address.path);
        let path = Path::from_url_path(path).map_err(|cause| invalid(&cause))?;
        let store = match resources.stores().and_then(|stores| stores(&url)) {
            Some(store) => store,
            None => Self::store_for(&url)?,
        };
        Ok(Self { store, path, url, shown: text.to_owned() })
    }

    /// The location whose [`Self::url`] was `url`.
    pub fn from_url(url: &str, resources: &Resources) -> Result<Self> {
        let path = Url::parse(url).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
        Self::parse(path.as_deref().and_then(std::path::Path::to_str).unwrap_or(url), resources)
    }

    /// The store behind a URL, set up from its cloud's usual environment variables.
    pub fn store_for(url: &Url) -> Result<Arc<dyn ObjectStore>> {
        match Address::of(url) {
            Some(address) => address.shared_store(),
            None if url.scheme() == "file" && url.host().is_none() => Ok(Arc::new(SyncedFileSystem::default())),
            None => Err(cloud::unsupported(url)),
        }
    }

    /// The location at a relative path, such as `a/b.parquet`, below this one.
    pub fn child(&self, relative: &str) -> Self {
        let mut child = self.clone();
        for name in relative.split('/').filter(|name| !name.is_empty()) {
            child.path = child.path.join(object_store::path::PathPart::parse(name).unwrap_or_else(|_| name.into()));
            if let Ok(mut segments) = child.url.path_segments_mut() {
                segments.pop_if_empty().push(name);
            }
        }
        child.shown = format!("{}/{relative}", self.shown.trim_end_matches('/'));
        child
    }

    /// The path of `other` below this location, if it is below it.
    pub fn relative(&self, other: &Path) -> Option<String> {
        let names: Vec<_> = other.prefix_match(&self.path)?.collect();
        Some(names.iter().map(AsRef::as_ref).collect::<Vec<&str>>().join("/"))
    }

    /// The store that holds it, whose root is that of the file system or bucket.
    pub fn store(&self) -> &Arc<dyn ObjectStore> {
        &self.store
    }

    /// Its path within [`Self::store`].
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is on this machine's file system.
    pub fn is_local(&self) -> bool {
        self.url.scheme() == "file"
    }

    /// Its absolute URL.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Waits for a request that only finds or opens a file. Outside a runtime, a disk's store answers on this
    /// thread, in a fraction of the time.
    pub(super) fn look<T, E: Into<Error>>(&self, request: impl Future<Output = Result<T, E>>) -> Result<T> {
        if self.is_local() { futures::executor::block_on(request).map_err(Into::into) } else { block_on(request) }
    }

    /// The file that is here now, if there is one.
    pub fn file(&self) -> Result<Option<File>> {
        if self.path.as_ref().is_empty() {
            return Ok(None);
        }
        match self.look(self.store.head(&self.path)) {
            Ok(meta) => Ok(Some(File::new(self.clone(), meta))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.context(self)),
        }
    }

    /// Every file below this folder, in the order of their paths.
    pub fn list(&self) -> Result<Vec<File>> {
        let mut found = self.listing(usize::MAX)?;
        found.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(found
            .into_iter()
            .filter_map(|meta| Some(File::new(self.child(&self.relative(&meta.location)?), meta)))
            .collect())
    }

    /// Like [`Self::list`], with each file's path below this folder.
    pub fn list_with_paths(&self) -> Result<Vec<(String, File)>> {
        Ok(self.list()?.into_iter().filter_map(|file| Some((self.relative(file.location().path())?, file))).collect())
    }

    /// Whether there is any file below this folder.
    pub fn has_files(&self) -> Result<bool> {
        Ok(!self.listing(1)?.is_empty())
    }

    fn listing(&self, most: usize) -> Result<Vec<ObjectMeta>> {
        block_on(self.store.list(Some(&self.path)).take(most).try_collect())
            .map_err(|error| cloud::explain_listing(error).context(self))
    }

    /// The whole of a small file.
    pub fn read(&self) -> Result<Bytes> {
        block_on(async { self.store.get(&self.path).await?.bytes().await }).map_err(|error| error.context(self))
    }

    /// Writes a small file, whole or not at all.
    pub fn write(&self, bytes: impl Into<Bytes>) -> Result<()> {
        block_on(self.store.put(&self.path, bytes.into().into())).map(drop).map_err(|error| error.context(self))
    }

    /// Removes a file, if there is one.
    pub fn delete(&self) -> Result<()> {
        match block_on(self.store.delete(&self.path)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.context(self)),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// A location is shown in messages and recorded in tables, so its URL may hold no password or signature.
fn check_no_secret(url: &str) -> Result<()> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let has_password = authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
    let query = rest.split_once('?').map_or(String::new(), |(_, query)| query.to_ascii_lowercase());
    if has_password || ["sig=", "signature=", "password="].iter().any(|secret| query.contains(secret)) {
        let message = format!("a URL that starts with {scheme}:// has a password or signature in it");
        return Err(Error::new(ErrorKind::InvalidOption, message)
            .with_hint("give credentials in the store's environment variables instead"));
    }
    Ok(())
}

/// Resolves the links and `..` in as much of a path as exists, since object paths can hold neither.
fn resolve(path: &std::path::Path) -> std::path::PathBuf {
    match (path.parent(), path.file_name()) {
        // The last name stays: a link's own extension tells its format.
        (Some(parent), Some(name)) => parent.canonicalize().unwrap_or_else(|_| resolve(parent)).join(name),
        _ => path.canonicalize().unwrap_or_else(|_| path.to_owned()),
    }
}
