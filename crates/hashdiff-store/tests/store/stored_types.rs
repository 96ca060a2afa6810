//! Every Arrow type goes through a Delta table and comes back equal.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, TimestampSecondArray};
use arrow::datatypes::{DataType, Field, UnionFields, UnionMode};
use hashdiff_checksum::differing_cells;
use hashdiff_core::side::{SideRef, Spool, bitmap};
use hashdiff_core::types::{convert, map_of, parse_type, plain};
use hashdiff_core::{ErrorKind, Resources};
use hashdiff_store::stored::StoredSchema;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::plain_tables::{append, batch, folder, read_side, read_table, shown};
use crate::random_cells::random_cells;
use crate::warehouse::{Warehouse, day, side_of};

const SIMPLE_TYPES: &str = r#"Null; Boolean; Int8; Int16; Int32; Int64; UInt8; UInt16; UInt32; UInt64;
    Float16; Float32; Float64; Decimal32(9, 2); Decimal32(1, 0); Decimal64(18, 18); Decimal128(5, -3); Decimal128(38, 9);
    Decimal128(38, -5); Decimal256(20, 2); Decimal256(76, 0); Decimal256(76, 76); Decimal256(76, -9); Date32; Date64;
    Timestamp(s); Timestamp(ms, "+05:30"); Timestamp(µs); Timestamp(µs, "UTC"); Timestamp(µs, "Asia/Tokyo");
    Timestamp(ns); Timestamp(ns, "America/New_York"); Time32(s); Time32(ms); Time64(µs); Time64(ns);
    Duration(s); Duration(ms); Duration(µs); Duration(ns); Interval(YearMonth); Interval(DayTime);
    Interval(MonthDayNano); Utf8; Binary; FixedSizeBinary(16)"#;

fn simple_types() -> Vec<DataType> {
    let named = SIMPLE_TYPES.split(';').map(|name| parse_type(name).unwrap());
    named.chain([DataType::Struct(Default::default())]).collect()
}

/// Each kind of nested type, holding `inner`.
fn nestings(inner: &DataType) -> Vec<DataType> {
    let fields = [Field::new("a \"b\",\n)", inner.clone(), true), Field::new("n", DataType::Int32, true)];
    let union = |mode| DataType::Union(UnionFields::try_new([7, 2], fields.clone()).unwrap(), mode);
    let key = if inner.is_null() || inner.is_nested() { DataType::Utf8 } else { inner.clone() };
    vec![
        DataType::new_list(inner.clone(), true),
        DataType::new_fixed_size_list(inner.clone(), 2, true),
        DataType::Struct(fields.to_vec().into()),
        map_of(key, inner.clone()),
        union(UnionMode::Sparse),
        union(UnionMode::Dense),
    ]
}

fn check_round_trip(columns: Vec<ArrayRef>) {
    let named = columns.into_iter().enumerate().map(|(at, cells)| (format!("column {at}"), cells, true));
    let written = RecordBatch::try_from_iter_with_nullable(named).unwrap();
    let (_folder, table) = folder();
    append(&table, "a.parquet", &written);
    let read = read_table(&table);
    assert_eq!((read.num_rows(), read.num_columns()), (written.num_rows(), written.num_columns()));
    for (written, read) in written.columns().iter().zip(read.columns()) {
        assert_eq!(read.data_type(), &plain(written.data_type()));
        assert_eq!(differing_cells(written, read).unwrap().count_set_bits(), 0, "{}", written.data_type());
    }
}

fn sliced_cells(types: &[DataType], random: &mut StdRng) -> Vec<ArrayRef> {
    types.iter().map(|data_type| random_cells(data_type, 70, true, random).slice(3, 60)).collect()
}

#[test]
fn every_type_comes_back_equal() {
    for seed in 0..3 {
        check_round_trip(sliced_cells(&simple_types(), &mut StdRng::seed_from_u64(seed)));
    }
}

#[test]
fn every_type_comes_back_equal_from_inside_every_nested_type() {
    let types: Vec<_> = simple_types().iter().flat_map(nestings).collect();
    check_round_trip(sliced_cells(&types, &mut StdRng::seed_from_u64(3)));
}

#[test]
fn every_type_goes_through_a_history_unaltered() {
    let types = [simple_types(), nestings(&DataType::UInt64), nestings(&DataType::Utf8)].concat();
    let (warehouse, mut random) = (Warehouse::new(), StdRng::seed_from_u64(5));
    let mut snapshot = || {
        let ids: ArrayRef = Arc::new(arrow::array::Int64Array::from_iter_values(0..60));
        let named = sliced_cells(&types, &mut random)
            .into_iter()
            .enumerate()
            .map(|(at, cells)| (format!("c{at}"), cells, true));
        RecordBatch::try_from_iter_with_nullable([("id".to_owned(), ids, true)].into_iter().chain(named)).unwrap()
    };
    // The first load, one on time, and one that is spliced in.
    let snapshots = [(1, snapshot()), (3, snapshot()), (2, snapshot())];
    for (at, written) in &snapshots {
        warehouse.load_side(&side_of(vec![written.clone()]), &format!("@{at}")).unwrap();
    }
    for (at, written) in &snapshots {
        let read = read_side(&warehouse.history().as_of(day(*at)).unwrap());
        let by_id = arrow::compute::sort_to_indices(read.column(0), None, None).unwrap();
        for (written, read) in written.columns().iter().zip(read.columns()) {
            let read = arrow::compute::take(read, &by_id, None).unwrap();
            assert_eq!(read.data_type(), &plain(written.data_type()));
            assert_eq!(differing_cells(written, &read).unwrap().count_set_bits(), 0, "{}", written.data_type());
        }
        let again = warehouse.load_side(&side_of(vec![written.clone()]), &format!("@{at}")).unwrap();
        assert_eq!(again.counts.unchanged, 60);
    }
    assert_eq!(warehouse.history().verify().unwrap().findings, []);
}

