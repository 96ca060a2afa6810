//! The options that say what is compared, and how.

use std::str::FromStr;

use arrow::datatypes::DataType;
use clap::Args;
use hashdiff_checksum::Algorithm;

use crate::types::{check_declared, parse_type};

/// Column names, separated by commas. A name that holds a comma goes in double quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names(pub Vec<String>);

impl FromStr for Names {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut quoted = false;
        let names = text.split(|character| {
            quoted ^= character == '"';
            character == ',' && !quoted
        });
        let unquote = |name: &str| match name.trim().strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
            Some(name) => Ok(name.replace("\"\"", "\"")),
            None if name.trim().is_empty() => Err("a column's name is empty".to_owned()),
            None => Ok(name.trim().to_owned()),
        };
        names.map(unquote).collect::<Result<_, _>>().map(Self)
    }
}

impl Names {
    /// All the names of a repeated option.
    pub fn flatten(lists: &[Self]) -> Vec<String> {
        lists.iter().flat_map(|names| names.0.iter().cloned()).collect()
    }

    /// The value of an option that takes these names.
    pub fn of(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<Self> {
        Some(Self(names.into_iter().map(Into::into).collect()))
            .filter(|names| !names.0.is_empty())
            .into_iter()
            .collect()
    }
}

/// `COLUMN=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment<T> {
    /// The name before the last `=`.
    pub column: String,
    /// What follows it.
    pub value: T,
}

fn assignment<T>(text: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Assignment<T>, String> {
    match text.rsplit_once('=').map(|(column, value)| (column.trim(), value.trim())) {
        Some((column, value)) if !column.is_empty() && !value.is_empty() => {
            Ok(Assignment { column: column.to_owned(), value: parse(value)? })
        }
        _ => Err("it needs a column's name, then =, then a value".to_owned()),
    }
}

fn name_assignment(text: &str) -> Result<Assignment<String>, String> {
    assignment(text, |name| Ok(name.to_owned()))
}

fn type_assignment(text: &str) -> Result<Assignment<DataType>, String> {
    let parse = |name: &str| parse_type(name).and_then(|data_type| check_declared(&data_type).map(|()| data_type));
    assignment(text, |name| parse(name).map_err(|error| error.to_string()))
}

fn places_assignment(text: &str) -> Result<Assignment<Option<u8>>, String> {
    assignment(text, |places| match places.parse() {
        Ok(places @ 0..=38) => Ok(Some(places)),
        _ if places == "none" => Ok(None),
        _ => Err(format!("'{places}' is not a number of places from 0 to 38, or none")),
    })
}

/// What is compared, and how. A history stores these, so later loads need not repeat them.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "What is compared", about = None, long_about = None)]
pub struct CompareOptions {
    /// The columns that identify a row
    #[arg(long, short, value_name = "COLS")]
    pub key: Vec<Names>,

    /// Compare only these columns, and carry the others along
    #[arg(long, value_name = "COLS")]
    pub columns: Vec<Names>,

    /// Carry these columns along without comparing them
    #[arg(long, value_name = "COLS")]
    pub ignore: Vec<Names>,

    /// Do not read these columns
    #[arg(long, value_name = "COLS")]
    pub exclude: Vec<Names>,

    /// The checksum: xxh3 (the default), sha256, sha1, md5, crc64 or crc32
    #[arg(long, value_name = "NAME")]
    pub algorithm: Option<Algorithm>,

    /// Decide by the values themselves, not by their checksums
    #[arg(long)]
    pub exact: bool,

    /// Compare text without the white space around it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub trim: Option<bool>,

    /// Compare text without regard to case
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub fold_case: Option<bool>,

    /// Count empty text as NULL
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub empty_as_null: Option<bool>,

    /// Compare a column's numbers to this many decimal places
    #[arg(long, value_name = "COL=PLACES", value_parser = places_assignment)]
    pub round: Vec<Assignment<Option<u8>>>,

    /// Give a column a new name
    #[arg(long, value_name = "OLD=NEW", value_parser = name_assignment)]
    pub rename: Vec<Assignment<String>>,

    /// Declare that a column is gone; a history's old versions keep it
    #[arg(long, value_name = "COL")]
    pub drop: Vec<Names>,

    /// Give a column a type, such as text, bigint, decimal(12,2), date or timestamp
    #[arg(long, value_name = "COL=TYPE", value_parser = type_assignment)]
    pub cast: Vec<Assignment<DataType>>,

    /// Another name under which a column may arrive
    #[arg(long, value_name = "SOURCE=COL", value_parser = name_assignment)]
    pub alias: Vec<Assignment<String>>,

    /// The columns of other sources that share these options, which may therefore name them.
    #[arg(skip)]
    pub columns_elsewhere: Vec<String>,
}
