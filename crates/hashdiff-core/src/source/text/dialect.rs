//! How cells are separated and quoted, as far as finding the ends of rows needs to know.

pub(in crate::source) const QUOTE: u8 = b'"';

/// How cells are separated.
#[derive(Clone, Copy, Debug)]
pub(in crate::source) struct Dialect {
    pub delimiter: u8,
    /// A space after the delimiter belongs to it.
    pub spaced: bool,
}

impl Dialect {
    /// Where the quoted cell starts that is still open at the end of `text`, which starts with a row.
    ///
    /// This looks backwards, and seldom far. An even run of quotes changes nothing. An odd run that cannot open a cell
    /// leaves none open, whatever came before. Each other odd run opens or closes one.
    pub fn open_quote(self, text: &[u8]) -> Option<usize> {
        let (mut end, mut last, mut is_open) = (text.len(), None, false);
        while let Some(quote) = memchr::memrchr(QUOTE, &text[..end]) {
            end = text[..quote].iter().rposition(|&byte| byte != QUOTE).map_or(0, |before| before + 1);
            if (quote - end) % 2 == 1 {
                continue;
            }
            let can_open = match text[..end] {
                [] | [.., b'\n' | b'\r'] => true,
                [.., delimiter, b' '] if self.spaced && delimiter == self.delimiter => true,
                [.., delimiter] => delimiter == self.delimiter,
            };
            if !can_open {
                break;
            }
            is_open = !is_open;
            last.get_or_insert(end);
        }
        last.filter(|_| is_open)
    }
}
