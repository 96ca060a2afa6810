//! Sources, and the result files that must read back through them.

mod delimited;
mod files;
mod inference;
mod json;
mod output;
mod postgres;

use std::io::Cursor;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use clap::Parser;
use hashdiff_core::side::SideRef;
use hashdiff_core::source::{Opened, ReadOptions, open_stream};
use hashdiff_core::types::parse_type;
use hashdiff_core::{Resources, Result};

/// Options, written as on the command line.
fn options(flags: &str) -> ReadOptions {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        options: ReadOptions,
    }
    Command::parse_from(["hashdiff"].into_iter().chain(flags.split_whitespace())).options
}

/// Opens `bytes` as a file called `name`, whose key is `id`.
fn open(name: &str, bytes: impl AsRef<[u8]>, flags: &str) -> Result<Opened> {
    let resources = Resources::default().with_threads(3);
    open_stream(name, Cursor::new(bytes.as_ref().to_vec()), &["id".into()], &options(flags), &resources)
}

fn csv(text: impl AsRef<[u8]>, flags: &str) -> Result<SideRef> {
    Ok(open("t.csv", text, flags)?.side)
}

fn batch(side: &SideRef) -> Result<RecordBatch> {
    let mut batches = Vec::new();
    for part in 0..side.parts().len() {
        for rows in side.scan(part, &side.all_columns(), None)? {
            batches.push(rows?.to_batch(side.schema())?);
        }
    }
    Ok(concat_batches(side.schema(), &batches)?)
}

/// The header and rows, with `|` between cells and `~` for NULL.
fn rows(side: &SideRef) -> Vec<String> {
    let (batch, format) = (batch(side).unwrap(), FormatOptions::new().with_null("~"));
    let columns: Vec<_> =
        batch.columns().iter().map(|cells| ArrayFormatter::try_new(cells, &format).unwrap()).collect();
    let names = side.schema().fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>().join("|");
    let row = |row| columns.iter().map(|cells| cells.value(row).to_string()).collect::<Vec<_>>().join("|");
    [names].into_iter().chain((0..batch.num_rows()).map(row)).collect()
}

fn retyped(side: &SideRef, column: usize, data_type: &str) -> SideRef {
    side.retyped(&[(column, parse_type(data_type).unwrap())]).unwrap().unwrap()
}

/// Checks that opening or scanning fails, with all of `words` in the message or hint.
#[track_caller]
fn assert_refused(side: Result<SideRef>, words: &[&str]) {
    let error = side.and_then(|side| batch(&side)).unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{words:?} are not all in: {error}");
}
