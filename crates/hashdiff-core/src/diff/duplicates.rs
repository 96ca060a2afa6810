//! Names the keys that a side has more than once.

use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::{Comparison, words};
use crate::side::SideRef;
use crate::spill::Buckets;
use crate::{Error, ErrorKind, Resources, Result, plural};

const EXAMPLE_KEYS: usize = 5;
const EXAMPLE_ROWS: usize = 3;

/// Fails, with the earliest examples, if any key occurs more than once.
pub fn check_unique(side: &SideRef, comparison: &Comparison, resources: &Resources) -> Result<()> {
    let keys = Buckets::<3>::by_key(side.rows(), resources);
    side.each_part("checking the keys of", resources, |part| {
        let mut fingerprinter = comparison.fingerprinter(None);
        keys.fill(|keys| {
            side.read(part, &comparison.key, resources, |first, cells| {
                let mut identified = fingerprinter.keys_of(&cells)?.into_iter().map(words).zip(first..);
                identified.try_for_each(|([high, low], id)| keys.add_by_key([high, low, id]))
            })
        })
    })?;
    let found = resources.run(keys.count(), |bucket| {
        let records = keys.take_sorted(bucket)?;
        let mut repeated: Vec<_> = records.chunk_by(|a, b| a[..2] == b[..2]).filter(|rows| rows.len() > 1).collect();
        repeated.sort_unstable_by_key(|rows| rows[0][2]);
        let example = |rows: &&[[u64; 3]]| (rows.iter().take(EXAMPLE_ROWS).map(|row| row[2]).collect(), rows.len());
        Ok((repeated.len() as u64, repeated.iter().take(EXAMPLE_KEYS).map(example).collect::<Vec<(Vec<u64>, usize)>>()))
    })?;
    let count: u64 = found.iter().map(|(count, _)| count).sum();
    if count == 0 {
        return Ok(());
    }
    let mut examples: Vec<_> = found.into_iter().flat_map(|(_, examples)| examples).collect();
    examples.sort_unstable();
    let verb = if count == 1 { "occurs" } else { "occur" };
    let mut message = format!("{} has {} that {verb} more than once", side.name(), plural(count, "key"));
    for (rows, occurrences) in examples.iter().take(EXAMPLE_KEYS) {
        let mut places: Vec<String> = rows.iter().map(|&row| side.locate(row)).collect();
        places.extend((*occurrences > rows.len()).then(|| format!("{} more", occurrences - rows.len())));
        message += &format!("\n  {} ({})", describe_key(side, &comparison.key, rows[0])?, places.join(" and "));
    }
    Err(Error::new(ErrorKind::DuplicateKey, message).with_hint("add a column to --key"))
}

/// A row's key for a message, such as `id = 1042`.
pub fn describe_key(side: &SideRef, key: &[usize], row: u64) -> Result<String> {
    let mut cells = Vec::new();
    side.take(side.parts().part_of(row), key, &[row], |_, rows| {
        for (&column, array) in key.iter().zip(&rows.columns) {
            let field = side.schema().field(column);
            let value =
                ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL"))?.value(0).try_to_string()?;
            let is_text = field.data_type().is_string() && array.logical_null_count() == 0;
            cells.push(format!("{} = {}", field.name(), if is_text { format!("{value:?}") } else { value }));
        }
        Ok(())
    })?;
    Ok(cells.join(", "))
}
