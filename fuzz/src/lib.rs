//! Fuzz targets for hashdiff's own parsers. The workspace's tests also compile and run `targets`.

pub mod targets;

/// Puts a target's seeds in its corpus.
pub fn prepare(target: &targets::Target) {
    // libFuzzer's hook aborts at once, but Arrow's decoders may panic as long as that is reported as damage.
    drop(std::panic::take_hook());
    let corpus = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target.name);
    std::fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in (target.seeds)().iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}
