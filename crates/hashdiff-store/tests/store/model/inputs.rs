//! Random loads, and the sources that spell them out.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use hashdiff_core::Time;
use hashdiff_core::side::SideRef;
use hashdiff_store::history::Mode;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::replay::{Day, Input, Key, Values};
use crate::warehouse::{day, side_of};

/// Few keys, days and values, so that loads often meet.
pub const KEYS: [Key; 4] = [None, Some(1), Some(2), Some(3)];
pub const DAYS: Day = 7;

/// The names and columns that sources have.
#[derive(Clone, Copy)]
pub struct Layout {
    pub is_renamed: bool,
    pub has_old: bool,
    pub has_new: bool,
}

fn random_values(random: &mut StdRng) -> Values {
    let mut rarely = || random.random_bool(0.25);
    Values { region: rarely().into(), amount: rarely().into(), old: Some(rarely().into()), new: rarely().then_some(1) }
}

impl Input {
    /// A load on one of the days up to `last`.
    pub fn random(last: Day, random: &mut StdRng) -> Self {
        let mode = *[Mode::Snapshot, Mode::Snapshot, Mode::Partial, Mode::Changes, Mode::Scd2].choose(random).unwrap();
        let has_own_times = mode == Mode::Scd2 || mode != Mode::Snapshot && random.random_bool(0.4);
        let as_of = (!has_own_times).then(|| random.random_range(last - DAYS + 1..=last));
        let region = (matches!(mode, Mode::Snapshot | Mode::Partial) && random.random_bool(0.4))
            .then(|| random.random_range(0..2));
        Self { mode, as_of, region, says: Default::default() }.with_random_rows(last, random)
    }

    /// The same load with other rows.
    pub fn with_random_rows(mut self, last: Day, random: &mut StdRng) -> Self {
        let most = if self.mode == Mode::Snapshot { 8 } else { 4 };
        self.says.clear();
        for _ in 0..random.random_range(usize::from(self.as_of.is_none())..=most) {
            let at = (*KEYS.choose(random).unwrap(), self.as_of.unwrap_or(random.random_range(last - DAYS + 1..=last)));
            let is_delete = matches!(self.mode, Mode::Changes | Mode::Scd2) && random.random_bool(0.3);
            let values = random_values(random);
            self.says
                .insert(at, (!is_delete).then_some(Values { region: self.region.unwrap_or(values.region), ..values }));
        }
        self
    }

    pub fn last_day(&self) -> Day {
        self.as_of.or(self.says.keys().map(|(_, day)| *day).max()).unwrap()
    }

    /// A source that says this, in random order, parts and types, and the options that load it.
    pub fn spell(&self, layout: Layout, random: &mut StdRng) -> (SideRef, String) {
        let mut words = format!("--mode {} --max-deletes 100%", self.mode);
        words.extend(self.as_of.map(|as_of| format!(" @{as_of}")));
        words.extend(self.region.map(|region| format!(" --where region={region}")));
        // A key, a day, values and a sequence number.
        let mut rows: Vec<_> = self.says.iter().map(|(&(key, day), &values)| (key, day, values, 2)).collect();
        let is_numbered = self.as_of.is_some() && random.random_bool(0.3);
        if is_numbered {
            rows.extend(self.says.keys().map(|&(key, day)| (key, day, Some(random_values(random)), 1)));
        }
        if let Some(region) = self.region {
            rows.push((Some(9), self.last_day(), Some(Values { region: 1 - region, ..random_values(random) }), 2));
        }
        rows.shuffle(random);

        let numbers = |cells: Vec<Option<i64>>| Arc::new(Int64Array::from(cells)) as ArrayRef;
        let cells = |cell: fn(Values) -> Option<i64>| numbers(rows.iter().map(|row| row.2.and_then(cell)).collect());
        let times = || Time::column(rows.iter().map(|row| day(row.1).0).collect::<Vec<_>>());
        let number_type = [DataType::Int16, DataType::Int64, DataType::Float64].choose(random).unwrap();
        let mut columns = vec![
            ("id", numbers(rows.iter().map(|row| row.0).collect())),
            (if layout.is_renamed { "zone" } else { "region" }, cells(|values| Some(values.region))),
            ("amount", cast(&cells(|values| Some(values.amount)), number_type).unwrap()),
        ];
        columns.extend(layout.has_old.then(|| ("old", cells(|values| values.old))));
        columns.extend(layout.has_new.then(|| ("new", cells(|values| values.new))));
        if self.mode == Mode::Changes {
            let changes = StringArray::from_iter_values(rows.iter().map(|row| row.2.map_or("D", |_| "U")));
            columns.push(("_change", Arc::new(changes)));
        }
        if self.mode == Mode::Scd2 {
            let end = |key: Key, from: Day| {
                self.says.keys().find(|next| next.0 == key && next.1 > from).map(|next| day(next.1).0)
            };
            columns.push(("_valid_from", times()));
            columns.push(("_valid_to", Time::column(rows.iter().map(|row| end(row.0, row.1)).collect::<Vec<_>>())));
            columns.push(("_is_deleted", Arc::new(BooleanArray::from_iter(rows.iter().map(|row| row.2.is_none())))));
        } else if self.as_of.is_none() {
            words += " --sequence-by at";
            columns.push(("at", times()));
        } else if is_numbered {
            words += " --sequence-by number";
            columns.push(("number", numbers(rows.iter().map(|row| Some(row.3)).collect())));
        }
        columns.shuffle(random);
        let batch =
            RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, cells)| (name, cells, true)));
        let (batch, cut) = (batch.unwrap(), random.random_range(0..=rows.len()));
        (side_of(vec![batch.slice(0, cut), batch.slice(cut, rows.len() - cut)]), words)
    }
}
