//! Every step that writes, with each of its operations on the store failing in turn, or overtaken by a rival.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use hashdiff_core::Resources;
use hashdiff_core::storage::{Location, block_on};
use hashdiff_store::AnyTable;
use hashdiff_store::compact::CompactOptions;
use hashdiff_store::dimension::{Dimension, IntegrateOptions, Integration};
use hashdiff_store::history::{History, LoadId};
use hashdiff_store::table::retrying;
use hashdiff_store::verify::Check;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::erasure::{contains, erases};
use crate::plain_tables::{read_side, shown};
use crate::warehouse::{Equality, Warehouse, side_of};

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

type Step = Arc<dyn Fn(&Site) -> Outcome + Send + Sync>;

#[derive(Default)]
struct Plan {
    /// The fault, and the operations that it lets through first.
    armed: Option<(Fault, usize)>,
    struck: Option<(Fault, String)>,
    /// The requests to read, and the bytes that they were given.
    reads: (u64, u64),
    /// Whether only the operations of multipart uploads count.
    only_uploads: bool,
    /// The uploads that were begun, and neither completed nor aborted.
    open_uploads: usize,
    /// A step that runs whole before an operation, and the operations that come first.
    rival: Option<(Step, usize)>,
    rival_outcome: Option<Outcome>,
}

#[derive(Clone, Default)]
struct Failing(Arc<InMemory>, Arc<Mutex<Plan>>);

impl Failing {
    async fn attempt<T>(&self, is_write: bool, path: &Path, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.give_way().await;
        if self.1.lock().only_uploads { work.await } else { self.strike(is_write, path, work).await }
    }

    async fn give_way(&self) {
        let due = self.1.lock().rival.take_if(|(_, left)| left.checked_sub(1).map(|less| *left = less).is_none());
        let Some((rival, _)) = due else { return };
        let (store, (done, wait)) = (self.clone(), futures::channel::oneshot::channel());
        // A step blocks, which the store's own threads must not.
        std::thread::spawn(move || done.send(rival(&Site::on(store.0.clone()))));
        let outcome = wait.await.unwrap();
        self.1.lock().rival_outcome = Some(outcome);
    }

    async fn strike<T>(&self, is_write: bool, path: &Path, work: impl Future<Output = Result<T>>) -> Result<T> {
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

impl std::fmt::Debug for Failing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

#[derive(Debug)]
struct FailingUpload(Failing, Path, Box<dyn MultipartUpload>);

#[async_trait::async_trait]
impl MultipartUpload for FailingUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        // The store in memory takes a part at once, so one that fails without effect is kept from it here.
        let taken = self.0.strike(true, &self.1, async { self.2.put_part(data).await }).now_or_never().unwrap();
        async { taken }.boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let completed = self.0.strike(true, &self.1, self.2.complete()).await;
        completed.inspect(|_| self.0.1.lock().open_uploads -= 1)
    }

    async fn abort(&mut self) -> Result<()> {
        self.0.strike(true, &self.1, self.2.abort()).await.map(|()| self.0.1.lock().open_uploads -= 1)
    }
}

