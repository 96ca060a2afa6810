//! Checks a dimension against everything that must be true of it.

use hashdiff_core::diff::words;
use hashdiff_core::side::SideRef;
use hashdiff_core::spill::Buckets;
use hashdiff_core::storage::Location;
use hashdiff_core::{ErrorKind, Result, Time, plural, system};

use super::Dimension;
use super::feed::{Feed, Position};
use super::fold::Action;
use super::plan::Inputs;
use super::validity::{OPEN, ends_in, flags_in};
use crate::history::History;
use crate::verify::{Check, Verification, describe_row, wrong_checksums};

/// What can be wrong with a row, in the order of [`PROBLEMS`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    Backwards,
    WronglyFlagged,
    SecondOpen,
    Overlaps,
    SharesSk,
    UnissuedSk,
}

const PROBLEMS: [(Fault, Check, &str); 6] = [
    (Fault::Backwards, Check::Timeline, "ending before its start"),
    (Fault::WronglyFlagged, Check::Timeline, "whose flag for the current version is wrong"),
    (Fault::SecondOpen, Check::Timeline, "open beside another of its key"),
    (Fault::Overlaps, Check::Timeline, "overlapping an earlier version of its key"),
    (Fault::SharesSk, Check::SurrogateKeys, "with the surrogate key of another"),
    (Fault::UnissuedSk, Check::SurrogateKeys, "with a surrogate key that was never handed out"),
];

impl Dimension {
    /// Reads every file, recomputes every checksum, checks each key's versions and the surrogate keys, and compares
    /// the versions with those that its history gives.
    pub fn verify(&self) -> Result<Verification> {
        Verification::of(|found| {
            found.rows = self.table.data.spans().total_rows();
            found.check_files(self.table.folder(), self.table.data.files())?;
            // Rows from a damaged file would only bury that finding under others.
            if found.is_sound() { self.verify_rows(found) } else { Ok(()) }
        })
    }

    fn verify_rows(&self, found: &mut Verification) -> Result<()> {
        let (rows, added) = (self.rows()?, self.columns.added);
        let comparison = self.table.state.definition.comparison(&self.columns);
        let naming = [&comparison.key[..], &[added.sk]].concat();
        let describe = |row| describe_row(&rows, &naming, row);
        let wrong = wrong_checksums(&rows, &comparison, added.checksum, self.resources())?;
        found.report_rows(Check::Checksums, "with the checksum of other values", wrong.set_indices(), describe)?;
        found.check_key_indexes(&self.table.data)?;
        let faults = self.faults(&rows)?;
        for (wanted, check, problem) in PROBLEMS {
            let failing = faults.iter().filter(|(_, fault)| *fault == wanted).map(|&(row, _)| row as usize);
            found.report_rows(check, problem, failing, describe)?;
        }
        self.position().map_or(Ok(()), |seen| self.compare_with_history(seen, rows.clone(), found))
    }

