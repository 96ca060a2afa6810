//! Feeds a row group's pages to the Arrow reader, with as few system calls and cleared buffers as can be.

use std::sync::Arc;

use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::storage::{FileReader, filled};

/// Pages shorter than this on average are read a window at a time, if most of them are wanted.
const SHORT_PAGE_BYTES: i64 = 32 << 10;
const WINDOW_BYTES: u64 = 128 << 10;
/// No Snappy data is shorter than a 22nd of what it stands for, whatever a damaged header says.
const SNAPPY_MAX_RATIO: usize = 22;

/// One row group of an open file.
pub(super) struct GroupPages<'a> {
    pub(super) file: FileReader,
    pub(super) metadata: &'a ParquetMetaData,
    pub(super) group: usize,
    /// The rows that will be read.
    pub(super) wanted_rows: usize,
}

impl RowGroups for GroupPages<'_> {
    fn num_rows(&self) -> usize {
        self.metadata.row_group(self.group).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let chunk = self.metadata.row_group(self.group).column(leaf);
        let index = self.metadata.offset_index().and_then(|index| index.get(self.group)?.get(leaf));
        let locations = index.map(|index| index.page_locations().clone());
        let pages = locations.as_ref().map_or(1, Vec::len).max(1);
        let file = if chunk.compressed_size() / (pages as i64) < SHORT_PAGE_BYTES && self.wanted_rows * 3 >= pages {
            let (start, length) = chunk.byte_range();
            self.file.reading_ahead(WINDOW_BYTES, start + length)
        } else {
            self.file.clone()
        };
        let open = |chunk| SerializedPageReader::new(Arc::new(file), chunk, self.num_rows(), locations);
        let pages: Box<dyn PageReader> = if chunk.compression() == Compression::SNAPPY {
            Box::new(SnappyPages(open(
                &chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?,
            )?))
        } else {
            Box::new(open(chunk)?)
        };
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// Takes pages as they are stored and decompresses them into reused buffers. The library would clear a new
/// buffer for each, which costs a tenth as much again.
struct SnappyPages(SerializedPageReader<FileReader>);

/// The first `plain` bytes of `stored`, and then the rest decompressed.
fn decompress(stored: &bytes::Bytes, plain: usize) -> Result<bytes::Bytes> {
    let implausible = || ParquetError::General("a page's lengths are implausible".into());
    let (levels, compressed) = stored.split_at_checked(plain).ok_or_else(implausible)?;
    let length = snap::raw::decompress_len(compressed)?;
    if length > compressed.len() * SNAPPY_MAX_RATIO {
        return Err(implausible());
    }
    filled(plain + length, |page| {
        page[..plain].copy_from_slice(levels);
        if length > 0 {
            snap::raw::Decoder::new().decompress(compressed, &mut page[plain..])?;
        }
        Ok(())
    })
}

impl PageReader for SnappyPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => *buf = decompress(buf, 0)?,
            Some(Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, is_compressed: true, .. }) => {
                *buf = decompress(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
            _ => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.0.at_record_boundary()
    }
}

impl Iterator for SnappyPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
