//! The default algorithm's kernels: each cell adds a term to its row, a column at a time.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::*;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use crate::canonical::{Encoder, ONE, TAGS, Tag, decimal_unit, encoder, integer_unit, integers};
use crate::modular::{self, Factor, Sums, TILE};
use crate::{ColumnId, Result, unpack};

/// Adding this to a float below 2^51 leaves its nearest integer in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
const ROUNDER_RANGE: f64 = (1_u64 << 51) as f64;
const SIGN: u64 = 1 << 63;

/// A column's constants for each family of value.
#[derive(Clone, Debug)]
pub(crate) struct Constants {
    factor: [u128; TAGS],
    presence: [u128; TAGS],
}

impl Constants {
    pub(crate) fn new(column: &ColumnId) -> Self {
        let derive = |role: u8| {
            let mut bytes = [&[role, 0], column.bytes()].concat();
            std::array::from_fn(|tag| {
                bytes[1] = tag as u8;
                modular::reduce(xxh3_128(&bytes))
            })
        };
        let (factor, mut presence): ([u128; TAGS], [u128; TAGS]) = (derive(b'k'), derive(b'p'));
        // A column of floats mixes the two families, and one constant spares it a pass.
        presence[Tag::Fraction as usize] = presence[Tag::Number as usize];
        Self { factor, presence }
    }

    fn seed(&self, tag: u8) -> u64 {
        self.factor[usize::from(tag)] as u64
    }
}

/// The running terms of a tile's rows.
pub(crate) struct Tile {
    /// Fixed-width cells, modulo the prime.
    linear: Sums,
    /// The part of `linear` that is the same for every row.
    constant: u128,
    /// All other cells, modulo 2^128.
    hashed: [u128; TILE],
    cell: Vec<u8>,
}

impl Tile {
    pub(crate) fn new() -> Self {
        Self { linear: Sums::new(), constant: 0, hashed: [0; TILE], cell: Vec::new() }
    }

    /// Gives each row's accumulator, and starts again.
    #[inline(always)]
    pub(crate) fn drain(&mut self, any_linear: bool, out: &mut [u128]) {
        if any_linear {
            self.linear.drain(out.len(), self.constant, |row, sum| out[row] = sum.wrapping_add(self.hashed[row]));
        } else {
            out.copy_from_slice(&self.hashed[..out.len()]);
        }
        self.constant = 0;
        self.hashed = [0; TILE];
    }

    /// The definition of a term, from the cell's canonical bytes.
    fn add_cell(&mut self, constants: &Constants, encode: &Encoder, source_row: usize, row: usize) {
        self.cell.clear();
        encode(source_row, &mut self.cell);
        let Some((&tag, payload)) = self.cell.split_first() else { return };
        match <[u8; 16]>::try_from(payload) {
            Ok(value) if tag <= Tag::Duration as u8 => {
                let value = modular::from_signed(i128::from_le_bytes(value));
                let product = modular::multiply(value, constants.factor[usize::from(tag)]);
                self.linear.add_one(row, modular::add(product, constants.presence[usize::from(tag)]));
            }
            _ => self.hashed[row] = self.hashed[row].wrapping_add(xxh3_128_with_seed(payload, constants.seed(tag))),
        }
    }
}

/// How the integers of one column become terms.
struct Scale {
    factor: Factor,
    /// Lanes are unsigned, so signed values are biased. This takes the bias off again.
    unbias: u128,
    presence: u128,
    presence_factor: Factor,
}

impl Scale {
    fn new(constants: &Constants, tag: Tag, unit: i128, bias: u64) -> Self {
        let factor = modular::multiply(constants.factor[tag as usize], unit as u128);
        let presence = constants.presence[tag as usize];
        Self {
            factor: Factor::new(factor),
            unbias: modular::multiply(factor, modular::from_signed(-i128::from(bias))),
            presence,
            presence_factor: Factor::new(presence),
        }
    }

    /// Completes the terms of a tile whose products are added. `present` is given unless all cells are.
    #[inline(always)]
    fn complete(&self, tile: &mut Tile, present: Option<&[u32]>) {
        tile.constant = modular::add(tile.constant, self.unbias);
        match present {
            Some(present) => tile.linear.add_narrow(present, |flag| flag, &self.presence_factor),
            None => tile.constant = modular::add(tile.constant, self.presence),
        }
    }

    /// Adds the cells for which `lane` has a value; `zero` is the lane of 0.
    #[inline(always)]
    fn add_some(&self, tile: &mut Tile, rows: usize, zero: u64, lane: impl Fn(usize) -> Option<u64>) -> [u32; TILE] {
        let (mut lanes, mut present) = ([0; TILE], [0; TILE]);
        for row in 0..rows.min(TILE) {
            let value = lane(row);
            lanes[row] = value.unwrap_or(zero);
            present[row] = value.is_some().into();
        }
        tile.linear.add_wide(&lanes[..rows], |lane| lane, &self.factor);
        self.complete(tile, Some(&present[..rows]));
        present
    }
}

