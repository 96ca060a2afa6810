//! Sums of products modulo the prime 2^127 - 1, laid out for vector instructions.
//!
//! A constant is split into five limbs of 26 bits and a value into halves of 32, so each product fits
//! 58 bits and dozens of them add up in a 64-bit lane before any carry.

pub(crate) const PRIME: u128 = (1 << 127) - 1;
/// Rows summed together: few enough that their sums stay in the first-level cache.
pub(crate) const TILE: usize = 256;

const LIMBS: usize = 5;
const LIMB_BITS: u32 = 26;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;
/// 2^130, the weight of a carry out of the last limb, is 8 modulo the prime.
const WRAP_BITS: u32 = 3;
const PRODUCTS_BEFORE_CARRY: u32 = 62;

/// Any 128-bit number, brought below the prime.
#[inline(always)]
pub(crate) fn reduce(value: u128) -> u128 {
    let folded = (value & PRIME) + (value >> 127);
    if folded >= PRIME { folded - PRIME } else { folded }
}

#[inline(always)]
pub(crate) fn add(a: u128, b: u128) -> u128 {
    reduce(a + b)
}

pub(crate) fn multiply(a: u128, b: u128) -> u128 {
    let halves = |value: u128| (value & u128::from(u64::MAX), value >> 64);
    let ((a_low, a_high), (b_low, b_high)) = (halves(a), halves(b));
    let (middle_low, middle_high) = halves(a_low * b_high + a_high * b_low);
    // 2^128 is 2 modulo the prime.
    let high = reduce((a_high * b_high + middle_high) << 1);
    add(add(reduce(a_low * b_low), reduce(middle_low << 64)), high)
}

pub(crate) fn from_signed(value: i128) -> u128 {
    let magnitude = reduce(value.unsigned_abs());
    if value < 0 { reduce(PRIME - magnitude) } else { magnitude }
}

fn limbs(value: u128) -> [u32; LIMBS] {
    std::array::from_fn(|limb| ((value >> (LIMB_BITS * limb as u32)) as u64 & LIMB_MASK) as u32)
}

/// A constant, ready to multiply the low and the high half of a value.
pub(crate) struct Factor {
    low: [u32; LIMBS],
    high: [u32; LIMBS],
}

impl Factor {
    pub(crate) fn new(constant: u128) -> Self {
        Self { low: limbs(constant), high: limbs(multiply(constant, 1 << 32)) }
    }
}

/// One running sum for each row of a tile.
#[repr(align(64))]
pub(crate) struct Sums {
    limbs: [[u64; TILE]; LIMBS],
    /// Products in each lane since the last carry.
    products: u32,
}

impl Sums {
    pub(crate) fn new() -> Self {
        Self { limbs: [[0; TILE]; LIMBS], products: 0 }
    }

    /// Adds `lane(value) * factor` to each row, for lanes of 32 bits.
    #[inline(always)]
    pub(crate) fn add_narrow<T: Copy>(&mut self, values: &[T], lane: impl Fn(T) -> u32, factor: &Factor) {
        self.make_room(1);
        let low = factor.low;
        for (row, &value) in values[..values.len().min(TILE)].iter().enumerate() {
            let value = u64::from(lane(value));
            for (sums, low) in self.limbs.iter_mut().zip(low) {
                sums[row] += value * u64::from(low);
            }
        }
    }

    /// Adds `lane(value) * factor` to each row, for lanes of 64 bits.
    #[inline(always)]
    pub(crate) fn add_wide<T: Copy>(&mut self, values: &[T], lane: impl Fn(T) -> u64, factor: &Factor) {
        self.make_room(2);
        let (low, high) = (factor.low, factor.high);
        for (row, &value) in values[..values.len().min(TILE)].iter().enumerate() {
            let value = lane(value);
            for limb in 0..LIMBS {
                self.limbs[limb][row] +=
                    (value & 0xffff_ffff) * u64::from(low[limb]) + (value >> 32) * u64::from(high[limb]);
            }
        }
    }

    /// Adds a reduced number to one row. Its limbs are too small to hasten a carry.
    pub(crate) fn add_one(&mut self, row: usize, value: u128) {
        for (sums, limb) in self.limbs.iter_mut().zip(limbs(value)) {
            sums[row] += u64::from(limb);
        }
    }

    /// Gives each row's sum plus `constant`, reduced, and starts again from zero.
    #[inline(always)]
    pub(crate) fn drain(&mut self, rows: usize, constant: u128, mut each: impl FnMut(usize, u128)) {
        let constant = limbs(constant);
        let (mut low, mut high) = ([0; TILE], [0; TILE]);
        for row in 0..TILE {
            let mut limbs: [u64; LIMBS] = std::array::from_fn(|limb| self.limbs[limb][row] + u64::from(constant[limb]));
            // The last limb holds 23 bits of a 127-bit number, and 2^127 is 1.
            limbs[0] += limbs[4] >> 23;
            limbs[4] &= (1 << 23) - 1;
            for limb in 0..LIMBS - 1 {
                limbs[limb + 1] += limbs[limb] >> LIMB_BITS;
                limbs[limb] &= LIMB_MASK;
            }
            let wrapped = limbs[4] >> 23;
            // Adding `wrapped` may carry further, which the 128-bit addition below takes care of.
            self.limbs[0][row] = wrapped;
            low[row] = limbs[0] | limbs[1] << 26 | limbs[2] << 52;
            high[row] = limbs[2] >> 12 | limbs[3] << 14 | (limbs[4] & ((1 << 23) - 1)) << 40;
        }
        for row in 0..rows.min(TILE) {
            let sum = (u128::from(high[row]) << 64 | u128::from(low[row])) + u128::from(self.limbs[0][row]);
            each(row, if sum >= PRIME { sum - PRIME } else { sum });
        }
        *self = Self::new();
    }

    #[inline(always)]
    fn make_room(&mut self, products: u32) {
        if self.products + products > PRODUCTS_BEFORE_CARRY {
            self.carry();
        }
        self.products += products;
    }

    #[inline(always)]
    fn carry(&mut self) {
        for row in 0..TILE {
            let mut carry = (self.limbs[LIMBS - 1][row] >> LIMB_BITS) << WRAP_BITS;
            for sums in &mut self.limbs {
                let sum = sums[row];
                sums[row] = (sum & LIMB_MASK) + carry;
                carry = sum >> LIMB_BITS;
            }
        }
        self.products = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_products_survive_many_carries() {
        let (mut sums, mut expected) = (Sums::new(), PRIME - 1);
        for _ in 0..1000 {
            sums.add_wide(&[u64::MAX], |value| value, &Factor::new(PRIME - 1));
            sums.add_narrow(&[u32::MAX], |value| value, &Factor::new(PRIME - 2));
            expected = add(expected, from_signed(-i128::from(u64::MAX) - 2 * i128::from(u32::MAX)));
        }
        let mut found = Vec::new();
        sums.drain(2, PRIME - 1, |_, sum| found.push(sum));
        assert_eq!(found, [expected, PRIME - 1]);
    }

    #[test]
    fn a_sum_of_exactly_the_prime_is_zero() {
        let mut sums = Sums::new();
        sums.add_one(0, 1);
        sums.drain(1, PRIME - 1, |_, sum| assert_eq!(sum, 0));
        assert_eq!(multiply(PRIME - 1, PRIME - 1), 1);
        assert_eq!(multiply(1 << 126, 4), 2);
    }
}
