//! A site whose rows this process reads.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::DataType;
use hashdiff_checksum::{ColumnId, RowHasher};

use super::Host;
use super::plan::{Plan, Scheme};
use super::record::Records;
use super::site::{Outline, RowSink, Site, unprepared};
use super::sums::{self, Buckets, FINEST, Sum, Sums, coarser, gathered, leaf_level};
use crate::definition::Conventions;
use crate::diff::{Comparison, check_unique};
use crate::side::{Rows, Selected, SideRef, bind, check_fit};
use crate::{Resources, Result};

pub(super) struct Local {
    outline: Outline,
    source: SideRef,
    host: Arc<dyn Host>,
    resources: Resources,
    prepared: OnceLock<Prepared>,
}

struct Prepared {
    rows: Hashed,
    /// The sum of every bucket at `level`, by its number.
    kept: Vec<Sum>,
    level: u8,
}

/// A side in a plan's columns, and how its rows are hashed.
struct Hashed {
    side: SideRef,
    comparison: Comparison,
    scheme: Scheme,
    columns: Vec<usize>,
    identifying: Vec<usize>,
}

impl Hashed {
    /// The leading 128 bits of the checksums of `cells`, which are those of `columns`.
    fn native(&self, columns: &[usize], cells: &Rows) -> Result<Vec<u128>> {
        let ids = columns.iter().map(|&column| ColumnId::named(self.comparison.schema.field(column).name()));
        let mut hasher = RowHasher::new(self.comparison.algorithm, ids);
        let checksums = hasher.checksums(&self.comparison.normalised(columns, cells)?, cells.len())?;
        Ok(checksums
            .iter()
            .flatten()
            .filter_map(<[u8]>::first_chunk)
            .map(|bytes| u128::from_be_bytes(*bytes))
            .collect())
    }

    fn records(&self, columns: &[usize], cells: &Rows) -> Result<Records> {
        let types: Vec<_> = columns.iter().map(|&column| self.comparison.schema.field(column).data_type()).collect();
        Records::new(&types, &self.comparison.normalised(columns, cells)?, cells.len())
    }

    /// Each row's finest bucket, from the cells of the identifying columns.
    fn buckets(&self, cells: &Rows) -> Result<Vec<u32>> {
        match self.scheme {
            Scheme::Native => {
                Ok(self.native(&self.identifying, cells)?.iter().map(|hash| (hash >> 96) as u32).collect())
            }
            Scheme::Postgres(_) => Ok(self.records(&self.identifying, cells)?.buckets()),
        }
    }

    /// Each row's finest bucket and its own sum, from the cells of the hashed columns.
    fn sums(&self, cells: &Rows) -> Result<impl Iterator<Item = (u32, Sum)> + use<>> {
        let places = self.identifying.iter().filter_map(|key| self.columns.iter().position(|column| column == key));
        let buckets = self.buckets(&cells.project(&places.collect::<Vec<_>>()))?;
        let checksums = match self.scheme {
            Scheme::Native => self.native(&self.columns, cells)?.into_iter().map(crate::diff::words).collect(),
            Scheme::Postgres(seeds) => self.records(&self.columns, cells)?.checksums(seeds),
        };
        Ok(buckets.into_iter().zip(checksums.into_iter().map(|halves| Sum { rows: 1, halves })))
    }

    /// Gives `each` the `columns` of a part's rows that are in some buckets. Only their keys are read of the others.
    fn take(
        &self,
        part: usize,
        within: &Buckets,
        columns: &[usize],
        resources: &Resources,
        mut each: impl FnMut(Rows) -> Result<()>,
    ) -> Result<()> {
        let mut ids = Vec::new();
        self.side.read(part, &self.identifying, resources, |first, cells| {
            let rows = self.buckets(&cells)?.into_iter().zip(first..);
            ids.extend(rows.filter(|(bucket, _)| within.contain(*bucket, FINEST)).map(|(_, id)| id));
            Ok(())
        })?;
        self.side.take(part, columns, &ids, |_, rows| each(rows))
    }
}

