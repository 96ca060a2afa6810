//! Names the keys that a side has more than once.

use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::{Comparison, ascending, words};
use crate::side::SideRef;
use crate::spill::Buckets;
use crate::{Error, ErrorKind, Resources, Result, plural};

const EXAMPLE_KEYS: usize = 5;
const EXAMPLE_ROWS: usize = 3;

/// Fails, with the earliest examples, if any key occurs more than once.
pub fn check_unique(side: &SideRef, comparison: &Comparison, resources: &Resources) -> Result<()> {
    if ascending::ascends(side, comparison, resources)? {
        return Ok(());
    }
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
        let mut repeats = Repeats::default();
        for rows in keys.take_sorted(bucket)?.chunk_by(|a, b| a[..2] == b[..2]) {
            repeats.add(rows.iter().map(|row| row[2]));
        }
        Ok(repeats)
    })?;
    found.into_iter().fold(Repeats::default(), Repeats::merge).check(side, comparison)
}

/// How many of a side's keys occur more than once, and the earliest of them.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Repeats {
    keys: u64,
    /// A key's first rows, and how many it has.
    examples: Vec<(Vec<u64>, usize)>,
}

impl Repeats {
    /// Notes the ascending ids of one key's rows, if there are several.
    pub fn add(&mut self, rows: impl ExactSizeIterator<Item = u64>) {
        let occurrences = rows.len();
        if occurrences > 1 {
            let one = Self { keys: 1, examples: vec![(rows.take(EXAMPLE_ROWS).collect(), occurrences)] };
            *self = std::mem::take(self).merge(one);
        }
    }

    /// These and those found among other keys.
    pub fn merge(mut self, other: Self) -> Self {
        self.keys += other.keys;
        self.examples.extend(other.examples);
        self.examples.sort_unstable();
        self.examples.truncate(EXAMPLE_KEYS);
        self
    }

    /// Fails, naming the examples, if there are any.
    pub fn check(&self, side: &SideRef, comparison: &Comparison) -> Result<()> {
        if self.keys == 0 {
            return Ok(());
        }
        let verb = if self.keys == 1 { "occurs" } else { "occur" };
        let mut message = format!("{} has {} that {verb} more than once", side.name(), plural(self.keys, "key"));
        for (rows, occurrences) in &self.examples {
            let mut places: Vec<String> = rows.iter().map(|&row| side.locate(row)).collect();
            places.extend((*occurrences > rows.len()).then(|| format!("{} more", occurrences - rows.len())));
            message += &format!("\n  {} ({})", describe_key(side, &comparison.key, rows[0])?, places.join(" and "));
        }
        Err(Error::new(ErrorKind::DuplicateKey, message).with_hint("add a column to --key"))
    }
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
