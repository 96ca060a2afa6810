//! Matching in little memory: fingerprints go to buckets of their key, which may spill, each bucket is
//! sorted and matched alone, and the changed rows are then fetched by part.

use super::{Changes, Diff, Input, NO_ROW, Outcome, Sink, Version, condense, words};
use crate::side::Rows;
use crate::spill::Buckets;
use crate::{Resources, Result};

/// Set in the row id of a fingerprint from `new`, so that it sorts after those from `old`.
const FROM_NEW: u64 = 1 << 63;

/// A key's identity, a row id and a checksum.
type Fingerprint = [u64; 5];

pub(super) fn run(diff: &Diff, resources: &Resources, sink: Sink<'_>) -> Result<Outcome> {
    let (old, new) = (&diff.old.side, &diff.new.side);
    let fingerprints = Buckets::by_key(old.rows() + new.rows(), resources);
    fingerprint(diff, &diff.old, 0, &fingerprints, resources)?;
    fingerprint(diff, &diff.new, FROM_NEW, &fingerprints, resources)?;

    // Pairs of ids by part: new and old for the parts of `new`, then old and none for those of `old`.
    let verdicts = Buckets::<2>::new(new.parts().len() + old.parts().len(), old.rows() + new.rows(), resources);
    let unique = resources.run(fingerprints.count(), |bucket| {
        verdicts.fill(|verdicts| {
            for same_key in fingerprints.take_sorted(bucket)?.chunk_by(|a, b| a[..2] == b[..2]) {
                let (olds, news) = same_key.split_at(same_key.partition_point(|record| record[2] < FROM_NEW));
                if !diff.comparison.key.is_empty() && olds.len().max(news.len()) > 1 {
                    return Ok(false);
                }
                for (position, after) in news.iter().enumerate() {
                    let (id, before) = (after[2] - FROM_NEW, olds.get(position));
                    if diff.exact || before.is_none_or(|before: &Fingerprint| before[3..] != after[3..]) {
                        verdicts.add(new.parts().part_of(id), [id, before.map_or(NO_ROW, |before| before[2])])?;
                    }
                }
                for gone in olds.iter().skip(news.len()).filter(|gone| diff.is_deletable(gone[2])) {
                    verdicts.add(new.parts().len() + old.parts().part_of(gone[2]), [gone[2], NO_ROW])?;
                }
            }
            Ok(true)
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
        let ((new_ids, old_ids), mut fingerprinter) =
            (ids_in(part)?, diff.comparison.fingerprinter(diff.new.checksums));
        new.take(part, &new.all_columns(), &new_ids, |span, rows| {
            let values = Version { checksums: fingerprinter.checksums(&rows)?, rows };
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

fn fingerprint(
    diff: &Diff,
    input: &Input,
    origin: u64,
    fingerprints: &Buckets<5>,
    resources: &Resources,
) -> Result<()> {
    let keyless = diff.comparison.key.is_empty();
    let read_part = |part| {
        let mut fingerprinter = diff.comparison.fingerprinter(input.checksums);
        let mut columns = fingerprinter.identifying_columns().to_vec();
        let key_width = columns.len();
        // A keyless row's identity is already a checksum of its values.
        columns.extend(fingerprinter.checksum_columns().iter().filter(|_| !keyless));
        fingerprints.fill(|fingerprints| {
            input.side.read(part, &columns, resources, |first, mut rows| {
                let cells = Rows::new(rows.columns.split_off(key_width), rows.len());
                let checksums =
                    if keyless { vec![0; rows.len()] } else { condense(&fingerprinter.checksums_of(&cells)?) };
                for ((key, checksum), id) in fingerprinter.keys_of(&rows)?.into_iter().zip(checksums).zip(first..) {
                    let (key, checksum) = (words(key), words(checksum));
                    fingerprints.add_by_key([key[0], key[1], origin | id, checksum[0], checksum[1]])?;
                }
                Ok(())
            })
        })
    };
    input.side.each_part("reading", resources, read_part).map(drop)
}
