//! Frames, of which a digest and all messages between processes are made.
//!
//! A frame is a 32-bit big-endian length and that many bytes of Zstandard, with its checksum. Those hold a line of
//! JSON and then any bytes.

use std::io::{Read, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::MessageHeader;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, Result, catch_panic};

/// The most that a frame of the link holds, before or after compression.
pub(crate) const MAX_FRAME: usize = 1 << 30;

pub(crate) fn malformed(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::BadInput, format!("it is damaged: {why}"))
}

/// A frame of `head` as JSON and then `body`.
pub fn frame(head: &impl Serialize, body: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(vec![0; 4], 1)?;
    encoder.include_checksum(true)?;
    for piece in [&serde_json::to_vec(head)?[..], b"\n", body] {
        encoder.write_all(piece)?;
    }
    let mut frame = encoder.finish()?;
    if frame.len().max(body.len()) > MAX_FRAME {
        return Err(Error::new(ErrorKind::Limit, "a batch of rows is larger than 1 GiB")
            .with_hint("leave the widest columns out with --exclude"));
    }
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}

/// The compressed bytes of the next frame, or `None` if the input ends before it is whole.
pub(crate) fn read(input: &mut impl Read, limit: usize) -> Result<Option<Vec<u8>>> {
    let mut up_to = |length: usize| {
        // The buffer grows with what arrives, not with what was announced.
        let mut bytes = Vec::new();
        input.take(length as u64).read_to_end(&mut bytes).map(|_| Some(bytes).filter(|bytes| bytes.len() == length))
    };
    let Some(length) = up_to(4)? else { return Ok(None) };
    match length.iter().fold(0, |length, &byte| length << 8 | usize::from(byte)) {
        length if length > limit => Err(malformed("a frame is too long")),
        length => Ok(up_to(length)?),
    }
}

pub(crate) fn unpack<T: DeserializeOwned>(compressed: &[u8], limit: usize) -> Result<(T, Vec<u8>)> {
    let mut head = Vec::new();
    zstd::Decoder::new(compressed)?.take(limit as u64 + 1).read_to_end(&mut head).map_err(malformed)?;
    let end = memchr::memchr(b'\n', &head).filter(|_| head.len() <= limit);
    let body = head.split_off(end.ok_or_else(|| malformed("a frame is too long or has no heading"))? + 1);
    Ok((serde_json::from_slice(&head).map_err(malformed)?, body))
}

/// The reverse of [`frame`].
pub fn open<T: DeserializeOwned>(frame: &[u8]) -> Result<(T, Vec<u8>)> {
    unpack(frame.get(4..).unwrap_or_default(), MAX_FRAME)
}

/// A batch as an Arrow IPC stream.
pub fn encode_batch(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// The reverse of [`encode_batch`].
pub fn decode_batch(bytes: Vec<u8>) -> Result<RecordBatch> {
    if !is_uncompressed(&bytes).unwrap_or(false) {
        return Err(malformed("a batch of rows is cut off or compressed"));
    }
    let decoded = catch_panic(|| Ok(StreamDecoder::new().decode(&mut bytes.into())?));
    decoded.map_err(malformed)?.ok_or_else(|| malformed("a batch of rows is cut off"))
}

/// Arrow would set aside whatever length a compressed buffer claims.
fn is_uncompressed(mut stream: &[u8]) -> Option<bool> {
    loop {
        let (length, rest) = stream.strip_prefix(&[0xff; 4])?.split_first_chunk()?;
        let (message, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let message = arrow::ipc::root_as_message(message).ok()?;
        match message.header_type() {
            MessageHeader::Schema => stream = rest.get(usize::try_from(message.bodyLength()).ok()?..)?,
            _ => return Some(message.header_as_record_batch()?.compression().is_none()),
        }
    }
}

/// A schema in JSON: the hexadecimal digits of its Arrow IPC flatbuffer.
pub mod exact_schema {
    use arrow::ipc::convert::{IpcSchemaEncoder, fb_to_schema};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{SchemaRef, catch_panic, malformed};

    /// For `#[serde(with)]`.
    pub fn serialize<S: Serializer>(schema: &SchemaRef, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(IpcSchemaEncoder::new().schema_to_fb(schema).finished_data()))
    }

    /// For `#[serde(with)]`.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SchemaRef, D::Error> {
        let bytes = hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        let parse = || Ok(fb_to_schema(arrow::ipc::root_as_schema(&bytes).map_err(malformed)?).into());
        catch_panic(parse).map_err(D::Error::custom)
    }
}
