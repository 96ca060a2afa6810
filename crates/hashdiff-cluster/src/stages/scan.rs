//! The rows of slices, for a query.

use arrow::datatypes::SchemaRef;
use hashdiff_core::{Result, wire};
use serde::{Deserialize, Serialize};

use super::{Task, slices};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Scan {
    pub(crate) columns: Vec<usize>,
    #[serde(with = "wire::exact_schema")]
    pub(crate) schema: SchemaRef,
}

impl Scan {
    pub(super) fn run(&self, task: &Task<'_>) -> Result<u64> {
        let mut rows = 0;
        for (_, slice) in slices::of(task)? {
            let side = slice.open(task.resources)?;
            for part in 0..side.parts().len() {
                side.read(part, &self.columns, task.resources, |_, rows| (task.send)(rows.to_batch(&self.schema)?))?;
            }
            side.check_unchanged()?;
            rows += side.rows();
        }
        Ok(rows)
    }
}
