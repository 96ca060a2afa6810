//! `reconcile` with PostgreSQL. `scripts/test-with-servers` provides the server.

use hashdiff::Resources;
use hashdiff_core::source::postgres::{self, Address};

use crate::desk::Desk;
use crate::reconcile::{agrees_with_diff, counts, through};

fn url(target: &str) -> String {
    format!("{}#{target}", std::env::var("HASHDIFF_TEST_POSTGRES").expect("run this through scripts/test-with-servers"))
}

fn execute(sql: &str) {
    let resources = Resources::default();
    let client = postgres::connect(&Address::parse(&url("")).unwrap(), &resources).unwrap();
    postgres::wait(client.batch_execute(&format!("COMMIT; {sql}")), &resources).unwrap();
}

fn export(desk: &Desk, table: &str, list: &str, file: &str) {
    let (status, _, err) = desk.run(&format!("-c `COPY (SELECT {list} FROM read('{}')) TO '{file}'`", url(table)));
    assert_eq!(status, 0, "{err}");
}

/// Whether the server did the hashing, and the counts.
fn outcome(desk: &Desk, arguments: &str) -> (bool, [u64; 4]) {
    let (status, out, err) = desk.run(&format!("reconcile {arguments} --json"));
    assert!(status < 2, "{arguments}: {err}");
    (!err.contains("read whole"), counts(&serde_json::from_str(&out).unwrap()))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn small_tables_give_what_a_diff_gives() {
    let desk = Desk::with(&[]);
    for (columns, a, b, options, expected) in [
        ("v", "('x'),('x'),('x'),('y')", "('x'),('y'),('y'),('y')", "", [2, 0, 2, 2]),
        ("id,v", "(1,5),(2,5),(3,7)", "(1,6),(2,6),(3,7)", "--key id", [0, 2, 0, 1]),
        ("id,v", "(1,'a'),(2,'b'),(3,NULL)", "(1,'b'),(2,'a'),(3,'')", "--key id", [0, 3, 0, 0]),
        (
            "k,l,v",
            "('B','é',1),('a',NULL,2),('p4','56',3)",
            "('a',NULL,2),('p45','6',3),('B','é',0)",
            "--key k,l",
            [1, 1, 1, 1],
        ),
        (
            "id,v,w",
            "(1,' É',1.004),(2,'',2.0)",
            "(1,'é',1.0),(2,NULL,2.006)",
            "--key id --trim --fold-case --empty-as-null --round w=2",
            [0, 1, 0, 1],
        ),
        ("id,v", "(1,0.1::float8),(2,0.2)", "(1,0.1::numeric(5,2)),(2,0.3::numeric(5,2))", "--key id", [0, 1, 0, 1]),
        ("id,v", "(1,ARRAY[1]),(2,ARRAY[2])", "(1,ARRAY[1]),(2,ARRAY[3])", "--key id", [0, 1, 0, 1]),
    ] {
        let [a, b] = [a, b].map(|rows| url(&format!("SELECT * FROM (VALUES {rows}) AS t ({columns})")));
        let line = format!("`{a}` `{b}` {options}");
        assert_eq!(counts(&agrees_with_diff(&desk, &line, &line)), expected, "{line}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_server_and_parquet_hash_alike() {
    execute(
        "CREATE TABLE typed AS SELECT n AS id, 'key ' || n AS name, (n - 9)::int2 AS small, (n / 8.0 - 3)::numeric(12,4) AS price, \
         n * 1.25 AS free, (n / 7.0)::float4 AS single, (1 - n) / -3.0::float8 AS wide, nullif(n % 3, 0) = 1 AS flag, \
         DATE '1999-12-01' + n AS day, TIMESTAMP '1969-12-31' + n * INTERVAL '61.000001 s' AS naive, \
         TIMESTAMPTZ '2026-01-01' + n * INTERVAL '1.5 s' AS zoned, md5(n::text)::uuid AS token, int4send(n) AS bytes, \
         'é'::char(3) AS padded, jsonb_build_array(n) AS doc, TIME '01:02:03.5' AS clock, NULL::text AS nothing \
         FROM generate_series(1, 20000) AS n; ALTER TABLE typed ADD PRIMARY KEY (id)",
    );
    let desk = Desk::with(&[]);
    let list = "* REPLACE (id::bigint AS id, price::double AS price, free::decimal(30,5) AS free, \
                arrow_cast(naive, 'Timestamp(Nanosecond, None)') AS naive, \
                arrow_cast(decode(replace(token, '-', ''), 'hex'), 'FixedSizeBinary(16)') AS token)";
    export(&desk, "typed", list, "typed.parquet");
    let sites = format!("`{}` typed.parquet", url("typed"));
    // A column that hashed differently would have every row fetched.
    for options in [
        "--key id",
        "--key price",
        "--key name,day",
        "--key id --trim --fold-case --round wide=2 --round single=1 --round price=1",
    ] {
        let bytes =
            desk.counts(&format!("reconcile {sites} {options}"), [0, 0, 0, 20_000])["bytes_transferred"].as_u64();
        assert!(bytes.unwrap() < 130_000, "{options}: {bytes:?}");
    }
    execute("UPDATE typed SET price = 0 WHERE id % 5000 = 0; DELETE FROM typed WHERE id = 7");
    let line = format!("{sites} --key name,day");
    let result = agrees_with_diff(&desk, &line, &line);
    assert!(
        counts(&result) == [1, 4, 0, 19_995] && result["bytes_transferred"].as_u64().unwrap() < 450_000,
        "{result}"
    );
    let relay = through(&desk, r#"shift; sh -c "$*""#);
    assert_eq!(
        outcome(&desk, &format!("`ssh://there/{}` typed.parquet --key id {relay}", url("typed"))),
        (true, [1, 4, 0, 19_995])
    );
    for (condition, expected) in [
        ("ID between 5 and 5000 and name <> 'key 6'", (true, [1, 1, 0, 4993])),
        ("day < '1999-12-05' or zoned < timestamp '2026-01-01 00:00:07' or name in ('key 9')", (true, [0, 0, 0, 5])),
        ("id % 5000 = 0", (false, [0, 4, 0, 0])),
    ] {
        assert_eq!(outcome(&desk, &format!("{sites} --key id --where `{condition}`")), expected, "{condition}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn values_that_the_server_itself_hashes_alike_differ() {
    for (a, b) in [
        ("(1, 1.5)", "(1, -1.5)"),
        ("(1, 1::int8)", "(1, 4294967296)"),
        ("(1, 0)", "(1, NULL::int)"),
        ("(1, TIME '00:00:00.000001')", "(1, TIME '01:11:34.967296')"),
    ] {
        let [a, b] = [a, b].map(|row| url(&format!("SELECT * FROM (VALUES {row}) AS t (id, v)")));
        assert_eq!(outcome(&Desk::with(&[]), &format!("`{a}` `{b}` --key id")), (true, [0, 1, 0, 0]), "{a}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_key_of_one_number_has_the_same_bucket_in_a_file() {
    let source = |v| format!("SELECT nullif(n, 5) - 99 AS id, {v} AS v FROM generate_series(1, 20000) AS n");
    let desk = Desk::with(&[]);
    export(&desk, &source("n"), "*", "a.parquet");
    let line = format!("a.parquet `{}` --key id", url(&source("greatest(n, 7)")));
    let result = agrees_with_diff(&desk, &line, &line);
    assert!(counts(&result) == [0, 6, 0, 19_994] && result["bytes_transferred"].as_u64() < Some(130_000), "{result}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn text_hashes_alike_in_a_database_of_another_encoding() {
    let server = std::env::var("HASHDIFF_TEST_POSTGRES").unwrap();
    let (database, resources) = (format!("{}/latin", server.rsplit_once('/').unwrap().0), Resources::default());
    let run = |url: &str, sql: &str| {
        let client = postgres::connect(&Address::parse(url).unwrap(), &resources).unwrap();
        ["COMMIT", sql].iter().for_each(|sql| postgres::wait(client.batch_execute(sql), &resources).unwrap());
    };
    run(&server, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    let rows = "SELECT 'é' || n AS id, n AS v FROM generate_series(1, 20000) AS n";
    let workers_only = [
        "parallel_setup_cost = 0",
        "parallel_tuple_cost = 0",
        "min_parallel_table_scan_size = 0",
        "parallel_leader_participation = off",
    ];
    let settings = workers_only.map(|setting| format!("ALTER DATABASE latin SET {setting};")).concat();
    run(&database, &format!("{settings} CREATE TABLE t AS {rows}; UPDATE t SET v = 0 WHERE v = 9; ANALYZE t"));
    let result = Desk::with(&[]).json(&format!("reconcile `{database}#t` `{}` --key id", url(rows)), 1);
    assert!(counts(&result) == [0, 1, 0, 19_999] && result["bytes_transferred"].as_u64() < Some(250_000), "{result}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rounding_may_add_a_digit() {
    let (desk, source) = (Desk::with(&[]), |value| format!("SELECT 1 AS id, {value}::numeric(3,2) AS v"));
    export(&desk, &source("9.99"), "*", "a.parquet");
    assert_eq!(
        outcome(&desk, &format!("a.parquet `{}` --key id --round v=1", url(&source("1")))),
        (true, [0, 1, 0, 0])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn many_differences_are_all_found() {
    let [a, b] =
        ["n", "n + (n % 97 = 0)::int"].map(|v| url(&format!("SELECT n, {v} AS v FROM generate_series(1, 80000) AS n")));
    assert_eq!(outcome(&Desk::with(&[]), &format!("`{a}` `{b}` --key n")), (true, [0, 824, 0, 79_176]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn names_and_values_stay_data() {
    execute(r#"CREATE TABLE "-a ""b""; --" AS SELECT 1 AS "-k'; --", E'it''s \\''; --' AS "v""; x""#);
    let table = url(r#""-a ""b""; --""#);
    let options = r#"`--key=-k'; --` --where `"v""; x" = 'it''s \''; --'`"#;
    assert_eq!(outcome(&Desk::with(&[]), &format!("`{table}` `{table}` {options}")), (true, [0, 0, 0, 1]));
    let other = url(r#"SELECT 1 AS "-k'; --", 'other' AS "v""; x""#);
    assert_eq!(outcome(&Desk::with(&[]), &format!("`{table}` `{other}` {options}")), (true, [0, 0, 1, 0]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn repeated_keys_and_server_errors_are_errors() {
    execute("CREATE TABLE twice (id int UNIQUE, v int PRIMARY KEY); INSERT INTO twice VALUES (NULL, 1), (NULL, 2)");
    let desk = Desk::with(&[]);
    desk.refuses(&format!("reconcile {0} {0} --key id", url("twice")), "duplicate_key", &["id = NULL (2 rows)"]);
    let failing = url("SELECT n, 1 / (500 - n) AS v FROM generate_series(1, 1000) AS n");
    desk.refuses(&format!("reconcile `{failing}` `{failing}` --key n"), "sql", &["division by zero"]);
}
