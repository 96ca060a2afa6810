//! Malformed rows that were set aside on request.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};

use super::ReadOptions;
use super::cell::Profile;
use super::text::{BadRow, Batch, Collector, Lines, Origin, TextSide, too_many};
use crate::output::Output;
use crate::side::SideRef;
use crate::storage::Location;
use crate::{Error, Resources, Result};

/// The rows that `--max-rejects` set aside. There is at least one.
#[derive(Clone, Debug)]
pub struct Rejects {
    keys: SideRef,
    rows: RecordBatch,
    file: Location,
    resources: Resources,
}

impl Rejects {
    /// Fails unless the rows are few enough, and each has a key that reads as those of `good` do.
    pub(super) fn new(
        rows: &[(Origin, BadRow)],
        good: &TextSide,
        key: &[String],
        options: &ReadOptions,
        resources: &Resources,
    ) -> Result<Option<Self>> {
        if let Some((origin, row)) = rows.get(options.max_rejects) {
            return Err(origin.at_line(row.line, too_many(row.error.clone(), options.max_rejects)));
        }
        let (Some(file), Some((first, _))) = (&options.rejects, rows.first()) else { return Ok(None) };
        let file = Location::parse(file, resources)?;
        let column =
            |cell: fn(&(Origin, BadRow)) -> &str| Arc::new(StringArray::from_iter_values(rows.iter().map(cell)));
        let table = RecordBatch::try_from_iter([
            ("source", column(|(origin, _)| &origin.name) as ArrayRef),
            ("line", Arc::new(Int64Array::from_iter_values(rows.iter().map(|(_, row)| row.line as i64)))),
            ("reason", column(|(_, row)| row.error.message())),
            ("text", column(|(_, row)| &row.text)),
        ])?;
        // A name that cannot be written is better refused now than after a commit.
        drop(Output::create(file.clone(), table.schema(), resources)?);

        let collector = Collector::new(key, options, resources);
        for (origin, row) in rows {
            let cells = row.key.as_ref().filter(|_| !key.is_empty()).ok_or_else(|| keyless(origin, row))?;
            let columns: Vec<_> = cells.iter().map(|cell| StringArray::from_iter_values([cell])).collect();
            let profiles = columns.iter().map(|cells| Profile::of(cells, options)).collect();
            let batch =
                Batch { names: key.to_vec(), columns, profiles, lines: Lines::consecutive(1), edges: Vec::new() };
            collector.push(&Origin { partitions: Vec::new(), ..origin.clone() }, Some(row.line), batch)?;
        }
        let keys: SideRef = Arc::new(collector.finish(&first.name, Vec::new())?.0.read_like(good));
        for (part, (origin, row)) in rows.iter().enumerate() {
            keys.read(part, &keys.all_columns(), resources, |_, _| Ok(())).map_err(|_| keyless(origin, row))?;
        }
        Ok(Some(Self { keys, rows: table, file, resources: resources.clone() }))
    }

    /// The number of rows.
    pub fn count(&self) -> u64 {
        self.rows.num_rows() as u64
    }

    /// The key of each row, with the source's names and types. A key may repeat, or be that of a good row too.
    pub fn keys(&self) -> &SideRef {
        &self.keys
    }

    /// Writes the file that `--rejects` names: each row's `source`, `line`, `reason` and `text`.
    pub fn write(&self) -> Result<()> {
        Self::write_all([self])
    }

    /// Writes the rows of several sources that were opened with the same options to their one file.
    pub fn write_all<'a>(all: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let mut all = all.into_iter().peekable();
        let Some(first) = all.peek() else { return Ok(()) };
        let output = Output::create(first.file.clone(), first.rows.schema(), &first.resources)?;
        all.try_for_each(|rejects| output.write(rejects.rows.clone()))?;
        output.finish()
    }
}

fn keyless(origin: &Origin, row: &BadRow) -> Error {
    let message = format!("{}, and its key cannot be told", row.error.message());
    let hint = "mend the row: setting it aside would make its key look deleted";
    origin.at_line(row.line, Error::new(row.error.kind(), message).with_hint(hint))
}
