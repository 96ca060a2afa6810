//! A history's index. An input is its contents, which are sealed here, or after a zero the file itself.

use std::sync::LazyLock;

use hashdiff_core::storage::Location;
use hashdiff_core::{Resources, Result};
use hashdiff_store::history::History;
use hashdiff_store::load::Load;
use hashdiff_store::log::Log;

use super::sample::{self, EveryRow, flags, scan};

struct Loaded {
    location: Location,
    log: Log,
    index: Location,
    written: Vec<u8>,
    resources: Resources,
}

static LOADED: LazyLock<Loaded> = LazyLock::new(|| {
    let resources = sample::resources();
    let location = Location::parse("memory:///history", &resources).unwrap();
    for day in ["2026-01-01", "2026-01-02"] {
        let (source, options) = (&sample::table(day), &flags(&format!("--key id --as-of {day}")).unwrap());
        let history = History::open_if_exists(&location, &resources).unwrap();
        let load = Load { source, rejected_keys: None, options, predicates: &EveryRow };
        load.run(history, &location, &resources).unwrap();
    }
    let files = location.list_with_paths().unwrap();
    let index = files.iter().rfind(|(path, _)| path.contains("/index-")).unwrap().1.location().clone();
    let log = Log::open(&location).unwrap().unwrap();
    Loaded { written: index.read().unwrap().into(), location, log, index, resources }
});

fn seal(contents: &[u8]) -> Vec<u8> {
    let compressed = zstd::bulk::compress(contents, 1).unwrap();
    [&xxhash_rust::xxh3::xxh3_64(&compressed).to_le_bytes()[..], &compressed].concat()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let contents = zstd::decode_all(&LOADED.written[8..]).unwrap();
    assert_eq!(seal(&contents), LOADED.written, "the index has another format");
    vec![contents, [&[0], &LOADED.written[..]].concat()]
}

pub fn read(input: &[u8]) -> Result<()> {
    let Loaded { location, log, index, resources, .. } = &*LOADED;
    index.write(input.strip_prefix(&[0]).map_or_else(|| seal(input), Vec::from))?;
    // An index is a cache, so none is a reason to fail.
    let live = History::from_log(location, log.clone(), resources).unwrap().latest().unwrap();
    assert!(input.first() != Some(&0) || live.rows() == 40, "a damaged index was trusted");
    scan(&hashdiff_core::side::project(live, &[0]), resources).unwrap();
    Ok(())
}
