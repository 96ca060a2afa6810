//! A Parquet file as a side.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use parquet::arrow::arrow_reader::*;
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, ParquetStatisticsPolicy};
use xxhash_rust::xxh3::Xxh3Default;

use super::pages::GroupPages;
use super::{int96, layouts};
use crate::side::{Parts, Recipe, Rows, Scan, Side};
use crate::storage::File;
use crate::{Error, ErrorKind, Resources, Result, catch_panic};

/// Enough of a file's end to hold most footers.
const FOOTER_GUESS: u64 = 64 << 10;
/// A row group is shared between threads only in pieces of at least this many batches, since smaller pieces
/// would each decompress the same pages.
const BATCHES_IN_A_PIECE: usize = 32;
/// Wide rows are read in shorter batches, so that one stays near this size.
const BATCH_BYTES: usize = 8 << 20;
const DIGEST_BUFFER_BYTES: usize = 128 << 10;

/// A row group, or some of the rows of a large one.
struct Piece {
    group: usize,
    rows: Range<usize>,
}

/// A Parquet file, whose parts are its row groups.
pub struct ParquetSide {
    name: String,
    file: File,
    metadata: Arc<ParquetMetaData>,
    schema: SchemaRef,
    /// The leaves under each column.
    leaves: Vec<Vec<usize>>,
    pieces: Vec<Piece>,
    parts: Parts,
    batch_rows: usize,
}

impl ParquetSide {
    /// Reads the file's footer.
    pub fn open(file: File, resources: &Resources) -> Result<Self> {
        let name = file.location().to_string();
        catch_panic(|| Self::try_open(file, resources)).map_err(|error| damaged(error, &name))
    }

    fn try_open(file: File, resources: &Resources) -> Result<Self> {
        let reader = file.open(std::slice::from_ref(&(file.size().saturating_sub(FOOTER_GUESS)..file.size())))?;
        let options = parquet::file::metadata::ParquetMetaDataOptions::new()
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let footer = ParquetMetaDataReader::new().with_metadata_options(Some(options));
        let metadata = Arc::new(footer.with_offset_index_policy(PageIndexPolicy::Optional).parse_and_finish(&reader)?);
        let declared = ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new())?;
        let schema = int96::with_lossless_units(declared.schema(), &file, &metadata)?;