#[test]
fn deeply_nested_values_come_back_equal() {
    let mut random = StdRng::seed_from_u64(4);
    let mut nest =
        |inner: DataType| (0..3).fold(inner, |inner, _| nestings(&inner).swap_remove(random.random_range(0..6)));
    let types: Vec<_> = [simple_types(), simple_types()].concat().into_iter().map(&mut nest).collect();
    check_round_trip(sliced_cells(&types, &mut random));
}

#[test]
fn every_layout_comes_back_equal() {
    let mut random = StdRng::seed_from_u64(5);
    let layouts = "Utf8View; BinaryView; LargeUtf8; LargeBinary; Dictionary(Int8, Utf8); Dictionary(Int16, UInt64); \
                   LargeList(Time32(s)); ListView(Utf8View); List(Dictionary(Int32, Timestamp(ns)))";
    let cells = layouts.split(';').map(|layout| {
        let layout = layout.trim().parse().unwrap();
        convert(&random_cells(&plain(&layout), 50, true, &mut random), &layout).unwrap()
    });
    check_round_trip(cells.collect());
}

#[test]
fn other_readers_see_ordinary_numbers_and_timestamps() {
    let rows = batch("u uint64; t timestamptz(9); n null", r#"{"u": 18446744073709551615, "t": -1} {"t": 1000}"#);
    let schema = StoredSchema::new(rows.schema()).unwrap();
    let stored = schema.encode(&rows).unwrap();
    assert_eq!(
        shown(&stored),
        ["18446744073709551615|1969-12-31T23:59:59.999999Z|999", "|1970-01-01T00:00:00.000001Z|"]
    );
    let declared = schema.delta_schema().fields().map(|field| format!("{} {}", field.name, field.data_type));
    assert_eq!(declared.collect::<Vec<_>>(), ["u decimal(20,0)", "t timestamp", "_rest_t integer", "n string"]);
    assert_eq!([0, 1, 2].map(|column| schema.file_columns(column)), [0..1, 1..3, 3..3]);
}

fn side(rows: RecordBatch) -> SideRef {
    Arc::new(Spool::of("file", rows.schema(), [rows], &Resources::default()).unwrap())
}

#[test]
fn common_types_are_stored_and_read_without_a_copy() {
    let rows = batch("a bigint; b text; c decimal(12,2); d date; e timestamptz; f double", r#"{"a": 1, "b": "x"}"#);
    let schema = StoredSchema::new(rows.schema()).unwrap();
    let decoded = schema.decode(side(schema.encode(&rows).unwrap())).unwrap();
    let read = decoded.scan(0, &decoded.all_columns(), None).unwrap().next().unwrap().unwrap();
    assert!(rows.columns().iter().zip(read.columns).all(|(a, b)| a.to_data().ptr_eq(&b.to_data())));
}

#[test]
fn a_file_may_lack_columns_and_have_others_in_any_order_and_width() {
    let logical = batch("t timestamptz(9); added time; u uint8; i Date64; s Struct(\"d\": Duration(s))", "{}").schema();
    let file = batch(
        "gone text; U bigint; t timestamp(9); s Struct(\"d\": Int32)",
        r#"{"U": 1} {"U": 255, "t": 2000, "s": {"d": 9}}"#,
    );
    let decoded = StoredSchema::new(logical).unwrap().decode(side(file)).unwrap();
    assert_eq!(shown(&read_side(&decoded)), ["||1||", "1970-01-01T00:00:00.000002Z||255||{d: PT9S}"]);
    let rows = decoded.scan(0, &[2, 0], Some(&bitmap(2, [1]))).unwrap().next().unwrap().unwrap();
    let some = rows.to_batch(&decoded.schema().project(&[2, 0]).unwrap().into()).unwrap();
    assert_eq!(shown(&some), ["255|1970-01-01T00:00:00.000002Z"]);
}

#[test]
fn what_cannot_be_stored_is_refused_by_column() {
    let far: ArrayRef = Arc::new(TimestampSecondArray::from(vec![i64::MAX]));
    let rows = RecordBatch::try_from_iter([("far", far)]).unwrap();
    let error = StoredSchema::new(rows.schema()).unwrap().encode(&rows).unwrap_err();
    assert!(error.message().starts_with("cannot store column far: "), "{error}");
    for (columns, named) in
        [("t timestamp(9); _REST_t int", "_rest_t"), ("s Struct(\"a\": Int8, \"A\": Int8)", "column s")]
    {
        let error = StoredSchema::new(batch(columns, "{}").schema()).unwrap_err();
        assert!(error.kind() == ErrorKind::Schema && error.message().contains(named), "{error}");
    }
}
