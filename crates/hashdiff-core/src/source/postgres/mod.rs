//! PostgreSQL tables and queries, written `postgres://user@host/database#schema.table` or `…#SELECT …`.

mod address;
mod connect;
mod settings;
mod tls;
mod types;

use std::pin::pin;
use std::sync::Arc;

use arrow::array::StringBuilder;
use futures::TryStreamExt;
use tokio_postgres::{Client, SimpleQueryMessage};

pub use address::{Address, is_url};
pub(crate) use connect::failure;
pub use connect::{connect, wait};
pub(crate) use types::{Column, describe, relation};

use super::ReadOptions;
use super::cell::Profile;
use super::text::{Batch, Collector, Lines, Origin, check_names};
use crate::side::SideRef;
use crate::{Resources, Result};

/// A part ends at whichever of these comes first.
const PART_ROWS: usize = 64 << 10;
const PART_BYTES: usize = 4 << 20;

/// Reads a table or query, as it stands at one moment.
pub fn open(source: &str, resources: &Resources) -> Result<SideRef> {
    let address = Address::parse(source)?;
    let query = address.query()?;
    let read = || read(&connect(&address, resources)?, &query, address.name(), resources).map(|(side, _)| side);
    read().map_err(|error| if error.message().starts_with(address.name()) { error } else { error.context(&address) })
}

/// Reads the rows of a query into a side called `name`, within the snapshot of a client from [`connect`].
/// Also gives the bytes of the cells that arrived.
pub fn read(client: &Client, query: &str, name: &str, resources: &Resources) -> Result<(SideRef, u64)> {
    let columns = describe(client, query, resources)?;
    let names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    check_names(&names)?;
    // The server's own text is exact for every type, also for those that only an extension knows.
    let mut rows = pin!(wait(client.simple_query_raw(&types::as_text(query, &columns)), resources)?);
    let (options, origin) = (ReadOptions::default(), Origin::only(name));
    let collector = Collector::new(&[], &options, resources);
    let (mut has_ended, mut received) = (false, 0);
    while !has_ended {
        let mut cells: Vec<_> = columns.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let (mut count, mut bytes) = (0, 0);
        let fill = async {
            while count < PART_ROWS && bytes < PART_BYTES {
                let Some(message) = rows.try_next().await? else { return Ok(true) };
                if let SimpleQueryMessage::Row(row) = message {
                    for (index, cells) in cells.iter_mut().enumerate() {
                        let cell = row.try_get(index)?;
                        bytes += cell.map_or(0, str::len);
                        cells.append_option(cell);
                    }
                    count += 1;
                }
            }
            Ok(false)
        };
        has_ended = wait(fill, resources)?;
        received += bytes as u64;
        let mut batch = Batch { names: names.clone(), lines: Lines::consecutive(count), ..Batch::default() };
        for (column, cells) in columns.iter().zip(&cells) {
            let cells = cells.finish_cloned();
            let profile = if column.data_type.is_some() { Profile::of_text } else { Profile::of_numbers };
            batch.profiles.push(profile(&cells));
            batch.columns.push(cells);
        }
        collector.push(&origin, None, batch)?;
    }
    let types: Vec<_> = columns.iter().map(|column| column.data_type.clone()).collect();
    let side = collector.finish(name, Vec::new())?.0.declared(&types);
    Ok((Arc::new(side.with_spellings(|column| columns[column].is_uuid())), received))
}
