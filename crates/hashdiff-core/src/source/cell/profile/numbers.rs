//! The profile of a column of numbers.

use arrow::array::StringArray;
use arrow::datatypes::DataType;

use crate::source::cell::Proof;
use crate::source::cell::number::{Mark, PLAIN_DIGITS, Plain, Spelled, special_float};
use crate::types::narrowed;

/// Cells that are all numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Numbers {
    whole_digits: u32,
    pub scale: u32,
    /// A bit for each length of fraction that ends in a zero, and for each that does not.
    padded_scales: u64,
    tight_scales: u64,
    is_beyond_i64: bool,
    has_special: bool,
    has_uncommon: bool,
    has_bare_exponent: bool,
    has_loose_groups: bool,
}

impl Numbers {
    pub fn of(cells: &StringArray, mark: Mark) -> Option<Self> {
        let mut numbers = Self::default();
        for cell in cells.iter().flatten() {
            match Plain::parse(cell.as_bytes(), mark) {
                Some(plain) => numbers.add(plain.whole_digits, plain.scale, (plain.scale > 0) & cell.ends_with('0')),
                None => numbers = numbers.merge(Self::uncommon(cell, mark)?),
            }
        }
        Some(numbers)
    }

    #[inline(always)]
    fn add(&mut self, whole_digits: u32, scale: u32, is_padded: bool) {
        self.whole_digits = self.whole_digits.max(whole_digits);
        self.scale = self.scale.max(scale);
        self.padded_scales |= u64::from(is_padded) << scale.min(63);
        self.tight_scales |= u64::from(!is_padded) << scale.min(63);
    }

    #[inline(never)]
    fn uncommon(cell: &str, mark: Mark) -> Option<Self> {
        let mut numbers = Self { has_uncommon: true, ..Self::default() };
        let Some(number) = Spelled::parse(cell, mark) else {
            return special_float(cell).map(|_| Self { has_special: true, ..numbers });
        };
        numbers.add(number.value.whole_digits(), number.scale, number.is_padded());
        Some(Self {
            is_beyond_i64: number.value.at_scale(0).and_then(narrowed::<i64>).is_none(),
            has_bare_exponent: number.is_bare_exponent,
            has_loose_groups: number.is_loosely_grouped,
            ..numbers
        })
    }

    /// The same numbers, where their spelling means nothing.
    pub fn without_spellings(self) -> Self {
        Self { padded_scales: 0, has_bare_exponent: false, ..self }
    }

    /// Whether they are nothing but digits, which read the same under either mark.
    pub fn is_bare(&self) -> bool {
        self.scale == 0 && !self.has_uncommon
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            whole_digits: self.whole_digits.max(other.whole_digits),
            scale: self.scale.max(other.scale),
            padded_scales: self.padded_scales | other.padded_scales,
            tight_scales: self.tight_scales | other.tight_scales,
            is_beyond_i64: self.is_beyond_i64 || other.is_beyond_i64,
            has_special: self.has_special || other.has_special,
            has_uncommon: self.has_uncommon || other.has_uncommon,
            has_bare_exponent: self.has_bare_exponent || other.has_bare_exponent,
            has_loose_groups: self.has_loose_groups || other.has_loose_groups,
        }
    }

    pub fn data_type(self, is_mark_given: bool) -> Option<(DataType, Vec<Proof>)> {
        let is_code = self.scale == 0 && (self.has_bare_exponent || self.has_loose_groups && !is_mark_given);
        if is_code {
            return None;
        }
        // A padded fraction can only equal a shorter one.
        let shortest = (self.padded_scales | self.tight_scales).trailing_zeros();
        let may_repeat = self.padded_scales.checked_ilog2().is_some_and(|longest| longest > shortest);
        let mut proofs = Vec::from_iter(may_repeat.then_some(Proof::OneSpellingEach));
        let (digits, scale) = ((self.whole_digits + self.scale) as usize, self.scale as i8);
        let data_type = match digits {
            _ if !self.has_special && self.scale == 0 && !self.is_beyond_i64 => DataType::Int64,
            ..=PLAIN_DIGITS if !self.has_special => DataType::Decimal128(PLAIN_DIGITS as u8, scale),
            ..=38 if !self.has_special => DataType::Decimal128(38, scale),
            ..=76 if !self.has_special => DataType::Decimal256(76, scale),
            _ => {
                proofs.push(Proof::FitsFloat);
                DataType::Float64
            }
        };
        Some((data_type, proofs))
    }
}
