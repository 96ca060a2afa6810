//! Random columns of every Arrow type and layout, each with the logical values that it holds.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::*;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::cast;
use crate::reference::Value;

pub type Column = (ArrayRef, Vec<Value>);

/// Kinds from 0 up to this hold no other column.
pub const FLAT_KINDS: usize = 39;
pub const KINDS: usize = FLAT_KINDS + 12;

pub fn any_column(rng: &mut StdRng, rows: usize, depth: u32) -> Column {
    let kind = rng.random_range(0..if depth == 0 { FLAT_KINDS } else { KINDS });
    column(rng, kind, rows, depth)
}

/// A slice of a longer column, in which some NULLs hide other values.
pub fn column(rng: &mut StdRng, kind: usize, rows: usize, depth: u32) -> Column {
    let (before, after) = if rng.random() { (0, 0) } else { (rng.random_range(0..11), rng.random_range(0..3)) };
    let all = before + rows + after;
    let (mut array, mut values) =
        if kind < FLAT_KINDS { flat(rng, kind, all) } else { nested(rng, kind - FLAT_KINDS, all, depth - 1) };
    let share = *[0.0, 0.0, 0.0, 0.002, 0.3, 0.3, 1.0].choose(rng).unwrap();
    if !matches!(array.data_type(), DataType::Null | DataType::Union(..) | DataType::RunEndEncoded(..)) && share > 0.0 {
        let nulls: NullBuffer = (0..all).map(|_| !rng.random_bool(share)).collect();
        (0..all).filter(|&row| nulls.is_null(row)).for_each(|row| values[row] = Value::Null);
        array = make_array(array.to_data().into_builder().nulls(Some(nulls)).build().unwrap());
    }
    (array.slice(before, rows), values[before..before + rows].to_vec())
}

/// Any bit pattern once narrowed, with every magnitude and the edges of each width likely.
fn integer(rng: &mut StdRng) -> i128 {
    let magnitude = match rng.random_range(0..4) {
        0 => rng.random_range(0..3),
        1 => (1 << [7, 8, 15, 16, 31, 32, 51, 53, 63, 64].choose(rng).unwrap()) + rng.random_range(-1..2),
        _ => (rng.random::<u128>() >> rng.random_range(56..128)) as i128,
    };
    if rng.random() { magnitude } else { -magnitude }
}

/// `usual` floats are those that the vector kernel takes whole tiles of.
fn float(rng: &mut StdRng, usual: bool) -> f64 {
    let value = match rng.random_range(0..5) {
        0 => integer(rng) as f64,
        1 => integer(rng) as f64 / 2.0,
        2 => integer(rng) as f64 / 100.0,
        3 => f64::from_bits(rng.random()),
        _ => *[-0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 5e-324, f64::MAX].choose(rng).unwrap(),
    };
    if usual && (value.is_nan() || value.abs() >= 2_f64.powi(51)) { float(rng, usual) } else { value }
}

fn primitive<T: ArrowPrimitiveType>(
    rng: &mut StdRng,
    rows: usize,
    native: impl Fn(&mut StdRng) -> T::Native,
    value: impl Fn(T::Native) -> Value,
) -> Column {
    let natives: Vec<_> = (0..rows).map(|_| native(rng)).collect();
    (Arc::new(PrimitiveArray::<T>::from_iter_values(natives.clone())), natives.into_iter().map(value).collect())
}

fn decimals<T: DecimalType<Native: std::str::FromStr + ToString>>(rng: &mut StdRng, rows: usize) -> Column {
    let scale = if rng.random() { rng.random_range(0..5) } else { rng.random_range(-3..=T::MAX_SCALE) };
    let native = |rng: &mut StdRng| {
        let zeros = if rng.random() { 0 } else { rng.random_range(0..T::MAX_PRECISION) };
        let digits = format!("{}{}", integer(rng), "0".repeat(zeros.into()));
        digits[..digits.len().min(T::MAX_PRECISION.into())].parse().ok().unwrap()
    };
    let (array, values) = primitive::<T>(rng, rows, native, |it| Value::Exact(it.to_string(), -i32::from(scale)));
    (Arc::new(array.as_primitive::<T>().clone().with_precision_and_scale(T::MAX_PRECISION, scale).unwrap()), values)
}

