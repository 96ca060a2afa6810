//! Sources whose cells arrive as text.
//!
//! ```text
//! bytes ──cut──▶ chunks of whole rows ──split──▶ columns of text ──▶ spool ──scan──▶ typed columns
//!                                                       └──▶ profiles ──▶ types ──────┘
//! ```
//!
//! The text is kept as it was written, so that a column can be read as another type once the other side is known.

mod bad_row;
mod chunks;
mod collector;
mod columns;
mod dialect;
mod edges;
mod lines;
mod origin;
mod reread;
mod side;

pub(super) use bad_row::{BadRow, too_many};
pub(super) use chunks::{Chunk, Chunks};
pub(super) use collector::{Batch, Collector};
pub(super) use columns::check_names;
pub(super) use dialect::{Dialect, QUOTE};
pub(super) use lines::{Lines, after_lines, count_lines};
pub(super) use origin::Origin;
pub(super) use reread::Splitter;
pub(super) use side::TextSide;
