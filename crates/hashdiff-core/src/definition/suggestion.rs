//! Suggests a key to a user who gave none.

use super::Evolution;
use crate::diff::Comparison;
use crate::{Resources, Result};

/// Only this many rows are looked at, so that the refusal is quick.
const SAMPLE_ROWS: usize = 100_000;
const SUGGESTIONS: usize = 5;

/// A hint that names the columns which have no NULL and no repeat in the source's first rows.
pub fn suggest_key(evolution: &Evolution, resources: &Resources) -> Result<String> {
    let (source, comparison) = (&evolution.source, evolution.definition.comparison());
    let mut unique = Vec::new();
    'columns: for column in source.all_columns() {
        let comparison = Comparison { key: vec![column], ..comparison.clone() };
        let (mut fingerprinter, mut seen) = (comparison.fingerprinter(None), std::collections::HashSet::new());
        'sample: for part in 0..source.parts().len() {
            for cells in source.scan(part, &[column], None)? {
                resources.check_cancelled()?;
                let cells = cells?;
                let cells = cells.slice(0, cells.len().min(SAMPLE_ROWS - seen.len()));
                if cells.columns[0].logical_null_count() > 0
                    || !fingerprinter.keys_of(&cells)?.into_iter().all(|key| seen.insert(key))
                {
                    continue 'columns;
                }
                if seen.len() == SAMPLE_ROWS {
                    break 'sample;
                }
            }
        }
        unique.push(evolution.definition.columns[column].name.as_str());
        if unique.len() == SUGGESTIONS {
            break;
        }
    }
    let extent =
        if source.rows() > SAMPLE_ROWS as u64 { format!(" in the first {SAMPLE_ROWS} rows") } else { String::new() };
    Ok(match &unique[..] {
        [] => "no single column is unique; name the columns that together identify a row, as in --key order_id,line"
            .to_owned(),
        [first, ..] => format!("try --key '{first}'; these columns are unique{extent}: {}", unique.join(", ")),
    })
}
