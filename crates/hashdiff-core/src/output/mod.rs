//! Result files, in the format that their extension names.

mod text;

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use parking_lot::Mutex;

use self::text::Text;
use crate::format::{Compression, Extension, Format};
use crate::parquet::{Layout, ParquetWriter};
use crate::storage::{Location, Upload};
use crate::types::{convert, members, plain};
use crate::{Error, ErrorKind, Resources, Result};

/// A file that any number of threads write. Nothing appears, or is replaced, until [`Output::finish`].
pub struct Output {
    writer: Writer,
    location: Location,
    resources: Resources,
}

enum Writer {
    Parquet(Box<ParquetWriter>),
    ArrowFile(Box<Mutex<FileWriter<Upload>>>, SchemaRef),
    ArrowStream(Box<Mutex<StreamWriter<Upload>>>),
    Text(Text, Option<Compression>, Box<Mutex<Upload>>),
}

impl Output {
    /// Starts a `.parquet`, `.csv`, `.tsv`, `.jsonl`, `.arrow` or `.arrows` file. Text may add `.gz` or `.zst`.
    pub fn create(location: Location, schema: SchemaRef, resources: &Resources) -> Result<Self> {
        let (extension, mut upload) = (Extension::of(location.path().as_ref()), Upload::new(location.clone()));
        let writer = match (extension.format(), extension.compression) {
            (Some(Format::Parquet), None) => {
                Writer::Parquet(ParquetWriter::new(upload, schema, Layout::Export)?.into())
            }
            (Some(Format::Arrow), None) if extension.name == "arrows" => {
                Writer::ArrowStream(Mutex::new(StreamWriter::try_new(upload, &schema)?).into())
            }
            (Some(Format::Arrow), None) => {
                let schema = without_dictionaries(&schema);
                Writer::ArrowFile(Mutex::new(FileWriter::try_new(upload, &schema)?).into(), schema)
            }
            (Some(format @ (Format::Csv | Format::Tsv | Format::Jsonl)), compression) => {
                let text = Text::new(format, &schema);
                upload.write_all(&compress(text.header(), compression)?)?;
                Writer::Text(text, compression, Mutex::new(upload).into())
            }
            _ => {
                let message = format!("the name of {location} does not tell a format that can be written");
                return Err(Error::new(ErrorKind::InvalidOption, message)
                    .with_hint("end it in .parquet, .csv, .tsv, .jsonl or .arrow"));
            }
        };
        Ok(Self { writer, location, resources: resources.clone() })
    }

    /// Adds rows. Most of the work is done on the calling thread, beside that of other callers.
    pub fn write(&self, batch: RecordBatch) -> Result<()> {
        self.resources.check_cancelled()?;
        self.try_write(&batch).map_err(|error| error.blame(ErrorKind::Unsupported, &self.location))
    }

    fn try_write(&self, batch: &RecordBatch) -> Result<()> {
        match &self.writer {
            Writer::Parquet(writer) => writer.write(batch)?,
            Writer::ArrowStream(writer) => writer.lock().write(batch)?,
            Writer::ArrowFile(writer, schema) => {
                let columns = batch.columns().iter().zip(schema.fields());
                let columns = columns.map(|(column, field)| convert(column, field.data_type()));
                let batch = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?;
                writer.lock().write(&batch)?;
            }
            Writer::Text(text, compression, upload) => {
                let bytes = compress(text.rows(batch)?, *compression)?;
                upload.lock().write_all(&bytes)?;
            }
        }
        Ok(())
    }

    /// Puts the whole file in its place.
    pub fn finish(self) -> Result<()> {
        let mut upload = match self.writer {
            Writer::Parquet(writer) => return writer.finish().map(drop),
            Writer::ArrowFile(writer, _) => writer.into_inner().into_inner()?,
            Writer::ArrowStream(writer) => writer.into_inner().into_inner()?,
            Writer::Text(.., upload) => upload.into_inner(),
        };
        upload.finish().map(drop)
    }
}

/// Both formats may be written as pieces laid end to end, so each thread compresses its own.
fn compress(text: String, compression: Option<Compression>) -> Result<Vec<u8>> {
    Ok(match compression {
        None => text.into_bytes(),
        Some(Compression::Zstd) => zstd::bulk::compress(text.as_bytes(), zstd::DEFAULT_COMPRESSION_LEVEL)?,
        Some(Compression::Gzip) => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(text.as_bytes())?;
            encoder.finish()?
        }
    })
}

/// An Arrow file allows a column one dictionary, and each batch brings its own.
fn without_dictionaries(schema: &Schema) -> SchemaRef {
    fn has_dictionary(data_type: &DataType) -> bool {
        matches!(data_type, DataType::Dictionary(..) | DataType::RunEndEncoded(..))
            || members(data_type).iter().any(|member| has_dictionary(member.data_type()))
    }
    let field = |field: &Arc<Field>| match has_dictionary(field.data_type()) {
        true => Arc::new(field.as_ref().clone().with_data_type(plain(field.data_type()))),
        false => field.clone(),
    };
    Arc::new(Schema::new_with_metadata(
        schema.fields().iter().map(field).collect::<Vec<_>>(),
        schema.metadata().clone(),
    ))
}
