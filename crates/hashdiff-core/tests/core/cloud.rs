//! How cloud stores are set up. Requests go only to a listener on loopback, and with keys given.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::JoinHandle;

use hashdiff_core::storage::{Location, block_on, cloud_store};
use hashdiff_core::{ErrorKind, Resources};
use object_store::memory::InMemory;
use object_store::{ObjectStore, PutMode};

const AWS_KEYS: &str = "AWS_ACCESS_KEY_ID=key AWS_SECRET_ACCESS_KEY=secret";

fn store(url: &url::Url, variables: &str) -> hashdiff_core::Result<Arc<dyn ObjectStore>> {
    let pairs =
        variables.split_whitespace().chain(["AWS_EC2_METADATA_DISABLED=true"]).filter_map(|it| it.split_once('='));
    cloud_store(url, pairs.map(|(name, value)| (name.to_owned(), value.to_owned())))
}

/// The location at `url`, and a server that answers one request with `status` and gives its head in lower case.
/// `HERE` in `variables` is that server.
fn served(url: &str, variables: &str, status: &'static str) -> (Location, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let variables = variables.replace("HERE", &format!("http://{}", listener.local_addr().unwrap()));
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 {status}\r\nETag: \"1\"\r\nContent-Length: 0\r\n\r\n").unwrap();
        head.join("\n").to_lowercase()
    });
    let resources = Resources::default().with_stores(Arc::new(move |url| Some(store(url, &variables).unwrap())));
    (Location::parse(url, &resources).unwrap(), server)
}

#[test]
fn a_refused_listing_is_not_taken_for_an_outage() {
    for (status, kind) in [("403 Forbidden", ErrorKind::Denied), ("404 Not Found", ErrorKind::NotFound)] {
        let (folder, _server) = served("s3://bucket/a", &format!("{AWS_KEYS} AWS_ENDPOINT_URL=HERE"), status);
        assert_eq!(folder.list().unwrap_err().kind(), kind);
    }
}

#[test]
fn each_cloud_gets_a_conditional_put_at_the_right_path() {
    let google = r#"{"private_key":"","private_key_id":"","client_email":"","disable_oauth":true}"#;
    for (url, variables, expected) in [
        (
            "s3://bucket/a%20b/c",
            format!("{AWS_KEYS} AWS_ENDPOINT_URL=HERE AWS_REGION=eu-west-1 AWS_CONDITIONAL_PUT=disabled"),
            ["put /bucket/a%20b/c ", "if-none-match: *", "/eu-west-1/s3/"],
        ),
        (
            "gs://bucket/c",
            format!("GOOGLE_BASE_URL=HERE GOOGLE_SERVICE_ACCOUNT_KEY={google}"),
            ["put /bucket/c ", "x-goog-if-generation-match: 0", "host: 127.0.0.1"],
        ),
        (
            "az://container/a/c",
            "AZURE_STORAGE_CONNECTION_STRING=AccountName=me;AccountKey=a2V5cw==;BlobEndpoint=HERE/me".to_owned(),
            ["put /me/container/a/c ", "if-none-match: *", "sharedkey me:"],
        ),
        (
            "abfs://container/a/c",
            "AZURE_STORAGE_ACCOUNT=me AZURE_STORAGE_KEY=a2V5cw== AZURE_STORAGE_ENDPOINT=HERE".to_owned(),
            ["put /container/a/c ", "if-none-match: *", "sharedkey me:"],
        ),
    ] {
        let (file, server) = served(url, &variables, "200 OK");
        block_on(file.store().put_opts(file.path(), Vec::new().into(), PutMode::Create.into())).unwrap();
        let head = server.join().unwrap();
        assert!(expected.iter().all(|part| head.contains(part)), "{head}");
    }
}

#[test]
fn the_bucket_is_no_part_of_a_path() {
    let resources = Resources::default().with_stores(Arc::new(|_| Some(Arc::new(InMemory::new()))));
    for bucket in [
        "s3://bucket",
        "s3a://bucket",
        "https://s3-data.s3.eu-west-1.amazonaws.com",
        "https://s3.eu-west-1.amazonaws.com/bucket",
        "https://account.r2.cloudflarestorage.com/bucket",
        "gs://bucket",
        "az://container",
        "abfss://container@account.dfs.core.windows.net",
        "https://account.blob.core.windows.net/container",
    ] {
        for (rest, path) in [("", ""), ("/", ""), ("/a b/c/", "a b/c"), ("/day-?#1.csv", "day-?#1.csv")] {
            assert_eq!(
                Location::parse(&format!("{bucket}{rest}"), &resources).unwrap().path().as_ref(),
                path,
                "{bucket}"
            );
        }
    }
}

#[test]
fn no_store_is_made_without_credentials_or_leave_to_look_for_them() {
    for (url, variables, hint) in [
        ("s3://bucket/a", "AWS_ENDPOINT_URL=http://127.0.0.1:9 AWS_ACCESS_KEY_ID=", "AWS_ACCESS_KEY_ID"),
        ("gs://bucket/a", "GOOGLE_BASE_URL=http://127.0.0.1:9", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("az://bucket/a", "AZURE_STORAGE_ENDPOINT=http://127.0.0.1:9 AZURE_STORAGE_ACCOUNT=me", "AZURE_STORAGE_KEY"),
    ] {
        let error = store(&url.parse().unwrap(), variables).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied);
        assert!(error.message().contains("://bucket:") && error.hint().unwrap().contains(hint), "{error}");
    }
}

#[test]
fn secrets_in_a_url_are_refused_without_being_shown() {
    let resources = Resources::default().with_stores(Arc::new(|_| Some(Arc::new(InMemory::new()))));
    for url in ["s3://key:hunter2@bucket/a", "az://container/a?sv=1&sig=hunter2"] {
        let error = Location::parse(url, &resources).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidOption && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn other_schemes_are_refused() {
    let error = Location::parse("http://127.0.0.1:9/a.csv", &Resources::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}
