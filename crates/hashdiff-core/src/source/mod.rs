//! Sources: the files, streams and databases that people have, as sides.
//!
//! `docs/sources.md` gives the rules by which each is read.

mod cell;
mod csv;
mod ipc;
mod json;
mod limits;
mod listing;
mod options;
mod partitions;
pub mod postgres;
mod recipe;
mod redact;
mod rejects;
mod stream;
mod text;

use std::sync::Arc;

pub(crate) use limits::check_schema;
pub use limits::{MAX_COLUMNS, MAX_NESTING, MAX_ROW_BYTES};
pub use listing::{check_spared, expand};
pub use options::ReadOptions;
pub use redact::redact;
pub use rejects::Rejects;

use self::partitions::{partitions, with_partitions};
use self::stream::{Meter, Stream};
use self::text::{Chunks, Collector, Origin};
use crate::format::Extension;
pub use crate::format::Format;
use crate::parquet::ParquetSide;
use crate::side::{Side, SideRef, SpoolWriter, concat};
use crate::storage::{File, Location};
use crate::{Error, ErrorKind, Resources, Result};

/// Delimited files on disk are read again at each scan if they are larger than this.
const REREAD_BYTES: usize = 16 << 20;

/// A source that is ready to be scanned.
#[derive(Clone, Debug)]
pub struct Opened {
    /// Its rows.
    pub side: SideRef,
    /// The rows that `--max-rejects` set aside, if there were any.
    pub rejects: Option<Rejects>,
}

/// Opens a file, folder, glob, PostgreSQL table or query, or standard input as `-`.
///
/// `key` may be empty. It finds the header of delimited text, and the keys of rows that are set aside.
/// Everything but Parquet is read through here, and kept in memory or on disk unless it is cheap to read again.
pub fn open(source: &str, key: &[String], options: &ReadOptions, resources: &Resources) -> Result<Opened> {
    if postgres::is_url(source) {
        resources.check_local("reading PostgreSQL")?;
        Ok(Opened { side: postgres::open(source, resources)?, rejects: None })
    } else if source == "-" {
        open_stream("standard input", std::io::stdin(), key, options, resources)
    } else if std::fs::metadata(source).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        let pipe = std::fs::File::open(source).map_err(|error| Error::from(error).context(source))?;
        open_stream(source, pipe, key, options, resources)
    } else {
        open_files(source, expand(source, resources)?, key, options, resources)
    }
}

