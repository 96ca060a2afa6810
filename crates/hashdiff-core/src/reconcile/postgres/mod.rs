//! A site in PostgreSQL, which hashes its own rows in plain SQL within one read-only snapshot.

mod queries;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Field, Schema};
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Client, Row};

use self::queries::Queries;
use super::Host;
use super::local::Local;
use super::plan::{Plan, Scheme};
use super::site::{Outline, RowSink, Site, unprepared};
use super::sums::{self, Buckets, Sum, Sums};
use crate::side::{SideRef, bind, check_fit};
use crate::source::postgres::{Address, Column, connect, describe, failure, read, relation, wait};
use crate::{Error, ErrorKind, Resources, Result, plural};

/// The level of the sums that the first scan brings, which spares a second one when few rows differ.
pub(super) const FIRST_LEVEL: u8 = 12;
/// The first version with `hash_record`.
const OLDEST_VERSION: i32 = 140_000;
/// Compiling does not speed up calls of built-in functions, and the buckets should fit in memory. A parallel worker
/// sends text in the database's encoding and not the client's, so a row's hash would depend on who read it.
const SETTINGS: &str = "SET LOCAL jit = off; \
    SELECT set_config('work_mem', '64MB', true) WHERE pg_size_bytes(current_setting('work_mem')) < 64 * 1024 * 1024; \
    SELECT set_config('max_parallel_workers_per_gather', '0', true) WHERE getdatabaseencoding() <> 'UTF8'";
/// Whether a unique index of table `$1` covers only columns that are among `$2` and are never NULL.
const HAS_UNIQUE_INDEX: &str = "SELECT EXISTS (SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid \
    WHERE c.oid = $1 AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL \
    AND (c.relkind = 'p' OR NOT c.relhassubclass) AND NOT EXISTS (SELECT FROM pg_attribute a \
    WHERE a.attrelid = c.oid AND a.attnum = ANY (i.indkey) AND NOT (a.attnotnull AND a.attname::text = ANY ($2))))";

pub(super) struct Server {
    outline: Outline,
    address: Address,
    client: Client,
    columns: Vec<Column>,
    relation: String,
    host: Arc<dyn Host>,
    resources: Resources,
    bytes: AtomicU64,
    prepared: OnceLock<Prepared>,
}

enum Prepared {
    /// With the scheme's seeds, and the sums at [`FIRST_LEVEL`].
    OnServer(Box<Plan>, Queries, [u64; 2], Sums),
    Fetched(Box<Local>),
}

fn get<'a, T: FromSql<'a>>(rows: &'a [Row], row: usize, column: usize) -> Result<T> {
    let row = rows.get(row).ok_or_else(|| Error::new(ErrorKind::Sql, "the server's answer has no row"))?;
    row.try_get(column).map_err(failure)
}

/// Whether a type holds every value of another that lies between two that it holds.
fn is_only_bounded(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let scale = |data_type: &DataType| match data_type {
        Decimal128(_, scale) | Decimal256(_, scale) => Some(*scale),
        other => other.is_integer().then_some(0),
    };
    match (from, to) {
        (Timestamp(unit, _), Timestamp(finer, _)) => unit <= finer,
        _ => scale(from).zip(scale(to)).is_some_and(|(from, to)| from <= to),
    }
}

impl Server {
    pub fn open(url: &str, host: &Arc<dyn Host>, resources: &Resources) -> Result<Self> {
        let address = Address::parse(url)?;
        let (query, named) = (address.query()?, |error: Error| error.context(&address));
        let client = connect(&address, resources).map_err(named)?;
        let columns = describe(&client, &query, resources).map_err(named)?;
        let mut server = Self {
            outline: Outline::new(address.name(), &Schema::empty()),
            relation: relation(&query, &columns),
            address,
            client,
            columns,
            host: host.clone(),
            resources: resources.clone(),
            bytes: AtomicU64::new(0),
            prepared: OnceLock::new(),
        };
        let inferred = (0..server.columns.len()).filter(|&column| server.columns[column].is_uuid()).collect();
        server.outline =
            Outline { inferred, is_server: true, ..Outline::new(server.address.name(), &server.schema()?) };
        Ok(server)
    }

