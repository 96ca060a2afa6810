//! Writes Parquet from many threads at once: each encodes row groups of its own.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, SchemaRef};
use parking_lot::Mutex;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, Encoding, Type as PhysicalType};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::SchemaDescriptor;

use super::KeyIndex;
use super::sampling::{SAMPLE_ROWS, Texture};
use crate::side::{Rows, conform};
use crate::storage::{Location, Upload, Uploaded};
use crate::{Error, ErrorKind, Result, system};

const GROUP_ROWS: usize = 1 << 17;
const GROUP_BYTES: usize = 48 << 20;
/// Short batches wait until they make a good sample, or take this much memory.
const BATCH_BYTES: usize = 8 << 20;
/// A table's scattered rows are fetched a page at a time, so its pages are short.
const TABLE_PAGE_BYTES: usize = 4 << 10;
const ROWS_BETWEEN_PAGE_CHECKS: usize = 128;
/// Longer pages compress no better, and their buffers take several times the memory.
const SNAPPY_BLOCK_BYTES: usize = 64 << 10;
const TABLE_FILE_BYTES: usize = 256 << 20;
/// A file's key index is made in memory.
const TABLE_FILE_ROWS: usize = 1 << 22;

/// What a file is for, which decides its pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A file that other programs read whole.
    Export,
    /// A file of a history or dimension, from which single rows are fetched.
    Table,
}

/// A finished file.
#[derive(Clone, Debug)]
pub struct WrittenFile {
    /// Where it is.
    pub location: Location,
    /// Its length in bytes.
    pub size: u64,
    /// Its rows.
    pub rows: u64,
    /// XXH3-64 of its bytes.
    pub hash: u64,
    /// Where its [`KeyIndex`] starts, if its rows came with tags.
    pub key_index: Option<u64>,
}

/// What one thread has in hand.
#[derive(Default)]
struct Lane {
    waiting: Vec<RecordBatch>,
    waiting_rows: usize,
    waiting_bytes: usize,
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
    /// Those of the encoded rows, and then of the waiting ones.
    tags: Vec<u32>,
}

struct OpenFile {
    writer: SerializedFileWriter<Upload>,
    tags: Vec<u32>,
}

struct Files {
    first: Option<Upload>,
    next: Option<Box<dyn Fn() -> Location + Send>>,
    open: Option<OpenFile>,
    written: Vec<WrittenFile>,
}

/// Takes batches from any number of threads. Rows from one thread keep their order.
pub struct ParquetWriter {
    schema: SchemaRef,
    descriptor: SchemaDescriptor,
    layout: Layout,
    scanned: Vec<usize>,
    lanes: Mutex<Vec<(std::thread::ThreadId, Lane)>>,
    files: Mutex<Files>,
}

impl ParquetWriter {
    /// Writes one file, even if it gets no rows.
    pub fn new(upload: Upload, schema: SchemaRef, layout: Layout) -> Result<Self> {
        Self::with_files(Files { first: Some(upload), next: None, open: None, written: Vec::new() }, schema, layout)
    }

    /// Writes as many files of a table as the rows need, each where `next` says.
    pub fn rolling(next: impl Fn() -> Location + Send + 'static, schema: SchemaRef) -> Result<Self> {
        Self::with_files(
            Files { first: None, next: Some(Box::new(next)), open: None, written: Vec::new() },
            schema,
            Layout::Table,
        )
    }

    fn with_files(files: Files, schema: SchemaRef, layout: Layout) -> Result<Self> {
        let descriptor = ArrowSchemaConverter::new().convert(&schema);
        let descriptor =
            descriptor.map_err(|error| Error::from(error).blame(ErrorKind::Unsupported, "cannot write Parquet"))?;
        Ok(Self { schema, descriptor, layout, scanned: Vec::new(), lanes: Mutex::default(), files: files.into() })
    }

    /// Names the columns that every load reads whole, which get statistics and are not compressed.
    pub fn with_scanned_columns(self, scanned: Vec<usize>) -> Self {
        Self { scanned, ..self }
    }

    /// Adds a batch, encoding it on the calling thread.
    pub fn write(&self, batch: &RecordBatch) -> Result<()> {
        self.write_tagged(&batch.clone().into(), &[])
    }

