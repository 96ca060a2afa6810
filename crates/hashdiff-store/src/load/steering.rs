//! The columns of a source that say how its rows are to be loaded.

use arrow::array::{Array, AsArray, TimestampMicrosecondArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use hashdiff_core::definition::{find_field, same_name};
use hashdiff_core::side::{SideRef, bind, conform};
use hashdiff_core::types::type_name;
use hashdiff_core::{Error, ErrorKind, Resources, Result, Time, system};

use super::{LoadOptions, Preset};
use crate::history::Mode;

/// What a feed's row does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Upsert,
    Delete,
    /// The old values of an update, which the history already has.
    Preimage,
}

/// Ours, I/U/D, C/D, Debezium's and Delta's.
fn operation(spelling: &str) -> Option<Operation> {
    let is = |spellings: &[&str]| spellings.iter().any(|known| known.eq_ignore_ascii_case(spelling.trim()));
    if is(&["insert", "update", "i", "u", "c", "r", "update_postimage", "upsert", "create"]) {
        Some(Operation::Upsert)
    } else if is(&["delete", "d"]) {
        Some(Operation::Delete)
    } else {
        is(&["update_preimage"]).then_some(Operation::Preimage)
    }
}

/// Column numbers in the source as it was opened.
#[derive(Default)]
pub(super) struct Steering {
    change: Option<usize>,
    /// What each row of a feed does.
    pub(super) operations: Option<Vec<Operation>>,
    pub(super) sequence: Option<usize>,
    /// Each row's `_as_of`.
    pub(super) time: Option<usize>,
    pub(super) valid_to: Option<usize>,
    pub(super) is_deleted: Option<usize>,
    /// Other tools' bookkeeping, which is carried along.
    carried: Vec<usize>,
    /// Bookkeeping that the history derives for itself.
    derived: Vec<usize>,
}

impl Steering {
    pub(super) fn of(source: &SideRef, options: &LoadOptions, resources: &Resources) -> Result<Self> {
        check_options_suit_mode(options)?;
        let schema = source.schema();
        let required = |name: &str, option: &str| find_field(schema, name, option, source.name());
        let present = |name: &str| schema.fields().iter().position(|field| same_name(field.name(), name));
        let all_present = |names: &[&str]| names.iter().filter_map(|name| present(name)).collect::<Vec<_>>();
        let mut steering = Self {
            sequence: options.sequence_by.as_deref().map(|name| required(name, "--sequence-by")).transpose()?,
            ..Self::default()
        };
        if options.mode != Mode::Snapshot {
            let is_time = |&column: &usize| {
                matches!(
                    schema.field(column).data_type(),
                    DataType::Timestamp(..) | DataType::Date32 | DataType::Date64
                )
            };
            // A feed with no rows has no types to tell that it carries its own times.
            let is_quiet = source.rows() == 0 && options.as_of.is_none();
            steering.time = steering.sequence.filter(|column| is_quiet || is_time(column));
        }
        if options.mode == Mode::Changes {
            let usual = || present(system::CHANGE).or_else(|| present("_change_type"));
            steering.change = Some(match options.change_column.as_deref() {
                Some(name) => required(name, "--change-column")?,
                None => usual().map_or_else(|| required(system::CHANGE, "the default --change-column"), Ok)?,
            });
            steering.operations = steering.change.map(|column| operations(source, column, resources)).transpose()?;
            // The rows of another history carry their own times.
            if steering.sequence.is_none() && options.as_of.is_none() {
                steering.time = present(system::AS_OF);
                steering.sequence = steering.time;
            }
            steering.derived = all_present(&[
                system::CHECKSUM,
                system::AS_OF,
                system::LOAD_ID,
                "_commit_version",
                "_commit_timestamp",
            ]);
        }
        if options.mode == Mode::Scd2 {
            let (scd2, is_dbt) = (&options.scd2, options.scd2.preset == Some(Preset::Dbt));
            let usual = if is_dbt {
                ["dbt_valid_from", "dbt_valid_to", "dbt_is_deleted"]
            } else {
                [system::VALID_FROM, system::VALID_TO, system::IS_DELETED]
            };
            steering.time = Some(required(scd2.valid_from.as_deref().unwrap_or(usual[0]), "--valid-from")?);
            steering.valid_to = Some(required(scd2.valid_to.as_deref().unwrap_or(usual[1]), "--valid-to")?);
            steering.is_deleted = scd2
                .is_deleted
                .as_deref()
                .map(|name| required(name, "--is-deleted"))
                .transpose()?
                .or_else(|| present(usual[2]));
            steering.carried = all_present(if is_dbt { &["dbt_scd_id", "dbt_updated_at"] } else { &[] });
            steering
                .carried
                .extend(scd2.surrogate_key.as_deref().map(|name| required(name, "--surrogate-key")).transpose()?);
            steering.derived = all_present(&[system::IS_CURRENT, system::CHANGE, system::CHECKSUM, system::LOAD_ID]);
        }
        Ok(steering)
    }

    pub(super) fn has_own_times(&self) -> bool {
        self.time.is_some()
    }

    pub(super) fn only_deletes(&self) -> bool {
        self.operations.as_ref().is_some_and(|all| all.iter().all(|&operation| operation == Operation::Delete))
    }

    /// Unlike a diff, a load has a second way out of repeated keys.
    pub(super) fn advise(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::DuplicateKey || self.sequence.is_some() || self.has_own_times() {
            return error;
        }
        error.with_hint("add a column to --key, or keep each key's latest row with --sequence-by COLUMN")
    }

