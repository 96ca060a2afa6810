//! Gathering the text of all of a source's files, and typing it as one table.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use parking_lot::Mutex;

use super::columns::{Seen, SeenColumns};
use super::edges::{self, Edge};
use super::reread::{Reread, Splitter};
use super::side::{Cells, Column, Piece, TextSide};
use super::{BadRow, Chunk, Chunks, Dialect, Lines, Origin};
use crate::names::same_name;
use crate::side::SpoolWriter;
use crate::source::cell::{Profile, Proof, Reading};
use crate::source::{ReadOptions, limits};
use crate::storage::File;
use crate::{Resources, Result};

/// Rows that have been split into columns.
#[derive(Default)]
pub(in crate::source) struct Batch {
    pub names: Vec<String>,
    pub columns: Vec<StringArray>,
    /// Of all rows but the edges.
    pub profiles: Vec<Profile>,
    pub lines: Lines,
    /// The rows that are the first or last of their file, and may not be data.
    pub edges: Vec<usize>,
}

#[derive(Default)]
struct State {
    seen: SeenColumns,
    pieces: Vec<Piece>,
    edges: Vec<Edge>,
    bad_rows: Vec<(Origin, BadRow)>,
}

/// Collects text from any number of threads.
pub(in crate::source) struct Collector<'a> {
    pub key: &'a [String],
    pub options: &'a ReadOptions,
    pub resources: &'a Resources,
    spool: SpoolWriter,
    state: Mutex<State>,
}

impl<'a> Collector<'a> {
    pub fn new(key: &'a [String], options: &'a ReadOptions, resources: &'a Resources) -> Self {
        Self { key, options, resources, spool: SpoolWriter::new(resources), state: Mutex::default() }
    }

    /// Adds a file, whose chunks `split` turns into columns. With a way to split them `again`, they need not be kept.
    pub fn read(
        &self,
        origin: &Origin,
        chunks: Chunks,
        dialect: Option<Dialect>,
        again: Option<Splitter>,
        split: impl Fn(&mut Chunk) -> Result<Batch> + Sync,
    ) -> Result<()> {
        let work = |chunk: &mut Chunk| {
            let reread = again.as_ref().and_then(|again| Reread::of(chunk, again));
            self.store(origin, chunk.place, split(chunk)?, reread)
        };
        let outcomes = chunks.each(dialect, self.options, self.resources, work)?;
        let mut state = self.state.lock();
        for outcome in outcomes {
            state.pieces.extend(outcome.result.map(|piece| Piece { first_line: Some(outcome.first_line), ..piece }));
            state.bad_rows.extend(outcome.bad_rows.into_iter().map(|row| (origin.clone(), row)));
        }
        Ok(())
    }

    /// Adds rows after those of the same `origin`. They are known by their numbers unless they have a `first_line`.
    pub fn push(&self, origin: &Origin, first_line: Option<u64>, batch: Batch) -> Result<()> {
        let piece = self.store(origin, origin.place(0), batch, None)?;
        self.state.lock().pieces.extend(piece.map(|piece| Piece { first_line, ..piece }));
        Ok(())
    }

    /// A batch of cells that may be of any type.
    pub fn untyped_batch(&self, chunk: &Chunk, names: Vec<String>, columns: Vec<StringArray>, lines: Lines) -> Batch {
        let start = usize::from(chunk.is_first).min(lines.rows);
        let end = lines.rows.saturating_sub(usize::from(chunk.is_last)).max(start);
        let profiles =
            columns.iter().map(|cells| Profile::of(&cells.slice(start, end - start), self.options)).collect();
        Batch { names, columns, profiles, edges: (0..start).chain(end..lines.rows).collect(), lines }
    }

