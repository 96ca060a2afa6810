//! Cells that were written as text: which type loses nothing of them, and their values under a type.

mod flat;
mod nested;
mod number;
mod parse;
mod profile;
mod time;

pub(super) use nested::{Member, Objects, members, unquote};
pub(super) use parse::{Fault, Reading};
pub(super) use profile::{Profile, Proof};
