//! Parquet files of one schema in a table's folder.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use hashdiff_core::parquet::{KeyIndex, ParquetWriter, RowGroup, WrittenFile};
use hashdiff_core::side::{Parts, Rows, Selected, Side, SideRef, chain, joined};
use hashdiff_core::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::{Folder, Tagger, Tags};
use crate::stored::StoredSchema;

/// What a manifest says of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileRecord {
    /// Its path below the table's folder.
    pub path: String,
    /// Its length in bytes.
    pub size: u64,
    /// Its rows.
    pub rows: u64,
    /// XXH3-64 of its bytes in hex, unless another tool wrote it.
    pub xxh3: Option<String>,
    /// Where its key index starts, unless another tool wrote it.
    pub key_index: Option<u64>,
}

impl FileRecord {
    /// The version of the table that the file was written for, unless another tool wrote it.
    pub fn version(&self) -> Option<u64> {
        super::folder::version_in(&self.path)
    }
}

/// Files whose rows, in order, are numbered as one side's.
#[derive(Clone)]
pub struct FileSet {
    folder: Arc<Folder>,
    prefix: &'static str,
    schema: Arc<StoredSchema>,
    tagger: Arc<Tagger>,
    files: Vec<FileRecord>,
}

impl FileSet {
    /// A set whose new files' paths start with `prefix`.
    pub fn new(folder: &Arc<Folder>, prefix: &'static str, schema: Arc<StoredSchema>, files: Vec<FileRecord>) -> Self {
        Self { folder: folder.clone(), prefix, schema, tagger: Arc::default(), files }
    }

    /// The same files under a key. One that gives other tags than they have needs them all to be written again.
    pub(crate) fn with_tagger(self, tagger: Tagger) -> Self {
        Self { tagger: Arc::new(tagger), ..self }
    }

    pub(crate) fn tagger(&self) -> &Tagger {
        &self.tagger
    }

    /// The same files under a schema that only adds columns, or no files if they are all written again.
    pub fn with_schema(&self, schema: Arc<StoredSchema>) -> Self {
        Self { schema, ..self.clone() }
    }

    /// How the columns are stored.
    pub fn schema(&self) -> &Arc<StoredSchema> {
        &self.schema
    }

    /// The files, in order.
    pub fn files(&self) -> &[FileRecord] {
        &self.files
    }

    /// The ids of each file's rows, with a file for a part.
    pub fn spans(&self) -> Parts {
        Parts::new(self.files.iter().map(|file| file.rows as usize))
    }

    /// All the rows.
    pub fn side(&self) -> Result<SideRef> {
        self.side_of(&self.every_file())
    }

    pub(crate) fn every_file(&self) -> Vec<usize> {
        (0..self.files.len()).collect()
    }

    /// The files that hold any of some rows.
    pub(crate) fn files_with(&self, rows: &BooleanBuffer) -> Vec<usize> {
        let spans = self.spans();
        (0..spans.len()).filter(|&file| spans.slice(file, rows).count_set_bits() > 0).collect()
    }

    /// Some of the rows. Files that hold none of them are not opened.
    pub(crate) fn selected(&self, rows: &BooleanBuffer) -> Result<SideRef> {
        let files = self.files_with(rows);
        Ok(Arc::new(Selected::new(self.side_of(&files)?, self.bits_of(&files, rows))))
    }

    /// A bit for each row: whether it is in one of the ascending `files` and has one of the tags.
    pub(crate) fn find(&self, files: &[usize], Tags(tags): &Tags) -> Result<BooleanBuffer> {
        let read_keys = |file: usize| {
            self.side_of(&[file])?.select(&self.tagger.columns, self.folder.resources(), |keys| {
                Ok(self.tagger.each(&keys)?.iter().map(|tag| tags.binary_search(tag).is_ok()).collect())
            })
        };
        let find_in = |file: usize| match self.files[file] {
            FileRecord { rows, .. } if tags.is_empty() || files.binary_search(&file).is_err() => {
                Ok(BooleanBuffer::new_unset(rows as usize))
            }
            FileRecord { rows, key_index: Some(offset), .. } => {
                match self.folder.read(&self.files[file], |file| KeyIndex { file: &file, offset, rows }.find(tags)) {
                    Err(error) if error.kind() == ErrorKind::Corrupt => read_keys(file),
                    found => found,
                }
            }
            _ => read_keys(file),
        };
        Ok(joined(&self.folder.resources().run(self.files.len(), find_in)?))
    }

    /// The files whose key index is not that of their rows.
    pub(crate) fn wrongly_indexed(&self) -> Result<Vec<&FileRecord>> {
        let (resources, mut wrong) = (self.folder.resources(), Vec::new());
        for (number, record) in self.files.iter().enumerate() {
            let Some(offset) = record.key_index else { continue };
            let rows = self.side_of(&[number])?;
            let tags_in = |part| self.tagger.each_in(&rows, part, &self.tagger.columns, resources);
            let tags = rows.each_part("checking", resources, tags_in)?.concat();
            if !self.folder.read(record, |file| KeyIndex { file: &file, offset, rows: record.rows }.is_of(&tags))? {
                wrong.push(record);
            }
        }
        Ok(wrong)
    }

