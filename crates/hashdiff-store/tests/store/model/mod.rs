//! Random steps on a history, which after each must equal a simple replay of the loads that survive.
//!
//! `HASHDIFF_SEEDS=100..600` runs other seeds than the few that are the default. To add a kind of step, write a
//! method of [`Run`] that does it to both the warehouse and the model, and list it in [`STEPS`].

mod dimensions;
mod inputs;
mod replay;

use std::sync::Arc;

use arrow::array::{Array, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use hashdiff_core::diff::Change;
use hashdiff_core::{ErrorKind, Resources, system};
use hashdiff_store::history::Mode;
use hashdiff_store::load::LoadStatus;
use hashdiff_store::view::View;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::dimensions::Follower;
use self::inputs::{DAYS, KEYS, Layout};
use self::replay::{Day, Input, Model, Row, Values, Verdict};
use crate::lookups::check_lookup;
use crate::plain_tables::read_side;
use crate::warehouse::{Warehouse, day};

const STEPS_PER_RUN: usize = 22;

/// A kind of step, and how often it is taken.
type Step = (fn(&mut Run), u32);

const STEPS: [Step; 8] = [
    (Run::load_new, 10),
    (Run::repeat, 2),
    (Run::correct, 3),
    (Run::undo, 3),
    (Run::redefine, 2),
    (Run::integrate, 9),
    (Run::drop_or_restore, 3),
    (Run::look_up, 3),
];

struct Run {
    random: StdRng,
    warehouse: Warehouse,
    model: Model,
    dimensions: [Follower; 2],
    /// From this day, sources have the column `new`.
    added_on: Day,
    is_renamed: bool,
}

impl Run {
    /// The last day on which new loads fall. It moves on with the columns.
    fn horizon(&self) -> Day {
        self.model.restored_on.or(self.model.dropped_on).map_or(DAYS, |day| DAYS.max(day + 2))
    }

    fn new_input(&mut self) -> Input {
        Input::random(self.horizon(), &mut self.random)
    }

    fn load_new(&mut self) {
        let input = self.new_input();
        self.load(input, "");
    }

    fn earlier_input(&mut self) -> Input {
        let standing: Vec<_> = self.model.standing().cloned().collect();
        standing.choose(&mut self.random).cloned().unwrap_or_else(|| self.new_input())
    }

    fn repeat(&mut self) {
        let input = self.earlier_input();
        self.load(input, "");
    }

    /// An earlier load comes again with other rows.
    fn correct(&mut self) {
        let input = self.earlier_input().with_random_rows(self.horizon(), &mut self.random);
        let replace = input.as_of.is_some() && self.random.random_bool(0.8);
        self.load(input, if replace { "--replace" } else { "" });
    }

    fn undo(&mut self) {
        let load = self.random.random_range(0..self.model.loads.len());
        println!("undo {}", load + 1);
        assert_eq!(self.warehouse.undo(load as u64 + 1).unwrap().repeated, self.model.loads[load].take().is_none());
    }

    fn redefine(&mut self) {
        let ways = [
            "--algorithm sha256",
            "--algorithm crc64",
            "--trim",
            "--cast amount=decimal(20,2)",
            "--rename region=zone",
        ];
        let way = ways.choose(&mut self.random).unwrap();
        let input = if self.random.random() { self.earlier_input() } else { self.new_input() };
        self.is_renamed |= self.load(input, &format!("--redefine {way}")) != Verdict::Refused && way.contains("rename");
    }

    /// A snapshot after all the others lacks the column `old`, or has it again.
    fn drop_or_restore(&mut self) {
        let next = self.model.last_day() + 1;
        let (as_of, options) = match self.model.dropped_on {
            None => (*self.model.dropped_on.insert(next), "--drop old"),
            Some(_) => (*self.model.restored_on.get_or_insert(next), ""),
        };
        let input = Input { mode: Mode::Snapshot, as_of: Some(as_of), region: None, says: Default::default() };
        let input = input.with_random_rows(self.horizon(), &mut self.random);
        self.load(input, options);
    }

    /// Each dimension has moments of its own, so that it catches up on any number of steps.
    fn integrate(&mut self) {
        for dimension in self.dimensions.iter_mut().filter(|_| self.random.random_bool(0.7)) {
            dimension.integrate(&self.warehouse);
        }
    }

    fn load(&mut self, mut input: Input, options: &str) -> Verdict {
        // A feed that has the column would bring it back from its first event.
        if let Some(restored) = self.model.restored_on.filter(|&restored| restored <= input.last_day()) {
            input.says.retain(|(_, day), _| restored <= *day);
        }
        let layout = Layout {
            is_renamed: self.is_renamed && self.random.random(),
            has_old: self.model.has_old(input.last_day()),
            has_new: input.last_day() >= self.added_on,
        };
        for values in input.says.values_mut().flatten() {
            (values.old, values.new) = (values.old.filter(|_| layout.has_old), values.new.filter(|_| layout.has_new));
        }
        let (source, words) = input.spell(layout, &mut self.random);
        let words = format!("{words} {options} {}", if self.random.random_bool(0.2) { "--exact" } else { "" });
        println!("load {words}: {:?}", input.says);
        let verdict = match self.warehouse.load_side(&source, &words).map(|summary| summary.status) {
            Ok(LoadStatus::Loaded | LoadStatus::Late) => Verdict::Added,
            Ok(LoadStatus::Repeated) => Verdict::Repeated,
            Ok(LoadStatus::Replaced) => Verdict::Replaced,
            Err(error) if error.kind() == ErrorKind::Contradiction => Verdict::Refused,
            Err(error) => panic!("{error}"),
        };
        assert_eq!(verdict, self.model.load(input, options.contains("--replace")));
        verdict
    }

    fn vary_resources(&mut self) {
        self.warehouse.resources = Resources::default()
            .with_threads(self.random.random_range(1..=3))
            .with_batch_rows(*[1, 3, 8192].choose(&mut self.random).unwrap())
            .with_memory_limit(*[64, 1 << 30, 1 << 30].choose(&mut self.random).unwrap());
    }

    fn look_up(&mut self) {
        let history = self.warehouse.history();
        let view = match self.random.random_range(0..4) {
            0 => View::Changes(history),
            1 => View::Versions(history),
            _ => View::AsOf(history, day(self.random.random_range(0..=self.horizon()))),
        };
        KEYS.into_iter().for_each(|key| check_lookup(&view, Arc::new(Int64Array::from(vec![key]))));
    }

    fn check(&self) {
        let history = self.warehouse.history();
        let found = history.verify().unwrap();
        assert_eq!((found.findings, found.notes), (vec![], vec![]));
        assert_eq!(history.loads().len(), self.model.loads.len());

        let (stored, added) = (read_side(&history.rows().unwrap()), history.system_columns());
        let cell = |column: Option<usize>, row: usize| {
            let cell = cast(&stored.column(column?).slice(row, 1), &DataType::Int64).unwrap();
            cell.is_valid(0).then(|| cell.as_primitive::<Int64Type>().value(0))
        };
        let read = |(row, change): (usize, Change)| {
            let [key, region, amount, old, new] =
                ["id", "region", "amount", "old", "new"].map(|name| cell(history.definition().resolve(name), row));
            let on = (1..).find(|&on| Some(day(on).0) == cell(Some(added.as_of), row)).unwrap();
            (key, on, change, Values { region: region.unwrap(), amount: amount.unwrap(), old, new })
        };
        let changes = system::changes_in(stored.column(added.change)).unwrap();
        let mut rows: Vec<Row> = changes.into_iter().enumerate().map(read).collect();
        rows.sort();
        assert_eq!(rows, self.model.replay().unwrap());
    }
}

#[test]
fn a_history_equals_a_replay_of_its_surviving_loads() {
    let seeds = std::env::var("HASHDIFF_SEEDS").unwrap_or("0..4".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        let added_on = random.random_range(1..=DAYS);
        let dimensions = [(); 2].map(|()| Follower::random(&mut random));
        let mut run = Run {
            random,
            warehouse: Warehouse::new(),
            model: Model::default(),
            dimensions,
            added_on,
            is_renamed: false,
        };
        run.load_new();
        for _ in 0..STEPS_PER_RUN {
            run.vary_resources();
            let (step, _) = STEPS.choose_weighted(&mut run.random, |(_, weight)| *weight).unwrap();
            step(&mut run);
            run.check();
        }
    }
}
