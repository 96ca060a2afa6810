//! Lines of text, which end at LF, CRLF or CR, and the rows that start on them.

/// The line of each row of a batch, counted from the batch's first.
#[derive(Default)]
pub(in crate::source) struct Lines {
    pub(super) rows: usize,
    /// The rows from which lines run further ahead of rows, and by how much.
    leads: Vec<(usize, u64)>,
}

impl Lines {
    /// Rows that take a line each.
    pub fn consecutive(rows: usize) -> Self {
        Self { rows, leads: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, line: u64) {
        let lead = line - self.rows as u64;
        if lead != self.leads.last().map_or(0, |(_, lead)| *lead) {
            self.leads.push((self.rows, lead));
        }
        self.rows += 1;
    }

    pub fn of(&self, row: usize) -> u64 {
        let before = &self.leads[..self.leads.partition_point(|(from, _)| *from <= row)];
        row as u64 + before.last().map_or(0, |(_, lead)| *lead)
    }
}

/// The number of line breaks in `text`.
pub(in crate::source) fn count_lines(text: &[u8]) -> u64 {
    breaks(text).count() as u64
}

/// The position after the first `lines` lines of `text`, or its end.
pub(in crate::source) fn after_lines(text: &[u8], lines: usize) -> usize {
    lines.checked_sub(1).map_or(0, |last| breaks(text).nth(last).map_or(text.len(), |at| at + 1))
}

/// The position of the last byte of each line break.
#[inline]
fn breaks(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"))
}
