//! JSON Lines.

use super::cell::{Member, Objects, Profile, members, unquote};
use super::text::{BadRow, Batch, Chunk, Chunks, Collector, Lines, Origin, after_lines, check_names};
use crate::names::same_name;
use crate::{Error, ErrorKind, Result};

/// Reads one file into `collector`.
pub(super) fn read(mut chunks: Chunks, origin: &Origin, collector: &Collector) -> Result<()> {
    let start = chunks.peek(collector.options.skip_rows)?;
    let skipped = after_lines(start.as_bytes(), collector.options.skip_rows);
    if start[skipped..].trim_start().starts_with('[') {
        let message = format!("{} is a JSON array, not an object on each line", origin.name);
        return Err(Error::new(ErrorKind::BadInput, message).with_hint("convert it with jq -c '.[]'"));
    }
    chunks.skip(skipped);
    collector.read(origin, chunks, None, None, |chunk| batch(chunk, collector))
}

fn batch(chunk: &mut Chunk, collector: &Collector) -> Result<Batch> {
    let (mut objects, mut lines, mut found, mut rest) = (Objects::rows(), Lines::default(), Vec::new(), chunk.text);
    let mut cells = Vec::new();
    while !rest.is_empty() {
        let text;
        (text, rest) = rest.split_at(after_lines(rest.as_bytes(), 1));
        let text = text.trim_ascii();
        let is_flat = objects.push_flat(text, &mut cells, &collector.options.null);
        match if is_flat { Ok(()) } else { members(text, &mut found) } {
            Ok(()) if is_flat => lines.push(chunk.line),
            Ok(()) => {
                objects.push(&found, &collector.options.null)?;
                lines.push(chunk.line);
            }
            Err(_) if text.is_empty() => {}
            Err(error) => chunk.set_aside(bad_row(text, chunk.line, &error, &found, collector.key))?,
        }
        chunk.line += 1;
    }
    let mut batch = Batch { lines, ..Batch::default() };
    // What fails from here on concerns the chunk as a whole.
    let line_count = std::mem::take(&mut chunk.line);
    for (name, values) in objects.finish() {
        let finished = Profile::of_json(values, chunk.place, 0, collector.options);
        let (cells, profile) = finished.map_err(|error| error.context(format!("from here on, in column {name}")))?;
        batch.names.push(name);
        batch.columns.push(cells);
        batch.profiles.push(profile);
    }
    check_names(&batch.names)?;
    chunk.line = line_count;
    Ok(batch)
}

fn bad_row(text: &str, line: u64, error: &serde_json::Error, found: &[Member], key: &[String]) -> BadRow {
    let cause = error.to_string();
    let cause = cause.split(" at line ").next().unwrap_or_default();
    let reason = format!("it is not a JSON object ({cause} at byte {})", error.column());
    // The last value may have been cut short, and a second object may hide another key.
    let is_followed = |value: &str| {
        let end = value.as_ptr().addr() + value.len() - text.as_ptr().addr();
        text[end..].trim_start().starts_with(',')
    };
    let cell = |part: &String| {
        let is_part = |name| unquote(name).is_ok_and(|name| same_name(&name, part));
        let (name, value) = found.iter().find(|(name, _)| is_part(name))?;
        let is_sure = is_followed(value.get()) && value.get() != "null" && text.matches(name.get()).count() == 1;
        Some(unquote(value).ok().filter(|_| is_sure)?.into_owned())
    };
    BadRow {
        line,
        error: Error::new(ErrorKind::BadInput, reason).with_hint("each line must hold one whole object"),
        text: text.to_owned(),
        key: key.iter().map(cell).collect(),
    }
}
