//! S3, Google Cloud Storage and Azure, set up from each cloud's usual environment variables.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use object_store::ObjectStore;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, S3ConditionalPut};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use parking_lot::Mutex;
use url::{Position, Url};

use crate::{Error, ErrorKind, Result};

/// The library's 30 seconds are too few for several parts of a file at once on a slow link.
const REQUEST_TIMEOUT: &str = "300s";
const NO_METADATA: &str = "AWS_EC2_METADATA_DISABLED";
const ENDPOINTS: [&str; 6] = [
    "AWS_ENDPOINT",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AZURE_ENDPOINT",
    "AZURE_STORAGE_ENDPOINT",
    "GOOGLE_BASE_URL",
];

#[derive(Clone, Copy)]
enum Cloud {
    Amazon,
    Google,
    Azure,
}

/// A URL in a cloud, cut where the bucket's name ends.
pub(super) struct Address<'a> {
    cloud: Cloud,
    bucket: &'a str,
    /// The path within the bucket, still percent-encoded.
    pub(super) path: &'a str,
}

impl<'a> Address<'a> {
    pub(super) fn of(url: &'a Url) -> Option<Self> {
        let labels: Vec<_> = url.host_str()?.split('.').collect();
        let (cloud, bucket_is_in_path) = match (url.scheme(), &labels[..]) {
            ("s3" | "s3a", _) | ("https", [_, "s3", "amazonaws", "com"] | [_, "s3", _, "amazonaws", "com"]) => {
                (Cloud::Amazon, false)
            }
            ("https", ["s3", _, "amazonaws", "com"] | [_, "r2", "cloudflarestorage", "com"]) => (Cloud::Amazon, true),
            ("gs", _) => (Cloud::Google, false),
            ("az" | "azure" | "abfs" | "abfss" | "adl", _) => (Cloud::Azure, false),
            (
                "https",
                [_, "blob" | "dfs", "core", "windows", "net"] | [_, "blob" | "dfs", "fabric", "microsoft", "com"],
            ) => (Cloud::Azure, true),
            _ => return None,
        };
        let (whole, path) = (&url[..Position::AfterPath], url.path().strip_prefix('/').unwrap_or_default());
        let path = if bucket_is_in_path { path.split_once('/').map_or("", |(_, rest)| rest) } else { path };
        Some(Self { cloud, bucket: whole[..whole.len() - path.len()].trim_end_matches('/'), path })
    }

    /// The bucket's store. There is one for the process, so that connections and tokens are used again.
    pub(super) fn shared_store(&self) -> Result<Arc<dyn ObjectStore>> {
        static STORES: LazyLock<Mutex<HashMap<String, Arc<dyn ObjectStore>>>> = LazyLock::new(Mutex::default);
        let mut stores = STORES.lock();
        if let Some(store) = stores.get(self.bucket) {
            return Ok(store.clone());
        }
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let store = self.open(Settings::new(std::env::vars_os().filter_map(text)))?;
        stores.insert(self.bucket.to_owned(), store.clone());
        Ok(store)
    }

    fn open(&self, settings: Settings) -> Result<Arc<dyn ObjectStore>> {
        let store = match self.cloud {
            Cloud::Amazon => amazon(self.bucket, settings),
            Cloud::Google => google(self.bucket, settings),
            Cloud::Azure => azure(self.bucket, settings),
        };
        store.map_err(|error| error.context(format!("cannot open {}", self.bucket)))
    }
}

/// The store of the bucket that holds `url`, set up from `variables` in place of the process's environment.
/// It makes no request.
pub fn cloud_store(url: &Url, variables: impl IntoIterator<Item = (String, String)>) -> Result<Arc<dyn ObjectStore>> {
    Address::of(url).ok_or_else(|| unsupported(url))?.open(Settings::new(variables))
}

pub(super) fn unsupported(url: &Url) -> Error {
    let message = format!("cannot open {}://{}", url.scheme(), url.host_str().unwrap_or_default());
    Error::new(ErrorKind::Unsupported, message)
        .with_hint("use a local path, or an s3://, gs:// or az:// URL; for another S3 server set AWS_ENDPOINT_URL")
}

/// The library reports every failed listing alike, so a scheduler would retry a wrong key for ever.
pub(super) fn explain_listing(error: Error) -> Error {
    let status = error.message().split_once("status code: ").and_then(|(_, rest)| rest.get(..3));
    let (kind, hint) = match status {
        Some("401" | "403") => (ErrorKind::Denied, "check the credentials, and that they may list this bucket"),
        Some("404") => (ErrorKind::NotFound, "check the bucket's name, and the endpoint"),
        _ => return error,
    };
    Error::new(kind, error.message()).with_hint(hint)
}

/// Environment variables that are set and not empty.
struct Settings(BTreeMap<String, String>);