impl Local {
    pub fn new(source: SideRef, conventions: Conventions, host: &Arc<dyn Host>, resources: &Resources) -> Self {
        let inferred = source.all_columns().into_iter().filter(|&column| source.is_inferred(column)).collect();
        let outline = Outline { inferred, conventions, ..Outline::new(source.name(), source.schema()) };
        Self { outline, source, host: host.clone(), resources: resources.clone(), prepared: OnceLock::new() }
    }

    /// The site, if it is this process that reads its rows.
    pub fn behind(site: &dyn Site) -> Option<&Self> {
        (site as &dyn Any).downcast_ref()
    }

    /// A source that changed under a scan explains any other failure, so it is reported first.
    fn if_unchanged<T>(&self, outcome: Result<T>) -> Result<T> {
        self.source.check_unchanged().and(outcome)
    }

    /// The rows that a plan compares, in its columns.
    pub fn side(&self, plan: &Plan) -> Result<SideRef> {
        let side = bind(self.source.clone(), plan.terms.schema.clone(), &plan.from)?;
        let Some(condition) = &plan.terms.condition else { return Ok(side) };
        Ok(Arc::new(Selected::new(side.clone(), self.if_unchanged(self.host.select(condition, &side))?)))
    }

    fn hash(&self, plan: &Plan) -> Result<Prepared> {
        let (side, comparison, resources) = (self.side(plan)?, plan.terms.comparison(), &self.resources);
        if !comparison.key.is_empty() {
            check_unique(&side, &comparison, resources)?;
        }
        let (level, (columns, identifying)) = (leaf_level(side.rows()), plan.hashed_and_identifying());
        let rows = Hashed { side, comparison, scheme: plan.scheme, columns, identifying };
        let kept: Vec<[AtomicU64; 3]> = (0..1 << level).map(|_| Default::default()).collect();
        rows.side.each_part("hashing", resources, |part| {
            rows.side.read(part, &rows.columns, resources, |_, cells| {
                for (bucket, sum) in rows.sums(&cells)? {
                    let words = &kept[coarser(bucket, FINEST, level) as usize];
                    for (word, term) in words.iter().zip([1, sum.halves[0], sum.halves[1]]) {
                        word.fetch_add(term, Relaxed);
                    }
                }
                Ok(())
            })
        })?;
        let kept = kept.into_iter().map(|words| words.map(AtomicU64::into_inner));
        Ok(Prepared { rows, kept: kept.map(|[rows, high, low]| Sum { rows, halves: [high, low] }).collect(), level })
    }
}

impl Site for Local {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn fit(&self, column: usize, to: &DataType) -> Result<()> {
        check_fit((&self.source, column), to, &self.resources)
    }

    fn prepare(&self, plan: &Plan) -> Result<Sum> {
        self.prepared.set(self.if_unchanged(self.hash(plan))?).map_err(|_| unprepared())?;
        Ok(sums::total(&self.sums(&Buckets::all(), 0)?))
    }

    fn sums(&self, within: &Buckets, level: u8) -> Result<Sums> {
        let Prepared { rows, kept, level: kept_level } = self.prepared.get().ok_or_else(unprepared)?;
        if level <= *kept_level {
            let shift = kept_level - within.level;
            let numbers = within.numbers.iter().flat_map(|number| number << shift..(number + 1) << shift);
            return Ok(gathered(numbers.map(|number| (number, kept[number as usize])), *kept_level, level));
        }
        let parts = rows.side.each_part("narrowing", &self.resources, |part| {
            let mut found = Sums::new();
            let each = |cells| rows.sums(&cells).map(|sums| found.extend(sums));
            rows.take(part, within, &rows.columns, &self.resources, each).map(|()| found)
        });
        let mut found = self.if_unchanged(parts)?.concat();
        found.sort_unstable_by_key(|(bucket, _)| *bucket);
        Ok(gathered(found, FINEST, level))
    }

    fn rows(&self, within: &Buckets, sink: RowSink<'_>) -> Result<()> {
        let rows = &self.prepared.get().ok_or_else(unprepared)?.rows;
        let sent = rows.side.each_part("fetching from", &self.resources, |part| {
            let send = |cells: Rows| sink(part, cells.to_batch(rows.side.schema())?);
            rows.take(part, within, &rows.side.all_columns(), &self.resources, send)
        });
        self.if_unchanged(sent).map(drop)
    }
}
