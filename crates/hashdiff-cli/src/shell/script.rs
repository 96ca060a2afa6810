//! Cuts lines of input into statements and backslash commands.

use hashdiff::datafusion::sql::sqlparser::dialect::GenericDialect;
use hashdiff::datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

/// A statement without its semicolon, or a command with its backslash.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) text: String,
    /// The line on which it starts, from 1.
    pub(super) line: usize,
}

#[derive(Default)]
pub(super) struct Script {
    /// The input since the last entry.
    pending: String,
    lines: usize,
}

impl Script {
    /// Whether `text` ends with a whole statement or command, or holds none.
    pub(super) fn is_complete(text: &str) -> bool {
        let mut script = Self::default();
        text.lines().for_each(|line| drop(script.push(line)));
        script.finish().is_none()
    }

    /// Takes the next line, and gives the entries that it completes.
    pub(super) fn push(&mut self, line: &str) -> Vec<Entry> {
        let line = if self.lines == 0 { line.trim_start_matches('\u{feff}') } else { line };
        self.lines += 1;
        if line.trim_start().starts_with('\\') && start_of_statement(&self.pending).is_none() {
            self.pending.clear();
            return vec![Entry { text: line.trim().to_owned(), line: self.lines }];
        }
        self.pending.extend([line, "\n"]);
        if !line.contains(';') {
            return Vec::new();
        }
        // SQL's own tokenizer knows which semicolons are inside quotes or comments.
        let semicolons = tokens(&self.pending).0.into_iter().filter(|token| token.token == Token::SemiColon);
        let (mut entries, mut start) = (Vec::new(), 0);
        for end in offsets(&self.pending, semicolons.map(|token| token.span.start)) {
            entries.extend(self.entry(start..end));
            start = end + 1;
        }
        self.pending.drain(..start);
        entries
    }

    /// The last statement, if it had no semicolon.
    pub(super) fn finish(self) -> Option<Entry> {
        self.entry(0..self.pending.len())
    }

    fn entry(&self, span: std::ops::Range<usize>) -> Option<Entry> {
        let start = span.start + start_of_statement(&self.pending[span.clone()])?;
        let line = self.lines + 1 - self.pending[start..].matches('\n').count();
        Some(Entry { text: self.pending[start..span.end].trim_end().to_owned(), line })
    }
}

/// The tokens of `text` up to the first that is malformed or unfinished, and whether there is such a one.
fn tokens(text: &str) -> (Vec<TokenWithSpan>, bool) {
    let mut tokens = Vec::new();
    let broken = Tokenizer::new(&GenericDialect, text).tokenize_with_location_into_buf(&mut tokens).is_err();
    (tokens, broken)
}

/// The offset of the first thing that is neither space nor comment.
fn start_of_statement(text: &str) -> Option<usize> {
    let (tokens, broken) = tokens(text);
    match tokens.iter().find(|token| !matches!(token.token, Token::Whitespace(_))) {
        Some(first) => offsets(text, [first.span.start]).pop(),
        None => broken.then_some(0),
    }
}

/// The byte offsets of ascending `locations`.
fn offsets(text: &str, locations: impl IntoIterator<Item = Location>) -> Vec<usize> {
    let mut places = text.char_indices().scan(Location::new(1, 1), |next, (offset, character)| {
        let here = *next;
        *next =
            if character == '\n' { Location::new(here.line + 1, 1) } else { Location::new(here.line, here.column + 1) };
        Some((here, offset))
    });
    locations.into_iter().filter_map(|wanted| Some(places.find(|(place, _)| *place == wanted)?.1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let text = "-- a; b\nSELECT 'é;\n\\q' /* ; */; SELECT \"a;\";;\n-- c\n  \\d t\nSELECT $$;$$";
        let mut script = Script::default();
        let mut entries: Vec<_> = text.lines().flat_map(|line| script.push(line)).collect();
        entries.extend(script.finish());
        let entries: Vec<_> = entries.iter().map(|entry| (entry.line, entry.text.as_str())).collect();
        let expected = [(2, "SELECT 'é;\n\\q' /* ; */"), (3, "SELECT \"a;\""), (5, "\\d t"), (6, "SELECT $$;$$")];
        assert_eq!(entries, expected);
    }

    #[test]
    fn an_open_statement_quote_or_comment_needs_another_line() {
        assert!(["", "SELECT 1; -- done", "\\q"].into_iter().all(Script::is_complete));
        assert!(!["SELECT 1", "SELECT ';", "/* ;", "SELECT 1; SELECT"].into_iter().any(Script::is_complete));
    }
}
