//! Work on a few keys reads little of a large table, and gives what reading all of it would.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use hashdiff_checksum::{Algorithm, ColumnId, RowHasher};
use hashdiff_core::side::{Rows, SideRef};
use hashdiff_store::dimension::Dimension;
use hashdiff_store::view::View;

use crate::faults::Site;
use crate::mart::Mart;
use crate::plain_tables::{read_side, shown};
use crate::warehouse::{Warehouse, day, side_of};

const ROWS: i64 = 60_000;

fn sorted(side: &SideRef) -> Vec<String> {
    let mut rows = shown(&read_side(side));
    rows.sort();
    rows
}

/// Checks that looking up the one key in `cell` gives just its rows.
#[track_caller]
pub fn check_lookup(view: &View, cell: ArrayRef) {
    let prefix = shown(&RecordBatch::try_from_iter([("id", cell.clone())]).unwrap()).concat();
    let all = view.rows().unwrap();
    let key = all.schema().index_of("id").unwrap();
    let mut expected = sorted(&all);
    expected.retain(|row| row.split('|').nth(key) == Some(&prefix));
    assert_eq!(sorted(&view.rows_of(&Rows::new(vec![cell], 1)).unwrap()), expected);
}

fn text(number: i64) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&number.to_le_bytes()))
}

/// Rows with random text keys.
fn source(numbers: impl Iterator<Item = i64> + Clone, salt: i64) -> SideRef {
    let column =
        |salt: i64| Arc::new(StringArray::from_iter_values(numbers.clone().map(|n| text(n + salt)))) as ArrayRef;
    side_of(vec![RecordBatch::try_from_iter([("id", column(0)), ("v", column(salt * ROWS))]).unwrap()])
}

#[test]
fn a_few_keys_cost_a_few_small_requests() {
    let mut site = Site::empty();
    site.warehouse.resources = site.warehouse.resources.clone().with_batch_rows(4096);
    let warehouse = &site.warehouse;
    warehouse.load_side(&source(0..ROWS, 1), "@1").unwrap();
    site.integrate().unwrap();
    let table: u64 = warehouse.location.list().unwrap().iter().map(|file| file.size()).sum();
    let costs_little = |what: &str, work: &dyn Fn()| {
        let (requests, bytes) = site.reads_of(work);
        assert!(requests < 40 && bytes < table / 10, "{what} made {requests} requests for {bytes} of {table} bytes");
    };
    costs_little("a feed", &|| {
        assert_eq!(warehouse.load_side(&source(77..78, 2), "@2 --mode partial").unwrap().counts.updated, 1)
    });
    let key = Rows::new(vec![Arc::new(StringArray::from(vec![text(77)]))], 1);
    let views: [(&str, &dyn Fn() -> View, usize); 5] = [
        ("changes", &|| View::Changes(warehouse.history()), 2),
        ("history", &|| View::Versions(warehouse.history()), 2),
        ("as_of", &|| View::AsOf(warehouse.history(), day(1)), 1),
        ("latest", &|| View::AsOf(warehouse.history(), day(2)), 1),
        ("a dimension", &|| View::Dimension(Dimension::open(&site.dimension, &warehouse.resources).unwrap().into()), 1),
    ];
    for (name, view, rows) in views {
        costs_little(name, &|| {
            let found = hashdiff_core::side::project(view().rows_of(&key).unwrap(), &[0]);
            assert_eq!(sorted(&found), vec![text(77); rows]);
        });
    }
    site.integrate().unwrap();
    warehouse.load_side(&source(-1..0, 2), "@3 --mode partial").unwrap();
    costs_little("integrating a new key", &|| site.integrate().unwrap());
}

#[test]
fn requests_do_not_grow_with_the_pages_that_are_read() {
    let mut site = Site::empty();
    site.warehouse.resources = site.warehouse.resources.clone().with_batch_rows(4096);
    site.warehouse.load_side(&source(0..ROWS, 1), "@1").unwrap();
    let rows = site.warehouse.history().rows().unwrap();
    // The reader decodes the pages between rows that are close together on average, however far apart some are.
    for last in [1_000, ROWS as u64 - 3_000] {
        let ids: Vec<u64> = (0..last).step_by(400).chain((last..last + 3_000).step_by(2)).collect();
        let far_apart: Vec<u64> = (0..3_000).step_by(2).chain([last + 2_500]).collect();
        for ids in [ids, far_apart] {
            let (requests, _) = site.reads_of(|| rows.take(0, &[0, 1], &ids, |_, _| Ok(())).unwrap());
            assert!((1..=8).contains(&requests), "{requests} requests");
        }
    }
}

