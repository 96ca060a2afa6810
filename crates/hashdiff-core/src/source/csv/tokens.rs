//! Rows and cells of delimited text.
//!
//! A quote opens a cell only at its start, and is an ordinary character elsewhere. Within a quoted cell, two quotes
//! stand for one. A row ends at LF, CRLF or CR.

use std::borrow::Cow;

use crate::source::text::{Dialect, QUOTE, count_lines};

const BLOCK: usize = 64;

/// Where a cell's text is, without the quotes around it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn raw(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }

    pub fn is_quoted(self, text: &[u8]) -> bool {
        text[..self.start as usize].last() == Some(&QUOTE)
    }

    pub fn is_blank(self, text: &[u8]) -> bool {
        self.raw(text).iter().all(|byte| matches!(byte, b' ' | b'\t'))
    }

    /// The cell's text, with its doubled quotes made single.
    pub fn unescaped(self, text: &[u8]) -> Cow<'_, [u8]> {
        let raw = self.raw(text);
        if !self.is_quoted(text) || !raw.contains(&QUOTE) {
            return raw.into();
        }
        let mut is_first = false;
        let kept = raw.iter().filter(|&&byte| {
            is_first ^= byte == QUOTE;
            byte != QUOTE || is_first
        });
        kept.copied().collect()
    }
}

/// What is wrong with a row's quotes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    Unclosed,
    TextAfterQuote,
}

/// The positions of delimiters, quotes and line breaks, found a block at a time.
#[derive(Clone, Copy)]
struct Marks {
    /// The end of the block that `bits` describes.
    end: usize,
    bits: u64,
}

impl Marks {
    /// The next mark's position and byte. The text ends with a line break, as far as this tells.
    #[inline(always)]
    fn next(&mut self, text: &[u8], delimiter: u8) -> (usize, u8) {
        while self.bits == 0 {
            let rest = text.get(self.end..).unwrap_or_default();
            self.bits = match rest.first_chunk() {
                Some(block) => marks_in(block, delimiter),
                None if rest.is_empty() => return (text.len(), b'\n'),
                None => marks_in_tail(rest, delimiter),
            };
            self.end += BLOCK;
        }
        let position = self.end - BLOCK + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        (position, text[position])
    }
}

/// A bit for each mark. Written so that the comparisons become vector instructions on any processor.
#[inline(always)]
fn marks_in(block: &[u8; BLOCK], delimiter: u8) -> u64 {
    /// Moves the low bit of each byte of a word into its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte == delimiter) | (byte == QUOTE) | (byte == b'\n') | (byte == b'\r'));
    }
    let words = flags.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56);
    words.enumerate().fold(0, |bits, (word, byte)| bits | byte << (8 * word))
}

#[cold]
fn marks_in_tail(tail: &[u8], delimiter: u8) -> u64 {
    // Not ASCII, so never a mark.
    let mut block = [0xff; BLOCK];
    block[..tail.len()].copy_from_slice(tail);
    marks_in(&block, delimiter)
}

/// Reads rows from text that starts with one.
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    dialect: Dialect,
    marks: Marks,
    flaw: Option<Flaw>,
    /// Where the next row starts.
    pub position: usize,
    /// The lines before the next row.
    pub line: u64,
    /// Whether a cell has had a doubled quote since this was cleared.
    pub has_escapes: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect) -> Self {
        Self { text, dialect, marks: Marks { end: 0, bits: 0 }, flaw: None, position: 0, line: 0, has_escapes: false }
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.text.len()
    }

    /// Appends the cells of the next row.
    #[inline(always)]
    pub fn row(&mut self, cells: &mut Vec<Span>) -> Option<Flaw> {
        let (text, delimiter, first) = (self.text, self.dialect.delimiter, cells.len());
        let (mut marks, mut start) = (self.marks, self.position);
        let ending = loop {
            let (mut end, mut byte) = marks.next(text, delimiter);
            let mut cell = Span::new(start, end);
            if byte == QUOTE {
                self.marks = marks;
                (cell, end, byte) = self.cell_with_quote(start, end);
                marks = self.marks;
            }
            cells.push(cell);
            start = end + 1;
            if byte != delimiter {
                break byte;
            }
        };
        if ending == b'\r' && text.get(start) == Some(&b'\n') {
            start = marks.next(text, delimiter).0 + 1;
        }
        if self.dialect.spaced {
            for cell in cells[first + 1..].iter_mut().filter(|cell| !cell.is_quoted(text)) {
                cell.start += u32::from(cell.raw(text).starts_with(b" "));
            }
        }
        (self.marks, self.position) = (marks, start.min(text.len()));
        self.line += 1;
        self.flaw.take()
    }

    /// The cell from `start` whose first quote is at `quote`, with the position and byte of the mark that ends it.
    fn cell_with_quote(&mut self, start: usize, quote: usize) -> (Span, usize, u8) {
        let (text, Dialect { delimiter, spaced }) = (self.text, self.dialect);
        let opens = quote == start || spaced && text[start.saturating_sub(1)..quote] == [delimiter, b' '];
        let (mut close, mut holds_marks) = (quote, false);
        if opens {
            loop {
                let byte;
                (close, byte) = self.marks.next(text, delimiter);
                if close == text.len() {
                    self.flaw = Some(Flaw::Unclosed);
                    break;
                } else if byte != QUOTE {
                    holds_marks = true;
                } else if text.get(close + 1) == Some(&QUOTE) {
                    self.marks.next(text, delimiter);
                    self.has_escapes = true;
                } else {
                    break;
                }
            }
        }
        let (end, byte) = loop {
            match self.marks.next(text, delimiter) {
                (_, QUOTE) => {}
                mark => break mark,
            }
        };
        if holds_marks {
            self.line += count_lines(&text[quote..close]);
        }
        let is_quoted = opens && text[end.min(close + 1)..end].iter().all(|&byte| byte == b' ');
        // Writers of tabs often quote nothing, so there `"Ace" Hart` is simply text.
        if opens && !is_quoted && (holds_marks || delimiter != b'\t') {
            self.flaw.get_or_insert(Flaw::TextAfterQuote);
        }
        (if is_quoted { Span::new(quote + 1, close) } else { Span::new(start, end) }, end, byte)
    }
}