    /// Like [`Self::write`], for rows in any layout, with the tag of each row's key. A file whose rows all have one
    /// gets an index.
    pub fn write_tagged(&self, rows: &Rows, tags: &[u32]) -> Result<()> {
        let thread = std::thread::current().id();
        let mut lane = {
            let mut lanes = self.lanes.lock();
            lanes
                .iter()
                .position(|(owner, _)| *owner == thread)
                .map(|index| lanes.swap_remove(index).1)
                .unwrap_or_default()
        };
        lane.tags.extend_from_slice(tags);
        if rows.len() >= SAMPLE_ROWS {
            self.encode_waiting(&mut lane)?;
            self.encode(&mut lane, rows)?;
        } else {
            let batch = rows.to_batch(&self.schema)?;
            lane.waiting_rows += batch.num_rows();
            lane.waiting_bytes += batch.get_array_memory_size();
            lane.waiting.push(batch);
            if lane.waiting_rows >= SAMPLE_ROWS * 2 || lane.waiting_bytes >= BATCH_BYTES {
                self.encode_waiting(&mut lane)?;
            }
        }
        self.lanes.lock().push((thread, lane));
        Ok(())
    }

    /// Completes the files, on stable storage.
    pub fn finish(self) -> Result<Vec<WrittenFile>> {
        let (written, last) = self.close()?;
        last.map(|mut upload| upload.finish()).transpose()?;
        Ok(written)
    }

    /// Like [`Self::finish`], but leaves the last file's upload for the caller to finish, beside other work.
    pub fn close(self) -> Result<(Vec<WrittenFile>, Option<Upload>)> {
        let flush = |mut lane: Lane| self.encode_waiting(&mut lane).and_then(|()| self.close_group(&mut lane));
        let mut lanes = std::mem::take(&mut *self.lanes.lock()).into_iter().map(|(_, lane)| lane);
        std::thread::scope(|scope| {
            let own = lanes.next();
            let others: Vec<_> = lanes.map(|lane| scope.spawn(|| flush(lane))).collect();
            own.into_iter().try_for_each(flush)?;
            others
                .into_iter()
                .try_for_each(|other| other.join().map_err(|_| Error::new(ErrorKind::Internal, "an encoder failed"))?)
        })?;
        let mut files = self.files.lock();
        if files.first.is_some() {
            self.open_file(&mut files)?;
        }
        let (file, upload) = files.open.take().map(OpenFile::close).transpose()?.unzip();
        files.written.extend(file);
        Ok((std::mem::take(&mut files.written), upload))
    }

    fn encode_waiting(&self, lane: &mut Lane) -> Result<()> {
        let waiting = std::mem::take(&mut lane.waiting);
        lane.waiting_bytes = 0;
        if std::mem::take(&mut lane.waiting_rows) == 0 {
            return Ok(());
        }
        self.encode(lane, &concat_batches(&self.schema, &waiting)?.into())
    }

    fn encode(&self, lane: &mut Lane, rows: &Rows) -> Result<()> {
        if lane.columns.is_empty() {
            lane.columns = self.column_writers(rows.columns.iter().enumerate())?;
        }
        let mut writers = lane.columns.iter_mut();
        for (field, column) in self.schema.fields().iter().zip(&rows.columns) {
            // The encoder of text takes any layout, which saves copying it into the declared one.
            let is_whole_text = |values: &ArrayRef| values.data_type() == &DataType::Utf8 && values.null_count() == 0;
            let is_text =
                column.as_any_dictionary_opt().map_or(column.data_type().is_string(), |it| is_whole_text(it.values()));
            let column = if is_text && field.data_type().is_string() {
                column.clone()
            } else {
                conform(column, field.data_type())?
            };
            let leaves = compute_leaves(&field.as_ref().clone().with_data_type(column.data_type().clone()), &column)?;
            leaves.iter().zip(&mut writers).try_for_each(|(leaf, writer)| writer.write(leaf))?;
        }
        lane.rows += rows.len();
        if lane.rows >= GROUP_ROWS
            || lane.columns.iter().map(ArrowColumnWriter::memory_size).sum::<usize>() >= GROUP_BYTES
        {
            self.close_group(lane)?;
        }
        Ok(())
    }

