//! The fuzz targets, on their seeds and on seeded mutations of those, and on inputs that once did harm.

#[path = "../../../../fuzz/src/targets/mod.rs"]
mod targets;

use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::CompressionType;
use arrow::ipc::convert::IpcSchemaEncoder;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::targets::*;

const MUTATIONS: usize = 40;

fn mutated(seed: &[u8], random: &mut StdRng) -> Vec<u8> {
    let (mut bytes, at) = (seed.to_vec(), random.random_range(0..seed.len()));
    match random.random_range(0..4) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        1 => bytes[at] = b'0' + random.random_range(0..10),
        2 => bytes.insert(at, seed[random.random_range(0..seed.len())]),
        _ => bytes.truncate(at),
    }
    bytes
}

#[test]
fn seeds_are_accepted_and_no_mutation_panics() {
    let mut random = StdRng::seed_from_u64(1);
    for target in [DIGEST, INDEX, KEY_INDEX, OPTIONS, REPLIES, REQUESTS, TEXT] {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            assert_eq!(target.check(seed), Ok(()), "seed {number} of {}", target.name);
            (0..MUTATIONS).for_each(|_| drop(target.check(&mutated(seed, &mut random))));
        }
    }
}

#[track_caller]
fn refuses(target: &Target, input: impl AsRef<[u8]>, phrase: &str) {
    let error = target.check(input.as_ref()).unwrap_err();
    assert!(error.message().contains(phrase), "{error}");
}

/// A target's first seed, cut around the first `text` in it.
fn around(target: &Target, text: &[u8]) -> [Vec<u8>; 2] {
    let seed = (target.seeds)().remove(0);
    let at = seed.windows(text.len()).position(|window| window == text).unwrap();
    [seed[..at].to_vec(), seed[at + text.len()..].to_vec()]
}

fn edited(target: &Target, from: &str, to: &str) -> Vec<u8> {
    around(target, from.as_bytes()).join(to.as_bytes())
}

#[test]
fn terms_and_plans_must_fit_their_columns() {
    for target in [&DIGEST, &REQUESTS] {
        refuses(target, edited(target, r#"["key","#, "["), "roles do not fit");
    }
    for from in [r#""from":[8,"#, r#""from":["#] {
        refuses(&REQUESTS, edited(&REQUESTS, r#""from":[0,"#, from), "plan does not fit");
    }
}

#[test]
fn a_type_that_no_column_can_have_is_refused() {
    for (data_type, problem) in [
        (DataType::FixedSizeBinary(-1), "not a valid type"),
        (DataType::Decimal128(99, 60), "not a valid type"),
        (DataType::new_fixed_size_list(DataType::FixedSizeBinary(2000), 2000, true), "more than 1 MiB"),
    ] {
        let schema = Schema::new(vec![Field::new("id", data_type, true)]);
        let mut encoder = IpcSchemaEncoder::new();
        let digits: String =
            encoder.schema_to_fb(&schema).finished_data().iter().map(|it| format!("{it:02x}")).collect();
        refuses(&REQUESTS, format!("{{\"Fit\":[0,\"{digits}\"]}}\n"), problem);
    }
    refuses(&TEXT, "--cast b=FixedSizeBinary(2000000000)\na,b\n1,\n", "invalid value");
    for deep in ["List(".repeat(30_000), "int".to_owned() + &"[] ".repeat(30_000)] {
        assert!(hashdiff_core::types::parse_type(&deep).unwrap_err().message().contains("brackets"));
    }
}

#[test]
fn a_batch_with_compressed_buffers_is_refused() {
    let heading = b"{\"Batch\":0}\n";
    let [before, stream] = around(&REPLIES, heading);
    let batch = StreamReader::try_new(&stream[..], None).unwrap().next().unwrap().unwrap();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD)).unwrap();
    let mut writer =
        StreamWriter::try_new_with_options([&before[..], heading].concat(), &batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    refuses(&REPLIES, writer.into_inner().unwrap(), "compressed");
}

#[test]
fn a_size_is_at_least_a_byte() {
    assert_eq!(
        [".6", "0.0001k", "0.5k"].map(|text| text.parse().ok()),
        [None, None, Some(hashdiff_core::ByteSize(512))]
    );
}
