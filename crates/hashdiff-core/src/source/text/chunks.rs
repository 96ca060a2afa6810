//! Cutting a stream into chunks of whole rows, which threads split into cells.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{BadRow, Dialect, Origin, after_lines, count_lines, too_many};
use crate::source::ReadOptions;
use crate::source::limits::MAX_ROW_BYTES;
use crate::source::stream::Stream;
use crate::storage::File;
use crate::{Error, ErrorKind, Resources, Result};

/// Each chunk becomes a part, which should have tens of thousands of rows.
const CHUNK_BYTES: usize = 4 << 20;
/// Small files are read without a whole chunk's buffer.
const FIRST_READ_BYTES: usize = 64 << 10;
/// Keeps positions within 31 bits, whatever a footer holds back.
const MAX_CHUNK_BYTES: usize = 8 * MAX_ROW_BYTES;

/// An error, after this many lines of a chunk.
type Failure = (u64, Error);

/// Whole rows of valid text.
pub(in crate::source) struct Chunk<'a> {
    pub text: &'a str,
    /// Orders it among the chunks of all files.
    pub place: usize,
    pub is_first: bool,
    pub is_last: bool,
    /// The file whose bytes these are, and their position, if it is worth reading again.
    pub in_file: Option<(File, u64)>,
    /// The lines that its reader has passed, which is where an error is reported.
    pub line: u64,
    bad_rows: Vec<BadRow>,
    max_bad_rows: usize,
}

impl Chunk<'_> {
    /// Notes a bad row, or fails if that is one too many.
    pub fn set_aside(&mut self, row: BadRow) -> Result<()> {
        if self.bad_rows.len() == self.max_bad_rows {
            self.line = row.line;
            return Err(too_many(row.error, self.max_bad_rows));
        }
        self.bad_rows.push(row);
        Ok(())
    }
}

/// What came of a chunk.
pub(super) struct Outcome<T> {
    /// The number of its first line in the file.
    pub first_line: u64,
    pub result: T,
    pub bad_rows: Vec<BadRow>,
}

/// The text of a file that has not been handed out yet.
pub(in crate::source) struct Chunks<'a> {
    origin: &'a Origin,
    input: Stream,
    has_ended: bool,
    /// Read, but not handed out.
    held: Vec<u8>,
    /// As for the next [`Chunk`].
    in_file: Option<(File, u64)>,
    skipped_lines: u64,
    handed_out: usize,
    is_done: bool,
}

impl<'a> Chunks<'a> {
    pub fn new(origin: &'a Origin, input: Stream, in_file: Option<(File, u64)>) -> Self {
        Self {
            origin,
            input,
            has_ended: false,
            held: Vec::new(),
            in_file,
            skipped_lines: 0,
            handed_out: 0,
            is_done: false,
        }
    }

    /// The first lines of the file: two more than are to be `skipped`, at the least.
    pub fn peek(&mut self, skipped: usize) -> Result<&str> {
        let (origin, mut buffer, mut length, mut end) = (self.origin, Vec::new(), 0, 0);
        let located = |(line, error): Failure| origin.at_line(line + 1, error);
        while !self.has_ended && after_lines(&buffer[..end], skipped.saturating_add(2)) == end {
            check_length(&buffer[..length], end).map_err(located)?;
            length = self.fill(&mut buffer, length).map_err(|error| error.context(&origin.name))?;
            end = if self.has_ended { length } else { row_start(&buffer[..length], None) };
        }
        buffer.truncate(length);
        self.held = buffer;
        validate(&self.held[..end]).map_err(located)
    }

    /// Drops the first `bytes` of what [`Self::peek`] gave.
    pub fn skip(&mut self, bytes: usize) {
        self.skipped_lines = count_lines(&self.held[..bytes]);
        self.held.drain(..bytes);
        self.pass(bytes);
    }

    fn pass(&mut self, bytes: usize) {
        self.in_file.iter_mut().for_each(|(_, position)| *position += bytes as u64);
    }

    /// Runs `work` on every chunk, of which there is at least one. `dialect` tells how line breaks may be quoted.
    pub(super) fn each<T: Send>(
        self,
        dialect: Option<Dialect>,
        options: &ReadOptions,
        resources: &Resources,
        work: impl Fn(&mut Chunk) -> Result<T> + Sync,
    ) -> Result<Vec<Outcome<T>>> {
        let (origin, mut first_line) = (self.origin, self.skipped_lines + 1);
        let workers = if self.has_ended { 1 } else { resources.threads() };
        let (chunks, has_failed) = (Mutex::new(self), AtomicBool::new(false));
        let worker = |_| {
            let (mut buffer, mut done) = (Vec::new(), Vec::new());
            while !has_failed.load(Relaxed) {
                resources.check_cancelled()?;
                let mut chunks = chunks.lock();
                if chunks.is_done {
                    break;
                }
                let (index, length) = (chunks.handed_out, chunks.next(&mut buffer, dialect, options.skip_footer));
                chunks.handed_out += 1;
                chunks.is_done = chunks.has_ended || length.is_err();
                let (is_last, in_file) = (chunks.is_done, chunks.in_file.clone());
                chunks.pass(*length.as_ref().unwrap_or(&0));
                drop(chunks);
                let result = length.and_then(|length| {
                    let mut chunk = Chunk {
                        text: validate(&buffer[..length])?,
                        place: origin.place(index),
                        is_first: index == 0,
                        is_last,
                        in_file,
                        line: 0,
                        bad_rows: Vec::new(),
                        max_bad_rows: options.max_rejects,
                    };
                    let result = work(&mut chunk).map_err(|error| (chunk.line, error))?;
                    Ok((chunk.line, result, chunk.bad_rows))
                });
                has_failed.fetch_or(result.is_err(), Relaxed);
                done.push((index, result));
            }
            Ok(done)
        };
        let mut done: Vec<_> = resources.run(workers, worker)?.into_iter().flatten().collect();
        done.sort_by_key(|(index, _)| *index);
        // Every chunk before a failed one was finished, so its line is known, and is the same on every run.
        let mut outcomes = Vec::with_capacity(done.len());
        for (_, result) in done {
            let (lines, result, mut bad_rows) = result.map_err(|(line, error)| match error.kind() {
                ErrorKind::BadInput | ErrorKind::Limit | ErrorKind::Schema => origin.at_line(first_line + line, error),
                _ => error,
            })?;
            bad_rows.iter_mut().for_each(|row| row.line += first_line);
            outcomes.push(Outcome { first_line, result, bad_rows });
            first_line += lines;
        }
        Ok(outcomes)
    }

