//! The index of live rows. It is a cache: one that is missing, damaged or out of date is worked out again.
//!
//! ```text
//! XXH3-64 of the rest (8 bytes) | zstd( JSON header | newline | a bit for each stored row )
//! ```

use std::io::Read;

use arrow::buffer::{BooleanBuffer, Buffer};
use hashdiff_core::Result;
use hashdiff_core::diff::KnownPart;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::{History, Liveness};
use crate::table::PRIVATE;

const COMPRESSION_LEVEL: i32 = 1;
/// Room for over a hundred thousand known parts.
const MAX_HEADER_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    /// A hash of the data files' paths, in the order that numbers their rows.
    files: u64,
    known_parts: Vec<KnownPart>,
}

fn hash_files(history: &History) -> u64 {
    let mut hash = Xxh3Default::new();
    history.table.data.files().iter().for_each(|file| hash.update(file.path.as_bytes()));
    hash.digest()
}

pub(super) fn read(history: &History) -> Option<Liveness> {
    let bytes = history.location().child(history.table.state.index.as_ref()?).read().ok()?;
    let (hash, compressed) = bytes.split_first_chunk()?;
    let (rows, mut body) = (history.table.data.spans().total_rows() as usize, Vec::new());
    let decoder = (u64::from_le_bytes(*hash) == xxh3_64(compressed)).then(|| zstd::Decoder::new(compressed))?.ok()?;
    decoder.take((MAX_HEADER_BYTES + rows / 8) as u64).read_to_end(&mut body).ok()?;
    let (header, bits) = body.split_at(body.iter().position(|&byte| byte == b'\n')? + 1);
    let header: Header = serde_json::from_slice(header).ok()?;
    (header.files == hash_files(history) && bits.len() == rows.div_ceil(8))
        .then(|| Liveness { rows: BooleanBuffer::new(Buffer::from(bits), 0, rows), known_parts: header.known_parts })
}

/// Starts writing the index, and gives its path.
pub(super) fn write(history: &History) -> Result<String> {
    let Liveness { rows, known_parts } = history.liveness()?;
    let mut body = serde_json::to_vec(&Header { files: hash_files(history), known_parts: known_parts.clone() })?;
    body.push(b'\n');
    body.extend_from_slice(&rows.sliced()[..rows.len().div_ceil(8)]);
    let compressed = zstd::bulk::compress(&body, COMPRESSION_LEVEL)?;
    let folder = history.table.folder();
    let path = folder.new_path(&format!("{PRIVATE}/index-"), "bin");
    folder.write_in_background(&path, [&xxh3_64(&compressed).to_le_bytes()[..], &compressed].concat());
    Ok(path)
}
