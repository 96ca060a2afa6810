//! Matching in little memory: fingerprints go to buckets of their key, which may spill, each bucket is
//! sorted and matched alone, and the changed rows are then fetched by part.
//!
//! A cluster runs the same three stages, [`fingerprint`], [`judge`] and [`fetch`], with shuffles between them.

use std::ops::Range;

use super::comparison::condense_with;
use super::{Changes, Comparison, Diff, Input, NO_ROW, Outcome, Sink, Version, secret_seed, words};
use crate::side::Rows;
use crate::spill::Buckets;
use crate::{Resources, Result};

/// Set in the row id of a fingerprint from `new`, so that it sorts after those from `old`.
pub const FROM_NEW: u64 = 1 << 63;

/// A key's identity, a row id and a checksum.
pub type Fingerprint = [u64; 5];

/// What matching says of a key, unless it is unchanged.
pub enum Verdict<'a> {
    /// The id of a row of `new`, and that of the row which it updates or [`NO_ROW`].
    Arrived(u64, u64),
    /// The id of a row of `old` that `new` lacks.
    Gone(u64),
    /// Its fingerprints from `old` and from `new`, at least one of which has several.
    Repeated(&'a [Fingerprint], &'a [Fingerprint]),
}

pub(super) fn run(diff: &Diff, resources: &Resources, sink: Sink<'_>) -> Result<Outcome> {
    let (old, new) = (&diff.old.side, &diff.new.side);
    let fingerprints = Buckets::by_key(old.rows() + new.rows(), resources);
    for (input, origin) in [(&diff.old, 0), (&diff.new, FROM_NEW)] {
        input.side.each_part("reading", resources, |part| {
            fingerprints.fill(|filler| {
                let add = |record| filler.add_by_key(record);
                fingerprint(input, &diff.comparison, part, origin, secret_seed(), resources, add)
            })
        })?;
    }

    // Pairs of ids by part: new and old for the parts of `new`, then old and none for those of `old`.
    let verdicts = Buckets::<2>::new(new.parts().len() + old.parts().len(), old.rows() + new.rows(), resources);
    let unique = resources.run(fingerprints.count(), |bucket| {
        verdicts.fill(|verdicts| {
            let mut is_unique = true;
            judge(&fingerprints.take_sorted(bucket)?, &diff.comparison, diff.exact, |verdict| match verdict {
                Verdict::Arrived(id, old_id) => verdicts.add(new.parts().part_of(id), [id, old_id]),
                Verdict::Gone(id) if diff.is_deletable(id) => {
                    verdicts.add(new.parts().len() + old.parts().part_of(id), [id, NO_ROW])
                }
                Verdict::Gone(_) => Ok(()),
                Verdict::Repeated(..) => {
                    is_unique = false;
                    Ok(())
                }
            })?;
            Ok(is_unique)
        })
    })?;
    let spilled_bytes = fingerprints.spilled_bytes() + verdicts.spilled_bytes();
    drop(fingerprints);
    if unique.contains(&false) {
        return Err(diff.refuse_duplicates(resources));
    }

    let ids_in = |bucket| {
        Ok::<(Vec<u64>, Vec<u64>), crate::Error>(verdicts.take_sorted(bucket)?.into_iter().map(|[a, b]| (a, b)).unzip())
    };
    new.each_part("fetching from", resources, |part| {
        let (new_ids, old_ids) = ids_in(part)?;
        fetch(&diff.new, &diff.comparison, part, &new_ids, |span, values| {
            sink(Changes {
                values,
                before: None,
                old_ids: old_ids[span.clone()].to_vec(),
                new_ids: new_ids[span].to_vec(),
            })
        })
    })?;
    old.each_part("fetching from", resources, |part| {
        diff.send_deletes(part, &ids_in(new.parts().len() + part)?.0, sink)
    })?;
    Ok(Outcome { spilled_bytes, ..Outcome::default() })
}

/// Gives `each` the fingerprints of a part's rows, with `offset` added to their ids. All that are to meet need the
/// same `seed`.
pub fn fingerprint(
    input: &Input,
    comparison: &Comparison,
    part: usize,
    offset: u64,
    seed: u64,
    resources: &Resources,
    mut each: impl FnMut(Fingerprint) -> Result<()>,
) -> Result<()> {
    let (keyless, mut fingerprinter) = (comparison.key.is_empty(), comparison.fingerprinter(input.checksums));
    let mut columns = fingerprinter.identifying_columns().to_vec();
    let key_width = columns.len();
    // A keyless row's identity is already a checksum of its values.
    columns.extend(fingerprinter.checksum_columns().iter().filter(|_| !keyless));
    input.side.read(part, &columns, resources, |first, mut rows| {
        let cells = Rows::new(rows.columns.split_off(key_width), rows.len());
        let checksums =
            if keyless { vec![0; rows.len()] } else { condense_with(&fingerprinter.checksums_of(&cells)?, seed) };
        for ((key, checksum), id) in fingerprinter.keys_of(&rows)?.into_iter().zip(checksums).zip(first + offset..) {
            let (key, checksum) = (words(key), words(checksum));
            each([key[0], key[1], id, checksum[0], checksum[1]])?;
        }
        Ok(())
    })
}

/// Matches `sorted` fingerprints, which are all that their keys have. With `exact`, equal checksums settle nothing.
pub fn judge(
    sorted: &[Fingerprint],
    comparison: &Comparison,
    exact: bool,
    mut each: impl FnMut(Verdict<'_>) -> Result<()>,
) -> Result<()> {
    for same_key in sorted.chunk_by(|a, b| a[..2] == b[..2]) {
        let (olds, news) = same_key.split_at(same_key.partition_point(|record| record[2] < FROM_NEW));
        if !comparison.key.is_empty() && olds.len().max(news.len()) > 1 {
            each(Verdict::Repeated(olds, news))?;
            continue;
        }
        for (position, after) in news.iter().enumerate() {
            let before = olds.get(position);
            if exact || before.is_none_or(|before| before[3..] != after[3..]) {
                each(Verdict::Arrived(after[2] - FROM_NEW, before.map_or(NO_ROW, |before| before[2])))?;
            }
        }
        olds.iter().skip(news.len()).try_for_each(|gone| each(Verdict::Gone(gone[2])))?;
    }
    Ok(())
}

/// Gives `each` the rows of a part that have these ascending ids, with the span of `ids` that they are.
pub fn fetch(
    input: &Input,
    comparison: &Comparison,
    part: usize,
    ids: &[u64],
    mut each: impl FnMut(Range<usize>, Version) -> Result<()>,
) -> Result<()> {
    let mut fingerprinter = comparison.fingerprinter(input.checksums);
    input.side.take(part, &input.side.all_columns(), ids, |span, rows| {
        each(span, Version { checksums: fingerprinter.checksums(&rows)?, rows })
    })
}
