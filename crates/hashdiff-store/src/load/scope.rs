//! The rows that a `--where` is true of.

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, Schema};
use hashdiff_core::definition::Role;
use hashdiff_core::side::{SideRef, bind};
use hashdiff_core::{Error, ErrorKind, Result};

use crate::history::History;

/// Evaluates the SQL of `--where`, which this crate cannot do alone.
pub trait Predicates: Sync {
    /// One spelling for all the ways to write a condition, since it helps to identify a load.
    fn canonical(&self, sql: &str) -> Result<String>;
    /// A bit for each row of `side`: whether the condition is true of it.
    fn select(&self, sql: &str, side: &SideRef) -> Result<BooleanBuffer>;
}

/// Which of `rows`, whose leading columns are the history's, a `--where` is true of. A column also goes by its
/// former names, which older loads used.
pub(crate) fn in_scope(
    history: &History,
    rows: &SideRef,
    sql: &str,
    predicates: &dyn Predicates,
    allow_ignored: bool,
) -> Result<BooleanBuffer> {
    let definition = history.definition();
    let (mut fields, mut from) = (Vec::new(), Vec::new());
    for (number, column) in
        definition.columns.iter().enumerate().filter(|(_, column)| allow_ignored || column.role != Role::Ignored)
    {
        let aliases = column.aliases.iter().filter(|alias| definition.resolve(alias) == Some(number));
        for name in std::iter::once(&column.name).chain(aliases) {
            fields.push(Field::new(name, column.data_type.clone(), true));
            from.push(Some(number));
        }
    }
    let selected = predicates.select(sql, &bind(rows.clone(), Schema::new(fields).into(), &from)?);
    selected.map_err(|error| {
        if allow_ignored || error.kind() != ErrorKind::Schema || in_scope(history, rows, sql, predicates, true).is_err()
        {
            return error;
        }
        let message = "a snapshot's --where cannot use an ignored column, whose stored values may be out of date";
        Error::new(ErrorKind::InvalidOption, message).with_hint("use the key and the compared columns")
    })
}
