//! A data file's key index. An input is its rows and its offset, in 16 bits each, and then the start of the file.

use hashdiff_core::Result;
use hashdiff_core::parquet::{KeyIndex, TAG_BITS};
use hashdiff_core::storage::{File, Location};

use super::sample;

/// Room for an index that is too large to be read whole.
const FILE_BYTES: usize = 128 << 10;

pub fn seeds() -> Vec<Vec<u8>> {
    let of = |rows: u32| {
        let tags: Vec<u32> = (0..rows).map(|row| row * ((1 << TAG_BITS) / rows)).collect();
        [&rows.to_le_bytes()[..], &KeyIndex::build(&tags)].concat()
    };
    vec![of(20), of(15_000)]
}

pub fn search(input: &[u8]) -> Result<()> {
    let mut bytes = input.to_vec();
    bytes.resize(FILE_BYTES, 0);
    let [rows, offset] = [0, 2].map(|at| u16::from_le_bytes([bytes[at], bytes[at + 1]]).into());
    let location = Location::parse("memory:///part", &sample::resources())?;
    location.write(bytes.split_off(4))?;
    let file = File::immutable(location, FILE_BYTES as u64 - 4);
    let tags = [0, 1, 1 << 17, 1 << 20, 1 << (TAG_BITS - 1), (1 << TAG_BITS) - 1];
    KeyIndex { file: &file, offset, rows }.find(&tags).map(|found| assert_eq!(found.len() as u64, rows))
}
