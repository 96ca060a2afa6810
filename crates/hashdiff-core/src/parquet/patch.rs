//! Writes a row group again with some of its columns replaced. The others are copied as they are encoded,
//! which is several times cheaper than decoding and encoding them.

use std::io::BufReader;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::FieldRef;
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::{Encoding, PageType};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::statistics::Statistics;

use super::{ParquetSide, ParquetWriter};
use crate::side::Side;
use crate::storage::FileReader;
use crate::{Error, ErrorKind, Result};

/// Large enough to spare system calls, and small enough to stay in the processor's cache.
const COPY_BUFFER_BYTES: usize = 128 << 10;

/// The row group that a part of a [`ParquetSide`] lies in.
#[derive(Clone)]
pub struct RowGroup {
    file: Arc<ParquetSide>,
    index: usize,
}

impl RowGroup {
    /// One for each of the file's parts.
    pub fn of_parts(file: &Arc<ParquetSide>) -> Vec<Self> {
        let groups =
            crate::side::Parts::new(file.metadata().row_groups().iter().map(|group| group.num_rows() as usize));
        let of_part = |part| Self { file: file.clone(), index: groups.part_of(file.parts().range(part).start) };
        (0..file.parts().len()).map(of_part).collect()
    }

    /// Its rows, of which a part may have only some.
    pub fn rows(&self) -> usize {
        self.file.metadata().row_group(self.index).num_rows() as usize
    }

    /// Its bytes in the file.
    pub fn bytes(&self) -> u64 {
        self.file.metadata().row_group(self.index).compressed_size() as u64
    }

    /// Says that it will not be read again.
    pub fn uncache(&self) {
        let ends = self.chunks().iter().map(|chunk| chunk.byte_range()).map(|(start, length)| start + length);
        let start = self.chunks().first().map_or(0, |chunk| chunk.byte_range().0);
        self.file.file().uncache(start..ends.max().unwrap_or(0));
    }

    /// The least and the greatest value in a column of 64-bit integers, if the footer says.
    pub fn bounds(&self, column: &str) -> Option<(i64, i64)> {
        match self.chunks().iter().find(|chunk| chunk.column_path().parts() == [column])?.statistics()? {
            Statistics::Int64(values) => Some((*values.min_opt()?, *values.max_opt()?)),
            _ => None,
        }
    }

    fn chunks(&self) -> &[ColumnChunkMetaData] {
        self.file.metadata().row_group(self.index).columns()
    }

    /// What the writer of a chunk said of it when it was closed.
    fn closed(&self, leaf: usize) -> Result<ColumnCloseResult> {
        let mut metadata = self.chunks()[leaf].clone();
        let offset_index = self.file.metadata().offset_index().and_then(|index| index.get(self.index)?.get(leaf));
        // Readers tell from these counts that a chunk can be read as a dictionary, and the footer's are not kept.
        if let Some(index) = offset_index
            && metadata.page_encoding_stats_mask().is_some_and(|pages| pages.is_only(Encoding::RLE_DICTIONARY))
        {
            let pages = [
                (PageType::DICTIONARY_PAGE, Encoding::PLAIN, 1),
                (PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, index.page_locations().len() as i32),
            ];
            let pages = pages.map(|(page_type, encoding, count)| PageEncodingStats { page_type, encoding, count });
            metadata = metadata.into_builder().set_page_encoding_stats(pages.into()).build()?;
        }
        Ok(ColumnCloseResult {
            bytes_written: metadata.compressed_size() as u64,
            rows_written: self.rows() as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: offset_index.cloned(),
        })
    }
}

/// A row group on its way into another file.
pub struct Patch<'a> {
    writer: &'a ParquetWriter,
    source: &'a RowGroup,
    /// For each leaf that is written, the source's that is a copy of it.
    copied: Vec<Option<usize>>,
    encoders: Vec<ArrowColumnWriter>,
}

impl<'a> Patch<'a> {
    /// A patch that copies every column which `source` has under the name and type that `writer` has for it.
    pub fn new(writer: &'a ParquetWriter, source: &'a RowGroup) -> Self {
        let chunks = source.chunks().iter().enumerate();
        let places: std::collections::HashMap<_, _> = chunks.map(|(leaf, chunk)| (chunk.column_path(), leaf)).collect();
        let copied = writer.descriptor().columns().iter().map(|wanted| {
            places.get(wanted.path()).copied().filter(|&leaf| source.chunks()[leaf].column_descr() == wanted.as_ref())
        });
        Self { writer, source, copied: copied.collect(), encoders: Vec::new() }
    }

    /// The ascending columns that cannot be copied, or are among those to be `replaced`.
    pub fn columns_to_encode(&self, replaced: impl Fn(usize) -> bool) -> Vec<usize> {
        let leaves = self.copied.iter().enumerate();
        let columns = leaves.map(|(leaf, copied)| (self.writer.descriptor().get_column_root_idx(leaf), copied));
        let mut columns: Vec<usize> = columns
            .filter(|(column, copied)| copied.is_none() || replaced(*column))
            .map(|(column, _)| column)
            .collect();
        columns.dedup();
        columns
    }

    /// Encodes the next rows of some columns, which are then not copied. Every call gives the same columns.
    pub fn write(&mut self, columns: &[(usize, &FieldRef, ArrayRef)]) -> Result<()> {
        if self.encoders.is_empty() {
            self.encoders = self.writer.column_writers(columns.iter().map(|(column, _, cells)| (*column, cells)))?;
        }
        let descriptor = self.writer.descriptor();
        for (column, field, cells) in columns {
            let leaves = (0..self.copied.len()).filter(|&leaf| descriptor.get_column_root_idx(leaf) == *column);
            for (leaf, cells) in leaves.zip(compute_leaves(field, cells)?).collect::<Vec<_>>() {
                self.copied[leaf] = None;
                self.encoders[leaf].write(&cells)?;
            }
        }
        Ok(())
    }

    /// Adds the row group to the writer's file, with the tag of each row's key.
    pub fn finish(self, tags: &[u32]) -> Result<()> {
        let Self { writer, source, copied, encoders } = self;
        let range = |&leaf: &usize| {
            let (start, length) = source.chunks()[leaf].byte_range();
            start..start + length
        };
        let file = Copying(source.file.file().open(&copied.iter().flatten().map(range).collect::<Vec<_>>())?);
        let mut encoders = encoders.into_iter();
        let close = |copied: &Option<usize>| match (copied, encoders.next()) {
            (Some(leaf), _) => source.closed(*leaf).map(Chunk::Copied),
            (None, Some(encoder)) => Ok(Chunk::Encoded(encoder.close()?)),
            (None, None) => Err(Error::new(ErrorKind::Internal, "a column was neither copied nor written")),
        };
        let chunks = copied.iter().map(close).collect::<Result<Vec<_>>>()?;
        writer.append_group(tags, |group| {
            Ok(chunks.into_iter().try_for_each(|chunk| match chunk {
                Chunk::Encoded(encoded) => encoded.append_to_row_group(group),
                Chunk::Copied(copied) => group.append_column(&file, copied),
            })?)
        })
    }
}

enum Chunk {
    Encoded(ArrowColumnChunk),
    Copied(ColumnCloseResult),
}

/// A file that is read in long runs.
struct Copying(FileReader);

impl Length for Copying {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Copying {
    type T = BufReader<FileReader>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(COPY_BUFFER_BYTES, self.0.get_read(start)?.into_inner()))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.0.get_bytes(start, length)
    }
}
