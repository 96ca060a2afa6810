//! The common line of JSON Lines: an object with known names, and nothing nested or escaped. Taking it apart here is
//! three times as fast as through the general parser, which gets every other line.

use super::json::Kind;
use super::number::leading_digits;

/// A member's place among the known names, and its value unless that is null.
pub(in crate::source) type Cell<'a> = (usize, Option<(Kind, &'a str)>);

/// Finds the members of `object`, if it has some of `labels` in their order. Each label is a name as JSON spells it.
pub(super) fn cells<'a>(object: &'a str, labels: &[String], found: &mut Vec<Cell<'a>>) -> Option<()> {
    if object.bytes().fold(false, |any, byte| any | (byte == b'\\') | (byte < b' ')) {
        return None;
    }
    found.clear();
    let (mut rest, mut labels) = (object.strip_prefix('{')?, labels.iter().enumerate());
    loop {
        let (column, after) = labels.find_map(|(column, label)| Some((column, rest.strip_prefix(label.as_str())?)))?;
        let (cell, after) = value(past(after, ':')?)?;
        found.push((column, cell));
        match past(after, ',') {
            Some(next) => rest = next,
            None => return (after == "}").then_some(()),
        }
    }
}

#[inline(always)]
fn past(text: &str, mark: char) -> Option<&str> {
    text.strip_prefix(mark).map(|rest| rest.strip_prefix(' ').unwrap_or(rest))
}

/// The value that `text` starts with, and the rest.
#[inline(always)]
fn value(text: &str) -> Option<(Option<(Kind, &str)>, &str)> {
    let (kind, length) = match text.as_bytes() {
        [b'"', rest @ ..] => {
            let length = memchr::memchr(b'"', rest)?;
            return Some((Some((Kind::String, &text[1..=length])), &text[length + 2..]));
        }
        [b'n', b'u', b'l', b'l', ..] => return Some((None, &text[4..])),
        [b't', b'r', b'u', b'e', ..] => (Kind::Boolean, 4),
        [b'f', b'a', b'l', b's', b'e', ..] => (Kind::Boolean, 5),
        bytes => {
            let start = usize::from(bytes.first() == Some(&b'-'));
            let digits = |from: usize| Some(from + leading_digits(&bytes[from..], 0).0).filter(|&end| end > from);
            let whole = digits(start).filter(|&end| end == start + 1 || bytes[start] != b'0')?;
            (Kind::Number, if bytes.get(whole) == Some(&b'.') { digits(whole + 1)? } else { whole })
        }
    };
    Some((Some((kind, &text[..length])), &text[length..]))
}

#[cfg(test)]
mod tests {
    use super::super::json::{members, unquote};

    #[test]
    fn whatever_it_takes_the_general_parser_reads_alike() {
        let labels = ["\"a\"", "\"ab\"", "\"é\""].map(String::from);
        let line = r#"{"a": -10.50,"ab":"x, é","é":true}"#;
        let swaps = ["", " ", "0", "-", ".", "e", ",", ":", "\"", "\\", "\t", "{", "}", "null", "false"];
        let mut taken = 0;
        for (start, end) in (0..=line.len()).flat_map(|start| (start..=line.len()).map(move |end| (start, end))) {
            let Some((before, after)) = line.get(..start).zip(line.get(end..)) else { continue };
            for text in swaps.map(|swap| format!("{before}{swap}{after}")) {
                let (mut cells, mut general) = (Vec::new(), Vec::new());
                if super::cells(&text, &labels, &mut cells).is_some() {
                    members(&text, &mut general).expect(&text);
                    let ours = cells.iter().map(|(at, cell)| (&*labels[*at], cell.map_or("null", |it| it.1).into()));
                    assert!(
                        ours.eq(general.iter().map(|(name, value)| (name.get(), unquote(value).unwrap()))),
                        "{text}"
                    );
                    taken += 1;
                }
            }
        }
        assert!(taken > 100);
    }
}