        let descriptor = metadata.file_metadata().schema_descr();
        let mut leaves = vec![Vec::new(); schema.fields().len()];
        (0..descriptor.num_columns()).for_each(|leaf| leaves[descriptor.get_column_root_idx(leaf)].push(leaf));
        let pieces = divide(&metadata, resources)?;
        Ok(Self {
            name: file.location().to_string(),
            parts: Parts::new(pieces.iter().map(|piece| piece.rows.len())),
            batch_rows: resources.batch_rows(),
            file,
            metadata,
            schema,
            leaves,
            pieces,
        })
    }

    /// Only these rows of these row groups, as another process divided the file.
    pub(crate) fn with_pieces(self, pieces: Vec<(usize, Range<usize>)>) -> Self {
        let pieces: Vec<_> = pieces.into_iter().map(|(group, rows)| Piece { group, rows }).collect();
        Self { parts: Parts::new(pieces.iter().map(|piece| piece.rows.len())), pieces, ..self }
    }

    /// The file that is read.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// The file's footer, with its offset index if it has one.
    pub fn metadata(&self) -> &Arc<ParquetMetaData> {
        &self.metadata
    }

    fn leaves_of<'a>(&'a self, columns: &'a [usize]) -> impl Iterator<Item = usize> + 'a {
        columns.iter().flat_map(|&column| self.leaves[column].iter().copied())
    }

    fn chunk_range(&self, group: usize, leaf: usize) -> Range<u64> {
        let (start, length) = self.metadata.row_group(group).column(leaf).byte_range();
        start..start + length
    }

    /// The bytes that a scan will read: whole chunks, or only the pages that hold selected rows.
    fn wanted_ranges(&self, group: usize, columns: &[usize], selection: Option<&RowSelection>) -> Vec<Range<u64>> {
        let pages = self.metadata.offset_index().and_then(|index| index.get(group));
        let of_leaf = |leaf: usize| {
            let chunk = self.chunk_range(group, leaf);
            match (selection, pages.and_then(|pages| pages.get(leaf))) {
                (Some(selection), Some(index)) if let Some(first) = index.page_locations().first() => {
                    let dictionary = Some(chunk.start..first.offset as u64).filter(|range| !range.is_empty());
                    dictionary.into_iter().chain(selection.scan_ranges(index.page_locations())).collect()
                }
                _ => vec![chunk],
            }
        };
        self.leaves_of(columns).flat_map(of_leaf).collect()
    }

    fn reader(
        &self,
        piece: &Piece,
        columns: &[usize],
        selection: Option<&BooleanBuffer>,
    ) -> Result<ParquetRecordBatchReader> {
        let group = self.metadata.row_group(piece.group);
        let within = selection.map(|bits| RowSelection::from_filters(&[BooleanArray::new(bits.clone(), None)]));
        let selection = if piece.rows.len() as i64 == group.num_rows() {
            within
        } else {
            let whole =
                RowSelection::from_consecutive_ranges(std::iter::once(piece.rows.clone()), group.num_rows() as usize);
            Some(within.map(|within| whole.and_then(&within)).unwrap_or(whole))
        };
        let descriptor = self.metadata.file_metadata().schema_descr();
        let projection = ProjectionMask::roots(descriptor, columns.iter().copied());
        let levels =
            |schema: &SchemaRef| parquet_to_arrow_field_levels(descriptor, projection.clone(), Some(schema.fields()));
        // The cheaper layouts are only hints, which the reader may decline for an odd file.
        let levels = levels(&layouts::cheapest(&self.schema, group, &self.leaves)).or_else(|_| levels(&self.schema))?;
        let bytes: i64 = self.leaves_of(columns).map(|leaf| group.column(leaf).uncompressed_size()).sum();
        let row_bytes = (bytes / group.num_rows().max(1)).max(1) as usize;

        let file = self.file.open(&self.wanted_ranges(piece.group, columns, selection.as_ref()))?;
        let wanted_rows = selection.as_ref().map_or(piece.rows.len(), RowSelection::row_count);
        let pages = GroupPages { file, metadata: &self.metadata, group: piece.group, wanted_rows };
        let batch_rows = (BATCH_BYTES / row_bytes).min(wanted_rows).clamp(1, self.batch_rows);
        Ok(ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, batch_rows, selection)?)
    }

    /// Hashes all that decides how a part's bytes are decoded.
    fn describe(&self, part: usize, columns: &[usize], hasher: &mut Xxh3Default) {
        let piece = &self.pieces[part];
        piece.rows.hash(hasher);
        for &column in columns {
            self.schema.field(column).data_type().to_string().hash(hasher);
        }
        for leaf in self.leaves_of(columns) {
            let chunk = self.metadata.row_group(piece.group).column(leaf);
            let column = chunk.column_descr();
            (column.physical_type() as i32, column.type_length(), column.max_def_level(), column.max_rep_level())
                .hash(hasher);
            (chunk.compression_codec() as i32, chunk.compressed_size(), chunk.num_values()).hash(hasher);
        }
    }
}

