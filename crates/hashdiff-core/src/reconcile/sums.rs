//! Buckets of hashed keys, and the sums of their rows' checksums.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::wire::malformed;

/// The level at which a bucket is all 32 bits of a key's hash.
pub(super) const FINEST: u8 = 32;
/// The finest level whose sums a site keeps, in 24 MiB.
const FINEST_KEPT: u8 = 20;
/// The most sums that are asked for at once.
pub(super) const MAX_SUMS: usize = 1 << 21;
/// A bucket's number, its rows and its two sums.
const ENTRY_BYTES: usize = 28;

/// The level at which a bucket has from 8 to 16 rows, if a site can keep that many.
pub(super) fn leaf_level(rows: u64) -> u8 {
    ((rows / 8).max(1).ilog2() as u8).min(FINEST_KEPT)
}

/// The number at level `to` of the bucket that holds bucket `number` of the finer level `from`.
pub(super) fn coarser(number: u32, from: u8, to: u8) -> u32 {
    number.checked_shr(from.saturating_sub(to).into()).unwrap_or(0)
}

/// A row count, and the wrapping sums of each half of the rows' 128-bit checksums. SQL can add halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sum {
    pub rows: u64,
    pub halves: [u64; 2],
}

impl Sum {
    pub fn add(&mut self, other: Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.halves = [0, 1].map(|half| self.halves[half].wrapping_add(other.halves[half]));
    }
}

/// The buckets of one level that have rows, in ascending order.
pub(super) type Sums = Vec<(u32, Sum)>;

pub(super) fn total(sums: &[(u32, Sum)]) -> Sum {
    let mut total = Sum::default();
    sums.iter().for_each(|(_, sum)| total.add(*sum));
    total
}

/// Adds ascending sums at level `from` up to level `to`.
pub(super) fn gathered(sums: impl IntoIterator<Item = (u32, Sum)>, from: u8, to: u8) -> Sums {
    let mut gathered = Sums::new();
    for (number, sum) in sums.into_iter().filter(|(_, sum)| sum.rows > 0) {
        match (gathered.last_mut(), coarser(number, from, to)) {
            (Some((last, total)), number) if *last == number => total.add(sum),
            (_, number) => gathered.push((number, sum)),
        }
    }
    gathered
}

/// The buckets whose sums differ, with those sums.
pub(super) fn differing(a: &Sums, b: &Sums) -> Vec<(u32, [Sum; 2])> {
    let mut pairs = BTreeMap::<u32, [Sum; 2]>::new();
    for (side, (own, other)) in [(a, b), (b, a)].into_iter().enumerate() {
        let mut other = other.iter().peekable();
        for entry @ (number, sum) in own {
            while other.next_if(|(before, _)| before < number).is_some() {}
            if other.peek() != Some(&entry) {
                pairs.entry(*number).or_default()[side] = *sum;
            }
        }
    }
    pairs.into_iter().collect()
}

pub(super) fn encode(sums: &Sums) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(sums.len() * ENTRY_BYTES);
    for (number, sum) in sums {
        bytes.extend(number.to_be_bytes());
        [sum.rows, sum.halves[0], sum.halves[1]].iter().for_each(|word| bytes.extend(word.to_be_bytes()));
    }
    bytes
}

pub(super) fn decode(bytes: &[u8], level: u8) -> Result<Sums> {
    let (entries, rest) = bytes.as_chunks::<ENTRY_BYTES>();
    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let entry = |entry: &[u8; ENTRY_BYTES]| {
        let halves = [word(&entry[12..20]), word(&entry[20..])];
        (word(&entry[..4]) as u32, Sum { rows: word(&entry[4..12]), halves })
    };
    let sums: Sums = entries.iter().map(entry).collect();
    Buckets { level, numbers: sums.iter().map(|(number, _)| *number).collect() }.check()?;
    if rest.is_empty() { Ok(sums) } else { Err(malformed("a bucket is cut off")) }
}

/// Some buckets. At level `n` a key's bucket is the leading `n` bits of its hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Buckets {
    pub level: u8,
    /// In ascending order.
    pub numbers: Vec<u32>,
}

impl Buckets {
    pub fn all() -> Self {
        Self { level: 0, numbers: vec![0] }
    }

    /// Whether bucket `number` of a level that is no coarser lies in one of these.
    pub fn contain(&self, number: u32, level: u8) -> bool {
        self.numbers.binary_search(&coarser(number, level, self.level)).is_ok()
    }

    /// Adds those of the `sums` at level `from` that lie in these up to level `to`.
    pub fn gather(&self, sums: &Sums, from: u8, to: u8) -> Sums {
        gathered(sums.iter().copied().filter(|(number, _)| self.contain(*number, from)), from, to)
    }

    /// Refuses what no site would send.
    pub fn check(&self) -> Result<()> {
        let is_sound = self.level <= FINEST
            && self.numbers.is_sorted_by(|a, b| a < b)
            && self.numbers.last().is_none_or(|&last| coarser(last, self.level, 0) == 0);
        if is_sound { Ok(()) } else { Err(malformed("the buckets are out of order or range")) }
    }
}
