//! Turns a part's rows and their edits into cells of the dimension.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use hashdiff_core::side::Rows;
use hashdiff_core::{Result, Time, system};

use super::definition::Columns;
use super::donors::{Donors, Gift, among};
use super::fold::{Edit, VERSIONED, is_settled};
use super::plan::Plan;
use super::validity::{OPEN, end_column, ends_in, flags_in};

/// The columns of a dimension's change set.
pub(super) fn change_set_schema(columns: &Columns) -> SchemaRef {
    let added = [system::ACTION, system::CHANGE].map(|name| Arc::new(Field::new(name, DataType::Utf8, false)));
    Arc::new(Schema::new(columns.schema.fields().iter().cloned().chain(added).collect::<Vec<_>>()))
}

/// One part of a plan's values, with all that happens to it.
pub(super) struct EditedPart<'a> {
    plan: &'a Plan<'a>,
    part: usize,
    edits: Vec<Edit>,
    gifts: Vec<Gift<'a>>,
    /// The surrogate key of its first edit, if its rows are changes and not yet versions.
    first_sk: Option<i64>,
    /// Whether its rows' checksums must be computed.
    rehashes: bool,
}

impl<'a> EditedPart<'a> {
    pub(super) fn new(
        plan: &'a Plan<'a>,
        part: usize,
        donors: &'a [Option<Donors>],
        first_sk: Option<i64>,
    ) -> Result<Self> {
        let ((edits, donations), mut gifts) = (plan.take(part)?, Vec::new());
        let of_group = |group: usize| donations.iter().filter(move |record| record[1] == group as u64);
        for (group, donors) in donors.iter().enumerate() {
            if let Some(donors) = donors.as_ref().filter(|_| of_group(group).next().is_some()) {
                gifts.push(donors.gift(of_group(group).map(|&[row, _, donor]| (row, donor)))?);
            }
        }
        let rehashes = first_sk.is_some() || plan.inputs.rewrites || of_group(VERSIONED).next().is_some();
        Ok(Self { plan, part, edits, gifts, first_sk, rehashes })
    }

    /// Whether any cell of a column is not the one that the part's file has.
    pub(super) fn alters(&self, column: usize) -> bool {
        let (columns, added) = (self.plan.inputs.columns, self.plan.inputs.columns.added);
        (self.first_sk.is_some() && column >= columns.kept.len())
            || (!self.edits.is_empty() && [added.valid_to, added.is_current].contains(&column))
            || (self.rehashes && [added.is_deleted, added.checksum].contains(&column))
            || self.gifts.iter().any(|gift| gift.columns.contains(&column))
    }

    /// Gives `each` the successive cells of the part's versions in `columns`, and which of those are settled.
    pub(super) fn versions(
        &self,
        columns: &[usize],
        each: impl FnMut(Rows, BooleanBuffer) -> Result<()>,
    ) -> Result<()> {
        let ids = match self.first_sk {
            Some(_) => self.edited_ids(),
            None => self.plan.values.parts().range(self.part).collect(),
        };
        self.render(&ids, columns, each)
    }

    /// Gives `each` the successive rows of the part's share of the change set.
    pub(super) fn change_set(&self, mut each: impl FnMut(Rows) -> Result<()>) -> Result<()> {
        let mut edits = self.edits.iter();
        self.render(&self.edited_ids(), &self.plan.values.all_columns(), |mut rows, _| {
            let edits: Vec<&Edit> = edits.by_ref().take(rows.len()).collect();
            rows.columns.push(Arc::new(StringArray::from_iter_values(edits.iter().map(|edit| edit.action.name()))));
            rows.columns.push(system::change_column(edits.iter().map(|edit| edit.change)));
            each(rows)
        })
    }

    fn edited_ids(&self) -> Vec<u64> {
        self.edits.iter().map(|edit| edit.row).collect()
    }

    fn render(
        &self,
        ids: &[u64],
        columns: &[usize],
        mut each: impl FnMut(Rows, BooleanBuffer) -> Result<()>,
    ) -> Result<()> {
        let inputs = &self.plan.inputs;
        let (added, comparison) = (inputs.columns.added, inputs.definition.comparison(inputs.columns));
        let rehashes = self.rehashes && columns.contains(&added.checksum);
        let mut read = [columns, if rehashes { &comparison.values } else { &[] }].concat();
        read.retain(|&column| column != added.is_current && !(rehashes && column == added.checksum));
        read.extend([added.valid_from, added.valid_to, added.is_deleted]);
        read.sort_unstable();
        read.dedup();
        let mut fingerprinter = comparison.fingerprinter(None);
        self.plan.values.take(self.part, &read, ids, |span, rows| {
            inputs.resources.check_cancelled()?;
            let (length, mut cells) = (rows.len(), vec![None; inputs.columns.schema.fields().len()]);
            read.iter().zip(rows.columns).for_each(|(&column, own)| cells[column] = Some(own));
            self.gifts.iter().try_for_each(|gift| gift.give(&ids[span.clone()], &mut cells))?;
            let settled = self.set_validity(&ids[span.clone()], &mut cells)?;
            if let Some(first) = self.first_sk {
                cells[added.sk] = Some(Arc::new(Int64Array::from_iter_values(span.map(|nth| first + nth as i64))));
            }
            let only = |cells: &[Option<ArrayRef>], columns: &[usize]| {
                Rows::new(columns.iter().filter_map(|&column| cells[column].clone()).collect(), length)
            };
            if rehashes {
                let checksums = fingerprinter.checksums_of(&only(&cells, &comparison.values))?;
                cells[added.checksum] = Some(system::checksum_column(&checksums));
            }
            each(only(&cells, columns), settled)
        })
    }

    /// Applies the edits to the columns of validity, and says which rows are then settled.
    fn set_validity(&self, ids: &[u64], cells: &mut [Option<ArrayRef>]) -> Result<BooleanBuffer> {
        let (inputs, added) = (&self.plan.inputs, self.plan.inputs.columns.added);
        let own =
            |column: usize| cells[column].clone().unwrap_or_else(|| Arc::new(arrow::array::NullArray::new(ids.len())));
        let mut from = system::integers_in(&own(added.valid_from))?.to_vec();
        let mut to = ends_in(&own(added.valid_to), inputs.stored_open_end)?;
        let mut is_deleted = arrow::array::BooleanBufferBuilder::new(ids.len());
        is_deleted.append_buffer(&flags_in(&own(added.is_deleted))?);
        for (at, edit) in among(&self.edits, ids, |edit| edit.row) {
            (from[at], to[at]) = (edit.from.0, edit.to.0);
            is_deleted.set_bit(at, edit.is_deleted);
        }
        let (is_deleted, is_open) = (is_deleted.finish(), BooleanBuffer::collect_bool(to.len(), |at| to[at] == OPEN.0));
        let settled = BooleanBuffer::collect_bool(to.len(), |at| is_settled(Time(from[at]), Time(to[at])));
        cells[added.valid_from] = Some(Time::column(from));
        cells[added.valid_to] = Some(end_column(&to, inputs.definition.open_end));
        cells[added.is_current] = Some(Arc::new(BooleanArray::new(&is_open & &!&is_deleted, None)));
        cells[added.is_deleted] = Some(Arc::new(BooleanArray::new(is_deleted, None)));
        Ok(settled)
    }
}
