//! Finds parts that are byte for byte what they were, so that their values need no decoding.

use std::collections::{HashMap, HashSet};

use hashdiff_checksum::Algorithm;
use serde::{Deserialize, Serialize};

use super::{Diff, Outcome};
use crate::side::SideRef;
use crate::{Resources, Result};

/// What is remembered of a part, to recognise it when it comes again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KnownPart {
    outline: u64,
    digest: [u64; 2],
}

impl KnownPart {
    pub(super) fn of(diff: &Diff, side: &SideRef, part: usize) -> Result<Option<Self>> {
        let Some(outline) = outline(diff, side, part) else { return Ok(None) };
        let digest = side.digest(part, &diff.comparison.key_and_values())?;
        Ok(digest.map(|digest| Self { outline, digest: super::words(digest) }))
    }
}

fn outline(diff: &Diff, side: &SideRef, part: usize) -> Option<u64> {
    // A digest is no stronger than XXH3, so it must not stand in for a comparison that has to be.
    let allowed = !diff.exact && diff.comparison.algorithm != Algorithm::Sha256;
    side.outline(part, &diff.comparison.key_and_values()).filter(|_| allowed)
}

/// Each part of `side`, if its outline is one of `outlines`. The others are not read.
fn candidates(
    diff: &Diff,
    side: &SideRef,
    outlines: &HashSet<u64>,
    resources: &Resources,
) -> Result<Vec<Option<KnownPart>>> {
    if outlines.is_empty() {
        return Ok(vec![None; side.parts().len()]);
    }
    resources.run(side.parts().len(), |part| match outline(diff, side, part) {
        Some(outline) if outlines.contains(&outline) => KnownPart::of(diff, side, part),
        _ => Ok(None),
    })
}

/// Each part of `new` that is one of the diff's known parts.
pub(super) fn known(diff: &Diff, resources: &Resources) -> Result<Vec<Option<KnownPart>>> {
    let known: HashSet<KnownPart> = diff.known_parts.iter().flatten().copied().collect();
    let found = candidates(diff, &diff.new.side, &known.iter().map(|part| part.outline).collect(), resources)?;
    Ok(found.into_iter().map(|part| part.filter(|part| known.contains(part))).collect())
}

/// For each part of `old`, a part of `new` with the same bytes.
pub(super) fn twins(diff: &Diff, resources: &Resources) -> Result<Vec<Option<usize>>> {
    let (old, new) = (&diff.old.side, &diff.new.side);
    let outlines = |side: &SideRef| (0..side.parts().len()).filter_map(|part| outline(diff, side, part)).collect();
    let (old_outlines, new_outlines): (HashSet<u64>, HashSet<u64>) = (outlines(old), outlines(new));
    let shared = &old_outlines & &new_outlines;
    let in_new = candidates(diff, new, &shared, resources)?.into_iter().enumerate();
    let in_new: HashMap<KnownPart, usize> = in_new.filter_map(|(part, known)| Some((known?, part))).collect();
    Ok(candidates(diff, old, &shared, resources)?.into_iter().map(|known| in_new.get(&known?).copied()).collect())
}

/// Which parts of `new` are among these twins, and the outcome of a diff that skips them.
pub(super) fn twinned(new: &SideRef, twins: &[Option<usize>]) -> (Vec<bool>, Outcome) {
    let mut settled = vec![false; new.parts().len()];
    twins.iter().flatten().for_each(|&twin| settled[twin] = true);
    let outcome = skipping(new, |part| settled[part]);
    (settled, outcome)
}

pub(super) fn skipping(side: &SideRef, is_skipped: impl Fn(usize) -> bool) -> Outcome {
    let skipped = (0..side.parts().len()).filter(|&part| is_skipped(part));
    Outcome { skipped_rows: skipped.map(|part| side.parts().rows_in(part) as u64).sum(), ..Outcome::default() }
}