    /// The columns' types. One scan finds the digits of every `numeric` that declares none.
    fn schema(&self) -> Result<Schema> {
        let open: Vec<_> = (0..self.columns.len()).filter(|&column| self.columns[column].data_type.is_none()).collect();
        let digits = |at: &usize| format!("max(scale(c{at})), length(trunc(greatest(max(c{at}), -min(c{at})))::text)");
        let list = open.iter().map(digits).collect::<Vec<_>>().join(", ");
        let found = if open.is_empty() {
            Vec::new()
        } else {
            self.query(&format!("SELECT {list} FROM {}", self.relation), &[])?
        };
        let field = |(at, column): (usize, &Column)| {
            let Some(data_type) = column.data_type.clone() else {
                let number =
                    |offset| get::<Option<i32>>(&found, 0, 2 * open.partition_point(|&other| other < at) + offset);
                let (scale, whole) = (number(0)?.unwrap_or(0), number(1)?.unwrap_or(0));
                let data_type = match scale + whole {
                    ..=38 => DataType::Decimal128(38, scale as i8),
                    39..=76 => DataType::Decimal256(76, scale as i8),
                    _ => DataType::Utf8,
                };
                return Ok(Field::new(&column.name, data_type, true));
            };
            Ok(Field::new(&column.name, data_type, true))
        };
        Ok(Schema::new(self.columns.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?))
    }

    fn query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        let rows =
            wait(self.client.query(sql, parameters), &self.resources).map_err(|error| error.context(&self.address))?;
        self.bytes.fetch_add((sql.len() + rows.iter().map(Row::raw_size_bytes).sum::<usize>()) as u64, Relaxed);
        Ok(rows)
    }

    fn read(&self, sql: &str) -> Result<SideRef> {
        let (side, bytes) = read(&self.client, sql, &self.outline.name, &self.resources)
            .map_err(|error| error.context(&self.address))?;
        self.bytes.fetch_add(sql.len() as u64 + bytes, Relaxed);
        Ok(side)
    }

    /// The select list of the columns that a plan uses, and the plan for a side of just those.
    fn used(&self, plan: &Plan) -> (String, Plan) {
        let mut places = 0..;
        let from = plan.from.iter().map(|from| from.and_then(|_| places.next())).collect();
        (queries::named(&self.columns, plan.from.iter().flatten().copied()), Plan { from, ..plan.clone() })
    }

    fn queries(&self, plan: &Plan) -> Result<Queries, String> {
        Queries::new(&self.relation, &self.columns, plan, self.host.as_ref())
    }

    fn scan(&self, queries: &Queries, seeds: [u64; 2], within: &Buckets, level: u8) -> Result<Sums> {
        self.resources.report(&format!("hashing {}", self.address), 0, 1);
        let answer = self.query(&queries.sums(within, level, seeds), &[])?;
        sums::decode(get(&answer, 0, 0)?, level).map_err(|error| error.context(&self.address))
    }

    fn is_indexed(&self, plan: &Plan, key: &[usize]) -> Result<bool> {
        let statement = wait(self.client.prepare(&self.address.query()?), &self.resources)?;
        let table = statement.columns().first().and_then(tokio_postgres::Column::table_oid);
        let is_whole = self.address.is_table() && statement.columns().iter().all(|column| column.table_oid() == table);
        let names = key.iter().filter_map(|&column| Some(self.columns.get((*plan.from.get(column)?)?)?.name.as_str()));
        Ok(is_whole && get(&self.query(HAS_UNIQUE_INDEX, &[&table, &names.collect::<Vec<_>>()])?, 0, 0)?)
    }

    fn check_unique(&self, plan: &Plan, queries: &Queries) -> Result<()> {
        let (_, key) = plan.hashed_and_identifying();
        if plan.terms.comparison().key.is_empty() || queries.is_key_plain && self.is_indexed(plan, &key)? {
            return Ok(());
        }
        let rows = self.query(&queries.repeated_keys(), &[])?;
        if rows.is_empty() {
            return Ok(());
        }
        let count = get::<i64>(&rows, 0, 2)? as u64;
        let verb = if count == 1 { "occurs" } else { "occur" };
        let mut message = format!("{} has {} that {verb} more than once", self.address, plural(count, "key"));
        for row in 0..rows.len() {
            let cells = key.iter().zip(get::<Vec<Option<&str>>>(&rows, row, 0)?);
            let cells = cells.map(|(&column, cell)| {
                format!("{} = {}", plan.terms.schema.field(column).name(), cell.unwrap_or("NULL"))
            });
            message += &format!("\n  {} ({} rows)", cells.collect::<Vec<_>>().join(", "), get::<i64>(&rows, row, 1)?);
        }
        Err(Error::new(ErrorKind::DuplicateKey, message).with_hint("add a column to --key"))
    }
}