    fn store(&self, origin: &Origin, place: usize, mut batch: Batch, reread: Option<Reread>) -> Result<Option<Piece>> {
        let (rows, own_columns) = (batch.lines.rows, batch.columns.len());
        for (name, value) in &origin.partitions {
            if !batch.names.iter().any(|known| same_name(known, name)) {
                let cells: StringArray = std::iter::repeat_n(value.as_deref(), rows).collect();
                batch.names.push(name.clone());
                batch.profiles.push(Profile::of(&cells.slice(0, rows.min(1)), self.options));
                batch.columns.push(cells);
            }
        }
        let mut state = self.state.lock();
        let named = batch.names.iter().zip(batch.profiles).enumerate();
        let ids: Vec<_> =
            named.map(|(position, (name, profile))| state.seen.see(name, (place, position), profile)).collect();
        limits::check_columns(state.seen.columns.len())?;
        state.edges.extend(batch.edges.iter().map(|&row| Edge::new(place, row, &ids, &batch.columns)));
        let mut slots = vec![None; state.seen.columns.len()];
        drop(state);
        if rows == 0 {
            return Ok(None);
        }
        ids.iter().enumerate().for_each(|(slot, &id)| slots[id] = Some(slot));
        // Keys are scanned alone, and so are worth keeping.
        let is_key = |slot: usize| self.key.iter().any(|part| same_name(part, &batch.names[slot]));
        let kept = |(slot, cells)| match reread.is_none() || slot >= own_columns || is_key(slot) {
            true => Arc::new(cells) as ArrayRef,
            false => Arc::new(NullArray::new(rows)),
        };
        let columns: Vec<_> = batch.columns.into_iter().enumerate().map(kept).collect();
        let schema = Schema::new(
            columns.iter().map(|cells| Field::new("", cells.data_type().clone(), true)).collect::<Vec<_>>(),
        );
        let counted = RecordBatchOptions::new().with_row_count(Some(rows));
        self.spool.push(place, RecordBatch::try_new_with_options(schema.into(), columns, &counted)?)?;
        Ok(Some(Piece {
            place,
            origin: origin.name.as_str().into(),
            first_line: None,
            lines: batch.lines,
            slots,
            reread,
        }))
    }

    /// The side that holds everything, and the rows that were set aside, both in the order of the files.
    pub fn finish(self, name: &str, files: Vec<File>) -> Result<(TextSide, Vec<(Origin, BadRow)>)> {
        let (options, resources) = (self.options, self.resources);
        let State { seen, mut pieces, mut edges, mut bad_rows } = self.state.into_inner();
        let mut columns = seen.columns;
        pieces.sort_by_key(|piece| piece.place);
        edges.sort_by_key(|edge| (edge.place, edge.row));
        bad_rows.sort_by_key(|(origin, row)| (origin.index, row.line));
        let cells = Cells { spool: self.spool.finish(name, Schema::empty().into()), pieces, files };
        let doubts = edges::judge(edges, &mut columns, &cells, self.key, options);
        let beside_commas = columns.iter().any(|column| column.profile.has_decimal_commas());
        let mut kept: Vec<_> = columns.iter().enumerate().collect();
        kept.retain(|(_, column)| column.is_named || column.profile.filled > 0);
        kept.sort_by_key(|(_, column)| column.first);
        let typed = kept.into_iter().map(|(id, Seen { name, profile, .. })| {
            let reading = profile.reading(options, beside_commas);
            let (mut data_type, proofs) = profile.data_type(options);
            for proof in proofs {
                if !holds(proof, id, profile, &reading, &cells, resources)? {
                    data_type = DataType::Utf8;
                }
            }
            Ok(Column {
                id,
                name: name.clone(),
                data_type,
                reading,
                is_inferred: true,
                doubt: doubts.get(&id).cloned(),
            })
        });
        let columns = typed.collect::<Result<_>>()?;
        Ok((TextSide::new(Arc::new(cells), columns), bad_rows))
    }
}

fn holds(
    proof: Proof,
    id: usize,
    profile: &Profile,
    reading: &Reading,
    cells: &Cells,
    resources: &Resources,
) -> Result<bool> {
    let passes = 1 + profile.filled / (1 + resources.memory_limit() / 4 / Proof::BYTES_PER_CELL).max(1 << 18) as u64;
    proof.holds(reading, passes, |each| {
        for part in 0..cells.pieces.len() {
            resources.check_cancelled()?;
            for rows in cells.scan(part, &[id], None)? {
                rows?.columns.iter().filter(|cells| !cells.is_empty()).for_each(|cells| each(cells.as_string()));
            }
        }
        Ok(())
    })
}
