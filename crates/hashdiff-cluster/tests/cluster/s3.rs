//! The same on a real S3 server, which `scripts/test-with-servers` provides.

use crate::equality::{check_diffs, check_loads, check_queries};
use crate::testbed::Testbed;

#[test]
#[ignore = "needs an S3 server"]
fn results_equal_those_of_one_process_and_keys_stay_where_they_are() {
    let bucket = std::env::var("HASHDIFF_TEST_S3").expect("run this through scripts/test-with-servers");
    let (mut bed, place) = (Testbed::with_executors(2), format!("{bucket}/cluster-{}", std::process::id()));
    check_diffs(&bed, &place);
    check_loads(&bed, &place);
    check_queries(&bed, &place);

    // An executor without keys of its own gets none from the client.
    let mut keyless = Testbed::with_executors(0);
    let mut command = keyless.server(&keyless.remote("executor --work-dir ."));
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
        .env("AWS_EC2_METADATA_DISABLED", "true");
    let mut executor = keyless.spawn(command);
    executor.wait_for("is ready at ").unwrap();
    let error = keyless.error(&keyless.remote(&format!("diff {place}/day0.parquet {place}/day1.parquet --key id")));
    assert!(error["kind"] == "denied" && error["message"].as_str().unwrap().contains("on the executor at"), "{error}");

    let secret = std::env::var("AWS_SECRET_ACCESS_KEY").unwrap();
    let servers = bed.executors.drain(..).chain(bed.scheduler.take()).chain(keyless.scheduler.take());
    assert!(servers.chain([executor]).all(|server| !server.log().contains(&secret)));
}
