//! PostgreSQL. `scripts/test-with-servers` provides the server.

use hashdiff_core::ErrorKind;
use hashdiff_core::source::postgres::{self, Address};

use super::*;

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this through scripts/test-with-servers")
}

fn read(target: &str) -> Result<SideRef> {
    postgres::open(&format!("{}#{target}", variable("HASHDIFF_TEST_POSTGRES")), &Resources::default())
}

fn execute(sql: &str) {
    let resources = Resources::default();
    let client = postgres::connect(&Address::parse(&variable("HASHDIFF_TEST_POSTGRES")).unwrap(), &resources).unwrap();
    postgres::wait(client.batch_execute(&format!("COMMIT; {sql}")), &resources).unwrap();
}

#[test]
fn the_fragment_is_a_table_or_a_query() {
    let query = |target| Address::parse(&format!("postgres://db/shop{target}")).unwrap().query();
    assert_eq!(query("#sales.\"Order lines\"").unwrap(), "SELECT * FROM sales.\"Order lines\"");
    assert_eq!(query("#select 1 where 'a' like '%20';").unwrap(), "select 1 where 'a' like '%20'");
    assert_eq!(query("#SELECT%201").unwrap(), "SELECT 1");
    assert_eq!(query("").unwrap_err().kind(), ErrorKind::InvalidOption);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_type_is_exact() {
    for (value, data_type, expected) in [
        ("true", "Boolean", "true"),
        ("(-32768)::int2", "Int16", "-32768"),
        ("9223372036854775807", "Int64", "9223372036854775807"),
        ("0.1::float4", "Float32", "0.1"),
        ("0.1::float8 + 0.2", "Float64", "0.30000000000000004"),
        ("'-Infinity'::float8", "Float64", "-inf"),
        ("1.5::numeric(10,3)", "Decimal128(10, 3)", "1.500"),
        ("12345678901234567890.125", "Decimal128(38, 3)", "12345678901234567890.125"),
        ("''::text", "Utf8", ""),
        ("NULL::text", "Utf8", "~"),
        ("'007'::varchar(5)", "Utf8", "007"),
        ("'\\x00ff'::bytea", "Binary", "00ff"),
        ("'2026-03-04'::date", "Date32", "2026-03-04"),
        ("'23:59:59.000001'::time", "Time64(µs)", "23:59:59.000001"),
        ("'2026-03-04 05:06:07.8+05'::timestamptz", "Timestamp(µs, \"UTC\")", "2026-03-04T00:06:07.800Z"),
        (
            "'-14 months 3 days -25:05:06.5'::interval",
            "Interval(MonthDayNano)",
            "-14 mons 3 days -25 hours -5 mins -6.500000000 secs",
        ),
        ("'{\"a\": 1}'::jsonb", "Utf8", "{\"a\": 1}"),
        ("'10.1.2.3'::inet", "Utf8", "10.1.2.3"),
        ("ARRAY['a,\"b', NULL, 'null']", "List(Utf8)", "[a,\"b, ~, null]"),
        ("ARRAY['2026-03-04 05:06'::timestamp]", "List(Timestamp(µs))", "[2026-03-04T05:06:00]"),
    ] {
        let side = read(&format!("SELECT {value} AS v -- one cell")).unwrap();
        assert_eq!(
            (side.schema().field(0).data_type().to_string().as_str(), rows(&side)[1].as_str()),
            (data_type, expected)
        );
    }
    assert_refused(read("SELECT 'infinity'::date AS v"), &["row 1", "'infinity'", "v::text"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_is_read_in_parts_and_in_one_snapshot() {
    execute("CREATE SCHEMA parts; CREATE TABLE parts.\"A b\" AS SELECT generate_series(1, 70000) AS id");
    let side = read("parts.\"A b\"").unwrap();
    assert_eq!((side.rows(), side.parts().len(), side.is_inferred(0)), (70_000, 2, false));

    let resources = Resources::default();
    let client = postgres::connect(&Address::parse(&variable("HASHDIFF_TEST_POSTGRES")).unwrap(), &resources).unwrap();
    let count = || rows(&postgres::read(&client, "SELECT count(*) FROM parts.\"A b\"", "t", &resources).unwrap().0);
    let before = count();
    execute("DELETE FROM parts.\"A b\"");
    assert_eq!(count(), before);
    assert_eq!(rows(&read("parts.\"A b\"").unwrap()), ["id"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_source_cannot_write() {
    execute("CREATE SEQUENCE untouched");
    assert_refused(read("SELECT nextval('untouched')"), &["read-only"]);
    assert_refused(read("SELECT 1; COMMIT; DROP SEQUENCE untouched"), &["multiple commands"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn failures_have_kinds_and_no_password() {
    let (password, missing) = (variable("PGPASSWORD"), read("nowhere").unwrap_err());
    assert_eq!(missing.kind(), ErrorKind::NotFound);
    assert!(!missing.to_string().contains(&password) && !read("SELECT 1").unwrap().name().contains(&password));
    let wrong = variable("HASHDIFF_TEST_POSTGRES").replace(&password, "hunter2") + "#SELECT 1";
    let denied = postgres::open(&wrong, &Resources::default()).unwrap_err();
    assert!(denied.kind() == ErrorKind::Denied && !denied.to_string().contains("hunter2"), "{denied}");
    assert!(read("SELECT pg_terminate_backend(pg_backend_pid())").unwrap_err().is_retryable());
}

/// These URLs leave the user, password, port and database to the `PG*` variables.
#[test]
#[ignore = "needs PostgreSQL"]
fn sslmode_is_honoured() {
    let authority = variable("HASHDIFF_TEST_POSTGRES_CA");
    let is_encrypted = |host: &str, settings: &str| {
        let url = format!("postgres://{host}/?{settings}#SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
        postgres::open(&url, &Resources::default()).map(|side| rows(&side)[1] == "true").map_err(|error| error.kind())
    };
    assert_eq!(is_encrypted("", "sslmode=disable"), Ok(false));
    assert_eq!(is_encrypted("", ""), Ok(true));
    assert_eq!(is_encrypted("", "sslmode=require"), Ok(true));
    assert_eq!(is_encrypted("", &format!("sslmode=verify-ca&sslrootcert={authority}")), Ok(true));
    let full = format!("hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={authority}");
    assert_eq!(is_encrypted("localhost", &full), Ok(true));
    assert_eq!(is_encrypted("127.0.0.1", &full), Err(ErrorKind::Denied));
    assert_eq!(is_encrypted("localhost", "hostaddr=127.0.0.1&sslrootcert=system"), Err(ErrorKind::Denied));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_equals_its_copies_in_every_pairing() {
    use hashdiff_core::definition::{CompareOptions, Evolution, Names};
    use hashdiff_core::diff::Diff;

    execute(
        "CREATE TABLE copied AS SELECT n::int8 AS id, (n % 7)::int2 AS small, n / 7.0::float8 AS ratio,
            (n / 3.0)::float4 AS rough, (n * 1.25)::numeric(12, 2) AS price, n * 0.001 AS exact, n % 2 = 0 AS even,
            nullif(lpad((n % 90)::text, 3, '0'), '000') AS code, 'say \"é\",' || chr(10) || n AS note,
            date '2026-01-01' + n AS day, timestamp '2026-01-01' + n * interval '1.000001 s' AS seen,
            timestamptz '2026-01-01 00:00Z' + n * interval '1 h' AS zoned, md5(n::text)::uuid AS tag,
            decode(md5(n::text), 'hex') AS raw, ARRAY[n, NULL] AS list
        FROM generate_series(1, 500) AS n",
    );
    let (folder, resources) = (tempfile::tempdir().unwrap(), &Resources::default());
    let table = read("copied").unwrap();
    let copy = |name: &str| {
        let path = folder.path().join(name).to_str().unwrap().to_owned();
        let location = hashdiff_core::storage::Location::parse(&path, resources).unwrap();
        let output = hashdiff_core::output::Output::create(location, table.schema().clone(), resources).unwrap();
        table.read(0, &table.all_columns(), resources, |_, rows| output.write(rows.to_batch(table.schema())?)).unwrap();
        output.finish().unwrap();
        hashdiff_core::source::open(&path, &[], &Default::default(), resources).unwrap().side
    };
    let copies = [table.clone(), copy("copy.csv"), copy("copy.parquet")];
    let options = CompareOptions { key: Names::of(["id"]), ..Default::default() };
    for (old, new) in copies.iter().flat_map(|old| copies.iter().map(move |new| (old, new))) {
        let (earlier, evolution) = Evolution::between(old, new, &options, resources).unwrap();
        let diff = Diff::new(earlier, evolution.source, evolution.definition.comparison());
        let counts = diff.run(resources, &|_| Ok(())).unwrap().counts;
        assert_eq!((counts.changed(), counts.unchanged), (0, 500), "{old:?} against {new:?}");
    }
}
