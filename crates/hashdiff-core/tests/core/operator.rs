//! Holds the diff operator, on every path that it has, against a plain map of keys.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int32Type, TimeUnit};
use arrow::util::display::array_value_to_string;
use hashdiff_checksum::Algorithm;
use hashdiff_core::definition::{CompareOptions, Evolution, Names};
use hashdiff_core::diff::{Change, Diff, Input, Outcome};
use hashdiff_core::parquet::ParquetSide;
use hashdiff_core::side::{Rows, SideRef, Spool, with_columns};
use hashdiff_core::storage::Location;
use hashdiff_core::{ErrorKind, Resources, Result, system};
use parking_lot::Mutex;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::prelude::*;

/// A small number stands for a value, which each kind of column spells in its own way.
type Row = Vec<Option<i32>>;

const KINDS: usize = 10;

fn column(kind: usize, cells: &[Option<i32>]) -> ArrayRef {
    let numbers: ArrayRef = Arc::new(Int32Array::from(cells.to_vec()));
    let text = |spell: fn(i32) -> String| Arc::new(cells.iter().map(|cell| cell.map(spell)).collect::<StringArray>());
    match kind {
        0 => numbers,
        1 => cast(&numbers, &DataType::Int64).unwrap(),
        2 => text(|n| format!("{n}")),
        3 => text(|n| format!("{}é{n}", "long text ".repeat(n as usize % 7))),
        4 => Arc::new(cells.iter().map(|cell| cell.map(|n| f64::from(n) / 4.0)).collect::<Float64Array>()),
        5 => cast(&numbers, &DataType::Decimal128(12, 2)).unwrap(),
        6 => cast(&column(1, cells), &DataType::Timestamp(TimeUnit::Microsecond, None)).unwrap(),
        8 => {
            let part = |kind: usize, of: fn(i32) -> i32| {
                let cells =
                    column(kind, &cells.iter().map(|cell| Some(of((*cell)?)).filter(|&n| n > 0)).collect::<Vec<_>>());
                (Arc::new(Field::new(format!("f{kind}"), cells.data_type().clone(), true)), cells)
            };
            let (fields, parts): (Vec<_>, _) = [part(3, |n| n / 2), part(7, |n| n % 2)].into_iter().unzip();
            Arc::new(StructArray::new(fields.into(), parts, numbers.nulls().cloned()))
        }
        9 => {
            let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
            for cell in cells {
                for entry in 0..cell.map_or(0, |n| n.min(n % 2 + 1)) {
                    maps.keys().append_value(entry.to_string());
                    maps.values().append_option(*cell);
                }
                maps.append(cell.is_some()).unwrap();
            }
            Arc::new(maps.finish())
        }
        _ => {
            let lists = cells.iter().map(|cell| cell.map(|n| vec![Some(n); n as usize % 3 + 1]));
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))
        }
    }
}

struct Scenario {
    kinds: Vec<usize>,
    key_width: usize,
    /// A column that is carried along, if any.
    ignored: Option<usize>,
    old: Vec<Row>,
    new: Vec<Row>,
}

impl Scenario {
    fn random(rng: &mut StdRng) -> Self {
        let key_width = *[0, 1, 1, 1, 2].choose(rng).unwrap();
        // Sides that are sorted by integers take a path of their own.
        let is_sorted = rng.random_bool(0.4);
        let kinds = (0..key_width + rng.random_range(1..5))
            .map(|at| rng.random_range(0..if is_sorted && at < key_width { 2 } else { KINDS }));
        let kinds: Vec<usize> = kinds.collect();
        let (rows, spread) = (*[0, 1, 40, 300, 700].choose(rng).unwrap(), *[3, 1000].choose(rng).unwrap());
        let cell = |rng: &mut StdRng| rng.random_bool(0.85).then(|| rng.random_range(0..spread));
        let row = |id: i32, rng: &mut StdRng| -> Row {
            let key = [vec![], vec![id], vec![id / 5, id % 5]][key_width].clone();
            key.into_iter()
                .map(|part| (part > 0 || is_sorted).then_some(part))
                .chain((key_width..kinds.len()).map(|_| cell(rng)))
                .collect()
        };
        let mut old: Vec<Row> = (0..rows).map(|id| row(id * 2, rng)).collect();
        // Changes come only after a settled start, whose row groups then have the same bytes.
        let (settled, churn) = (rng.random_range(0..=old.len()), *[0.0, 0.05, 0.5].choose(rng).unwrap());
        let mut new = old[..settled].to_vec();
        for (id, before) in old.iter().enumerate().skip(settled) {
            let mut after = before.clone();
            if rng.random_bool(churn) {
                after[rng.random_range(key_width..kinds.len())] = cell(rng);
            }
            new.extend((!rng.random_bool(churn / 2.0)).then_some(after));
            new.extend(
                rng.random_bool(churn / 2.0).then(|| row(id as i32 * 2 + if is_sorted { 1 } else { rows * 2 }, rng)),
            );
        }
        for side in [&mut old, &mut new] {
            if rng.random_bool(0.2) {
                let start = rng.random_range(0..=side.len());
                side.drain(start..rng.random_range(start..=side.len()));
            }
            if rng.random_bool(0.2) {
                side.shuffle(rng);
            }
            if rng.random_bool(0.1) && !side.is_empty() {
                side.push(side.choose(rng).unwrap().clone());
            }
        }
        let ignored = (kinds.len() > key_width + 1 && rng.random_bool(0.2)).then_some(kinds.len() - 1);
        Self { kinds, key_width, ignored, old, new }
    }

