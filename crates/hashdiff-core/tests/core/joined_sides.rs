//! Sides that are bound to other columns, or joined end to end.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};
use hashdiff_core::side::{SideRef, bind, bitmap, chain, concat, with_constants};
use hashdiff_core::types::{convert, type_name};
use hashdiff_core::{ErrorKind, Resources};

use crate::typed_columns::{Sample, column, read, schema, shown, typed};

fn side(name: &str, columns: &[(&str, ArrayRef)]) -> SideRef {
    Sample::new(name, columns).side()
}

fn described(side: &SideRef) -> Vec<String> {
    let describe = |(at, field): (usize, &Arc<Field>)| {
        format!("{} {}: {}", field.name(), type_name(field.data_type()), read(side, at).unwrap())
    };
    side.schema().fields().iter().enumerate().map(describe).collect()
}

#[test]
fn binding_renames_reorders_converts_and_fills() {
    let inner = side("a", &[("id", column("int", "1|2")), ("price", column("double", "19.99|"))]);
    let columns = schema(&[("cost", "decimal(6,2)"), ("new", "date"), ("key", "bigint"), ("again", "text")]);
    let bound = bind(inner, columns, &[Some(1), None, Some(0), Some(0)]).unwrap();
    assert_eq!(described(&bound), ["cost decimal(6,2): 19.99|", "new date: |", "key bigint: 1|2", "again text: 1|2"]);
    let rows = bound.scan(0, &[3, 0, 2], Some(&bitmap(2, [0]))).unwrap().next().unwrap().unwrap();
    assert_eq!(rows.columns.iter().map(shown).collect::<Vec<_>>(), ["1", "19.99", "1"]);
}

#[test]
fn cells_that_hash_alike_are_not_converted() {
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    for (cells, declared) in [
        (convert(&column("text", "a|b"), &dictionary).unwrap(), "text"),
        (convert(&column("text", "a|b"), &DataType::Utf8View).unwrap(), "text"),
        (column("int", "1|2"), "bigint"),
        (column("int", "1|2"), "decimal(20,2)"),
        (column("Decimal64(10, 2)", "1.50|2.25"), "decimal(20,4)"),
    ] {
        let bound = bind(side("a", &[("v", cells.clone())]), schema(&[("v", declared)]), &[Some(0)]).unwrap();
        assert_eq!(&bound.scan(0, &[0], None).unwrap().next().unwrap().unwrap().columns[0], &cells);
        assert_eq!(read(&bound, 0).unwrap(), shown(&convert(&cells, &typed(declared)).unwrap()));
    }
}

#[test]
fn a_loss_at_scan_names_the_side_and_column() {
    let bound = bind(side("a.parquet", &[("v", column("double", "1.5"))]), schema(&[("n", "int")]), &[Some(0)]);
    let error = read(&bound.unwrap(), 0).unwrap_err();
    assert_eq!(error.message(), "a.parquet, column n: 1.5 cannot become int without loss");
}

#[test]
fn digests_are_equal_only_for_equal_bound_values() {
    let digest = |columns: &[(&str, &str)], from: &[Option<usize>]| {
        let bound = bind(side("a", &[("v", column("real", "0.1"))]), schema(columns), from).unwrap();
        bound.digest(0, &bound.all_columns()).unwrap().unwrap()
    };
    let usual = digest(&[("a", "real"), ("b", "real")], &[Some(0), None]);
    assert_eq!(usual, digest(&[("A", "real"), ("b", "real")], &[Some(0), None]));
    assert_ne!(usual, digest(&[("c", "real"), ("b", "real")], &[Some(0), None]));
    assert_ne!(usual, digest(&[("a", "decimal(2,1)"), ("b", "real")], &[Some(0), None]));
    assert_ne!(usual, digest(&[("a", "real"), ("b", "real")], &[None, Some(0)]));
}

#[test]
fn constants_fill_every_row_and_enter_the_digest() {
    let in_region = |region| {
        let constant = (Arc::new(Field::new("region", DataType::Utf8, true)), column("text", region));
        with_constants(side("a", &[("id", column("int", "1|2"))]), vec![constant])
    };
    assert_eq!(described(&in_region("EU")), ["id int: 1|2", "region text: EU|EU"]);
    assert_eq!(described(&in_region(""))[1], "region text: |");
    let digest = |region| in_region(region).digest(0, &[0, 1]).unwrap().unwrap();
    assert_eq!(digest("EU"), digest("EU"));
    assert_ne!(digest("EU"), digest("US"));
}

#[test]
fn files_are_united_by_folded_name() {
    let files = vec![
        side("a", &[("id", column("int", "1|2")), ("v", column("bigint", "5|"))]),
        side("b", &[(" V", column("double", "5.5")), ("new", column("text", "x")), ("ID", column("bigint", "3"))]),
        side("c", &[("id", column("tinyint", "4"))]),
    ];
    let all = concat("folder", files, &Resources::default()).unwrap();
    assert_eq!(described(&all), ["id bigint: 1|2|3|4", "v double: 5.0||5.5|", "new text: ||x|"]);
    assert_eq!([all.locate(1), all.locate(2)], ["row 2 of a", "row 1 of b"]);
}

#[test]
fn inferred_columns_are_inferred_over_all_files_and_stay_retypable() {
    let file = |inferred, cells| Sample::inferred("file", inferred, cells).side();
    let numbers = vec![file("bigint", "2"), file("null", ""), file("decimal(3,1)", "1.50")];
    let all = concat("folder", numbers.clone(), &Resources::default()).unwrap();
    assert_eq!(described(&all), ["v decimal(20,1): 2.0||1.5"]);
    assert!(all.is_inferred(0));
    assert_eq!(described(&bind(all, schema(&[("v", "text")]), &[Some(0)]).unwrap()), ["v text: 2||1.50"]);

    let all = concat("folder", [numbers, vec![file("text", "007")]].concat(), &Resources::default()).unwrap();
    assert_eq!(described(&all), ["v text: 2||1.50|007"]);
}

#[test]
fn many_files_are_each_scanned_at_most_a_few_times() {
    let sample = |n: usize| Sample::new("file", &[("v", column(["bigint", "double", "int"][n % 3], "1"))]);
    let files: Vec<_> = (0..5000).map(sample).collect();
    let all = concat("folder", files.iter().map(Sample::side).collect(), &Resources::default()).unwrap();
    assert_eq!((all.rows(), all.schema().field(0).data_type()), (5000, &DataType::Int64));
    assert!(files.iter().all(|file| file.scans() <= 2));
}

#[test]
fn no_sides_make_an_empty_one() {
    let empty = chain("none", schema(&[("v", "int")]), Vec::new());
    assert_eq!((empty.rows(), described(&empty)), (0, vec!["v int: ".to_owned()]));
}

#[test]
fn a_repeated_name_is_refused() {
    let file = side("a.csv", &[("id", column("int", "1")), ("v", column("int", "1")), ("V ", column("int", "1"))]);
    let error = concat("folder", vec![file], &Resources::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Schema);
    assert_eq!(error.message(), "a.csv has more than one column named V (columns 2 and 3)");
}