enum Cells {
    Narrow(ScalarBuffer<i32>, Scale),
    /// Values, and what turns one into its lane.
    Wide(ScalarBuffer<u64>, u64, Scale),
    Decimals(ScalarBuffer<i128>, Scale, Encoder),
    Floats(ScalarBuffer<f64>, Scale, Factor, Encoder),
    Offsets(BinaryArray, u64),
    Views(BinaryViewArray, u64),
    Dictionary(ScalarBuffer<i32>, ScalarBuffer<i128>),
    Canonical(Encoder),
}

/// The terms of the dictionary that a column last had, which successive batches usually share.
#[derive(Clone, Debug)]
pub(crate) struct DictionaryTerms {
    values: ArrayRef,
    terms: ScalarBuffer<i128>,
}

/// One column of a batch, prepared for its kernel.
pub(crate) struct Column<'a> {
    constants: &'a Constants,
    nulls: Option<NullBuffer>,
    cells: Cells,
}

impl<'a> Column<'a> {
    pub(crate) fn new(constants: &'a Constants, array: &ArrayRef, known: &mut Option<DictionaryTerms>) -> Result<Self> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        let seed = |tag: Tag| constants.seed(tag as u8);
        let cells = match array.data_type() {
            DataType::Utf8 => Cells::Offsets(array.as_string::<i32>().clone().into(), seed(Tag::Text)),
            DataType::Binary => Cells::Offsets(array.as_binary::<i32>().clone(), seed(Tag::Binary)),
            DataType::Utf8View => Cells::Views(array.as_string_view().clone().to_binary_view(), seed(Tag::Text)),
            DataType::BinaryView => Cells::Views(array.as_binary_view().clone(), seed(Tag::Binary)),
            DataType::Dictionary(_, values) if values.is_string() || values.is_binary() => {
                let dictionary = array.as_any_dictionary();
                let keys = cast(dictionary.keys(), &DataType::Int32)?;
                let terms = dictionary_terms(constants, dictionary.values(), known)?;
                Cells::Dictionary(keys.as_primitive::<Int32Type>().values().clone(), terms)
            }
            DataType::Dictionary(..) | DataType::RunEndEncoded(..) => {
                return Self::new(constants, &unpack(array)?, known);
            }
            float if float.is_floating() => Cells::Floats(
                cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone(),
                Scale::new(constants, Tag::Number, ONE, SIGN),
                Factor::new(constants.factor[Tag::Fraction as usize]),
                encoder(array)?,
            ),
            DataType::Decimal128(_, scale) if let Some(unit) = decimal_unit(*scale) => Cells::Decimals(
                array.as_primitive::<Decimal128Type>().values().clone(),
                Scale::new(constants, Tag::Number, unit, SIGN),
                encoder(array)?,
            ),
            other if let Some((tag, unit)) = integer_unit(other) => {
                let values = integers(array)?;
                let scale = |bias: u64| Scale::new(constants, tag, unit, bias);
                match values.data_type() {
                    DataType::Int32 => {
                        Cells::Narrow(values.as_primitive::<Int32Type>().values().clone(), scale(1 << 31))
                    }
                    DataType::UInt64 => Cells::Wide(values.as_primitive::<UInt64Type>().values().clone(), 0, scale(0)),
                    _ => Cells::Wide(
                        values.as_primitive::<Int64Type>().values().inner().clone().into(),
                        SIGN,
                        scale(SIGN),
                    ),
                }
            }
            _ => Cells::Canonical(encoder(array)?),
        };
        Ok(Self { constants, nulls, cells })
    }

    /// Whether this column may add to the linear sums.
    pub(crate) fn is_linear(&self) -> bool {
        !matches!(self.cells, Cells::Offsets(..) | Cells::Views(..) | Cells::Dictionary(..))
    }

