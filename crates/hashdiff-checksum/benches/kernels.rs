//! The default algorithm's kernels, with the widest instructions and with portable ones.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::*;
use arrow::datatypes::Int32Type;
use criterion::{BenchmarkId, Criterion, Throughput};
use hashdiff_checksum::{Algorithm, ColumnId, Instructions, RowHasher};

const ROWS: usize = 4096;
const COLUMNS: usize = 8;

fn columns() -> [(&'static str, ArrayRef); 9] {
    let numbers = || (0..ROWS as i64).map(|row| row * 2_654_435_761 % 1_000_003);
    let texts = |width: usize, distinct: i64| numbers().map(move |n| format!("{:0width$}", n % distinct));
    let repeated: Vec<_> = texts(12, 50).collect();
    [
        ("int32", Arc::new(Int32Array::from_iter_values(numbers().map(|n| n as i32)))),
        ("int64", Arc::new(Int64Array::from_iter_values(numbers()))),
        ("int64 with nulls", Arc::new(Int64Array::from_iter(numbers().map(|n| (n % 10 > 0).then_some(n))))),
        ("float64", Arc::new(Float64Array::from_iter_values(numbers().map(|n| n as f64 / 100.0)))),
        ("decimal128", Arc::new(Decimal128Array::from_iter_values(numbers().map(i128::from)))),
        ("short text", Arc::new(StringViewArray::from_iter_values(texts(12, i64::MAX)))),
        ("long text", Arc::new(StringArray::from_iter_values(texts(200, i64::MAX)))),
        ("dictionary", Arc::new(DictionaryArray::<Int32Type>::from_iter(repeated.iter().map(String::as_str)))),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(numbers().map(|n| Some([Some(n as i32); 3])))),
        ),
    ]
}

fn main() {
    let quick =
        Criterion::default().warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(600));
    let mut criterion = quick.sample_size(20).nresamples(1001).configure_from_args();
    let mut group = criterion.benchmark_group("cells");
    group.throughput(Throughput::Elements((ROWS * COLUMNS) as u64));
    for (name, column) in columns() {
        let batch = vec![column; COLUMNS];
        for instructions in [Instructions::Widest, Instructions::Portable] {
            let mut hasher =
                RowHasher::new(Algorithm::Xxh3, (0..COLUMNS).map(ColumnId::at)).with_instructions(instructions);
            group.bench_function(BenchmarkId::new(name, format!("{instructions:?}")), |bencher| {
                bencher.iter(|| hasher.checksums(black_box(&batch), ROWS));
            });
        }
    }
    group.finish();
    criterion.final_summary();
}