/// The tags of the keys from 0.
fn tags(count: i64) -> Vec<u32> {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..count));
    let checksums = RowHasher::new(Algorithm::Xxh3, [ColumnId::at(0)]).checksums(&[numbers], count as usize).unwrap();
    checksums.iter().flatten().map(|checksum| u32::from_be_bytes(*checksum.first_chunk().unwrap()) >> 4).collect()
}

#[test]
fn a_damaged_key_index_is_passed_over() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;0,a;1,b", "@1", "loaded 2 0 0");
    let index = hashdiff_core::parquet::KeyIndex::build(&tags(2));
    let damage = |file: &hashdiff_core::storage::File| {
        let mut bytes = file.location().read().unwrap().to_vec();
        let start = bytes.windows(index.len()).position(|window| window == index)?;
        bytes[start + index.len() - 1] ^= 1;
        file.location().write(bytes).ok()
    };
    assert_eq!(warehouse.location.list().unwrap().iter().filter_map(damage).count(), 1);
    warehouse.loads("id,v;1,c", "@2 --mode partial", "loaded 0 1 0");
}

#[test]
fn keys_that_share_a_tag_stay_apart() {
    let (tags, mut seen) = (tags(ROWS), HashMap::new());
    let (a, b) = (0..ROWS as usize).find_map(|row| Some((seen.insert(tags[row], row)?, row))).unwrap();

    let (warehouse, mut mart) = (Warehouse::new(), Mart::new());
    warehouse.loads(&format!("id,v;{a},a;{b},b"), "@1", "loaded 2 0 0");
    mart.follow(&warehouse, "").unwrap();
    warehouse.loads(&format!("id,v;{a},b"), "@2 --mode partial", "loaded 0 1 0");
    assert_eq!(mart.follow(&warehouse, "").map(|summary| (summary.opened, summary.closed)).unwrap(), (1, 1));
    let found = View::AsOf(warehouse.history(), day(1))
        .rows_of(&Rows::new(vec![Arc::new(Int64Array::from(vec![a as i64]))], 1));
    let mut both = [format!("{a}|a"), format!("{b}|b")];
    both.sort();
    assert_eq!(sorted(&found.unwrap()), both);
    assert_eq!(warehouse.undo(2).map(|summary| (summary.removed, summary.added)).unwrap(), (1, 0));
    assert_eq!(sorted(&warehouse.history().latest().unwrap()), both);
}

#[test]
fn a_stored_part_has_the_bounds_of_its_keys_and_loads() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;3,a;-1,b;2,c", "@1", "loaded 3 0 0").loads("id,v;7,a", "@2 --mode partial", "loaded 1 0 0");
    let versions = warehouse.history().versions().unwrap();
    let bounds = |name: &str| {
        let of_part = |part| versions.bounds(part, versions.schema().index_of(name).unwrap());
        let spell = |cells| shown(&RecordBatch::try_from_iter([(name, cells)]).unwrap()).join("..");
        (0..2).map(|part| of_part(part).map(spell).unwrap_or_default()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(["id", "_load_id", "v", "_valid_to"].map(bounds), ["-1..3 7..7", "1..1 2..2", " ", " "]);
}

#[test]
fn a_key_is_found_in_any_spelling_that_counts_as_its_own() {
    let warehouse = Warehouse::new();
    warehouse.loads("id,v;Ab,1;c,1", "@1", "loaded 2 0 0");
    warehouse.loads("id,v;aB,2", "@2 --mode partial --redefine --fold-case", "loaded 0 1 0");
    warehouse.loads("name,v;AB,2", "@3 --mode partial --rename id=name", "loaded 0 0 0");
    warehouse.holds("Ab|1[1,2) aB|2[2,) c|1[1,)");
    let key = Rows::new(vec![Arc::new(StringArray::from(vec!["ab"]))], 1);
    assert_eq!(View::Versions(warehouse.history()).rows_of(&key).unwrap().rows(), 2);
}
