//! Checks a history against everything that must be true of it.

use std::sync::Arc;

use hashdiff_core::diff::{Change, Comparison};
use hashdiff_core::side::{Selected, SideRef, bitmap};
use hashdiff_core::{Result, Time, system};

use super::timeline::{self, Entry};
use super::{Fate, History, Mode, index};
use crate::bits::SharedBits;
use crate::verify::{Check, Verification, describe_row, wrong_checksums};

/// What a row's place in its key's timeline shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    SharesItsTime,
    InsertsLiveKey,
    ChangesDeadKey,
    Deletes { row: usize },
}

fn read_signs(timeline: &[Entry<'_>], signs: &mut Vec<(usize, Sign)>, live_rows: &SharedBits) {
    let mut previous: Option<Entry<'_>> = None;
    for &entry in timeline {
        let live = previous.filter(|previous| previous.change() != Change::Delete);
        let sign = match (entry.change(), live) {
            _ if previous.is_some_and(|previous| previous.time() == entry.time()) => Some(Sign::SharesItsTime),
            (Change::Insert, Some(_)) => Some(Sign::InsertsLiveKey),
            (Change::Update | Change::Delete, None) => Some(Sign::ChangesDeadKey),
            (Change::Delete, Some(live)) => Some(Sign::Deletes { row: live.row() }),
            _ => None,
        };
        signs.extend(sign.map(|sign| (entry.row(), sign)));
        previous = Some(entry);
    }
    previous.iter().filter(|last| last.change() != Change::Delete).for_each(|last| live_rows.set(last.row()));
}

impl History {
    /// Reads every file, recomputes every checksum, and checks each key's timeline and the index.
    pub fn verify(&self) -> Result<Verification> {
        Verification::of(|found| {
            found.rows = self.table.data.spans().total_rows();
            found.check_files(self.table.folder(), &[self.table.data.files(), &self.table.state.echoes].concat())?;
            // Rows from a damaged file would only bury that finding under others.
            if found.is_sound() { self.verify_rows(found) } else { Ok(()) }
        })
    }

    fn verify_rows(&self, found: &mut Verification) -> Result<()> {
        let (rows, comparison, added) = (self.rows()?, self.definition().comparison(), self.system_columns());
        let naming = [&comparison.key[..], &[added.as_of]].concat();
        let describe = |row| describe_row(&rows, &naming, row);

        let wrong = wrong_checksums(&rows, &comparison, added.checksum, self.resources())?;
        found.report_rows(Check::Checksums, "with the checksum of other values", wrong.set_indices(), describe)?;
        found.report_rows(Check::Loads, "that no standing load accounts for", self.strays(&rows)?, describe)?;

        found.check_key_indexes(&self.table.data)?;
        found.check_key_indexes(&self.echoes()?)?;

        let live = SharedBits::new(rows.rows());
        let signs = timeline::each_key(self, &rows, |timeline, signs| read_signs(timeline, signs, &live))?.concat();
        let rows_with = |wanted: Sign| signs.iter().filter(move |(_, sign)| *sign == wanted).map(|(row, _)| *row);
        for (sign, problem) in [
            (Sign::SharesItsTime, "with the key and time of another"),
            (Sign::InsertsLiveKey, "inserting a key that is live"),
            (Sign::ChangesDeadKey, "updating or deleting a key that is not live"),
        ] {
            found.report_rows(Check::Timeline, problem, rows_with(sign), describe)?;
        }
        let unfaithful = self.unfaithful_deletes(&rows, &signs)?;
        found.report_rows(Check::Timeline, "deleting a key without its last values", unfaithful, describe)?;

        let Some(index) = index::read(self) else {
            found.notes.push("the index is missing or out of date; the next load writes it again".to_owned());
            return Ok(());
        };
        let misjudged = &index.rows ^ &live.finish();
        found.report_rows(Check::Index, "that the index has wrongly as live or not", misjudged.set_indices(), describe)
    }

    /// The rows whose load does not stand, or does not speak of their time.
    fn strays(&self, rows: &SideRef) -> Result<Vec<usize>> {
        let added = self.system_columns();
        let is_accounted_for = |id: i64, time: Time| {
            let load = self.loads().get((id as usize).wrapping_sub(1)).filter(|load| load.fate == Fate::Standing);
            load.and_then(|load| Some((load.mode, load.latest?)))
                .is_some_and(|(mode, latest)| time == latest || mode != Mode::Snapshot && time < latest)
        };
        let strays = rows.select(&[added.load_id, added.as_of], self.resources(), |cells| {
            let (ids, times) = (system::integers_in(&cells.columns[0])?, system::integers_in(&cells.columns[1])?);
            Ok(ids.iter().zip(&times).map(|(&id, &time)| !is_accounted_for(id, Time(time))).collect())
        })?;
        Ok(strays.set_indices().collect())
    }

    /// The deletes that differ from the row which they end, in a column that has always been compared.
    fn unfaithful_deletes(&self, rows: &SideRef, signs: &[(usize, Sign)]) -> Result<Vec<usize>> {
        let pairs = || {
            signs
                .iter()
                .filter_map(|&(delete, sign)| if let Sign::Deletes { row } = sign { Some([delete, row]) } else { None })
        };
        let involved = bitmap(rows.rows() as usize, pairs().flatten());
        let ids: Vec<usize> = involved.set_indices().collect();
        let definition = self.definition();
        let by_values =
            Comparison { key: [definition.key(), definition.always_compared()].concat(), ..definition.comparison() };
        let hashes =
            by_values.identities(&(Arc::new(Selected::new(rows.clone(), involved)) as SideRef), self.resources())?;
        let hash = |row: usize| hashes[ids.partition_point(|&id| id < row)];
        Ok(pairs().filter(|&[delete, row]| hash(delete) != hash(row)).map(|[delete, _]| delete).collect())
    }
}