/// Row groups stay whole unless there are too few of them to keep every thread busy.
fn divide(metadata: &ParquetMetaData, resources: &Resources) -> Result<Vec<Piece>> {
    let rows_of = |group: &parquet::file::metadata::RowGroupMetaData| usize::try_from(group.num_rows());
    let sizes: Vec<usize> =
        metadata.row_groups().iter().map(rows_of).collect::<Result<_, _>>().map_err(ParquetError::from)?;
    let share = sizes.iter().sum::<usize>().div_ceil(resources.threads()).max(1);
    let mut pieces = Vec::new();
    for (group, &rows) in sizes.iter().enumerate().filter(|(_, rows)| **rows > 0) {
        let count = if rows * 4 > share { resources.threads() } else { 1 };
        let length = rows.div_ceil(count.min(rows / (BATCHES_IN_A_PIECE * resources.batch_rows())).max(1));
        pieces.extend((0..rows).step_by(length).map(|start| Piece { group, rows: start..rows.min(start + length) }));
    }
    Ok(pieces)
}

fn damaged(error: Error, name: &str) -> Error {
    error.blame(ErrorKind::BadInput, format_args!("{name} is damaged, or is not Parquet"))
}

impl Side for ParquetSide {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn parts(&self) -> &Parts {
        &self.parts
    }

    fn scan(&self, part: usize, columns: &[usize], selection: Option<&BooleanBuffer>) -> Result<Scan<'_>> {
        let piece = &self.pieces[part];
        let mut remaining = selection.map_or(piece.rows.len(), BooleanBuffer::count_set_bits);
        if remaining == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        let mut in_file_order = columns.to_vec();
        in_file_order.sort_unstable();
        in_file_order.dedup();
        let order: Vec<usize> =
            columns.iter().map(|column| in_file_order.partition_point(|other| other < column)).collect();
        let mut reader = catch_panic(|| self.reader(piece, &in_file_order, selection))
            .map_err(|error| damaged(error, &self.name))?;
        Ok(Box::new(std::iter::from_fn(move || {
            let next = catch_panic(|| match reader.next().transpose()? {
                None if remaining == 0 => Ok(None),
                Some(batch) if batch.num_rows() <= remaining => {
                    remaining -= batch.num_rows();
                    Ok(Some(Rows::from(batch).project(&order)))
                }
                _ => Err(Error::new(ErrorKind::Internal, "a row group does not hold the rows that the footer says")),
            });
            next.map_err(|error| damaged(error, &self.name)).transpose()
        })))
    }

    fn bounds(&self, part: usize, column: usize) -> Option<arrow::array::ArrayRef> {
        let [leaf] = self.leaves[column][..] else { return None };
        let chunk = self.metadata.row_group(self.pieces[part].group).columns().get(leaf)?;
        super::bounds::of(chunk.statistics()?, self.schema.field(column).data_type())
    }

    fn recipe(&self, parts: Range<usize>) -> Result<Recipe> {
        let pieces = self.pieces[parts].iter().map(|piece| (piece.group, piece.rows.clone())).collect();
        Ok(Recipe::Parquet { file: self.file.pin(), pieces })
    }

    fn check_unchanged(&self) -> Result<()> {
        self.file.check_unchanged()
    }

    fn outline(&self, part: usize, columns: &[usize]) -> Option<u64> {
        let mut hasher = Xxh3Default::new();
        self.describe(part, columns, &mut hasher);
        Some(hasher.finish())
    }

    fn digest(&self, part: usize, columns: &[usize]) -> Result<Option<u128>> {
        let mut hasher = Xxh3Default::new();
        self.describe(part, columns, &mut hasher);
        let ranges = catch_panic(|| Ok(self.wanted_ranges(self.pieces[part].group, columns, None)));
        let ranges = ranges.map_err(|error| damaged(error, &self.name))?;
        let (reader, mut buffer) = (self.file.open(&ranges)?, vec![0; DIGEST_BUFFER_BYTES]);
        for range in ranges {
            for start in range.clone().step_by(DIGEST_BUFFER_BYTES) {
                let piece = &mut buffer[..DIGEST_BUFFER_BYTES.min((range.end - start) as usize)];
                reader.read_exact_at(start, piece)?;
                hasher.update(piece);
            }
        }
        Ok(Some(hasher.digest128()))
    }
}