    /// The rows of the files with these numbers. The others are not opened.
    pub fn side_of(&self, files: &[usize]) -> Result<SideRef> {
        let open = |index: usize| self.schema.decode(self.folder.open(&self.files[files[index]])?);
        let sides = self.folder.resources().run(files.len(), open)?;
        Ok(chain(&self.folder.location().to_string(), self.schema.logical().clone(), sides))
    }

    /// The row group behind each part of [`Self::side_of`], with the number of its file.
    pub fn row_groups_of(&self, files: &[usize]) -> Result<Vec<(usize, RowGroup)>> {
        let mut groups = Vec::new();
        for &file in files {
            groups.extend(
                RowGroup::of_parts(&self.folder.open(&self.files[file])?).into_iter().map(|group| (file, group)),
            );
        }
        Ok(groups)
    }

    /// A writer of files for this set. `scanned` are the columns that every load reads.
    pub fn writer(&self, scanned: &[usize]) -> Result<FileSetWriter> {
        let (folder, prefix) = (self.folder.clone(), self.prefix);
        let next = move || folder.location().child(&folder.new_path(prefix, "parquet"));
        let scanned = scanned.iter().flat_map(|&column| self.schema.file_columns(column)).collect();
        let writer = ParquetWriter::rolling(next, self.schema.file_schema().clone())?.with_scanned_columns(scanned);
        Ok(FileSetWriter {
            writer,
            schema: self.schema.clone(),
            tagger: self.tagger.clone(),
            folder: self.folder.clone(),
        })
    }

    /// A set bit for each row.
    pub(crate) fn every_row(&self) -> BooleanBuffer {
        BooleanBuffer::new_set(self.spans().total_rows() as usize)
    }

    /// The share of some files in a bitmap over all rows.
    pub(crate) fn bits_of(&self, files: &[usize], bits: &BooleanBuffer) -> BooleanBuffer {
        let spans = self.spans();
        joined(&files.iter().map(|&file| spans.slice(file, bits)).collect::<Vec<_>>())
    }

    /// Writes the rows of some files to new ones, but for those that are not to `stay`.
    pub(crate) fn copy(&self, files: &[usize], stay: &BooleanBuffer, scanned: &[usize]) -> Result<Vec<FileRecord>> {
        let rows: SideRef = Arc::new(Selected::new(self.side_of(files)?, self.bits_of(files, stay)));
        let (writer, resources) = (self.writer(scanned)?, self.folder.resources());
        let copy_part = |part| rows.read(part, &rows.all_columns(), resources, |_, rows| writer.write(&rows));
        rows.each_part("rewriting", resources, copy_part)?;
        writer.finish()
    }

    /// Adds files at the end.
    pub fn extend(&mut self, files: impl IntoIterator<Item = FileRecord>) {
        self.files.extend(files);
    }

    /// Takes out the files with these ascending numbers. Older versions of the table keep them.
    pub fn remove(&mut self, files: &[usize]) -> Result<()> {
        files.iter().rev().try_for_each(|&file| self.folder.discard_if_new(&self.files.remove(file).path))
    }

    /// Reads the footers of files that another tool wrote, whose rows no manifest has counted.
    pub(super) fn count_adopted_rows(&mut self) -> Result<()> {
        for file in self.files.iter_mut().filter(|file| file.rows == 0) {
            file.rows = self.folder.open(file)?.parts().total_rows();
        }
        Ok(())
    }
}

/// Writes rows of a [`FileSet`]'s schema, from any number of threads.
pub struct FileSetWriter {
    writer: ParquetWriter,
    schema: Arc<StoredSchema>,
    tagger: Arc<Tagger>,
    folder: Arc<Folder>,
}

impl FileSetWriter {
    /// Adds rows, in any layout.
    pub fn write(&self, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let key = &self.tagger.columns;
        let tags = if key.is_empty() { Vec::new() } else { self.tagger.each(&rows.project(key))? };
        self.writer.write_tagged(&self.schema.encode_rows(rows)?, &tags)
    }

    /// The Parquet writer underneath, which takes the stored columns.
    pub fn parquet(&self) -> &ParquetWriter {
        &self.writer
    }

    /// Completes the files, of which there are none if no rows came. The commit waits until they are stored.
    pub fn finish(self) -> Result<Vec<FileRecord>> {
        let record = |file: WrittenFile| FileRecord {
            path: self.folder.location().relative(file.location.path()).unwrap_or_default(),
            size: file.size,
            rows: file.rows,
            xxh3: Some(format!("{:016x}", file.hash)),
            key_index: file.key_index,
        };
        let (written, last) = self.writer.close()?;
        last.into_iter().for_each(|upload| self.folder.finish_in_background(upload));
        Ok(written.into_iter().map(record).collect())
    }
}
