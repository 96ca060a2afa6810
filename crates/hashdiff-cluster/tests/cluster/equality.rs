//! A cluster gives what one process does.

use hashdiff::datafusion::prelude::SessionContext;
use hashdiff::{DiffOptions, ErrorKind};
use hashdiff_cluster::Cluster;

use crate::testbed::{Testbed, sorted};

const ROWS: u64 = 3000;

fn write_days(bed: &Testbed, place: &str, days: u64) {
    (0..days).for_each(|day| bed.write_day(&format!("{place}/day{day}.parquet"), day, ROWS));
}

pub fn check_diffs(bed: &Testbed, place: &str) {
    write_days(bed, place, 2);
    let hive = format!("COPY '{place}/day1.parquet' TO '{place}/hive/' STORED AS PARQUET PARTITIONED BY (region)");
    bed.run(&format!("-c `{hive}`"));
    for (new, options) in [
        ("day1.parquet", "--key id"),
        ("day1.parquet", "--key id --emit pairs --algorithm sha256"),
        ("day1.parquet", "--key id,name --emit scd2 --as-of 2026-01-02 --algorithm crc32 --ignore seen"),
        ("day1.parquet", "--exclude id,seen"),
        ("hive", "--key id --fold-case"),
    ] {
        let diff = format!("diff {place}/day0.parquet {place}/{new} {options}");
        let [here, there] = [diff.clone(), bed.remote(&diff)].map(|diff| {
            let counts = bed.run(&format!("{diff} --json --output changes.jsonl"));
            (counts, sorted(&std::fs::read_to_string(bed.path("changes.jsonl")).unwrap()))
        });
        assert!(!here.1.is_empty() && here == there, "{diff}: {} and {}", here.0, there.0);
        assert_eq!(bed.run(&bed.remote(&format!("{diff} --json"))), here.0);
    }
    let preview = format!("diff {place}/day0.parquet {place}/day1.parquet --key id");
    assert_eq!(bed.run(&format!("--scheduler {} {preview} --partitions 3", bed.url)), bed.run(&preview));
    for executor in &bed.executors {
        let log = executor.log();
        assert!(["fingerprint: ", "match: ", "take: "].iter().all(|stage| log.contains(stage)), "{log}");
    }
}

/// The cluster starts a history, one machine continues it, and the cluster takes it back.
pub fn check_loads(bed: &Testbed, place: &str) {
    write_days(bed, place, 4);
    let load = |day: u64, into: &str| {
        format!("load {place}/day{day}.parquet --into {place}/{into} --key id --as-of 2026-01-0{} --json", day + 1)
    };
    for (day, is_remote) in [(0, true), (1, false), (2, true), (3, true), (3, true)] {
        let mixed = if is_remote { bed.remote(&load(day, "mixed")) } else { load(day, "mixed") };
        if day == 2 {
            let dry_run = |load: &str| bed.run(&format!("{load} --dry-run"));
            assert_eq!(dry_run(&mixed), dry_run(&load(day, "model")));
        }
        assert_eq!(bed.run(&mixed), bed.run(&load(day, "model")));
    }
    bed.assert_same_history(&format!("{place}/mixed"), &format!("{place}/model"));
    let back = format!("diff {place}/mixed {place}/day0.parquet");
    assert_eq!(bed.run(&bed.remote(&format!("{back} --json"))), bed.run(&format!("{back} --json")));
}

