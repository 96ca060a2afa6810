//! The SQL that a server runs. It calls columns `c0`, `c1` and so on, so that no name is part of an expression.
//!
//! An expression may tell apart values that are equal, which only costs their transfer. It must never do the reverse.

use arrow::datatypes::DataType;
use hashdiff_checksum::{Algorithm, Normalisation, fold_name};
use tokio_postgres::types::Type;

use crate::definition::{Role, same_name};
use crate::reconcile::Host;
use crate::reconcile::plan::Plan;
use crate::reconcile::record::{PADDING, hashed_as, is_one_number};
use crate::reconcile::sums::{Buckets, FINEST};
use crate::source::postgres::Column;
use crate::types::is_exact;

/// A select list that gives some columns their own names back.
pub(super) fn named(columns: &[Column], wanted: impl IntoIterator<Item = usize>) -> String {
    let name = |column: usize| format!("c{column} AS \"{}\"", columns[column].name.replace('"', "\"\""));
    wanted.into_iter().map(name).collect::<Vec<_>>().join(", ")
}

/// The queries of one plan.
pub(super) struct Queries {
    /// `FROM … WHERE …`
    rows: String,
    /// The identifying columns' expressions.
    key: Vec<String>,
    /// The 32-bit hash of those.
    key_hash: String,
    /// The bytes that a row's checksum is made of.
    record: String,
    /// Whether a key's values are compared as the server's own unique indexes compare them, or more finely.
    pub is_key_plain: bool,
}

impl Queries {
    /// The queries, or why there can be none.
    pub fn new(relation: &str, columns: &[Column], plan: &Plan, host: &dyn Host) -> Result<Self, String> {
        let (terms, (hashed, identifying)) = (&plan.terms, plan.hashed_and_identifying());
        let rules = &terms.normalisation;
        if terms.algorithm == Algorithm::Sha256 {
            return Err("the server's checksum is not cryptographic, and --algorithm asks for sha256".into());
        }
        let source =
            |column: usize| plan.from.get(column).copied().flatten().and_then(|at| Some((at, columns.get(at)?)));
        let cell = |&column: &usize| {
            let field = terms.schema.field(column);
            let places = rules.round.get(&fold_name(field.name())).copied();
            let sql = match source(column) {
                Some((at, own)) => expression(&format!("c{at}"), own, field.data_type(), rules, places),
                None => hashed_as(field.data_type()).map(|to| format!("NULL::pg_catalog.{}", to.name())),
            };
            sql.ok_or_else(|| format!("the server cannot hash column {} as it is compared here", field.name()))
        };
        let cells = |columns: &[usize]| columns.iter().map(cell).collect::<Result<Vec<_>, _>>();
        let mut key = terms.schema.fields().iter().zip(&terms.roles).filter(|(_, role)| **role == Role::Key);
        if (rules.trim || rules.fold_case) && key.clone().any(|(field, _)| field.data_type().is_string()) {
            return Err("the server cannot find keys that repeat only after --trim or --fold-case".into());
        }
        let comparable = |name: &str| {
            let column = terms.schema.fields().iter().position(|field| same_name(field.name(), name))?;
            let ((at, own), agreed) = (source(column)?, terms.schema.field(column).data_type());
            match (&own.server_type, agreed) {
                (&Type::TEXT | &Type::VARCHAR, DataType::Utf8) => Some(format!("c{at} COLLATE \"C\"")),
                (&Type::INT2 | &Type::INT4 | &Type::INT8 | &Type::NUMERIC, _) if is_exact(agreed) => {
                    Some(format!("c{at}"))
                }
                (_, DataType::Utf8) => None,
                (own, _) => (hashed_as(agreed).as_ref() == Some(own) && *own != Type::TEXT).then(|| format!("c{at}")),
            }
            .map(|sql| (sql, agreed.clone()))
        };
        let condition = match &terms.condition {
            Some(sql) => host.for_postgres(sql, &comparable).ok_or("--where may mean something else to the server")?,
            None => "true".into(),
        };
        let key_types: Vec<_> = identifying.iter().map(|&column| terms.schema.field(column).data_type()).collect();
        let key_cells = cells(&identifying)?;
        Ok(Self {
            rows: format!("FROM {relation} WHERE ({condition})"),
            key_hash: match is_one_number(&key_types) {
                true => format!("hashtext(coalesce({}, ''))", key_cells.concat()),
                false => format!("hash_record(ROW(record_send(ROW({}))))", key_cells.join(", ")),
            },
            key: key_cells,
            record: format!(
                "record_send(ROW({})) || decode(repeat('00', {PADDING}), 'hex')",
                cells(&hashed)?.join(", ")
            ),
            is_key_plain: !key.any(|(field, _)| rules.round.contains_key(&fold_name(field.name())))
                && !rules.empty_as_null,
        })
    }

    fn bucket(&self, level: u8) -> String {
        format!("(({}::int8 & {}) >> {})", self.key_hash, u32::MAX, FINEST - level)
    }