    /// Adds the terms of `rows` rows from `start`.
    #[inline(always)]
    pub(crate) fn add_to(&self, tile: &mut Tile, start: usize, rows: usize) {
        let span = start..start + rows;
        let nulls = self.nulls.as_ref();
        let valid = |row: usize| nulls.is_none_or(|nulls| nulls.is_valid(start + row));
        match &self.cells {
            Cells::Narrow(values, scale) => {
                let (values, lane) = (&values[span], |value: i32| value as u32 ^ (1 << 31));
                if nulls.is_none() {
                    tile.linear.add_narrow(values, lane, &scale.factor);
                    scale.complete(tile, None);
                } else {
                    scale.add_some(tile, rows, 1 << 31, |row| valid(row).then_some(lane(values[row]).into()));
                }
            }
            Cells::Wide(values, bias, scale) => {
                let (values, bias) = (&values[span], *bias);
                if nulls.is_none() {
                    tile.linear.add_wide(values, |value| value ^ bias, &scale.factor);
                    scale.complete(tile, None);
                } else {
                    scale.add_some(tile, rows, bias, |row| valid(row).then_some(values[row] ^ bias));
                }
            }
            Cells::Decimals(values, scale, encode) => {
                let values = &values[span];
                let lane = |row: usize| Some(i64::try_from(values[row]).ok().filter(|_| valid(row))? as u64 ^ SIGN);
                let added = scale.add_some(tile, rows, SIGN, lane);
                self.add_others(tile, start, &added[..rows], encode);
            }
            Cells::Floats(values, scale, fraction_factor, encode) => {
                let values = &values[span];
                let usual = |value: f64| value.abs() < ROUNDER_RANGE;
                if nulls.is_none() && values.iter().fold(true, |all, &value| all & usual(value)) {
                    add_floats(tile, values, scale, fraction_factor);
                    scale.complete(tile, None);
                } else {
                    let (mut kept, mut added) = ([0.0; TILE], [0; TILE]);
                    for (row, &value) in values.iter().enumerate().filter(|&(row, &value)| valid(row) && usual(value)) {
                        (kept[row], added[row]) = (value, 1);
                    }
                    add_floats(tile, &kept[..rows], scale, fraction_factor);
                    scale.complete(tile, Some(&added[..rows]));
                    self.add_others(tile, start, &added[..rows], encode);
                }
            }
            Cells::Offsets(values, seed) => {
                self.add_hashed(
                    tile,
                    start,
                    rows,
                    #[inline(always)]
                    |row| xxh3_128_with_seed(values.value(row), *seed),
                );
            }
            Cells::Views(values, seed) => {
                self.add_hashed(
                    tile,
                    start,
                    rows,
                    #[inline(always)]
                    |row| xxh3_128_with_seed(values.value(row), *seed),
                );
            }
            Cells::Dictionary(keys, terms) => {
                let (keys, terms): (&[i32], &[i128]) = (keys, terms);
                self.add_hashed(tile, start, rows, |row| terms[keys[row] as usize] as u128);
            }
            Cells::Canonical(encode) => self.add_others(tile, start, &[0; TILE][..rows], encode),
        }
    }

    /// Takes the cells that no kernel has added the long way.
    fn add_others(&self, tile: &mut Tile, start: usize, added: &[u32], encode: &Encoder) {
        for row in (0..added.len()).filter(|&row| added[row] == 0) {
            tile.add_cell(self.constants, encode, start + row, row);
        }
    }

    #[inline(always)]
    fn add_hashed(&self, tile: &mut Tile, start: usize, rows: usize, term: impl Fn(usize) -> u128) {
        let sums = &mut tile.hashed[..rows];
        match &self.nulls {
            None => {
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.wrapping_add(term(start + row));
                }
            }
            Some(nulls) => {
                for row in
                    arrow::util::bit_iterator::BitIndexIterator::new(nulls.validity(), nulls.offset() + start, rows)
                {
                    sums[row] = sums[row].wrapping_add(term(start + row));
                }
            }
        }
    }
}

/// A whole float counts as its integer and any other by its bits; the lane that it does not use is zero.
#[inline(always)]
fn add_floats(tile: &mut Tile, values: &[f64], scale: &Scale, fraction_factor: &Factor) {
    let whole_mask = |value: f64| if (value + ROUNDER) - ROUNDER == value { u64::MAX } else { 0 };
    let integer = |value: f64| (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
    tile.linear.add_wide(values, |value| (integer(value) & whole_mask(value)) ^ SIGN, &scale.factor);
    tile.linear.add_wide(values, |value| value.to_bits() & !whole_mask(value), fraction_factor);
}

fn dictionary_terms(
    constants: &Constants,
    values: &ArrayRef,
    known: &mut Option<DictionaryTerms>,
) -> Result<ScalarBuffer<i128>> {
    let same = |known: &&DictionaryTerms| {
        std::sync::Arc::ptr_eq(&known.values, values) || known.values.to_data().ptr_eq(&values.to_data())
    };
    if let Some(known) = known.as_ref().filter(same) {
        return Ok(known.terms.clone());
    }
    let column = Column::new(constants, values, &mut None)?;
    let (mut tile, mut terms) = (Box::new(Tile::new()), vec![0_u128; values.len()]);
    for (index, chunk) in terms.chunks_mut(TILE).enumerate() {
        column.add_to(&mut tile, index * TILE, chunk.len());
        tile.drain(false, chunk);
    }
    let terms: ScalarBuffer<i128> = terms.into_iter().map(|term| term as i128).collect();
    *known = Some(DictionaryTerms { values: values.clone(), terms: terms.clone() });
    Ok(terms)
}
