//! Checks of an inferred type that a profile cannot make.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use arrow::array::StringArray;
use arrow::datatypes::DataType;

use super::number::{Mark, Spelled};
use super::parse::Reading;
use crate::Result;

/// What must also hold before an inferred type loses nothing. Each takes another pass, and is seldom needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::source) enum Proof {
    /// No value is written in two ways, like `1.1` and `1.10`.
    OneSpellingEach,
    /// Every cell comes back from a float.
    FitsFloat,
}

impl Proof {
    /// Roughly what [`Proof::OneSpellingEach`] holds in memory for a cell.
    pub const BYTES_PER_CELL: usize = 64;

    /// Checks the cells that `scan` gives, each time that it is called. More `passes` take less memory.
    pub fn holds(
        self,
        reading: &Reading,
        passes: u64,
        scan: impl Fn(&mut dyn FnMut(&StringArray)) -> Result<()>,
    ) -> Result<bool> {
        let mut holds = true;
        if self == Self::FitsFloat {
            scan(&mut |cells| holds = holds && reading.parse(cells, &DataType::Float64).is_ok())?;
            return Ok(holds);
        }
        let (mark, hasher) = (reading.mark.unwrap_or(Mark::Point), RandomState::new());
        for pass in 0..passes {
            let mut scales = HashMap::new();
            scan(&mut |cells| {
                let numbers = cells.iter().flatten().filter_map(|cell| Spelled::parse(cell, mark));
                holds = holds
                    && numbers
                        .filter(|number| !number.has_exponent && hasher.hash_one(&number.value) % passes == pass)
                        .all(|number| *scales.entry(number.value).or_insert(number.scale) == number.scale);
            })?;
        }
        Ok(holds)
    }
}