/// Opens files as one table, whose columns are united by name.
///
/// If `name` is the folder or glob that they were found by, the Hive partitions below it become columns.
pub fn open_files(
    name: &str,
    files: Vec<File>,
    key: &[String],
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Opened> {
    options.check()?;
    let origin = |(index, file): (usize, &File)| Origin {
        index,
        name: file.location().to_string(),
        partitions: partitions(name, file),
    };
    let origins: Vec<_> = files.iter().enumerate().map(origin).collect();
    let formats = origins.iter().map(|origin| format_of(&origin.name, options).ok_or_else(|| unknown(&origin.name)));
    let formats = formats.collect::<Result<Vec<_>>>()?;
    if let Some(other) = formats.iter().position(|format| *format != Format::Parquet) {
        resources.check_local(format_args!("reading {}, which is not Parquet,", origins[other].name))?;
    }
    let collector = Collector::new(key, options, resources);
    let is_text = |(_, format): &(&File, &Format)| !matches!(format, Format::Parquet | Format::Arrow);
    let meter =
        Meter::new(name, files.iter().zip(&formats).filter(is_text).map(|(file, _)| file.size()).sum(), resources);
    let sides = resources.run(files.len(), |index| {
        let (file, origin) = (&files[index], &origins[index]);
        match formats[index] {
            Format::Parquet => Ok(Some(Arc::new(ParquetSide::open(file.clone(), resources)?) as SideRef)),
            Format::Arrow => ipc::open(file, &origin.name, resources).map(Some),
            text => read_text(meter.on(file.open(&[])?), Some(file), text, origin, &collector).map(|()| None),
        }
    })?;
    let text_files: Vec<_> =
        files.into_iter().zip(&sides).filter_map(|(file, side)| side.is_none().then_some(file)).collect();
    let typed = sides.into_iter().zip(&origins).filter_map(|(side, origin)| Some((side?, &origin.partitions[..])));
    let mut sides = with_partitions(typed.collect(), options)?;
    let mut rejects = None;
    if sides.is_empty() || !text_files.is_empty() {
        let text = finish_text(name, collector, text_files, resources)?;
        sides.push(text.side);
        rejects = text.rejects;
    }
    let side = match &sides[..] {
        [only] if only.name() == name => only.clone(),
        _ => concat(name, sides, resources)?,
    };
    limits::check_schema(side.schema()).map_err(|error| error.context(name))?;
    Ok(Opened { side, rejects })
}

/// Opens bytes that can be read only once. They are CSV unless they, `name` or the options say otherwise.
pub fn open_stream(
    name: &str,
    input: impl std::io::Read + Send + 'static,
    key: &[String],
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Opened> {
    options.check()?;
    resources.check_local(format_args!("reading {name}"))?;
    let (start, mut input) = stream::peek(Box::new(input)).map_err(|error| error.context(name))?;
    let format = format_of(name, options).or(Format::announced_by(&start)).unwrap_or(Format::Csv);
    if let Format::Parquet | Format::Arrow = format {
        // These are read from their ends.
        let mut copy = tempfile::NamedTempFile::new()?;
        std::io::copy(&mut input, &mut copy).map_err(|error| Error::from(error).context(name))?;
        let location = Location::parse(&copy.path().to_string_lossy(), resources)?;
        let file = File::immutable(location, copy.as_file().metadata()?.len());
        let side = match format {
            Format::Parquet => {
                let side = ParquetSide::open(file, resources).map_err(|error| error.context(name))?;
                copy_of(&side, name, resources)?
            }
            _ => ipc::open(&file, name, resources)?,
        };
        limits::check_schema(side.schema()).map_err(|error| error.context(name))?;
        return Ok(Opened { side, rejects: None });
    }
    let collector = Collector::new(key, options, resources);
    read_text(Meter::new(name, 0, resources).on(input), None, format, &Origin::only(name), &collector)?;
    finish_text(name, collector, Vec::new(), resources)
}

/// A telling extension wins, so that `--input-format` can describe one side of a diff and leave the other.
fn format_of(name: &str, options: &ReadOptions) -> Option<Format> {
    let extension = Extension::of(name);
    let is_delimited = matches!(extension.name.as_str(), "txt" | "psv" | "dsv") || options.delimiter.is_some();
    extension.format().or(options.input_format).or(is_delimited.then_some(Format::Csv))
}

fn unknown(name: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the name of {name} does not tell a format that can be read"))
        .with_hint("give --input-format csv, tsv, jsonl, parquet or arrow, or leave the file out with a glob")
}

fn read_text(input: Stream, file: Option<&File>, format: Format, origin: &Origin, collector: &Collector) -> Result<()> {
    let encoding = collector.options.text_encoding()?;
    let (text, start) = stream::text(input, encoding).map_err(|error| error.context(&origin.name))?;
    // A file that is small beside the memory limit is as well kept whole.
    let least = REREAD_BYTES.min(collector.resources.memory_limit() / 16) as u64;
    let file = file.filter(|file| file.location().is_local() && file.size() > least);
    let chunks = Chunks::new(origin, text, file.cloned().zip(start));
    match format {
        Format::Jsonl => json::read(chunks, origin, collector),
        _ => csv::read(chunks, format, origin, collector),
    }
}

fn finish_text(name: &str, collector: Collector, files: Vec<File>, resources: &Resources) -> Result<Opened> {
    let (key, options) = (collector.key, collector.options);
    let (side, bad_rows) = collector.finish(name, files)?;
    let rejects = Rejects::new(&bad_rows, &side, key, options, resources)?;
    let side: SideRef = Arc::new(side);
    if side.schema().fields().is_empty() {
        return Err(Origin::only(name).empty());
    }
    Ok(Opened { side, rejects })
}

/// A side that outlives the file of `side`.
fn copy_of(side: &dyn Side, name: &str, resources: &Resources) -> Result<SideRef> {
    let (spool, columns) = (SpoolWriter::new(resources), side.all_columns());
    side.each_part("reading", resources, |part| {
        side.read(part, &columns, resources, |_, rows| spool.push(part, rows.to_batch(side.schema())?))
    })?;
    Ok(Arc::new(spool.finish(name, side.schema().clone())))
}