    fn batch(&self, rows: &[Row], order: &[usize]) -> RecordBatch {
        let cells = |at: usize| column(self.kinds[at], &rows.iter().map(|row| row[at]).collect::<Vec<_>>());
        RecordBatch::try_from_iter_with_nullable(order.iter().map(|&at| (format!("c{at}"), cells(at), true))).unwrap()
    }

    fn compared(&self, row: &Row) -> Row {
        row.iter().enumerate().filter(|(at, _)| Some(*at) != self.ignored).map(|(_, cell)| *cell).collect()
    }

    /// Each change with its row and, for an update, the row before; or `None` if a key repeats.
    fn expected(&self) -> Option<Vec<(Change, Row, Option<Row>)>> {
        let mut keys: BTreeMap<Row, [Vec<&Row>; 2]> = BTreeMap::new();
        for (side, rows) in [&self.old, &self.new].into_iter().enumerate() {
            for row in rows {
                let key = if self.key_width == 0 { self.compared(row) } else { row[..self.key_width].to_vec() };
                keys.entry(key).or_default()[side].push(row);
            }
        }
        let mut changes = Vec::new();
        for [olds, news] in keys.into_values() {
            if self.key_width > 0 && olds.len().max(news.len()) > 1 {
                return None;
            }
            let differing = olds.iter().zip(&news).filter(|(old, new)| self.compared(old) != self.compared(new));
            changes.extend(differing.map(|(&old, &new)| (Change::Update, new.clone(), Some(old.clone()))));
            changes.extend(news.iter().skip(olds.len()).map(|&new| (Change::Insert, new.clone(), None)));
            changes.extend(olds.iter().skip(news.len()).map(|&old| (Change::Delete, old.clone(), None)));
        }
        Some(changes)
    }
}

fn parquet_side(path: &Path, batch: &RecordBatch, properties: &WriterProperties, resources: &Resources) -> SideRef {
    let mut writer =
        ArrowWriter::try_new(std::fs::File::create(path).unwrap(), batch.schema(), Some(properties.clone())).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
    let file = Location::parse(path.to_str().unwrap(), resources).unwrap().file().unwrap().unwrap();
    Arc::new(ParquetSide::open(file, resources).unwrap())
}

fn random_properties(rng: &mut StdRng) -> WriterProperties {
    let page_rows = *[7, 64, 20_000].choose(rng).unwrap();
    WriterProperties::builder()
        .set_max_row_group_row_count(Some(*[30, 100, 10_000].choose(rng).unwrap()))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows)
        .set_dictionary_enabled(rng.random())
        .set_dictionary_page_size_limit(*[200, 1 << 20].choose(rng).unwrap())
        .set_writer_version(*[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0].choose(rng).unwrap())
        .set_compression(*[Compression::SNAPPY, Compression::UNCOMPRESSED, Compression::LZ4_RAW].choose(rng).unwrap())
        .set_offset_index_disabled(rng.random())
        .set_statistics_enabled(parquet::file::properties::EnabledStatistics::None)
        .build()
}

fn as_text(rows: &Rows, width: usize, row: usize) -> Vec<Option<String>> {
    let text = |cells: &ArrayRef| {
        let cell = cells.slice(row, 1);
        (cell.logical_null_count() == 0).then(|| array_value_to_string(&cell, 0).unwrap())
    };
    rows.columns[..width].iter().map(text).collect()
}

