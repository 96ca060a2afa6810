//! Matching against an old side that has stored checksums, so that changed rows are sent as they are decoded.
//!
//! ```text
//! hold old's keys ─▶ scan new, probing: inserts, updates ─▶ fetch deleted rows
//! ```

use std::sync::atomic::AtomicU8;

use super::matcher::{Matcher, Partner, send_changed};
use super::settled::{self, KnownPart};
use super::stored_checksums::StoredChecksums;
use super::{Diff, Outcome, Sink, Version};
use crate::{Error, ErrorKind, Resources, Result};

/// `is_unique` says that `new` is known to repeat no key.
pub(super) fn run(diff: &Diff, is_unique: bool, resources: &Resources, sink: Sink<'_>) -> Result<Outcome> {
    let Diff { old, new, comparison, .. } = diff;
    let mut matcher = Matcher::<AtomicU8>::new(diff, (&old.side, &new.side), is_unique, resources)?;
    let settled = settled::known(diff, resources)?;
    resources.run(settled.len(), |part| settled[part].map_or(Ok(()), |_| matcher.pair_keys(part)))?;
    if matcher.has_strays() {
        return Err(Error::new(ErrorKind::Internal, "a part that was seen before has a new key"));
    }
    let stored = StoredChecksums::new(diff, resources);
    let known_parts = new.side.each_part("comparing", resources, |part| {
        if settled[part].is_some() {
            return Ok(settled[part]);
        }
        let (mut fingerprinter, mut next, mut updated) = (comparison.fingerprinter(new.checksums), 0, false);
        let mut stored = stored.reader();
        new.side.read(part, &new.side.all_columns(), resources, |first, rows| {
            let held = matcher.pair(first, &fingerprinter.keys(&rows)?, &mut next);
            let values = Version { checksums: fingerprinter.checksums(&rows)?, rows };
            updated |= send_changed(diff, (first, values), (&held, &stored.of(&held)?), sink)?;
            Ok(())
        })?;
        // A part with updates is likely to have more next time, so its digest would be wasted.
        if updated || diff.known_parts.is_none() { Ok(None) } else { KnownPart::of(diff, &new.side, part) }
    })?;
    drop(stored);
    matcher.check_probing_side()?;
    let Matcher { partners, table, .. } = matcher;
    drop(table);
    old.side.each_part("fetching from", resources, |part| {
        let is_deleted = |&id: &u64| !partners[id as usize].is_set() && diff.is_deletable(id);
        diff.send_deletes(part, &old.side.parts().range(part).filter(is_deleted).collect::<Vec<_>>(), sink)
    })?;
    let known_parts = known_parts.into_iter().flatten().collect();
    Ok(Outcome { known_parts, ..settled::skipping(&new.side, |part| settled[part].is_some()) })
}
