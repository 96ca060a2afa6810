//! What `verify` reports, and the checks that every kind of table shares.

use arrow::buffer::BooleanBuffer;
use hashdiff_core::diff::{Comparison, describe_key};
use hashdiff_core::side::SideRef;
use hashdiff_core::{Error, ErrorKind, Resources, Result, plural, system};
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3Default;

use crate::table::{FileRecord, FileSet, Folder};

const EXAMPLES: usize = 10;
const BYTES_PER_READ: u64 = 8 << 20;

/// The kinds of things that are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Check {
    /// Every file is there, as it was written.
    Files,
    /// Every checksum is that of its row's values.
    Checksums,
    /// Each key's rows make a possible sequence.
    Timeline,
    /// Every row belongs to a load that stands.
    Loads,
    /// The index marks exactly the live rows, and each file's key index is that of its rows.
    Index,
    /// No two versions have one surrogate key.
    SurrogateKeys,
    /// The rows are those of the table's source.
    Source,
}

/// One thing that is wrong with a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check that failed.
    pub check: Check,
    /// What is wrong.
    pub message: String,
    /// The number of rows or files that it is wrong with.
    pub count: u64,
    /// The first of them.
    pub examples: Vec<String>,
}

impl Finding {
    /// Something that is wrong with the table as a whole, or with one of its files.
    fn new(check: Check, message: impl Into<String>) -> Self {
        Self { check, message: message.into(), count: 1, examples: Vec::new() }
    }
}

/// What `verify` looked at and found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The stored rows.
    pub rows: u64,
    /// The Parquet files.
    pub files: u64,
    /// What is wrong. A sound table has none.
    pub findings: Vec<Finding>,
    /// What is worth knowing, and does no harm.
    pub notes: Vec<String>,
}

impl Verification {
    /// Runs `checks`. Damage that stops them is itself a finding; an outage is still an error.
    pub fn of(checks: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let mut verification = Self::default();
        match checks(&mut verification) {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                verification.findings.push(Finding::new(Check::Files, error.message()));
            }
            outcome => outcome?,
        }
        Ok(verification)
    }

    /// Whether nothing is wrong.
    pub fn is_sound(&self) -> bool {
        self.findings.is_empty()
    }

    /// Reports the `failing` rows, if there are any, as "3 rows {problem}". `describe` names a row.
    pub fn report_rows(
        &mut self,
        check: Check,
        problem: &str,
        failing: impl IntoIterator<Item = usize>,
        describe: impl Fn(u64) -> Result<String>,
    ) -> Result<()> {
        let mut failing: Vec<usize> = failing.into_iter().collect();
        if !failing.is_empty() {
            failing.sort_unstable();
            let examples = failing.iter().take(EXAMPLES).map(|&row| describe(row as u64)).collect::<Result<_>>()?;
            let count = failing.len() as u64;
            let message = format!("{} {problem}", plural(count, "row"));
            self.findings.push(Finding { check, message, count, examples });
        }
        Ok(())
    }

    /// Holds each file to the size and hash that its manifest gives.
    pub(crate) fn check_files(&mut self, folder: &Folder, files: &[FileRecord]) -> Result<()> {
        let faults = folder.resources().run(files.len(), |file| fault_of(folder, &files[file]))?;
        self.files += files.len() as u64;
        let finding = |(file, fault): (&FileRecord, Option<String>)| {
            Some(Finding::new(Check::Files, format!("{} {}", folder.location().child(&file.path), fault?)))
        };
        self.findings.extend(files.iter().zip(faults).filter_map(finding));
        Ok(())
    }

    /// Holds each file's key index to its rows.
    pub(crate) fn check_key_indexes(&mut self, files: &FileSet) -> Result<()> {
        let finding =
            |file: &FileRecord| Finding::new(Check::Index, format!("{} has the key index of other rows", file.path));
        self.findings.extend(files.wrongly_indexed()?.into_iter().map(finding));
        Ok(())
    }
}

fn fault_of(folder: &Folder, record: &FileRecord) -> Result<Option<String>> {
    let Some(file) = folder.location().child(&record.path).file()? else { return Ok(Some("is missing".to_owned())) };
    if file.size() != record.size {
        return Ok(Some(format!("has {}, not {}", plural(file.size(), "byte"), record.size)));
    }
    let Some(expected) = &record.xxh3 else { return Ok(None) };
    let mut hash = Xxh3Default::new();
    for start in (0..record.size).step_by(BYTES_PER_READ as usize) {
        folder.resources().check_cancelled()?;
        let range = start..record.size.min(start + BYTES_PER_READ);
        hash.update(&file.open(std::slice::from_ref(&range))?.bytes(range)?);
    }
    Ok((format!("{:016x}", hash.digest()) != *expected).then(|| "does not have the bytes that were written".to_owned()))
}

/// A bit for each of `rows`: whether its column `stored` is not the checksum of its values.
pub(crate) fn wrong_checksums(
    rows: &SideRef,
    comparison: &Comparison,
    stored: usize,
    resources: &Resources,
) -> Result<BooleanBuffer> {
    rows.select(&[&comparison.values[..], &[stored]].concat(), resources, |mut cells| {
        let stored = cells.columns.split_off(comparison.values.len());
        let computed = system::checksum_column(&comparison.fingerprinter(None).checksums_of(&cells)?);
        let stored = hashdiff_core::side::conform(&stored[0], computed.data_type())?;
        hashdiff_checksum::differing_cells(&computed, &stored).map_err(Error::from)
    })
}

/// Names a row by its `columns` and its place.
pub fn describe_row(rows: &SideRef, columns: &[usize], row: u64) -> Result<String> {
    Ok(format!("{} ({})", describe_key(rows, columns, row)?, rows.locate(row)))
}
