//! The checksum of a whole table.

use arrow::array::FixedSizeBinaryArray;

/// A row count and a wrapping sum of row checksums, so neither order nor partitioning matters.
///
/// Unlike XOR, a sum does not let two equal rows, or the same error made twice, cancel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableChecksum {
    /// The rows added.
    pub rows: u64,
    /// The sum of their checksums' leading 128 bits, read as big-endian numbers.
    pub sum: u128,
}

impl TableChecksum {
    /// The length of [`Self::to_bytes`].
    pub const WIDTH: usize = 24;

    /// Adds one row by its checksum.
    #[inline]
    pub fn add(&mut self, checksum: &[u8]) {
        let value = match checksum.first_chunk() {
            Some(leading) => u128::from_be_bytes(*leading),
            None => checksum.iter().fold(0, |value, &byte| value << 8 | u128::from(byte)),
        };
        self.merge(Self { rows: 1, sum: value });
    }

    /// Adds a batch of rows by their checksums.
    pub fn add_all(&mut self, checksums: &FixedSizeBinaryArray) {
        checksums.iter().flatten().for_each(|checksum| self.add(checksum));
    }

    /// Adds the rows of another part of the table.
    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.sum = self.sum.wrapping_add(other.sum);
    }

    /// The count and then the sum, big-endian.
    pub fn to_bytes(self) -> [u8; Self::WIDTH] {
        let mut bytes = [0; Self::WIDTH];
        bytes[..8].copy_from_slice(&self.rows.to_be_bytes());
        bytes[8..].copy_from_slice(&self.sum.to_be_bytes());
        bytes
    }

    /// The reverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (rows, sum) = bytes.split_first_chunk()?;
        Some(Self { rows: u64::from_be_bytes(*rows), sum: u128::from_be_bytes(sum.try_into().ok()?) })
    }
}