pub fn check_queries(bed: &Testbed, place: &str) {
    write_days(bed, place, 2);
    let [old, new] = [0, 1].map(|day| format!("'{place}/day{day}.parquet'"));
    let queries = [
        format!("SELECT count(*), table_checksum(*) FROM {old}"),
        format!("SELECT region, table_checksum(* EXCLUDE (id), algorithm => 'sha256'), checksum_agg(binary_checksum(name)) FROM {old} GROUP BY 1 ORDER BY 1"),
        format!(
            "SELECT id, row_checksum(*), row_checksum(name, trim => true), crc32(name), crc64(name), checksum(id), binary_checksum(nvarchar(name), N'é'),
                    hashbytes('SHA1', nvarchar(name)), hash_key('dbt_utils', id), hash_diff('automate_dv', name, amount)
             FROM {new} WHERE id % 9 = 0 ORDER BY id LIMIT 50"
        ),
        format!("SELECT count(*) FROM {old} a FULL JOIN {new} b USING (id) WHERE row_checksum(a.amount) IS DISTINCT FROM row_checksum(b.amount)"),
        format!("SELECT count(*) FROM (SELECT id FROM {old} UNION ALL SELECT 1) u WHERE u.id NOT IN (SELECT id FROM {new}) AND u.id > (SELECT min(id) FROM {old})"),
        format!("SELECT count(*), sum(id) FROM (SELECT id FROM {old} UNION ALL SELECT 1 UNION ALL SELECT 2)"),
        format!("SELECT count(*) FROM (VALUES (2990), (9999)) t(k) LEFT JOIN {old} ON id > k"),
        format!("CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION {old}; SELECT count(*), table_checksum(id, name) FROM t"),
        format!("SELECT _change, table_checksum(*) FROM diff({old}, {new}, key => 'id') GROUP BY 1 ORDER BY 1"),
        format!("COPY (SELECT id FROM {old} WHERE region = 1) TO 'copy.parquet'; SELECT sum(id) FROM 'copy.parquet'"),
    ];
    let tasks = || bed.executors.iter().map(|executor| executor.log().matches("scan: ").count()).sum::<usize>();
    let script = format!("--format csv -c `{}`", queries.join(";"));
    let (expected, before) = (bed.run(&script), tasks());
    let actual = bed.run(&bed.remote(&script));
    actual.lines().zip(expected.lines()).for_each(|(actual, expected)| assert_eq!(actual, expected));
    assert_eq!(actual.len(), expected.len());
    assert!(tasks() > before);
}

#[test]
fn diffs() {
    check_diffs(&Testbed::with_executors(2), "lake");
}

#[test]
fn loads() {
    check_loads(&Testbed::with_executors(2), "lake");
}

#[test]
fn queries() {
    check_queries(&Testbed::with_executors(2), "lake");
}

#[test]
fn a_series_that_is_only_counted() {
    let bed = Testbed::with_executors(2);
    write_days(&bed, ".", 1);
    for series in ["range(3)", "range(0)", "generate_series(DATE '2026-01-01', DATE '2026-01-04', INTERVAL '1 day')"] {
        let query = format!("--format csv -c `SELECT count(*) FROM 'day0.parquet', {series}`");
        assert_eq!(bed.run(&bed.remote(&query)), bed.run(&query), "{series}");
    }
}

#[tokio::test]
async fn from_rust() {
    let bed = Testbed::with_executors(1);
    write_days(&bed, ".", 2);
    let [old, new, history] =
        ["day0.parquet", "day1.parquet", "history"].map(|name| bed.path(name).display().to_string());
    let ctx = Cluster::connect(&bed.url).await.unwrap().session(SessionContext::new());
    let changes = hashdiff::diff(&ctx, old.as_str(), new.as_str(), DiffOptions::key(["id"])).await.unwrap();
    let expected = bed.rows("SELECT * FROM diff('day0.parquet', 'day1.parquet', key => 'id')");
    assert_eq!(changes.count().await.unwrap(), expected.len());

    let call = format!("CALL load('{old}', into => '{history}', key => 'id', as_of => '2026-01-01')");
    hashdiff::sql(&ctx, &call).await.unwrap().collect().await.unwrap();
    let latest = hashdiff::sql(&ctx, &format!("SELECT * FROM latest('{history}')")).await.unwrap();
    assert_eq!(latest.clone().count().await.unwrap(), ROWS as usize);
    let one = hashdiff::sql(&ctx, &format!("SELECT name FROM latest('{history}') WHERE id = 7")).await.unwrap();
    assert_eq!(one.count().await.unwrap(), 1);
    assert!(["take: ", "scan: "].iter().all(|stage| bed.executors[0].log().contains(stage)));

    let refusal = hashdiff::diff(&ctx, latest, new, DiffOptions::key(["id"])).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unsupported);
}