    fn close_group(&self, lane: &mut Lane) -> Result<()> {
        let Lane { columns, rows: rows @ 1.., mut tags, .. } = std::mem::take(lane) else { return Ok(()) };
        lane.tags = tags.split_off(rows.min(tags.len()));
        let chunks = columns.into_iter().map(ArrowColumnWriter::close).collect::<Result<Vec<_>, _>>()?;
        self.append_group(&tags, |group| {
            Ok(chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(group))?)
        })
    }

    pub(super) fn descriptor(&self) -> &SchemaDescriptor {
        &self.descriptor
    }

    /// Adds a row group whose chunks `fill` appends.
    pub(super) fn append_group(
        &self,
        tags: &[u32],
        fill: impl FnOnce(&mut SerializedRowGroupWriter<'_, Upload>) -> Result<()>,
    ) -> Result<()> {
        let mut files = self.files.lock();
        let file = self.open_file(&mut files)?;
        let mut group = file.writer.next_row_group()?;
        fill(&mut group)?;
        group.close()?;
        file.tags.extend_from_slice(tags);
        let is_full = file.writer.bytes_written() >= TABLE_FILE_BYTES || file.tags.len() >= TABLE_FILE_ROWS;
        let rolls = is_full && files.next.is_some();
        let Some(full) = files.open.take_if(|_| rolls) else { return Ok(()) };
        // Other threads go on with the next file meanwhile.
        drop(files);
        let (written, mut upload) = full.close()?;
        upload.finish()?;
        self.files.lock().written.push(written);
        Ok(())
    }

    fn open_file<'a>(&self, files: &'a mut Files) -> Result<&'a mut OpenFile> {
        let file = match files.open.take() {
            Some(file) => file,
            None => {
                let upload = files.first.take().or_else(|| files.next.as_ref().map(|next| Upload::new(next())));
                let upload = upload.ok_or_else(|| Error::new(ErrorKind::Internal, "the file is already closed"))?;
                let mut properties = self.properties().build();
                add_encoded_arrow_schema_to_metadata(&self.schema, &mut properties);
                let writer =
                    SerializedFileWriter::new(upload, self.descriptor.root_schema_ptr(), Arc::new(properties))?;
                OpenFile { writer, tags: Vec::new() }
            }
        };
        Ok(files.open.insert(file))
    }

    fn properties(&self) -> WriterPropertiesBuilder {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        match self.layout {
            Layout::Export => properties.set_data_page_size_limit(SNAPPY_BLOCK_BYTES),
            Layout::Table => {
                properties.set_data_page_size_limit(TABLE_PAGE_BYTES).set_write_batch_size(ROWS_BETWEEN_PAGE_CHECKS)
            }
        }
    }

    /// A writer for every leaf, with an encoding that suits the sample given of its column.
    pub(super) fn column_writers<'a>(
        &self,
        samples: impl Iterator<Item = (usize, &'a ArrayRef)>,
    ) -> Result<Vec<ArrowColumnWriter>> {
        let page_bytes = if self.layout == Layout::Table { TABLE_PAGE_BYTES } else { SNAPPY_BLOCK_BYTES };
        let mut textures = vec![Texture::Repetitive; self.schema.fields().len()];
        for (column, sample) in samples {
            textures[column] = Texture::of(sample, page_bytes)?;
        }
        let mut properties = self.properties();
        for (leaf, descriptor) in self.descriptor.columns().iter().enumerate() {
            let (column, path) = (self.descriptor.get_column_root_idx(leaf), descriptor.path());
            properties =
                properties.set_column_dictionary_enabled(path.clone(), textures[column] == Texture::Repetitive);
            let is_integer = matches!(descriptor.physical_type(), PhysicalType::INT32 | PhysicalType::INT64);
            // Packing integers takes a third of the time that a dictionary of them does.
            let is_packed = is_integer && self.layout == Layout::Table;
            if is_packed {
                properties = properties
                    .set_column_dictionary_enabled(path.clone(), false)
                    .set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED)
                    .set_column_data_page_size_limit(path.clone(), TABLE_PAGE_BYTES / 2);
            }
            let is_checksum = self.schema.field(column).name() == system::CHECKSUM;
            if is_packed || textures[column] == Texture::Dense || self.scanned.contains(&column) {
                properties = properties.set_column_compression(path.clone(), Compression::UNCOMPRESSED);
            }
            if self.scanned.contains(&column) && !is_checksum {
                properties = properties.set_column_statistics_enabled(path.clone(), EnabledStatistics::Chunk);
            }
        }
        let template = SerializedFileWriter::new(
            std::io::sink(),
            self.descriptor.root_schema_ptr(),
            Arc::new(properties.build()),
        )?;
        Ok(ArrowRowGroupWriterFactory::new(&template, self.schema.clone()).create_column_writers(0)?)
    }
}

impl OpenFile {
    /// Writes the index and the footer. The upload is left to finish.
    fn close(self) -> Result<(WrittenFile, Upload)> {
        let Self { mut writer, tags } = self;
        let rows = writer.flushed_row_groups().iter().map(|group| group.num_rows() as u64).sum();
        let key_index = (rows > 0 && tags.len() as u64 == rows).then(|| writer.bytes_written() as u64);
        if key_index.is_some() {
            writer.write_all(&KeyIndex::build(&tags))?;
        }
        writer.finish()?;
        let location = writer.inner().location().clone();
        let upload = std::mem::replace(writer.inner_mut(), Upload::new(location.clone()));
        let Uploaded { size, hash } = upload.so_far();
        Ok((WrittenFile { location, size, rows, hash, key_index }, upload))
    }
}
