//! The hashes that the fold needs of each row, which depend on the dimension's types.

use std::sync::Arc;

use arrow::array::NullArray;
use hashdiff_checksum::Normalisation;
use hashdiff_core::Result;
use hashdiff_core::diff::{Comparison, Fingerprinter, condense};
use hashdiff_core::side::Rows;

use super::Scd;
use super::definition::{Columns, DimensionDefinition, Tracking};
use super::feed::Feed;
use super::fold::{HashPlaces, Type3Hashes};

/// One hash of each row.
pub(super) struct Probe {
    comparison: Comparison,
    /// The columns that it comes from in a stored version. With none, the fold does not look at a version's.
    of_versions: Option<Vec<usize>>,
    /// The column in which a version holds it ready.
    stored: Option<usize>,
}

impl Probe {
    fn new(comparison: &Comparison, values: Vec<usize>) -> Self {
        Self {
            of_versions: Some(values.clone()),
            comparison: Comparison { values, ..comparison.clone() },
            stored: None,
        }
    }

    /// A hasher and the columns to give it, unless the fold has no use for this hash of such rows.
    pub(super) fn reader(&self, are_versions: bool) -> Option<(Fingerprinter<'_>, &[usize])> {
        let columns = if are_versions { self.of_versions.as_ref()? } else { &self.comparison.values };
        Some((self.comparison.fingerprinter(self.stored.filter(|_| are_versions)), columns))
    }

    fn of_null(&self) -> Result<u128> {
        let null = Rows::new(vec![Arc::new(NullArray::new(1))], 1);
        Ok(condense(&self.comparison.fingerprinter(None).checksums_of(&null)?)[0])
    }
}

/// The hashes to make, and which is which. `rewrites` says that the stored checksums no longer hold.
pub(super) fn choose(
    definition: &DimensionDefinition,
    columns: &Columns,
    feed: &Feed,
    rewrites: bool,
) -> Result<(Vec<Probe>, HashPlaces)> {
    let compared = definition.comparison(columns);
    let spelled = Comparison {
        normalisation: Normalisation::default(),
        algorithm: compared.algorithm.for_keys(),
        ..compared.clone()
    };
    let (mut probes, mut places) = (Vec::new(), HashPlaces::default());
    let mut add = |probe: Probe| {
        probes.push(probe);
        probes.len() - 1
    };
    // A restatement derives the versions from the changes alone.
    let deciding = |probe: Probe| Probe { of_versions: probe.of_versions.filter(|_| !feed.restates), ..probe };

    if !(feed.is_history && definition.mirrors_source()) {
        let source = |column: usize| &definition.source.columns[columns.kept[column]];
        let (mut lasting, dated): (Vec<usize>, Vec<usize>) =
            columns.with(&[Tracking::Scd(Scd::Type2)]).into_iter().partition(|&column| source(column).gaps.is_empty());
        lasting.push(columns.added.is_deleted);
        let mut tracked = Probe::new(&compared, lasting);
        if tracked.comparison.values == compared.values && !rewrites {
            (tracked.stored, tracked.of_versions) = (Some(columns.added.checksum), Some(vec![columns.added.checksum]));
        }
        places.tracked = Some(add(deciding(tracked)));
        for column in dated {
            places.dated.push((source(column).clone(), add(deciding(Probe::new(&compared, vec![column])))));
        }
    }
    if feed.restates {
        places.versioned = Some(add(Probe::new(&spelled, columns.versioned())));
    }
    if !columns.overwritten().is_empty() {
        places.overwritten = Some(add(Probe::new(&spelled, columns.overwritten())));
    }
    for (nth, &column) in columns.type3.iter().enumerate() {
        let spelling = Probe { of_versions: Some(vec![columns.previous(nth)]), ..Probe::new(&spelled, vec![column]) };
        let (null, value) = (spelling.of_null()?, add(deciding(Probe::new(&compared, vec![column]))));
        places.type3.push(Type3Hashes { value, spelling: add(spelling), null });
    }
    Ok((probes, places))
}
