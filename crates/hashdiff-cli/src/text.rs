//! Users' text, made fit to show.

use std::borrow::Cow;

/// What a long value keeps before the place at which it changed.
const LEAD_CHARACTERS: usize = 8;

/// Whether a character could move a terminal's cursor, change its state or reorder what it shows.
fn drives(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, is_escaped: impl Fn(char) -> bool, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return text.into();
    }
    text.chars().map(|c| if is_escaped(c) { escape(c) } else { c.to_string() }).collect()
}

/// Text that cannot drive a terminal. Line feeds stay.
pub(crate) fn harmless(text: &str) -> Cow<'_, str> {
    escaped(text, |c| drives(c) && c != '\n', |c| c.escape_default().to_string())
}

/// Like [`harmless`], but tabs stay too.
pub(crate) fn harmless_delimited(text: &str) -> Cow<'_, str> {
    escaped(text, |c| drives(c) && !"\n\t".contains(c), |c| c.escape_default().to_string())
}

/// JSON with the same meaning that cannot drive a terminal. Its writers escape only what is below a space.
pub(crate) fn harmless_json(json: &str) -> Cow<'_, str> {
    escaped(json, |c| drives(c) && c > ' ', |c| format!("\\u{:04x}", u32::from(c)))
}

/// Text as one short line, in which what would be invisible is spelled out.
pub(crate) fn line(text: &str, most_characters: usize) -> String {
    let end = text.char_indices().nth(most_characters).map(|(end, _)| end);
    let is_hidden = |c: char| drives(c) || (c.is_whitespace() && c != ' ') || "\u{200b}\u{feff}".contains(c);
    let shown = escaped(&text[..end.unwrap_or(text.len())], is_hidden, |c| c.escape_default().to_string());
    if end.is_some() { format!("{shown}…") } else { shown.into_owned() }
}

/// A cell that is not NULL. Quotes show what would otherwise look like no change at all.
pub(crate) fn value(text: &str, most_characters: usize) -> String {
    let is_deceptive = text.is_empty() || text.trim_matches(' ') != text || text == "NULL";
    if is_deceptive { format!("\"{}\"", line(text, most_characters)) } else { line(text, most_characters) }
}

/// A cell before and after. Long values start near their first difference, or both would look the same.
pub(crate) fn change(cells: [Option<&str>; 2], most_characters: usize) -> [Option<String>; 2] {
    let [before, after] = cells.map(Option::unwrap_or_default);
    let shared = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
    let is_cut = [before, after].iter().any(|text| text.chars().nth(most_characters).is_some());
    cells.map(|cell| match is_cut && shared + LEAD_CHARACTERS > most_characters {
        true => {
            let rest = cell?.chars().skip(shared.saturating_sub(LEAD_CHARACTERS));
            Some(value(&std::iter::once('…').chain(rest).collect::<String>(), most_characters))
        }
        false => Some(value(cell?, most_characters)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delimited_text_keeps_only_its_own_controls() {
        assert_eq!(harmless_delimited("a\tb\r\u{1b}[2J\n"), "a\tb\\r\\u{1b}[2J\n");
    }

    #[test]
    fn values_that_differ_look_different() {
        let shown = |before: &str, after: &str| change([Some(before), Some(after)], 16).map(Option::unwrap_or_default);
        assert_eq!(shown("a b", "a\u{a0}b"), ["a b", r"a\u{a0}b"]);
        assert_eq!(shown("a", "a "), ["a", "\"a \""]);
        let long = "é".repeat(40);
        assert_eq!(shown(&format!("{long}1"), &format!("{long}2")), ["…éééééééé1", "…éééééééé2"]);
        assert_eq!(change([None, Some("NULL")], 16), [None, Some("\"NULL\"".to_owned())]);
    }
}
