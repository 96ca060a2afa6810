//! First and last rows that are not data, such as units and totals.

use std::collections::HashMap;

use arrow::array::{Array, StringArray};
use arrow::datatypes::DataType;
use hashdiff_checksum::fold_name;

use super::columns::Seen;
use super::side::{Cells, shown};
use crate::names::same_name;
use crate::source::ReadOptions;
use crate::source::cell::Profile;
use crate::{Error, ErrorKind};

/// With fewer cells than this, a column has no type to break.
const LEAST_CELLS: u64 = 2;
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// The first or last row of a file.
pub(super) struct Edge {
    pub place: usize,
    pub row: usize,
    /// Each with its column's id.
    cells: Vec<(usize, Option<String>)>,
}

impl Edge {
    pub fn new(place: usize, row: usize, ids: &[usize], columns: &[StringArray]) -> Self {
        let cells = columns.iter().map(|cells| cells.is_valid(row).then(|| cells.value(row).to_owned()));
        Self { place, row, cells: ids.iter().copied().zip(cells).collect() }
    }

    /// The columns in which it has words, where the other rows have none.
    fn breaks(&self, columns: &[Seen], options: &ReadOptions) -> Vec<usize> {
        let is_words = |cell: &str| {
            // Unlike `007` or `A7`, which only show that the column is text.
            (cell.trim().contains(' ') || !cell.contains(|c: char| c.is_numeric()))
                && !is_typed(&profile(Some(cell), options), options)
        };
        let broken = self
            .cells
            .iter()
            .filter(|(id, cell)| is_typed(&columns[*id].profile, options) && cell.as_deref().is_some_and(is_words));
        broken.map(|(id, _)| *id).collect()
    }

    /// The columns that show it is not data, if any do.
    fn evidence(&self, columns: &[Seen], key: &[String], options: &ReadOptions) -> Vec<usize> {
        let is_settled = |id: &usize| columns[*id].profile.filled >= LEAST_CELLS;
        let mut broken = self.breaks(columns, options);
        broken.retain(is_settled);
        let ids = self.cells.iter().map(|(id, _)| *id).filter(is_settled);
        let typed: Vec<_> = ids.filter(|&id| is_typed(&columns[id].profile, options)).collect();
        let gaps = self.cells.iter().filter(|(id, cell)| cell.is_none() && !columns[*id].profile.has_nulls);
        let gaps: Vec<_> = gaps.map(|(id, _)| *id).filter(is_settled).collect();
        let is_key = |id: &usize| key.iter().any(|part| same_name(part, &columns[*id].name));
        let misfits = broken.len() + gaps.iter().filter(|id| typed.contains(id)).count();
        if !broken.is_empty() && (broken.iter().chain(&gaps).any(is_key) || 2 * misfits > typed.len()) {
            return broken;
        }
        self.total_label().filter(|_| !gaps.is_empty()).into_iter().collect()
    }

    /// The column of its first cell, if that says `Total` and the row is not the first.
    fn total_label(&self) -> Option<usize> {
        let (id, label) = self.cells.iter().find_map(|(id, cell)| Some((*id, fold_name(cell.as_deref()?))))?;
        (self.row > 0 && TOTALS.contains(&label.trim_end_matches(':'))).then_some(id)
    }

    fn merge_into(&self, columns: &mut [Seen], except: &[usize], options: &ReadOptions) {
        for (id, cell) in self.cells.iter().filter(|(id, _)| !except.contains(id)) {
            columns[*id].profile.merge(profile(cell.as_deref(), options));
        }
    }
}

fn profile(cell: Option<&str>, options: &ReadOptions) -> Profile {
    Profile::of(&StringArray::from(vec![cell]), options)
}

fn is_typed(profile: &Profile, options: &ReadOptions) -> bool {
    !matches!(profile.data_type(options).0, DataType::Utf8 | DataType::Null)
}

/// Adds the edges to the columns' profiles, and gives the refusal that awaits each column which one of them breaks.
pub(super) fn judge(
    edges: Vec<Edge>,
    columns: &mut [Seen],
    cells: &Cells,
    key: &[String],
    options: &ReadOptions,
) -> HashMap<usize, Error> {
    // Those that plainly are data go first, as evidence against the others.
    let (plain, suspect): (Vec<_>, Vec<_>) =
        edges.into_iter().partition(|edge| edge.breaks(columns, options).is_empty() && edge.total_label().is_none());
    plain.iter().for_each(|edge| edge.merge_into(columns, &[], options));
    let verdicts: Vec<_> = suspect.iter().map(|edge| edge.evidence(columns, key, options)).collect();
    let mut doubts = HashMap::new();
    for (edge, evidence) in suspect.iter().zip(verdicts) {
        edge.merge_into(columns, &evidence, options);
        let part = cells.pieces.partition_point(|piece| piece.place < edge.place);
        let piece = &cells.pieces[part];
        let line = piece.first_line.unwrap_or(1) + piece.lines.of(edge.row);
        let is_first = edge.row == 0 && (part == 0 || cells.pieces[part - 1].origin != piece.origin);
        let (which, like, skip) = match is_first {
            true => ("first", "units", format!("--skip-rows {}", line - 1)),
            false => ("last", "totals", format!("--skip-footer {}", options.skip_footer + 1)),
        };
        for (id, cell) in edge.cells.iter().filter(|(id, _)| evidence.contains(id)) {
            let (name, cell) = (&columns[*id].name, shown(cell.as_deref().unwrap_or_default()));
            let message = format!(
                "{}, line {line}: the {which} row looks like {like} rather than data, with {cell} in column {name}",
                piece.origin
            );
            let hint = format!("skip it with {skip}, or keep it with --cast {name}=text");
            doubts.entry(*id).or_insert(Error::new(ErrorKind::BadInput, message).with_hint(hint));
        }
    }
    doubts
}
