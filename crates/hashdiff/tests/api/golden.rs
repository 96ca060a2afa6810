//! Version 1 of the stored format, which every release must read and extend. The tables are in `testdata/golden`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::exec::{blocking, resources_of};
use hashdiff::jobs::{self, DiffJob, ReconcileJob};
use hashdiff::{DiffOptions, LoadOptions, Mode, ReconcileOptions, Resources};
use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::slt;

const HISTORY: &str = "memory://tables/history";

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/golden")
}

/// A session with a store at `memory://tables`. Tables record one another's URLs, and these are no machine's.
fn session() -> (SessionContext, Arc<InMemory>) {
    let (ctx, store) = (slt::session(), Arc::new(InMemory::new()));
    ctx.register_object_store(&"memory://tables".parse().unwrap(), store.clone());
    (ctx, store)
}

async fn job<T: Send + 'static>(
    ctx: &SessionContext,
    job: impl FnOnce(&Resources) -> hashdiff::Result<T> + Send + 'static,
) -> T {
    blocking(&resources_of(&ctx.task_ctx()), job).await.unwrap()
}

/// The paths of the files below a folder.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tables_of_version_1_are_read_whole_and_extended() {
    let (ctx, store) = session();
    for file in files_in(&golden()) {
        let path = file.strip_prefix(golden()).unwrap().to_str().unwrap().into();
        store.put(&path, std::fs::read(&file).unwrap().into()).await.unwrap();
    }
    let agrees_with_digest = |resources: &Resources| {
        let job =
            ReconcileJob::open("memory://tables/history.digest", HISTORY, &ReconcileOptions::default(), resources)?;
        Ok(job.summary(resources)?.equal)
    };
    assert!(job(&ctx, agrees_with_digest).await);
    slt::run("golden", &ctx).await;
    assert!(!job(&ctx, agrees_with_digest).await);
    for table in ["history", "dimension", "imported", "fed"] {
        let verify =
            move |resources: &_| jobs::verify(&format!("memory://tables/{table}"), &Default::default(), resources);
        let found = job(&ctx, verify).await;
        assert!(found.findings.is_empty() && found.notes.is_empty(), "{table}: {found:?}");
    }
}

#[test]
fn every_kind_of_file_is_there_and_names_no_machine() {
    let files = files_in(&golden());
    for kind in
        ["part-", "manifest-", "index-", "echoes-", "dimensions/", ".checkpoint.", "_last_checkpoint", ".digest"]
    {
        assert!(files.iter().any(|file| file.to_string_lossy().contains(kind)), "{kind}");
    }
    for file in files {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("file:/"), "{}", file.display());
    }
}

/// Runs `make.sql`. The tables are also saved in the folder that `HASHDIFF_MAKE_GOLDEN` names, if it is set.
#[tokio::test(flavor = "multi_thread")]
async fn the_same_tables_made_today_give_the_same_answers() {
    let (ctx, store) = session();
    let script = std::fs::read_to_string(golden().join("make.sql")).unwrap();
    // What follows the last statement is a comment.
    for statement in script.split_inclusive(";\n").filter(|statement| statement.ends_with(";\n")) {
        hashdiff::sql(&ctx, statement).await.unwrap().collect().await.unwrap();
    }
    job(&ctx, |resources| {
        let (landed, time) = ("memory://tables/landed.parquet", "2026-01-13".parse().unwrap());
        DiffJob::open(HISTORY, HISTORY, &DiffOptions::default().with_as_of(time), resources)?
            .write(landed, resources)?;
        jobs::load(landed, HISTORY, &LoadOptions::default().with_mode(Mode::Changes), resources)
    })
    .await;
    if let Some(folder) = std::env::var_os("HASHDIFF_MAKE_GOLDEN") {
        for file in store.list(None).try_collect::<Vec<_>>().await.unwrap() {
            let target = Path::new(&folder).join(file.location.as_ref());
            std::fs::create_dir_all(target.parent().unwrap()).unwrap();
            std::fs::write(target, store.get(&file.location).await.unwrap().bytes().await.unwrap()).unwrap();
        }
    }
    slt::run("golden", &ctx).await;
}
