//! The Arrow layouts that are cheapest to decode a row group into, and then to hash.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

/// `declared` with text as views or dictionaries, and small decimals in 64 bits.
pub(super) fn cheapest(declared: &Schema, group: &RowGroupMetaData, leaves: &[Vec<usize>]) -> SchemaRef {
    let fields = declared.fields().iter().zip(leaves).map(|(field, leaves)| match leaves[..] {
        [leaf] => Field::clone(field).with_data_type(cheapest_type(field.data_type(), group.column(leaf))),
        _ => Field::clone(field),
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn cheapest_type(declared: &DataType, chunk: &ColumnChunkMetaData) -> DataType {
    let dictionary = |values| DataType::Dictionary(Box::new(DataType::Int32), Box::new(values));
    match (declared, chunk.column_type()) {
        (DataType::Dictionary(_, values), _) => cheapest_type(values, chunk),
        (text, PhysicalType::BYTE_ARRAY) if text.is_string() => {
            if suits_dictionary(chunk) {
                dictionary(DataType::Utf8)
            } else {
                DataType::Utf8View
            }
        }
        (DataType::Binary | DataType::LargeBinary | DataType::BinaryView, PhysicalType::BYTE_ARRAY) => {
            if suits_dictionary(chunk) {
                dictionary(DataType::Binary)
            } else {
                DataType::BinaryView
            }
        }
        (&DataType::Decimal128(precision @ ..=18, scale), PhysicalType::INT64) => DataType::Decimal64(precision, scale),
        (&DataType::Decimal128(precision @ ..=9, scale), PhysicalType::INT32) => DataType::Decimal32(precision, scale),
        _ => declared.clone(),
    }
}

/// A dictionary whose entries hardly repeat costs more to copy and hash than it saves, and so does reading a
/// plain page as one.
fn suits_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    let by_dictionary = |encoding| matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
    let dictionary_bytes = chunk.data_page_offset() - chunk.byte_range().0 as i64;
    (1..=chunk.num_values()).contains(&dictionary_bytes)
        && match chunk.page_encoding_stats_mask() {
            Some(pages) => pages.encodings().all(by_dictionary),
            // The dictionary page itself is plain, so tell by size: so few entries need at most 2 bytes a value.
            None => {
                chunk.encodings().any(by_dictionary)
                    && chunk.compressed_size() - dictionary_bytes <= chunk.num_values() * 2 + 1024
            }
        }
}