    /// The columns that are not stored.
    pub(super) fn consumed(&self) -> Vec<usize> {
        let valid_from = self.valid_to.and(self.time);
        [self.change, valid_from, self.valid_to, self.is_deleted]
            .into_iter()
            .flatten()
            .chain(self.derived.iter().copied())
            .collect()
    }

    /// The columns that are stored but, unless the history already compares them, make no versions.
    pub(super) fn incidental(&self) -> Vec<usize> {
        self.sequence.into_iter().chain(self.carried.iter().copied()).collect()
    }

    /// The earliest and the latest of the source's own times.
    pub(super) fn span(&self, source: &SideRef, resources: &Resources) -> Result<Option<(Time, Time)>> {
        let times = self.time.map(|column| times(source, column, resources)).transpose()?;
        Ok(times.and_then(|times| Some((Time(arrow::compute::min(&times)?), Time(arrow::compute::max(&times)?)))))
    }
}

fn check_options_suit_mode(options: &LoadOptions) -> Result<()> {
    let (mode, scd2) = (options.mode, &options.scd2);
    let names_scd2 = scd2.preset.is_some()
        || [&scd2.valid_from, &scd2.valid_to, &scd2.is_deleted, &scd2.surrogate_key].iter().any(|name| name.is_some());
    let misfits = [
        (options.change_column.is_some() && mode != Mode::Changes, "--change-column needs --mode changes"),
        (names_scd2 && mode != Mode::Scd2, "the columns of an SCD2 table need --mode scd2"),
        (
            options.sequence_by.is_some() && mode == Mode::Scd2,
            "--mode scd2 is ordered by --valid-from, not by --sequence-by",
        ),
        (
            options.scope.is_some() && matches!(mode, Mode::Changes | Mode::Scd2),
            "--where needs --mode snapshot or partial",
        ),
    ];
    misfits
        .into_iter()
        .find(|(is_misfit, _)| *is_misfit)
        .map_or(Ok(()), |(_, message)| Err(Error::new(ErrorKind::InvalidOption, message)))
}

pub(super) fn bad_cell(source: &SideRef, column: usize, row: usize, problem: &str) -> Error {
    let message =
        format!("{}, {}: {} {problem}", source.name(), source.locate(row as u64), source.schema().field(column).name());
    Error::new(ErrorKind::BadInput, message)
}

/// A column of times, cut to microseconds. One without a zone is in UTC.
pub(super) fn times(source: &SideRef, column: usize, resources: &Resources) -> Result<TimestampMicrosecondArray> {
    let field = source.schema().field(column);
    if !matches!(field.data_type(), DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 | DataType::Null)
        && !field.data_type().is_string()
    {
        let message =
            format!("{}: column {} is {}, not a time", source.name(), field.name(), type_name(field.data_type()));
        return Err(Error::new(ErrorKind::Schema, message));
    }
    let cells = source.column(column, field.data_type(), resources)?;
    let times = cast_with_options(&cells, &Time::data_type(), &CastOptions { safe: false, ..Default::default() });
    let times = times.map_err(|error| {
        Error::from(error).blame(ErrorKind::BadInput, format_args!("{}, column {}", source.name(), field.name()))
    })?;
    Ok(times.as_primitive::<TimestampMicrosecondType>().clone())
}

/// Like [`times`], for a column that must give every row a time.
pub(super) fn time_of_each_row(source: &SideRef, column: usize, resources: &Resources) -> Result<Vec<i64>> {
    let times = times(source, column, resources)?;
    require_values(source, column, &times)?;
    Ok(times.values().to_vec())
}

/// What `read` makes of each cell of a column, as text.
fn read_texts<T>(
    source: &SideRef,
    column: usize,
    resources: &Resources,
    expected: &str,
    read: impl Fn(Option<&str>) -> Option<T>,
) -> Result<Vec<T>> {
    let field = arrow::datatypes::Field::new("text", DataType::Utf8, true);
    let texts = match source.is_inferred(column) {
        true => bind(source.clone(), arrow::datatypes::Schema::new(vec![field]).into(), &[Some(column)])?.column(
            0,
            &DataType::LargeUtf8,
            resources,
        )?,
        false => conform(
            &source.column(column, source.schema().field(column).data_type(), resources)?,
            &DataType::LargeUtf8,
        )?,
    };
    let cell = |(row, text): (usize, Option<&str>)| {
        let shown = || text.map_or("empty".to_owned(), |text| format!("{text:?}"));
        read(text).ok_or_else(|| bad_cell(source, column, row, &format!("is {}, not {expected}", shown())))
    };
    texts.as_string::<i64>().iter().enumerate().map(cell).collect()
}

fn operations(source: &SideRef, column: usize, resources: &Resources) -> Result<Vec<Operation>> {
    read_texts(source, column, resources, "insert, update or delete (or I, U, C, R or D)", |text| operation(text?))
}

pub(super) fn flags(source: &SideRef, column: usize, resources: &Resources) -> Result<BooleanBuffer> {
    let flag = |text: Option<&str>| match text.unwrap_or("false").trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    };
    Ok(read_texts(source, column, resources, "true or false", flag)?.into())
}

/// Refuses a NULL in a column that orders the rows.
pub(super) fn require_values(source: &SideRef, column: usize, cells: &dyn Array) -> Result<()> {
    match cells.logical_nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
        Some(row) => Err(bad_cell(source, column, row, "is empty, so the row has no place in the order")),
        None => Ok(()),
    }
}
