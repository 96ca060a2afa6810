//! Cells that were written as text: which type loses nothing of them, and their values under a type.

mod flat;
mod json;
mod nested;
mod number;
mod parse;
mod profile;
mod proof;
mod refusal;
mod time;
mod values;

pub(super) use json::{Member, members, unquote};
pub(super) use parse::Reading;
pub(super) use profile::Profile;
pub(super) use proof::Proof;
pub(super) use refusal::Fault;
pub(super) use values::Objects;