#[async_trait::async_trait]
impl ObjectStore for Failing {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.attempt(true, path, self.0.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        let upload = self.strike(true, path, self.0.put_multipart_opts(path, options)).await?;
        self.1.lock().open_uploads += 1;
        Ok(Box::new(FailingUpload(self.clone(), path.clone(), upload)))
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
    fn on(files: impl Into<Arc<InMemory>>) -> Self {
        let store = Failing(files.into(), Arc::default());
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
        AnyTable::open(table, &self.warehouse.resources)?.compact(&options).map(drop)
    }

    fn files(&self) -> Vec<ObjectMeta> {
        block_on(self.store.0.list(None).try_collect()).unwrap()
    }

    fn holds(&self, text: &str) -> bool {
        let read = |file: &ObjectMeta| block_on(async { self.store.0.get(&file.location).await?.bytes().await });
        self.files().iter().any(|file| contains(&read(file).unwrap(), text))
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

    /// Runs each of two steps on a copy of this site, with the whole of the other before each of its operations in
    /// turn. Both must succeed, as they would have in one order or the other.
    fn races(&self, steps: [Step; 2], check: impl Fn(&Self)) {
        let run = |step: &Step, site: &Self| retrying(&site.warehouse.resources, || step(site));
        let serial = [[0, 1], [1, 0]].map(|order| {
            let site = Self::on(self.store.0.fork());
            order.iter().for_each(|&at| run(&steps[at], &site).unwrap());
            site.state()
        });
        for (slow, rival) in [(0, 1), (1, 0)] {
            for count in 0.. {
                let site = Self::on(self.store.0.fork());
                site.store.1.lock().rival = Some((steps[rival].clone(), count));
                run(&steps[slow], &site).unwrap_or_else(|error| panic!("step {slow} at {count}: {error:?}"));
                let Some(outcome) = std::mem::take(&mut *site.store.1.lock()).rival_outcome else {
                    assert!(count > 2);
                    break;
                };
                // `erase` refuses to start beside a first integration's files.
                if let Err(error) = outcome {
                    assert!(error.message().contains("has not finished"), "step {slow} at {count}: {error:?}");
                    run(&steps[rival], &site).unwrap();
                }
                assert!(serial.contains(&site.state()), "step {slow} at {count}: {:?}", site.state());
                check(&site);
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

const SECRET: &str = "Jk4vB8";

fn erase_secret(site: &Site) -> Outcome {
    erases(&site.warehouse, &format!("v={SECRET}"), false).map(drop)
}

#[test]
fn an_erasure() {
    let site = Site::on(InMemory::new());
    site.load(&format!("id,v;1,{SECRET};2,b"), "@1").and_then(|()| site.integrate()).unwrap();
    site.survives(|site| erase_secret(site).map(|()| assert!(!site.holds(SECRET))));
}

#[test]
fn a_file_of_several_parts() {
    let mut bytes = vec![0; 9 << 20];
    StdRng::seed_from_u64(1).fill_bytes(&mut bytes);
    let values: ArrayRef = Arc::new(BinaryArray::from_iter_values([bytes]));
    let rows = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1])) as _), ("v", values.clone())]);
    let source = side_of(vec![rows.unwrap()]);
    let load = |site: &Site| site.warehouse.load_side(&source, "@1");
    for fault in [Fault::Before, Fault::After, Fault::Crash] {
        // The beginning, two parts and the completion.
        for count in 0..4 {
            let site = Site::on(InMemory::new());
            *site.store.1.lock() = Plan { armed: Some((fault, count)), only_uploads: true, ..Plan::default() };
            let error = load(&site).unwrap_err();
            let open_uploads = std::mem::take(&mut *site.store.1.lock()).open_uploads;
            assert!(error.is_retryable() && error.message().contains("part-"), "{fault:?} {count}: {error:?}");
            assert!(site.files().is_empty() && (open_uploads == 0 || fault == Fault::Crash), "{fault:?} {count}");
            if count == 3 {
                load(&site).unwrap();
                let stored = read_side(&site.history().unwrap().latest().unwrap());
                assert!(*arrow::compute::cast(stored.column(1), values.data_type()).unwrap() == *values);
            }
        }
    }
}

/// A late load and a redefinition copy the stored rows, and a snapshot copies the last values of a key that it deletes.
#[test]
fn a_load_that_races_an_erasure_brings_nothing_back() {
    let site = Site::on(InMemory::new());
    site.load(&format!("id,v;1,{SECRET};2,b"), "@2").unwrap();
    for (source, words) in [("id,v;2,c", "@3"), ("id,v;2,a", "@1"), ("id,v;2,b", "@3 --mode partial --trim --redefine")]
    {
        let load: Step = Arc::new(move |site| site.load(source, words));
        site.races([load, Arc::new(erase_secret)], |site| assert!(!site.holds(SECRET)));
    }
}

#[test]
fn a_first_integration_that_races_an_erasure_brings_nothing_back() {
    let site = Site::on(InMemory::new());
    site.load(&format!("id,v;2,b;3,{SECRET}"), "@1").unwrap();
    site.races([Arc::new(Site::integrate), Arc::new(erase_secret)], |site| assert!(!site.holds(SECRET)));
}

#[test]
fn a_load_that_races_a_compaction_refers_to_no_removed_file() {
    let site = Site::on(InMemory::new());
    site.load("id,v;1,a;2,b", "@1").and_then(|()| site.load("id,v;1,a;2,B", "@3")).unwrap();
    let steps = || -> [Step; 2] {
        [Arc::new(|site| site.load("id,v;1,x;2,b", "@2")), Arc::new(|site| site.compact(&site.warehouse.location))]
    };
    site.races(steps(), |_| ());
    // With nothing to merge, it removes files without a commit that would make the load start again.
    site.compact(&site.warehouse.location).unwrap();
    site.races(steps(), |_| ());
}
