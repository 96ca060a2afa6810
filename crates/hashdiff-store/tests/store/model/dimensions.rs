//! Dimensions that follow the model's history, and what the design says that each must hold.

use std::collections::BTreeMap;

use hashdiff_core::definition::{Column, Role};
use hashdiff_core::{Time, system};
use hashdiff_store::history::History;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::mart::{Mart, Version};
use crate::plain_tables::{read_side, shown};
use crate::warehouse::{Warehouse, day};

type Cells = BTreeMap<String, String>;

/// A dimension with random options.
pub struct Follower {
    mart: Mart,
    scd: &'static str,
    /// The option that names `amount`, if one does.
    amount: Option<&'static str>,
    closes: bool,
    open_start: Option<&'static str>,
    open_end: Option<&'static str>,
}

impl Follower {
    pub fn random(random: &mut StdRng) -> Self {
        let ways = [None, None, Some("scd1"), Some("scd2"), Some("scd3"), Some("ignore"), Some("exclude")];
        Self {
            mart: Mart::new(),
            scd: ["2", "2", "2", "1", "3"].choose(random).unwrap(),
            amount: *ways.choose(random).unwrap(),
            closes: *[false, true].choose(random).unwrap(),
            open_start: *[None, Some("1900-01-01")].choose(random).unwrap(),
            open_end: *[None, Some("9999-12-31")].choose(random).unwrap(),
        }
    }

    /// Integrates, and compares the result with a dimension that is built from scratch and with the design.
    pub fn integrate(&mut self, warehouse: &Warehouse) {
        let mut words = format!("--scd {} --deletes {}", self.scd, if self.closes { "close" } else { "flag" });
        words.extend(self.amount.map(|option| format!(" --{option} amount")));
        words.extend(self.open_start.map(|time| format!(" --open-start {time}")));
        words.extend(self.open_end.map(|time| format!(" --open-end {time}")));
        println!("integrate {words}");
        let mut fresh = Mart::new();
        self.mart.follow(warehouse, &words).unwrap();
        fresh.follow(warehouse, &words).unwrap();
        assert_eq!(self.mart.versions(), fresh.versions());
        let unhashed = fresh.versions().into_iter().map(|version| Version { checksum: String::new(), ..version });
        assert_eq!(unhashed.collect::<Vec<_>>(), self.expected(&warehouse.history()));
    }

    fn treatment(&self, column: &Column) -> String {
        match (column.role, self.amount.filter(|_| column.name == "amount")) {
            (Role::Key, _) => "ignore".to_owned(),
            (_, Some(option)) => option.to_owned(),
            (Role::Ignored, _) => if self.scd == "2" { "ignore" } else { "scd1" }.to_owned(),
            _ => format!("scd{}", self.scd),
        }
    }

    fn expected(&self, history: &History) -> Vec<Version> {
        let (columns, rows) = (&history.definition().columns, read_side(&history.rows().unwrap()));
        let times = system::integers_in(rows.column(history.system_columns().as_of)).unwrap();
        let mut timelines = BTreeMap::<String, BTreeMap<Time, (Cells, bool)>>::new();
        for (row, &time) in shown(&rows).iter().zip(&times) {
            let cells = columns.iter().zip(row.split('|')).filter(|(column, _)| self.treatment(column) != "exclude");
            let cells: Cells = cells.map(|(column, cell)| (column.name.clone(), cell.to_owned())).collect();
            let is_delete = row.split('|').nth(columns.len()) == Some("delete");
            timelines.entry(cells["id"].clone()).or_default().insert(Time(time), (cells, is_delete));
        }
        let mut versions: Vec<_> =
            timelines.iter().flat_map(|(key, timeline)| self.versions_of(key, timeline, columns)).collect();
        versions.sort();
        versions
    }

    fn versions_of(&self, key: &str, timeline: &BTreeMap<Time, (Cells, bool)>, columns: &[Column]) -> Vec<Version> {
        let with = |treatment: &'static str| columns.iter().filter(move |column| self.treatment(column) == treatment);
        let mirrors = columns.iter().all(|column| column.role != Role::Compared || self.treatment(column) == "scd2");
        let (open, mut versions, mut latest) = (self.open_end.unwrap_or_default(), Vec::<Version>::new(), Cells::new());
        for (&time, (cells, is_deleted)) in timeline {
            for column in with("scd1").chain(with("scd3")).filter(|_| !is_deleted) {
                let before = latest.insert(column.name.clone(), cells[&column.name].clone());
                let previous =
                    before.filter(|before| self.treatment(column) == "scd3" && *before != cells[&column.name]);
                latest.extend(previous.map(|previous| (format!("{}_previous", column.name), previous)));
            }
            let is_same = |live: &Version| {
                let mut tracked = with("scd2").filter(|column| !column.is_dropped_at(time));
                live.is_current && tracked.all(|column| live.cells[&column.name] == cells[&column.name])
            };
            if !mirrors && !is_deleted && versions.last().is_some_and(is_same) {
                continue;
            }
            let on = (1..).find(|&on| day(on) == time).unwrap().to_string();
            let from = self.open_start.filter(|_| versions.is_empty()).map_or(on.clone(), str::to_owned);
            if let Some(last) = versions.last_mut().filter(|last| last.to == open) {
                (last.to, last.is_current) = (on, false);
            }
            if !(*is_deleted && self.closes) {
                let (key, to, cells, is_deleted) = (key.to_owned(), open.to_owned(), cells.clone(), *is_deleted);
                versions.push(Version {
                    key,
                    from,
                    to,
                    cells,
                    is_deleted,
                    is_current: !is_deleted,
                    checksum: String::new(),
                });
            }
        }
        for version in &mut versions {
            version.cells.extend(latest.clone());
            version.cells.retain(|_, cell| !cell.is_empty());
        }
        versions
    }
}
