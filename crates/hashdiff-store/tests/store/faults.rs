//! Every step that writes, with each of its operations on the store failing in turn.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use hashdiff_core::Resources;
use hashdiff_core::storage::{Location, block_on};
use hashdiff_store::compact::{CompactOptions, compact};
use hashdiff_store::dimension::{Dimension, IntegrateOptions, Integration};
use hashdiff_store::history::{History, LoadId};
use hashdiff_store::verify::Check;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;

use crate::erasure::{contains, erases};
use crate::plain_tables::{read_side, shown};
use crate::warehouse::{Equality, Warehouse};

type Outcome = hashdiff_core::Result<()>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// An operation fails without effect.
    Before,
    /// A write takes effect, and reports failure.
    After,
    /// A write takes effect, and is the last thing to reach the store, as in a crash.
    Crash,
}

#[derive(Debug, Default)]
struct Plan {
    /// The fault, and the operations that it lets through first.
    armed: Option<(Fault, usize)>,
    struck: Option<(Fault, String)>,
    /// The requests to read, and the bytes that they were given.
    reads: (u64, u64),
}

#[derive(Clone, Debug, Default)]
struct Failing(Arc<InMemory>, Arc<Mutex<Plan>>);

impl Failing {
    async fn attempt<T>(&self, is_write: bool, path: &Path, work: impl Future<Output = Result<T>>) -> Result<T> {
        let fault = match &mut *self.1.lock() {
            Plan { struck: Some((Fault::Crash, _)), .. } => Some(Fault::Before),
            Plan { armed: Some((fault, left)), struck: struck @ None, .. } if is_write || *fault == Fault::Before => {
                if *left == 0 {
                    *struck = Some((*fault, path.to_string()));
                }
                *left = left.saturating_sub(1);
                struck.is_some().then_some(*fault)
            }
            _ => None,
        };
        match fault {
            None => return work.await,
            Some(Fault::Before) => {}
            Some(_) => drop(work.await),
        }
        Err(Error::Generic { store: "failing", source: "the link is down".into() })
    }
}

impl std::fmt::Display for Failing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a failing store")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Failing {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.attempt(true, path, self.0.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.attempt(true, path, self.0.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let is_head = options.head;
        let found = self.attempt(false, path, self.0.get_opts(path, options)).await?;
        let (requests, bytes) = &mut self.1.lock().reads;
        *requests += 1;
        *bytes += if is_head { 0 } else { found.range.end - found.range.start };
        Ok(found)
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move { store.attempt(true, &path, store.0.delete(&path)).await.map(|()| path.clone()) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, prefix) = (self.clone(), prefix.cloned().unwrap_or_default());
        let listing = async move { store.attempt(false, &prefix, async { Ok(store.0.list(Some(&prefix))) }).await };
        stream::once(listing).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.attempt(false, &prefix.cloned().unwrap_or_default(), self.0.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.attempt(true, to, self.0.copy_opts(from, to, options)).await
    }
}

/// A history and a dimension in a store of their own.
pub struct Site {
    store: Failing,
    pub warehouse: Warehouse,
    pub dimension: Location,
}

impl Site {
    fn on(files: InMemory) -> Self {
        let store = Failing(Arc::new(files), Arc::default());
        let shared: Arc<dyn ObjectStore> = Arc::new(store.clone());
        let resources = Resources::default().with_threads(1).with_batch_rows(1);
        let resources = resources.with_stores(Arc::new(move |_| Some(shared.clone())));
        let [location, dimension] = ["memory:///h", "memory:///d"].map(|url| Location::parse(url, &resources).unwrap());
        Self { store, warehouse: Warehouse { location, resources, ..Warehouse::new() }, dimension }
    }

    pub fn empty() -> Self {
        Self::on(InMemory::new())
    }

    /// The requests that `work` makes to read, and their bytes.
    pub fn reads_of(&self, work: impl FnOnce()) -> (u64, u64) {
        self.store.1.lock().reads = (0, 0);
        work();
        self.store.1.lock().reads
    }

    /// Two snapshots, which the dimension has seen, and a partial load with an echo.
    fn furnished() -> Self {
        let site = Self::on(InMemory::new());
        site.load("id,v;1,a;2,b;3,c", "@1").and_then(|()| site.load("id,v;1,a;2,B", "@3")).unwrap();
        site.integrate().and_then(|()| site.load("id,v;1,a;4,d", "@4 --mode partial")).unwrap();
        site
    }

    fn load(&self, source: &str, words: &str) -> Outcome {
        self.warehouse.load(source, words).map(drop)
    }

    fn history(&self) -> hashdiff_core::Result<History> {
        History::open(&self.warehouse.location, &self.warehouse.resources)
    }

    pub fn integrate(&self) -> Outcome {
        let (into, resources, options) = (&self.dimension, &self.warehouse.resources, &IntegrateOptions::default());
        let dimension = Dimension::open_if_exists(into, resources)?;
        Integration { into, options, output: None, resources }.follow(dimension, &self.history()?).map(drop)
    }