impl Site for Server {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn fit(&self, column: usize, to: &DataType) -> Result<()> {
        if self.columns[column].is_uuid() && matches!(to, DataType::Binary | DataType::FixedSizeBinary(16)) {
            return Ok(());
        }
        let (relation, list) = (&self.relation, queries::named(&self.columns, [column]));
        let cells = self.read(&if is_only_bounded(self.outline.schema.field(column).data_type(), to) {
            format!("SELECT {list} FROM (SELECT unnest(ARRAY[min(c{column}), max(c{column})]) AS c{column} FROM {relation}) AS ends")
        } else {
            // One value shows that a column is not empty.
            let limit = if to.is_null() { " LIMIT 1" } else { "" };
            format!("SELECT {list} FROM {relation} WHERE num_nulls(c{column}) = 0{limit}")
        })?;
        check_fit((&cells, 0), to, &self.resources)
    }

    fn obstacle(&self, plan: &Plan) -> Result<Option<String>> {
        let facts =
            self.query("SELECT current_setting('server_version_num')::int4, getdatabaseencoding()::text", &[])?;
        Ok(if get::<i32>(&facts, 0, 0)? < OLDEST_VERSION {
            Some("hashing on the server needs PostgreSQL 14 or later".into())
        } else if plan.terms.condition.is_some() && get::<&str>(&facts, 0, 1)? != "UTF8" {
            Some("--where may order text otherwise in a database that is not in UTF-8".into())
        } else {
            self.queries(plan).err()
        })
    }

    fn prepare(&self, plan: &Plan) -> Result<Sum> {
        let (total, prepared) = if let Scheme::Postgres(seeds) = plan.scheme {
            let queries = self.queries(plan).map_err(|why| Error::new(ErrorKind::Unsupported, why))?;
            wait(self.client.batch_execute(SETTINGS), &self.resources)?;
            self.check_unique(plan, &queries)?;
            let sums = self.scan(&queries, seeds, &Buckets::all(), FIRST_LEVEL)?;
            (sums::total(&sums), Prepared::OnServer(Box::new(plan.clone()), queries, seeds, sums))
        } else {
            let (list, plan) = self.used(plan);
            let side = self.read(&format!("SELECT {list} FROM {}", self.relation))?;
            let local = Local::new(side, Default::default(), &self.host, &self.resources);
            (local.prepare(&plan)?, Prepared::Fetched(Box::new(local)))
        };
        self.prepared.set(prepared).map(|()| total).map_err(|_| unprepared())
    }

    fn sums(&self, within: &Buckets, level: u8) -> Result<Sums> {
        match self.prepared.get().ok_or_else(unprepared)? {
            Prepared::Fetched(local) => local.sums(within, level),
            Prepared::OnServer(_, queries, seeds, _) if level > FIRST_LEVEL => {
                self.scan(queries, *seeds, within, level)
            }
            Prepared::OnServer(.., first) => Ok(within.gather(first, FIRST_LEVEL, level)),
        }
    }

    fn rows(&self, within: &Buckets, sink: RowSink<'_>) -> Result<()> {
        let (plan, queries) = match self.prepared.get().ok_or_else(unprepared)? {
            Prepared::Fetched(local) => return local.rows(within, sink),
            Prepared::OnServer(plan, queries, ..) => (plan, queries),
        };
        let (list, plan) = self.used(plan);
        let side = bind(self.read(&queries.rows(&list, within))?, plan.terms.schema, &plan.from)?;
        let sent = side.each_part("fetching from", &self.resources, |part| {
            side.read(part, &side.all_columns(), &self.resources, |_, rows| sink(part, rows.to_batch(side.schema())?))
        });
        sent.map(drop)
    }

    fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}