impl Settings {
    fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(variables.into_iter().filter(|(_, value)| !value.is_empty()).collect())
    }

    fn is_true(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| is_true(value))
    }

    fn default_to(&mut self, name: &str, value: &str) {
        self.0.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }

    /// The library's options among the variables that start with `prefix`.
    fn options<Key: std::str::FromStr>(&self, prefix: &str) -> Vec<(Key, String)> {
        let own = self.0.iter().filter(|(name, _)| name.starts_with(prefix));
        // Whoever spells an endpoint with http:// means it, as in each cloud's own tools.
        let is_plain =
            own.clone().any(|(name, value)| ENDPOINTS.contains(&name.as_str()) && value.starts_with("http://"));
        let defaults = [("timeout", REQUEST_TIMEOUT.to_owned()), ("allow_http", is_plain.to_string())];
        let defaults = defaults.into_iter().map(|(name, value)| (format!("{prefix}{name}"), value));
        let all = defaults.chain(own.map(|(name, value)| (name.clone(), value.clone())));
        all.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value))).collect()
    }

    /// Without credentials the library asks the machine's metadata service, and takes long to give up on it.
    fn check_credentials(&self, are_given: bool, hint: &str) -> Result<()> {
        if are_given || !self.is_true(NO_METADATA) {
            return Ok(());
        }
        let message = format!("there are no credentials, and {NO_METADATA} forbids asking the machine for its own");
        Err(Error::new(ErrorKind::Denied, message).with_hint(hint))
    }
}

fn is_true(value: &str) -> bool {
    ["true", "1", "yes", "y", "on"].contains(&value.to_ascii_lowercase().as_str())
}

fn built(store: object_store::Result<impl ObjectStore>, hint: &str) -> Result<Arc<dyn ObjectStore>> {
    Ok(Arc::new(store.map_err(|error| Error::new(ErrorKind::InvalidOption, error.to_string()).with_hint(hint))?))
}

fn amazon(bucket: &str, settings: Settings) -> Result<Arc<dyn ObjectStore>> {
    use AmazonS3ConfigKey::*;
    let hint = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket";
    let options = settings.options("AWS_").into_iter();
    let builder = options.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
    let ways: [&[_]; 5] = [
        &[AccessKeyId],
        &[SecretAccessKey],
        &[WebIdentityTokenFile, RoleArn],
        &[ContainerCredentialsRelativeUri],
        &[ContainerCredentialsFullUri, ContainerAuthorizationTokenFile],
    ];
    let are_given = ways.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()));
    settings.check_credentials(are_given || settings.is_true("AWS_SKIP_SIGNATURE"), hint)?;
    built(builder.with_url(bucket).with_conditional_put(S3ConditionalPut::ETagMatch).build(), hint)
}

fn google(bucket: &str, settings: Settings) -> Result<Arc<dyn ObjectStore>> {
    use GoogleConfigKey::*;
    let hint = "set GOOGLE_APPLICATION_CREDENTIALS, or GOOGLE_SKIP_SIGNATURE=true for a public bucket";
    let options = settings.options("GOOGLE_").into_iter();
    let builder =
        options.fold(GoogleCloudStorageBuilder::new(), |builder, (key, value)| builder.with_config(key, value));
    let (home, folder) = if cfg!(windows) { ("APPDATA", "gcloud") } else { ("HOME", ".config/gcloud") };
    let login = |home| std::path::Path::new(home).join(folder).join("application_default_credentials.json");
    let are_given = [ServiceAccount, ServiceAccountKey, ApplicationCredentials]
        .iter()
        .any(|key| builder.get_config_value(key).is_some())
        || settings.0.get(home).is_some_and(|home| login(home).exists());
    settings.check_credentials(are_given || settings.is_true("GOOGLE_SKIP_SIGNATURE"), hint)?;
    built(builder.with_url(bucket).build(), hint)
}

fn azure(bucket: &str, mut settings: Settings) -> Result<Arc<dyn ObjectStore>> {
    use AzureConfigKey::*;
    let hint = "set AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT with AZURE_STORAGE_KEY or \
                AZURE_STORAGE_SAS_TOKEN";
    // Azure's own tools have other names than the library.
    let connection = settings.0.get("AZURE_STORAGE_CONNECTION_STRING").cloned().unwrap_or_default();
    let connection: HashMap<_, _> = connection.split(';').filter_map(|part| part.trim().split_once('=')).collect();
    for (name, variable, part) in [
        ("AZURE_STORAGE_ACCOUNT_NAME", Some("AZURE_STORAGE_ACCOUNT"), Some("AccountName")),
        ("AZURE_STORAGE_ACCOUNT_KEY", Some("AZURE_STORAGE_KEY"), Some("AccountKey")),
        ("AZURE_STORAGE_SAS_TOKEN", None, Some("SharedAccessSignature")),
        ("AZURE_STORAGE_ENDPOINT", None, Some("BlobEndpoint")),
        ("AZURE_STORAGE_USE_EMULATOR", None, Some("UseDevelopmentStorage")),
        ("AZURE_MSI_ENDPOINT", Some("IDENTITY_ENDPOINT"), None),
    ] {
        let value = variable.and_then(|variable| settings.0.get(variable).cloned());
        if let Some(value) = value.as_deref().or_else(|| connection.get(part?).copied()) {
            settings.default_to(name, value);
        }
    }
    let options = settings.options("AZURE_").into_iter();
    let builder = options.fold(MicrosoftAzureBuilder::new(), |builder, (key, value)| builder.with_config(key, value));
    let ways: [&[_]; 7] = [
        &[AccessKey],
        &[SasKey],
        &[Token],
        &[MsiEndpoint],
        &[ClientId, AuthorityId, ClientSecret],
        &[ClientId, AuthorityId, FederatedTokenFile],
        &[FabricTokenServiceUrl, FabricWorkloadHost, FabricSessionToken, FabricClusterIdentifier],
    ];
    let are_given = ways.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()));
    let is_on = |key| builder.get_config_value(key).is_some_and(|value| is_true(&value));
    settings.check_credentials(are_given || [UseEmulator, UseAzureCli, SkipSignature].iter().any(is_on), hint)?;
    built(builder.with_url(bucket).build(), hint)
}