    fn compact(&self, table: &Location) -> Outcome {
        let options = CompactOptions { retain: "0".parse().unwrap(), dry_run: false };
        compact(table, &options, &self.warehouse.resources).map(drop)
    }

    fn files(&self) -> Vec<ObjectMeta> {
        block_on(self.store.0.list(None).try_collect()).unwrap()
    }

    /// What readers see of the history and of the dimension, each of which must be sound in itself.
    fn state(&self) -> [Vec<String>; 2] {
        let (resources, mut state) = (&self.warehouse.resources, [Vec::new(), Vec::new()]);
        if let Some(history) = History::open_if_exists(&self.warehouse.location, resources).unwrap() {
            let found = history.verify().unwrap();
            assert_eq!((found.findings, found.notes), (vec![], vec![]));
            state[0] = shown(&read_side(&history.rows().unwrap()));
            state[0].extend(history.loads().iter().map(|load| format!("{} {} {:?}", load.id, load.fate, load.counts)));
        }
        if let Some(dimension) = Dimension::open_if_exists(&self.dimension, resources).unwrap() {
            let found = dimension.verify().unwrap().findings;
            assert!(found.iter().all(|finding| finding.check == Check::Source), "{found:?}");
            state[1] = shown(&read_side(&dimension.rows().unwrap()));
        }
        state.iter_mut().for_each(|rows| rows.sort());
        state
    }

    /// Runs `step` on a copy of this site for every fault that it can meet.
    fn survives(&self, step: impl Fn(&Self) -> Outcome) {
        let clean = Self::on(self.store.0.fork());
        step(&clean).unwrap();
        let (old, new) = (self.state(), clean.state());
        assert_ne!(clean.files(), self.files());
        for fault in [Fault::Before, Fault::After, Fault::Crash] {
            for count in 0.. {
                let site = Self::on(self.store.0.fork());
                site.store.1.lock().armed = Some((fault, count));
                let outcome = step(&site);
                let Some(struck) = std::mem::take(&mut *site.store.1.lock()).struck else {
                    assert!(outcome.is_ok() && count > 2, "{fault:?} {count}: {outcome:?}");
                    break;
                };
                let Err(error) = outcome else {
                    assert_eq!(site.state(), new, "{struck:?}");
                    continue;
                };
                assert!(error.is_retryable(), "{struck:?}: {error:?}");
                // With the same files, a rerun is the clean run.
                if site.files() != self.files() {
                    for (table, seen) in site.state().iter().enumerate() {
                        assert!(*seen == old[table] || *seen == new[table], "{struck:?}: {seen:?}");
                    }
                    step(&site).unwrap();
                    assert_eq!(site.state(), new, "{struck:?}");
                }
            }
        }
    }
}

#[test]
fn a_first_load() {
    Site::on(InMemory::new()).survives(|site| site.load("id,v;1,a", "@1"));
}

#[test]
fn a_load_with_its_upkeep_and_a_checkpoint() {
    let site = Site::on(InMemory::new());
    let load = |site: &Site, day: u32| site.load(&format!("id,v;0,a;1,{}", day.min(2)), &format!("@{day}"));
    // One superseded row is skipped by each load, until the ninth has upkeep move it.
    (1..9).try_for_each(|day| load(&site, day)).unwrap();
    site.survives(|site| load(site, 9));
    load(&site, 9).unwrap();
    site.survives(|site| load(site, 10));
    load(&site, 10).unwrap();
    assert!(site.files().iter().any(|file| file.location.as_ref().ends_with("10.checkpoint.parquet")));
}

#[test]
fn a_late_load() {
    Site::furnished().survives(|site| site.load("id,v;1,x;2,B;3,c", "@2"));
}

#[test]
fn a_redefinition() {
    Site::furnished().survives(|site| site.load("id,w;1,a;2,C;4,d", "@5 --rename v=w"));
}

#[test]
fn an_undo() {
    Site::furnished().survives(|site| site.history()?.undo(LoadId(1), &Equality).map(drop));
}

#[test]
fn a_first_integration_and_a_later_one() {
    let site = Site::on(InMemory::new());
    for (source, words) in [("id,v;1,a", "@1"), ("id,v;1,b", "@2")] {
        site.load(source, words).unwrap();
        site.survives(Site::integrate);
        site.integrate().unwrap();
    }
}

#[test]
fn a_compaction() {
    let site = Site::furnished();
    site.integrate().unwrap();
    site.survives(|site| site.compact(&site.warehouse.location));
    site.survives(|site| site.compact(&site.dimension));
}

#[test]
fn an_erasure() {
    const SECRET: &str = "Jk4vB8";
    let site = Site::on(InMemory::new());
    site.load(&format!("id,v;1,{SECRET};2,b"), "@1").and_then(|()| site.integrate()).unwrap();
    site.survives(|site| {
        erases(&site.warehouse, &format!("v={SECRET}"), false)?;
        let read = |file: &ObjectMeta| block_on(async { site.store.0.get(&file.location).await?.bytes().await });
        assert!(!site.files().iter().any(|file| contains(&read(file).unwrap(), SECRET)));
        Ok(())
    });
}