fn flat(rng: &mut StdRng, kind: usize, rows: usize) -> Column {
    macro_rules! integers {
        ($type:ty) => {
            primitive::<$type>(rng, rows, |rng| integer(rng) as _, |it| Value::Exact(it.to_string(), 0))
        };
        ($type:ty, $tag:expr, $unit:expr) => {
            primitive::<$type>(
                rng,
                rows,
                |rng| integer(rng) as _,
                |it| Value::Nanoseconds($tag, i128::from(it) * $unit),
            )
        };
    }
    let usual = rng.random();
    let length = |rng: &mut StdRng| *[0, 1, 2, 3, 4, 8, 9, 12, 13, 16, 17, 130, 250].choose(rng).unwrap();
    match kind {
        0 => (Arc::new(NullArray::new(rows)), vec![Value::Null; rows]),
        1 => {
            let flags: Vec<bool> = (0..rows).map(|_| rng.random()).collect();
            (Arc::new(BooleanArray::from(flags.clone())), flags.into_iter().map(Value::Boolean).collect())
        }
        2 => integers!(Int8Type),
        3 => integers!(Int16Type),
        4 => integers!(Int32Type),
        5 => integers!(Int64Type),
        6 => integers!(UInt8Type),
        7 => integers!(UInt16Type),
        8 => integers!(UInt32Type),
        9 => integers!(UInt64Type),
        10 => {
            primitive::<Float16Type>(rng, rows, |rng| half::f16::from_bits(rng.random()), |it| Value::Float(it.into()))
        }
        11 => primitive::<Float32Type>(rng, rows, |rng| float(rng, usual) as f32, |it| Value::Float(it.into())),
        12 => primitive::<Float64Type>(rng, rows, |rng| float(rng, usual), Value::Float),
        13 => decimals::<Decimal32Type>(rng, rows),
        14 => decimals::<Decimal64Type>(rng, rows),
        15 => decimals::<Decimal128Type>(rng, rows),
        16 => decimals::<Decimal256Type>(rng, rows),
        17 => integers!(Date32Type, 4, 86_400_000_000_000),
        18 => integers!(Date64Type, 4, 1_000_000),
        19 => integers!(TimestampSecondType, 5, 1_000_000_000),
        20 => integers!(TimestampMillisecondType, 5, 1_000_000),
        21 => integers!(TimestampMicrosecondType, 5, 1_000),
        22 => {
            let (array, values) = integers!(TimestampNanosecondType, 5, 1);
            (Arc::new(array.as_primitive::<TimestampNanosecondType>().clone().with_timezone("+05:00")), values)
        }
        23 => integers!(Time32SecondType, 6, 1_000_000_000),
        24 => integers!(Time32MillisecondType, 6, 1_000_000),
        25 => integers!(Time64MicrosecondType, 6, 1_000),
        26 => integers!(Time64NanosecondType, 6, 1),
        27 => integers!(DurationSecondType, 7, 1_000_000_000),
        28 => integers!(DurationMillisecondType, 7, 1_000_000),
        29 => integers!(DurationMicrosecondType, 7, 1_000),
        30 => integers!(DurationNanosecondType, 7, 1),
        31 => primitive::<IntervalYearMonthType>(rng, rows, |rng| rng.random(), |it| Value::Interval(it, 0, 0)),
        32 => primitive::<IntervalDayTimeType>(
            rng,
            rows,
            |rng| IntervalDayTime::new(rng.random(), rng.random()),
            |it| Value::Interval(0, it.days, i64::from(it.milliseconds) * 1_000_000),
        ),
        33 => primitive::<IntervalMonthDayNanoType>(
            rng,
            rows,
            |rng| IntervalMonthDayNano::new(rng.random(), rng.random(), rng.random()),
            |it| Value::Interval(it.months, it.days, it.nanoseconds),
        ),
        34..=36 => {
            let text =
                |_| (0..length(rng)).map(|_| ['a', 'b', 'A', ' ', '\0', 'é', '😀'].choose(rng).unwrap()).collect();
            let texts: Vec<String> = (0..rows).map(text).collect();
            let array: ArrayRef = Arc::new(StringArray::from(texts.clone()));
            (cast(&array, ["Utf8", "LargeUtf8", "Utf8View"][kind - 34]), texts.into_iter().map(Value::Text).collect())
        }
        _ => {
            let fixed = (kind == 38).then(|| length(rng).max(1));
            let bytes = |_| (0..fixed.unwrap_or_else(|| length(rng))).map(|_| rng.random()).collect();
            let cells: Vec<Vec<u8>> = (0..rows).map(bytes).collect();
            let layout = ["Binary", "LargeBinary", "BinaryView"].choose(rng).unwrap().to_string();
            let layout = fixed.map_or(layout, |width| format!("FixedSizeBinary({width})"));
            let array: ArrayRef = Arc::new(BinaryArray::from_iter_values(&cells));
            (cast(&array, &layout), cells.into_iter().map(Value::Binary).collect())
        }
    }
}

fn field(name: &str, array: &ArrayRef) -> FieldRef {
    Field::new(name, array.data_type().clone(), true).into()
}

