//! Sizes as users write them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A number of bytes, written like `512MiB` or `2g`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ByteSize(pub usize);

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.to_ascii_lowercase();
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|prefix| unit.strip_prefix(prefix).is_some_and(|rest| ["", "b", "ib"].contains(&rest)));
        match number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024_f64.powi(power as i32)) {
            Some(bytes @ 1.0..) => Ok(Self(bytes as usize)),
            _ => Err(format!("'{text}' is not a size such as 512MiB or 2GiB")),
        }
    }
}

impl TryFrom<String> for ByteSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ByteSize> for String {
    fn from(size: ByteSize) -> Self {
        size.0.to_string()
    }
}
