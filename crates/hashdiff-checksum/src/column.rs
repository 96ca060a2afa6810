//! How a cell is tied to its column.

/// A column's name as it is compared: without outer spaces, in lower case.
pub fn fold_name(name: &str) -> String {
    name.trim().to_lowercase()
}

/// What identifies a column in a checksum: its name or its position.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(Vec<u8>);

impl ColumnId {
    /// A column known by name, so that its place among the others does not matter.
    pub fn named(name: &str) -> Self {
        Self([b"n", fold_name(name).as_bytes()].concat())
    }

    /// A column known by its position, from 0, so that its name does not matter.
    pub fn at(position: usize) -> Self {
        Self([b"p".as_slice(), &(position as u32).to_be_bytes()].concat())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}
