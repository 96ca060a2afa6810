//! Digests, and both directions of the link to another machine.
//!
//! No mutation gets past a frame's checksum, so an input is the contents of frames with [`GAP`] between them, and they
//! are sealed here. One that starts with a zero is taken as it is.

use std::sync::LazyLock;

use hashdiff_core::reconcile::{Remainder, SiteOptions, narrow, serve};
use hashdiff_core::side::SideRef;
use hashdiff_core::source::ReadOptions;
use hashdiff_core::storage::Location;
use hashdiff_core::{Error, Resources, Result};
use serde_json::{Value, json};

use super::sample::{self, flags, host, resources, scan};

const GAP: &[u8] = b"\n--\n";
const DIGEST_START: &[u8] = b"hashdiff digest 1\n";
const GREETING: &[u8] = b"hashdiff site 1\n";
const DIGEST: &str = "memory:///sample.digest";
const OPTIONS: &str = "--key id --ignore tags --cast tags=int[]";

static HERE: LazyLock<SideRef> = LazyLock::new(|| sample::table("here"));
static THERE: LazyLock<SideRef> = LazyLock::new(|| sample::table("there"));

fn split(mut input: &[u8]) -> Vec<&[u8]> {
    let mut frames = Vec::new();
    while let Some(end) = input.windows(GAP.len()).position(|window| window == GAP) {
        frames.push(&input[..end]);
        input = &input[end + GAP.len()..];
    }
    frames.push(input);
    frames
}

fn seal(frame: &[u8]) -> Vec<u8> {
    let compressed = zstd::bulk::compress(frame, 1).unwrap();
    [&(compressed.len() as u32).to_be_bytes()[..], &compressed].concat()
}

fn sealed(start: &[u8], input: &[u8]) -> Vec<u8> {
    match input {
        [0, bytes @ ..] => bytes.to_vec(),
        _ => start.iter().copied().chain(split(input).into_iter().flat_map(seal)).collect(),
    }
}

fn unsealed(start: &[u8], bytes: &[u8]) -> Vec<Vec<u8>> {
    let (mut frames, mut rest) = (Vec::new(), bytes.strip_prefix(start).unwrap());
    while let Some((length, after)) = rest.split_first_chunk() {
        let frame;
        (frame, rest) = after.split_at(u32::from_be_bytes(*length) as usize);
        frames.push(zstd::decode_all(frame).unwrap());
    }
    frames
}

/// Both forms of an input.
fn seeds(start: &[u8], bytes: &[u8]) -> Vec<Vec<u8>> {
    vec![unsealed(start, bytes).join(GAP), [&[0], bytes].concat()]
}

fn heading(frame: &[u8]) -> Value {
    serde_json::Deserializer::from_slice(frame).into_iter().next().unwrap().unwrap()
}

fn line(heading: &Value) -> Vec<u8> {
    format!("{heading}\n").into()
}

fn digest_under(options: &str) -> Vec<u8> {
    let resources = resources();
    sample::digest(&THERE, &flags(options).unwrap(), DIGEST, &resources).unwrap();
    Location::parse(DIGEST, &resources).unwrap().read().unwrap().into()
}

fn reconcile(names: [&str; 2], options: &SiteOptions, resources: &Resources) -> Result<()> {
    match narrow(names, options, &host(&HERE), resources)?.remainder {
        Remainder::Rows(sides, _) => sides.iter().try_for_each(|side| scan(side, resources)),
        Remainder::Estimate(_) => Ok(()),
    }
}

pub fn digests() -> Vec<Vec<u8>> {
    let options = [OPTIONS, "--exclude tags --trim --round price=1 --algorithm sha256 --where true"];
    options.iter().flat_map(|options| seeds(DIGEST_START, &digest_under(options))).collect()
}

pub fn reconcile_digest(input: &[u8]) -> Result<()> {
    let resources = resources();
    Location::parse(DIGEST, &resources)?.write(sealed(DIGEST_START, input))?;
    [DIGEST, "sample"].iter().try_for_each(|other| reconcile([DIGEST, other], &SiteOptions::default(), &resources))
}

fn plan(scheme: Value) -> Value {
    let terms = heading(&unsealed(DIGEST_START, &digest_under(OPTIONS))[0]);
    json!({"terms": terms, "from": [0, 1, 2, 3, 4, 5, 6, 7], "scheme": scheme})
}

/// What a client asks once it has a plan, if one row differs.
fn questions(plan: Value) -> [Value; 4] {
    let all = json!({"level": 0, "numbers": [0]});
    [json!({"Prepare": plan}), json!({"Sums": [all, 2]}), json!({"Sums": [all, 32]}), json!({"Rows": all})]
}

fn answers<'a>(requests: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let open = line(&json!({"Open": {"source": "sample", "key": [], "read": ReadOptions::default()}}));
    let input: Vec<u8> = seal(&open).into_iter().chain(requests.into_iter().flat_map(seal)).collect();
    let mut output = Vec::new();
    serve(&input[..], &mut output, &host(&THERE), &resources()).map(|()| output)
}

pub fn requests() -> Vec<Vec<u8>> {
    let seed = |plan: Value| {
        let first = [json!({"Fit": [0, plan["terms"]["schema"]]}), json!({"Obstacle": plan})];
        first.iter().chain(&questions(plan)).map(line).collect::<Vec<_>>().join(GAP)
    };
    [json!("Native"), json!({"Postgres": [1, 2]})].map(plan).map(seed).into()
}

pub fn serve_requests(input: &[u8]) -> Result<()> {
    // Another `Open`, however it is spelled, could name any file or server.
    let is_safe = |frame: &&[u8]| !["Open", "\\u"].iter().any(|text| String::from_utf8_lossy(frame).contains(text));
    let replies = unsealed(GREETING, &answers(split(input).into_iter().filter(is_safe))?);
    let failure = |reply: &Vec<u8>| serde_json::from_value::<Error>(heading(reply).get("Failed")?.clone()).ok();
    // A client stops at the first.
    replies.iter().find_map(failure).map_or(Ok(()), Err)
}

pub fn replies() -> Vec<Vec<u8>> {
    let requests = questions(plan(json!("Native"))).map(|request| line(&request));
    seeds(GREETING, &answers(requests.iter().map(Vec::as_slice)).unwrap())
}

pub fn reconcile_remote(input: &[u8]) -> Result<()> {
    let replies = tempfile::NamedTempFile::new()?;
    std::fs::write(&replies, sealed(GREETING, input))?;
    // In place of ssh, a shell that plays the replies and discards the requests.
    let shell = format!("sh -c 'cat \"$0\"; exec cat >/dev/null' '{}'", replies.path().display());
    let options = SiteOptions { remote_shell: Some(shell), ..flags(OPTIONS)? };
    match reconcile(["sample", "ssh://nowhere.invalid/sample"], &options, &resources()) {
        // The other end may report a fault of its own.
        Err(error) if error.message().starts_with("ssh://nowhere.invalid: ") => {
            Err(Error::new(hashdiff_core::ErrorKind::Unavailable, error.message()))
        }
        outcome => outcome,
    }
}
