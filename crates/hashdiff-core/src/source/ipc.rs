//! Arrow IPC files and streams.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::{RecordBatchReader, UInt64Array};
use arrow::ipc::reader::{FileReader as IpcFileReader, StreamReader};

use super::stream;
use crate::format::ARROW_FILE_START;
use crate::side::{Rows, SideRef, SpoolWriter};
use crate::storage::{File, FileReader};
use crate::{Error, ErrorKind, Resources, Result, catch_panic};

/// Larger batches are split, so that threads can share them.
const PART_ROWS: usize = 64 << 10;

/// Reads a file or stream into a spool.
pub(super) fn open(file: &File, name: &str, resources: &Resources) -> Result<SideRef> {
    let read = || {
        let (start, input) = stream::peek(stream::decompress(Box::new(file.open(&[])?))?.0)?;
        let batches: Box<dyn RecordBatchReader> = if start.starts_with(ARROW_FILE_START) {
            Box::new(IpcFileReader::try_new(
                Seekable { reader: file.open(&[])?, size: file.size(), position: 0 },
                None,
            )?)
        } else {
            Box::new(StreamReader::try_new(BufReader::with_capacity(1 << 20, input), None)?)
        };
        let (spool, schema) = (SpoolWriter::new(resources), batches.schema());
        for batch in batches {
            let rows = Rows::from(batch?);
            for start in (0..rows.len()).step_by(PART_ROWS) {
                resources.check_cancelled()?;
                // A copy, since a slice would hold all of its batch's memory and be charged for it.
                let positions = UInt64Array::from_iter_values(start as u64..rows.len().min(start + PART_ROWS) as u64);
                spool.push(0, rows.take(&positions)?.to_batch(&schema)?)?;
            }
        }
        Ok(Arc::new(spool.finish(name, schema)) as SideRef)
    };
    let side = catch_panic(read);
    file.check_unchanged()?;
    side.map_err(|error: Error| error.blame(ErrorKind::BadInput, format!("{name} is damaged, or is not Arrow IPC")))
}

struct Seekable {
    reader: FileReader,
    size: u64,
    position: u64,
}

impl Read for Seekable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.size.saturating_sub(self.position).min(buffer.len() as u64);
        if length > 0 {
            self.reader.read_exact_at(self.position, &mut buffer[..length as usize]).map_err(io::Error::other)?;
        }
        self.position += length;
        Ok(length as usize)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}
