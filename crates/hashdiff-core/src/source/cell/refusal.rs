//! Why text has no value of a type.

/// Why a cell has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::source) enum Fault {
    /// It is not of the type, or would lose something.
    Misfit,
    AmbiguousNumber,
    AmbiguousDate,
}

/// The first cell that has no value.
#[derive(Clone, Copy, Debug)]
pub(in crate::source) struct Refusal {
    pub row: usize,
    pub fault: Fault,
}

impl Refusal {
    pub(super) fn misfit(row: usize) -> Self {
        Self { row, fault: Fault::Misfit }
    }
}