    fn within(&self, buckets: &Buckets) -> String {
        if buckets.numbers.len() as u64 == 1 << buckets.level {
            return self.rows.clone();
        }
        let numbers: Vec<_> = buckets.numbers.iter().map(u32::to_string).collect();
        format!("{} AND {} = ANY ('{{{}}}'::int8[])", self.rows, self.bucket(buckets.level), numbers.join(","))
    }

    /// One value, which [`decode`](crate::reconcile::sums::decode) reads.
    pub fn sums(&self, within: &Buckets, level: u8, seeds: [u64; 2]) -> String {
        let [high, low] = seeds.map(|seed| wrapped(&format!("sum(hash_record_extended(record, '{}'))", seed as i64)));
        // The offset keeps the record from being made once for each half. Unquoted, it would be a cast and not a
        // constant, and the planner would then use no parallel workers.
        format!(
            "SELECT coalesce(string_agg(entry, '' ORDER BY bucket), '') FROM (\
             SELECT bucket, int4send(bucket::int4) || int8send(count(*)) || {high} || {low} AS entry FROM (\
             SELECT {} AS bucket, ROW({}) AS record {} OFFSET '0') AS records GROUP BY 1) AS entries",
            self.bucket(level),
            self.record,
            self.within(within)
        )
    }

    pub fn rows(&self, list: &str, within: &Buckets) -> String {
        format!("SELECT {list} {}", self.within(within))
    }

    /// The first keys that repeat, how often each does, and how many there are.
    pub fn repeated_keys(&self) -> String {
        let names: Vec<_> = (0..self.key.len()).map(|place| format!("k{place}")).collect();
        let shown: Vec<_> = names.iter().map(|name| format!("{name}::text")).collect();
        format!(
            "SELECT ARRAY[{}], count(*), count(*) OVER () FROM (SELECT {} {}) AS keys ({names}) \
             GROUP BY {names} HAVING count(*) > 1 ORDER BY {names} LIMIT 5",
            shown.join(", "),
            self.key.join(", "),
            self.rows,
            names = names.join(", ")
        )
    }
}

/// A `numeric` expression that is a sum of `bigint`s, as the bytes of its lowest 64 bits.
fn wrapped(sum: &str) -> String {
    // The offset keeps the remainder from being negative, and moves it into the range of a `bigint`.
    let (modulus, sign) = (1_u128 << 64, 1_u128 << 63);
    format!("int8send((mod({sum} + {}, {modulus}) - {sign})::int8)", (1 << 127) + sign)
}

/// A cell as the type that [`hashed_as`] gives for `agreed`, normalised.
fn expression(
    cell: &str,
    own: &Column,
    agreed: &DataType,
    rules: &Normalisation,
    places: Option<u8>,
) -> Option<String> {
    let (from, to) = (&own.server_type, hashed_as(agreed)?);
    let is_integer = [Type::INT2, Type::INT4, Type::INT8].contains(from);
    let is_float = [Type::FLOAT4, Type::FLOAT8].contains(from);
    // A float's text is its shortest spelling, which a direct cast would cut to 15 digits.
    let decimal = if is_float { format!("{cell}::text::numeric") } else { cell.to_owned() };
    let decimal = places.map_or_else(|| decimal.clone(), |places| format!("round({decimal}, {places})"));
    let is_widened = *from == Type::FLOAT4 && *agreed == DataType::Float64;
    Some(match agreed {
        _ if is_integer && to == Type::TEXT => format!("{cell}::text COLLATE \"C\""),
        _ if is_exact(agreed) && (is_float || *from == Type::NUMERIC) => format!("trim_scale({decimal})::text"),
        _ if to == Type::FLOAT8 && is_float && places.is_some() && !is_widened => format!("{decimal}::float8"),
        // Adding zero takes the sign from -0.
        _ if to == Type::FLOAT8 && (is_float || [Type::INT2, Type::INT4].contains(from)) => {
            format!("({cell}::float8 + 0)")
        }
        _ if to == Type::BYTEA && own.is_uuid() => format!("uuid_send({cell})"),
        DataType::Utf8 if own.data_type == Some(DataType::Utf8) => {
            let mut text = match *from {
                Type::TEXT | Type::VARCHAR | Type::UUID => format!("{cell}::text"),
                // Unlike a cast, this prints what a client is sent.
                _ => format!("CASE WHEN num_nulls({cell}) = 0 THEN format('%s', {cell}) END"),
            };
            text = format!("({text} COLLATE \"C\")");
            let steps = [
                (rules.trim, "btrim", r", E' \t\n\r\f'"),
                (rules.fold_case, "lower", ""),
                (rules.empty_as_null, "nullif", ", ''"),
            ];
            steps
                .into_iter()
                .filter(|(is_on, ..)| *is_on)
                .fold(text, |text, (_, name, more)| format!("{name}({text}{more})"))
        }
        _ if *from == to && to != Type::TEXT => cell.to_owned(),
        _ => return None,
    })
}
