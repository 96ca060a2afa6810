//! `reconcile` against `diff` on random tables, and damaged digests.

use arrow::util::display::array_value_to_string;
use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::jobs::{self, DiffJob, ReconcileJob};
use hashdiff::{DiffOptions, ReconcileOptions, Resources};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

fn write(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

fn changes(job: &DiffJob, resources: &Resources) -> Vec<Vec<String>> {
    let found = Mutex::new(Vec::new());
    let collect = |batch: arrow::array::RecordBatch| {
        let row = |row| batch.columns().iter().map(|cells| array_value_to_string(cells, row).unwrap()).collect();
        found.lock().extend((0..batch.num_rows()).map(row));
        Ok(())
    };
    job.run(resources, collect).unwrap();
    let mut found = found.into_inner();
    found.sort();
    found
}

#[test]
fn random_tables_give_the_rows_that_a_diff_gives() {
    let (folder, resources) = (TempDir::new().unwrap(), Resources::default());
    for seed in 0..60 {
        let mut random = StdRng::seed_from_u64(seed);
        let (rows, drift) = ([0, 3, 40, 1500][seed as usize % 4], [0.0, 0.002, 0.05, 0.3, 1.0][seed as usize % 5]);
        let key = [&[][..], &["k"], &["k", "g"]][seed as usize % 3];
        let [a, b] = ["a.csv", "b.csv"].map(|name| {
            let mut text = "k,g,v\n".to_owned();
            for row in 0..rows {
                let k = if key.is_empty() { row / 3 } else { row };
                let v = if random.random_bool(drift) { ["", "1.5", "2", "x"][random.random_range(0..4)] } else { "2" };
                text.extend((!random.random_bool(drift / 2.0)).then(|| format!("k{k},{},{v}\n", k % 7)));
            }
            write(&folder, name, text)
        });
        let diff = DiffJob::open(&a, &b, &DiffOptions::key(key.iter().copied()), &resources).unwrap();
        let job = ReconcileJob::open(&a, &b, &ReconcileOptions::key(key.iter().copied()), &resources).unwrap();
        assert_eq!(job.summary(&resources).unwrap().counts, diff.count(&resources).unwrap(), "seed {seed}");
        assert_eq!(changes(&job.diff(&resources).unwrap(), &resources), changes(&diff, &resources), "seed {seed}");
    }
}

#[test]
fn a_damaged_digest_is_never_drift() {
    let (folder, resources, options) = (TempDir::new().unwrap(), Resources::default(), ReconcileOptions::key(["id"]));
    let (source, digest) = (write(&folder, "a.csv", "id,v\n1,a\n2,b\n"), write(&folder, "a.digest", ""));
    jobs::digest(&source, &digest, &options.sites, &resources).unwrap();
    let whole = std::fs::read(&digest).unwrap();
    let open = |bytes: &[u8]| ReconcileJob::open(&write(&folder, "b.digest", bytes), &digest, &options, &resources);
    for at in 0..whole.len() {
        assert!(open(&whole[..at]).is_err(), "cut at {at}");
        let mut flipped = whole.clone();
        flipped[at] ^= 4;
        // Some bits of a compressed frame mean nothing.
        assert!(open(&flipped).ok().is_none_or(|job| job.summary(&resources).unwrap().equal), "flipped at {at}");
    }
}

#[tokio::test]
async fn sql_and_frames_give_the_change_set() {
    let (folder, ctx) = (TempDir::new().unwrap(), SessionContext::new());
    let (a, b) = (write(&folder, "a.csv", "id,v,w\n1,a,a\n2,b,b\n"), write(&folder, "b.csv", "id,v,w\n1,a,c\n3,b,b\n"));
    let frame = hashdiff::reconcile(&ctx, &a, &b, ReconcileOptions::key(["id"])).await.unwrap();
    assert_eq!(frame.count().await.unwrap(), 3);
    let text = format!(
        "SELECT _changed_columns FROM reconcile('{a}', '{b}', key => 'id', where => 'id = 1', emit => 'pairs')"
    );
    let batches = hashdiff::sql(&ctx, &text).await.unwrap().collect().await.unwrap();
    assert_eq!(array_value_to_string(batches[0].column(0), 0).unwrap(), "[w]");
}

#[tokio::test]
async fn a_query_cannot_name_a_program_to_run() {
    for option in ["remote_shell", "remote_program"] {
        let query = format!("SELECT * FROM reconcile('a.csv', 'b.csv', {option} => 'true')");
        let error = hashdiff::sql(&SessionContext::new(), &query).await.unwrap_err();
        assert!(error.message().contains("cannot name a program"), "{error}");
    }
}
