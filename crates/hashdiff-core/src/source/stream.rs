//! Bytes on their way to becoming UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::{Resources, Result, Unit};

/// Each read may be a request to an object store.
const READ_BYTES: usize = 4 << 20;

/// Bytes that can be read once.
pub(super) type Stream = Box<dyn Read + Send>;

/// Reports the bytes that have been read of all of a source's streams.
#[derive(Clone)]
pub(super) struct Meter {
    stage: String,
    done: Arc<AtomicU64>,
    total: u64,
    resources: Resources,
}

impl Meter {
    pub(super) fn new(source: &str, total: u64, resources: &Resources) -> Self {
        Self { stage: format!("reading {source}"), done: Arc::default(), total, resources: resources.clone() }
    }

    pub(super) fn on(&self, input: impl Read + Send + 'static) -> Stream {
        Box::new(Metered(input, self.clone()))
    }
}

struct Metered<R>(R, Meter);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (length, Meter { stage, done, total, resources }) = (self.0.read(buffer)?, &self.1);
        resources.report_in(Unit::Bytes, stage, done.fetch_add(length as u64, Relaxed) + length as u64, *total);
        Ok(length)
    }
}

/// The first bytes of a stream, and the whole stream again.
pub(super) fn peek(mut input: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    input.by_ref().take(8).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// A stream's text, as UTF-8 that is yet to be checked. If that is simply the stream's own bytes, also the position
/// from which it is.
pub(super) fn text(input: Stream, encoding: &'static Encoding) -> Result<(Stream, Option<u64>)> {
    let (input, was_packed) = decompress(input)?;
    let (text, start) = decode(input, encoding)?;
    Ok((text, start.filter(|_| !was_packed)))
}

/// Undoes gzip or zstd, which announce themselves, and says whether there was either.
pub(super) fn decompress(input: Stream) -> Result<(Stream, bool)> {
    let (start, input) = peek(input)?;
    let buffered = |input| BufReader::with_capacity(READ_BYTES, input);
    let unpacked: Stream = match start[..] {
        [0x1f, 0x8b, ..] => Box::new(Unpacked(flate2::bufread::MultiGzDecoder::new(buffered(input)))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Unpacked(zstd::Decoder::with_buffer(buffered(input))?))
        }
        _ => return Ok((input, false)),
    };
    Ok((unpacked, true))
}

/// Reports a decompressor's own errors as damage, which running again will not mend.
struct Unpacked<R>(R);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match crate::Error::within(&error) {
            Some(_) => error,
            None => io::Error::new(io::ErrorKind::InvalidData, format!("it is damaged or cut off ({error})")),
        })
    }
}

/// Text in the encoding that its byte-order mark names, or else in `encoding`.
fn decode(input: Stream, encoding: &'static Encoding) -> Result<(Stream, Option<u64>)> {
    let (start, mut input) = peek(input)?;
    let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((encoding, 0));
    input.read_exact(&mut [0; 3][..mark])?;
    if encoding == UTF_8 {
        return Ok((input, Some(mark as u64)));
    }
    let decoded = Decoded {
        input: BufReader::with_capacity(READ_BYTES, input),
        decoder: Some(encoding.new_decoder_without_bom_handling()),
        output: Cursor::default(),
    };
    Ok((Box::new(decoded), None))
}

struct Decoded {
    input: BufReader<Stream>,
    /// Gone once the input has ended.
    decoder: Option<Decoder>,
    output: Cursor<Vec<u8>>,
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let (input, mut output) = (self.input.fill_buf()?, vec![0; 64 << 10]);
            let last = input.is_empty();
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(input, &mut output, last);
            self.input.consume(read);
            output.truncate(written);
            if let DecoderResult::Malformed(..) = result {
                // No UTF-8 holds this byte, so the check that knows line numbers refuses it.
                output.push(0xff);
            }
            self.output = Cursor::new(output);
            self.decoder.take_if(|_| last);
        }
        self.output.read(buffer)
    }
}