    fn faults(&self, rows: &SideRef) -> Result<Vec<(u64, Fault)>> {
        let (state, added, resources) = (&self.table.state, self.columns.added, self.resources());
        let comparison = state.definition.comparison(&self.columns);
        let (spans, sks) = (Buckets::<5>::by_key(rows.rows(), resources), Buckets::<3>::by_key(rows.rows(), resources));
        let read =
            [&comparison.key[..], &[added.sk, added.valid_from, added.valid_to, added.is_current, added.is_deleted]]
                .concat();
        let alone = rows.each_part("checking", resources, |part| {
            let (mut fingerprinter, mut faults) = (comparison.fingerprinter(None), Vec::new());
            let mut versions = Vec::with_capacity(rows.parts().rows_in(part));
            rows.read(part, &read, resources, |first, mut cells| {
                let own = cells.columns.split_off(comparison.key.len());
                let (sk, from) = (system::integers_in(&own[0])?, system::integers_in(&own[1])?);
                let to = ends_in(&own[2], state.definition.open_end)?;
                let (is_current, is_deleted) = (flags_in(&own[3])?, flags_in(&own[4])?);
                for (at, [high, low]) in fingerprinter.keys_of(&cells)?.into_iter().map(words).enumerate() {
                    let (row, is_live) = (first + at as u64, to[at] == OPEN.0 && !is_deleted.value(at));
                    let checks = [
                        (to[at] < from[at], Fault::Backwards),
                        (is_current.value(at) != is_live, Fault::WronglyFlagged),
                        (!(1..state.next_sk).contains(&sk[at]), Fault::UnissuedSk),
                    ];
                    faults.extend(checks.into_iter().filter(|(fails, _)| *fails).map(|(_, fault)| (row, fault)));
                    versions.push(([high, low, Time(from[at]).to_word(), Time(to[at]).to_word(), row], sk[at] as u64));
                }
                Ok(())
            })?;
            sks.fill(|sks| versions.iter().try_for_each(|&(span, sk)| sks.add_by_key([sk, 0, span[4]])))?;
            let mut lasting = versions.iter().map(|(span, _)| *span).filter(|span| span[2] < span[3]);
            spans.fill(|spans| lasting.try_for_each(|span| spans.add_by_key(span))).map(|()| faults)
        })?;
        let overlaps = resources.run(spans.count(), |bucket| {
            let spans = spans.take_sorted(bucket)?;
            let pairs = spans.windows(2).filter(|pair| pair[0][..2] == pair[1][..2] && pair[1][2] < pair[0][3]);
            let are_open = |pair: &[[u64; 5]]| pair.iter().all(|span| span[3] == OPEN.to_word());
            Ok(pairs
                .map(|pair| (pair[1][4], if are_open(pair) { Fault::SecondOpen } else { Fault::Overlaps }))
                .collect())
        })?;
        let repeats = resources.run(sks.count(), |bucket| {
            let sks = sks.take_sorted(bucket)?;
            Ok(sks
                .windows(2)
                .filter(|pair| pair[0][0] == pair[1][0])
                .map(|pair| (pair[1][2], Fault::SharesSk))
                .collect())
        })?;
        Ok([alone, overlaps, repeats].concat().concat())
    }

    /// Folds the loads that the dimension has seen all over again. A sound one needs no edit.
    fn compare_with_history(&self, seen: &Position, rows: SideRef, found: &mut Verification) -> Result<()> {
        let (resources, definition, url) = (self.resources(), &self.table.state.definition, &seen.url);
        let history = match History::open(&Location::from_url(url, resources)?, resources) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidOption) => None,
            opened => Some(opened?).filter(|history| history.id() == seen.id),
        };
        let Some(history) = history.filter(|history| seen.leads_to(history)) else {
            let note = format!(
                "it was not compared with its history at {url}, which has moved or been restated; integrate again first"
            );
            found.notes.push(note);
            return Ok(());
        };
        if let unseen @ 1.. = history.loads().len() as u64 - seen.loads {
            found.notes.push(format!("its history has {} that it has not seen", plural(unseen, "load")));
        }
        let (columns, feed) = (&self.columns, &Feed::up_to(&history, seen.loads, true)?);
        let stored_open_end = definition.open_end;
        let plan = Inputs {
            definition,
            columns,
            stored: rows,
            affected: None,
            stored_open_end,
            rewrites: false,
            feed,
            resources,
        }
        .plan()?;
        let (mut missing, mut wrong) = (Vec::new(), Vec::new());
        for part in 0..plan.tallies.len() {
            for edit in plan.take(part)?.0 {
                if edit.action == Action::Open { &mut missing } else { &mut wrong }.push(edit.row as usize);
            }
        }
        let key = definition.comparison(columns).key;
        let describe = |row| describe_row(&plan.values, &key, row);
        found.report_rows(Check::Source, "of its history without a version", missing, describe)?;
        found.report_rows(Check::Source, "at odds with its history", wrong, describe)
    }
}
