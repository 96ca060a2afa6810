//! `reconcile` from Rust and SQL, and damaged digests.

use arrow::util::display::array_value_to_string;
use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::jobs::{self, ReconcileJob};
use hashdiff::{ReconcileOptions, Resources};
use tempfile::TempDir;

fn write(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path.display().to_string()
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
