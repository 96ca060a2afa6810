//! How sources are read.

use chrono::format::StrftimeItems;
use encoding_rs::Encoding;

use crate::error::invalid;
use crate::format::Format;
use crate::{Resources, Result};

/// The options that settle what a file leaves open. The defaults read ordinary files, and refuse to guess.
#[derive(clap::Args, Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Reading sources", about = None, long_about = None)]
pub struct ReadOptions {
    /// The format of standard input, and of files whose extension does not tell it
    #[arg(long, value_name = "FORMAT")]
    pub input_format: Option<Format>,

    /// The separator of delimited text: one character, or `tab` [default: found from the header]
    #[arg(long, value_name = "CHAR")]
    pub delimiter: Option<String>,

    /// The encoding of text that has no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,

    /// A spelling of NULL besides the empty field, such as NA; may repeat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub null: Vec<String>,

    /// How dates are written, such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    pub date_format: Option<String>,

    /// Read 1,234 as a fraction and 1.234 as a whole number; =false says the reverse
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub decimal_comma: Option<bool>,

    /// Skip the first N lines other than the header, such as titles or units
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub skip_rows: usize,

    /// Skip the last N rows, such as totals
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub skip_footer: usize,

    /// Set aside up to N malformed rows, whose keys then count as unchanged
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub max_rejects: usize,

    /// Where to write the rows that --max-rejects sets aside
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<String>,
}

impl ReadOptions {
    /// Refuses malformed options before anything is read.
    pub(super) fn check(&self) -> Result<()> {
        self.separator()?;
        self.text_encoding()?;
        if let Some(format) = &self.date_format
            && (!format.contains('%') || StrftimeItems::new(format).parse().is_err())
        {
            let message = format!("'{format}' is not a date format");
            return Err(invalid(message).with_hint("write it as for strftime, such as --date-format %d/%m/%Y"));
        }
        if self.max_rejects > 0 && self.rejects.is_none() {
            return Err(invalid("--max-rejects needs a place for the rows").with_hint("add --rejects FILE"));
        }
        Ok(())
    }

    /// Refuses a `--rejects` file that is part of `source`.
    pub fn check_spares(&self, source: &str, resources: &Resources) -> Result<()> {
        self.rejects.iter().try_for_each(|file| super::check_spared(source, "--rejects", file, resources))
    }

    pub(super) fn separator(&self) -> Result<Option<u8>> {
        let parse = |text: &str| match text.as_bytes() {
            b"tab" | b"\\t" => Ok(b'\t'),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
            _ => Err(invalid(format!("'{text}' cannot be a delimiter")).with_hint("give one ASCII character, or tab")),
        };
        self.delimiter.as_deref().map(parse).transpose()
    }

    pub(super) fn text_encoding(&self) -> Result<&'static Encoding> {
        let label = self.encoding.as_deref().unwrap_or("utf-8");
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            invalid(format!("'{label}' is not a known encoding"))
                .with_hint("use a name such as utf-8, utf-16le, windows-1252, latin1 or shift_jis")
        })
    }

    pub(super) fn spells_null(&self, cell: &[u8]) -> bool {
        self.null.iter().any(|null| null.as_bytes() == cell)
    }
}