    /// Puts the next chunk at the start of `buffer`, and gives its length.
    fn next(&mut self, buffer: &mut Vec<u8>, dialect: Option<Dialect>, footer: usize) -> Result<usize, Failure> {
        let mut length = self.held.len();
        buffer.resize(buffer.len().max(length), 0);
        buffer[..length].copy_from_slice(&self.held);
        loop {
            if length < CHUNK_BYTES {
                length = self.fill(buffer, length).map_err(|error| (0, error))?;
            }
            if self.has_ended {
                return Ok(before_rows(&buffer[..length], footer, dialect));
            }
            // A CR at the very end may be half of a CRLF.
            let whole = row_start(&buffer[..length - 1], dialect);
            let whole = whole + usize::from(whole > 0 && buffer[whole - 1..=whole] == *b"\r\n");
            check_length(&buffer[..length], whole)?;
            // One row more than the footer stays behind, so that the last chunk has the last row.
            let end = before_rows(&buffer[..whole], footer.saturating_add(1), dialect);
            if end > 0 {
                self.held.clear();
                self.held.extend_from_slice(&buffer[end..length]);
                return Ok(end);
            }
            length = self.fill(buffer, length).map_err(|error| (0, error))?;
        }
    }

    /// Reads on after the first `length` bytes of `buffer`, to the next multiple of a chunk. Gives the new length.
    fn fill(&mut self, buffer: &mut Vec<u8>, mut length: usize) -> Result<usize> {
        let wanted = (length + 1).next_multiple_of(CHUNK_BYTES);
        while length < wanted && !self.has_ended {
            if length == buffer.len() {
                buffer.resize(if length < FIRST_READ_BYTES { FIRST_READ_BYTES } else { wanted }, 0);
            }
            let end = wanted.min(buffer.len());
            match self.input.read(&mut buffer[length..end]) {
                Ok(0) => self.has_ended = true,
                Ok(read) => length += read,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(length)
    }
}

/// Fails if the row that starts at `unfinished` is too long already, or if too much waits before it.
fn check_length(text: &[u8], unfinished: usize) -> Result<(), Failure> {
    let (message, hint) = if text.len() - unfinished > MAX_ROW_BYTES {
        let hint = "look for a quote that is never closed, and check that the format is right";
        (format!("a row is longer than {} MiB", MAX_ROW_BYTES >> 20), hint)
    } else if text.len() > MAX_CHUNK_BYTES {
        (format!("more than {} MiB would be skipped", MAX_CHUNK_BYTES >> 20), "lower --skip-rows or --skip-footer")
    } else {
        return Ok(());
    };
    Err((count_lines(&text[..unfinished]), Error::new(ErrorKind::Limit, message).with_hint(hint)))
}

fn validate(bytes: &[u8]) -> Result<&str, Failure> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let invalid = Error::new(ErrorKind::BadInput, "the text is not valid in its encoding")
            .with_hint("name the encoding if it is not UTF-8, as in --encoding windows-1252");
        (count_lines(&bytes[..error.valid_up_to()]), invalid)
    })
}

/// Where the row starts that is unfinished at the end of `text`.
fn row_start(mut text: &[u8], dialect: Option<Dialect>) -> usize {
    while let Some(line_break) = memchr::memrchr2(b'\n', b'\r', text) {
        match dialect.and_then(|dialect| dialect.open_quote(&text[..line_break])) {
            Some(quote) => text = &text[..quote],
            None => return line_break + 1,
        }
    }
    0
}

/// The length of `text` without its last `rows` rows that are not blank.
fn before_rows(mut text: &[u8], rows: usize, dialect: Option<Dialect>) -> usize {
    let is_filled = |byte: &u8| !byte.is_ascii_whitespace() && dialect.is_none_or(|dialect| *byte != dialect.delimiter);
    for _ in 0..rows {
        let Some(last) = text.iter().rposition(is_filled) else { return 0 };
        text = &text[..row_start(&text[..last], dialect)];
    }
    text.len()
}