fn nested(rng: &mut StdRng, kind: usize, rows: usize, depth: u32) -> Column {
    let lengths: Vec<usize> = (0..rows).map(|_| rng.random_range(0..4)).collect();
    let offsets = OffsetBuffer::<i32>::from_lengths(lengths.clone());
    let spans = offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
    let total = lengths.iter().sum();
    match kind {
        0 | 1 => {
            let (items, values) = any_column(rng, total, depth);
            let item = field("item", &items);
            let array: ArrayRef = match kind {
                0 => Arc::new(ListArray::new(item, offsets.clone(), items, None)),
                _ => Arc::new(LargeListArray::new(item, OffsetBuffer::from_lengths(lengths), items, None)),
            };
            (array, spans.map(|span| Value::List(values[span].to_vec())).collect())
        }
        2 => list_views::<i32>(rng, &lengths, depth),
        3 => list_views::<i64>(rng, &lengths, depth),
        4 => {
            let (items, values) = any_column(rng, rows * 2, depth);
            let lists = values.chunks(2).map(|items| Value::List(items.to_vec())).collect();
            (Arc::new(FixedSizeListArray::new(field("element", &items), 2, items, None)), lists)
        }
        5 => {
            let members = ["z", " Ab", "a"].map(|name| (name, any_column(rng, rows, depth)));
            let columns = members.iter().map(|(name, (array, _))| (field(name, array), array.clone()));
            let row =
                |row| members.iter().map(move |(name, (_, values))| (name.to_string(), Value::clone(&values[row])));
            let records = (0..rows).map(|index: usize| Value::Struct(row(index).collect())).collect();
            (Arc::new(StructArray::from(columns.collect::<Vec<_>>())), records)
        }
        6 => {
            let key_kind = rng.random_range(1..FLAT_KINDS);
            let (keys, items) = (flat(rng, key_kind, total), any_column(rng, total, depth));
            let key = Field::new("key", keys.0.data_type().clone(), false);
            let entries = StructArray::from(vec![(key.into(), keys.0), (field("value", &items.0), items.0)]);
            let entry = Field::new("entries", entries.data_type().clone(), false);
            let maps = spans.map(|span| Value::Map(span.map(|at| (keys.1[at].clone(), items.1[at].clone())).collect()));
            (Arc::new(MapArray::new(entry.into(), offsets.clone(), entries, None, false)), maps.collect())
        }
        7 | 8 => {
            let variants = [any_column(rng, rows, depth), any_column(rng, rows, depth)];
            let chosen: Vec<usize> = (0..rows).map(|_| rng.random_range(0..2)).collect();
            let place = |row: usize| if kind == 7 { row } else { rows - 1 - row };
            let fields = [(3, field("a", &variants[0].0)), (7, field("b", &variants[1].0))].into_iter().collect();
            let ids = chosen.iter().map(|&variant| [3, 7][variant]).collect();
            let offsets = (kind == 8).then(|| (0..rows).map(|row| place(row) as i32).collect());
            let values = (0..rows).map(|row| variants[chosen[row]].1[place(row)].clone()).collect();
            (Arc::new(UnionArray::try_new(fields, ids, offsets, variants.map(|it| it.0).into()).unwrap()), values)
        }
        9 | 10 => {
            // Dictionaries of text and bytes have a kernel of their own.
            let (size, bytes) = (rng.random_range(1..100), rng.random_range(34..FLAT_KINDS));
            let (entries, values) = if kind == 9 { any_column(rng, size, depth) } else { column(rng, bytes, size, 0) };
            let keys: Vec<usize> = (0..rows).map(|_| rng.random_range(0..size)).collect();
            let array = match rng.random_range(0..4) {
                0 => dictionary::<Int8Type>(&keys, entries),
                1 => dictionary::<UInt16Type>(&keys, entries),
                2 => dictionary::<Int32Type>(&keys, entries),
                _ => dictionary::<UInt64Type>(&keys, entries),
            };
            (array, keys.iter().map(|&key| values[key].clone()).collect())
        }
        _ => {
            let ends: Vec<_> = (1..=rows as i32).filter(|&end| end == rows as i32 || rng.random_bool(0.3)).collect();
            let (runs, values) = any_column(rng, ends.len(), depth);
            let values = (0..rows as i32).map(|row| values[ends.partition_point(|&end| end <= row)].clone()).collect();
            (Arc::new(RunArray::try_new(&Int32Array::from(ends), &runs).unwrap()), values)
        }
    }
}

/// Lists that overlap, in no order.
fn list_views<O: OffsetSizeTrait>(rng: &mut StdRng, lengths: &[usize], depth: u32) -> Column {
    let (items, values) = any_column(rng, 20, depth);
    let starts: Vec<usize> = lengths.iter().map(|_| rng.random_range(0..16)).collect();
    let lists = starts.iter().zip(lengths).map(|(&start, &length)| Value::List(values[start..][..length].to_vec()));
    let buffer = |numbers: &[usize]| numbers.iter().map(|&number| O::usize_as(number)).collect();
    let array = GenericListViewArray::<O>::new(field("item", &items), buffer(&starts), buffer(lengths), items, None);
    (Arc::new(array), lists.collect())
}

fn dictionary<K: ArrowDictionaryKeyType>(keys: &[usize], values: ArrayRef) -> ArrayRef {
    let keys = PrimitiveArray::<K>::from_iter_values(keys.iter().map(|&key| K::Native::usize_as(key)));
    Arc::new(DictionaryArray::new(keys, values))
}