type Found = Vec<(Change, Vec<Option<String>>, Option<Vec<Option<String>>>)>;

fn run(diff: &Diff, resources: &Resources) -> Result<(Found, Outcome)> {
    let (found, width) = (Mutex::new(Vec::new()), diff.comparison.schema.fields().len());
    let outcome = diff.run(resources, &|changes| {
        assert_eq!(changes.values.checksums, diff.comparison.fingerprinter(None).checksums(&changes.values.rows)?);
        for (row, change) in changes.kinds().enumerate() {
            let before = changes.before.as_ref().filter(|_| diff.with_before);
            found.lock().push((
                change,
                as_text(&changes.values.rows, width, row),
                before.map(|before| as_text(&before.rows, width, row)),
            ));
        }
        Ok(())
    })?;
    let mut found = found.into_inner();
    found.sort();
    Ok((found, outcome))
}

/// The side with its checksums in a last column, as a history has them.
fn with_stored_checksums(diff: &Diff, resources: &Resources) -> Input {
    let (side, width) = (&diff.old.side, diff.comparison.schema.fields().len());
    let cells = (0..width).map(|at| side.column(at, side.schema().field(at).data_type(), resources).unwrap());
    let checksums = diff.comparison.fingerprinter(None).checksums(&Rows::new(cells.collect(), side.rows() as usize));
    let stored =
        RecordBatch::try_from_iter([(system::CHECKSUM, system::checksum_column(&checksums.unwrap()))]).unwrap();
    Input { side: with_columns(side.clone(), stored), checksums: Some(width) }
}

/// Says which of the shortcuts and of spilling the scenario went through.
fn check(seed: u64, folder: &Path) -> [bool; 3] {
    let rng = &mut StdRng::seed_from_u64(seed);
    let scenario = Scenario::random(rng);
    let resources = &Resources::default()
        .with_threads(rng.random_range(1..5))
        .with_batch_rows(*[1, 3, 50, 4096].choose(rng).unwrap())
        .with_memory_limit(*[4 << 10, 64 << 10, 1 << 30, 1 << 30].choose(rng).unwrap());
    let in_order: Vec<usize> = (0..scenario.kinds.len()).collect();
    let mut reordered = in_order.clone();
    reordered.shuffle(rng);
    let (properties, in_parquet) = (random_properties(rng), rng.random_bool(0.8));
    let side = |name: &str, batch: RecordBatch| match in_parquet {
        true => parquet_side(&folder.join(name), &batch, &properties, resources),
        false => {
            let pieces = (0..batch.num_rows()).step_by(90).map(|at| batch.slice(at, 90.min(batch.num_rows() - at)));
            Arc::new(Spool::of(name, batch.schema(), pieces, resources).unwrap())
        }
    };
    let (old, new) =
        (side("old", scenario.batch(&scenario.old, &in_order)), side("new", scenario.batch(&scenario.new, &reordered)));
    let options = CompareOptions {
        key: Names::of((0..scenario.key_width).map(|at| format!("C{at}"))),
        ignore: Names::of(scenario.ignored.map(|at| format!("c{at}"))),
        algorithm: rng.random_bool(0.3).then(|| *Algorithm::ALL.choose(rng).unwrap()),
        trim: Some(rng.random_bool(0.2)),
        ..CompareOptions::default()
    };
    let (old, evolution) = Evolution::between(&old, &new, &options, resources).unwrap();
    let mut diff = Diff::new(old, evolution.source, evolution.definition.comparison());
    (diff.exact, diff.with_before) = (rng.random_bool(0.2), rng.random_bool(0.3));
    let is_stored = rng.random_bool(0.5);
    if is_stored {
        // What the load that brought the old rows would have remembered of them.
        let nothing = hashdiff_core::side::chain("nothing", diff.comparison.schema.clone(), Vec::new());
        let first = Diff {
            known_parts: Some(Vec::new()),
            ..Diff::new(nothing, diff.old.side.clone(), diff.comparison.clone())
        };
        diff.known_parts = first.run(resources, &|_| Ok(())).ok().map(|outcome| outcome.known_parts);
        diff.old = with_stored_checksums(&diff, resources);
    }

    let Some(expected) = scenario.expected() else {
        let error = run(&diff, resources).expect_err("a repeated key must be refused");
        assert_eq!(error.kind(), ErrorKind::DuplicateKey, "seed {seed}: {error}");
        assert_eq!(run(&diff, &Resources::default().with_threads(1)).err(), Some(error), "seed {seed}");
        return [false; 3];
    };
    let text = |row: &Row| as_text(&scenario.batch(std::slice::from_ref(row), &in_order).into(), in_order.len(), 0);
    let spell = |(change, row, before): &(Change, Row, Option<Row>)| {
        (*change, text(row), before.as_ref().filter(|_| diff.with_before).map(text))
    };
    let mut expected: Found = expected.iter().map(spell).collect();
    expected.sort();
    let (found, outcome) = run(&diff, resources).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert_eq!(found, expected, "seed {seed}");
    let count = |kind| expected.iter().filter(|(change, ..)| *change == kind).count() as u64;
    let counts = outcome.counts;
    assert_eq!([counts.inserted, counts.updated, counts.deleted], Change::ALL.map(count), "seed {seed}");
    assert_eq!(counts.unchanged + counts.inserted + counts.updated, scenario.new.len() as u64, "seed {seed}");
    [outcome.skipped_rows > 0 && is_stored, outcome.skipped_rows > 0 && !is_stored, outcome.spilled_bytes > 0]
}

#[test]
fn every_path_agrees_with_a_map_of_keys() {
    let seeds = std::env::var("HASHDIFF_SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<[bool; 3]> = (0..seeds).map(|seed| check(seed, folder.path())).collect();
    for (path, name) in ["skipping known parts", "skipping twin parts", "spilling"].into_iter().enumerate() {
        assert!(paths.iter().any(|taken| taken[path]), "no seed went through {name}");
    }
}

#[test]
fn a_key_repeated_in_a_skipped_part_is_refused() {
    let (folder, resources) = (tempfile::tempdir().unwrap(), &Resources::default());
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2)).build();
    let side = |name: &str, ids: &[i32]| {
        let batch = RecordBatch::try_from_iter([("id", Arc::new(Int32Array::from(ids.to_vec())) as ArrayRef)]).unwrap();
        parquet_side(&folder.path().join(name), &batch, &properties, resources)
    };
    let options = CompareOptions { key: Names::of(["id"]), ..CompareOptions::default() };
    for (old, new, culprit) in [
        (&[1, 1, 3][..], &[1, 1, 4][..], "old"),
        (&[1, 2, 1, 2], &[1, 2], "old"),
        (&[1, 2], &[1, 2, 1, 2], "new"),
        (&[1, 2, 1], &[1, 2, 3], "old"),
        (&[1, 2, 3], &[1, 2, 1], "new"),
    ] {
        let (old, evolution) = Evolution::between(&side("old", old), &side("new", new), &options, resources).unwrap();
        let error = run(&Diff::new(old, evolution.source, evolution.definition.comparison()), resources).unwrap_err();
        assert!(error.message().contains(&format!("{culprit} has")) && error.message().contains("id = 1"), "{error}");
    }
}

#[test]
fn cells_that_are_only_stored_differently_are_no_change() {
    let resources = &Resources::default();
    let side = |name: &str, labels: [[&str; 2]; 3], cities: [&str; 3]| -> SideRef {
        let mut maps = MapBuilder::new(None, StringBuilder::new(), BooleanBuilder::new());
        for row in labels {
            row.iter().for_each(|label| maps.keys().append_value(label));
            maps.values().append_slice(&[true; 2]);
            maps.append(true).unwrap();
        }
        let columns: [(_, ArrayRef); 3] = [
            ("id", Arc::new(Int32Array::from(vec![1, 2, 3]))),
            ("labels", Arc::new(maps.finish())),
            ("city", Arc::new(StringArray::from(cities.to_vec()))),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        Arc::new(Spool::of(name, batch.schema(), [batch], resources).unwrap())
    };
    let old = side("old", [["a", "b"]; 3], ["Oslo"; 3]);
    let new = side("new", [["b", "a"], ["a", "c"], ["a", "b"]], ["Oslo", "Oslo", "Oslo "]);
    for (trim, exact, updated) in [(false, false, 2), (true, false, 1), (true, true, 1)] {
        let options = CompareOptions { key: Names::of(["id"]), trim: Some(trim), ..CompareOptions::default() };
        let (old, evolution) = Evolution::between(&old, &new, &options, resources).unwrap();
        let diff = Diff { exact, ..Diff::new(old, evolution.source, evolution.definition.comparison()) };
        assert_eq!(run(&diff, resources).unwrap().1.counts.updated, updated);
    }
}
