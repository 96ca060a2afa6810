//! Text as SQL Server's default collation stores it.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;
use hashdiff_core::{Error, ErrorKind, Result};

/// The bytes in code page 1252 of some UTF-8.
#[inline]
pub(super) fn code_page_bytes(text: &[u8]) -> Result<Cow<'_, [u8]>> {
    if text.is_ascii() { Ok(text.into()) } else { Ok(transcode(&String::from_utf8_lossy(text))?.into()) }
}

/// SQL Server would put `?` or a look-alike for a character that it lacks, and two texts would hash alike.
fn transcode(text: &str) -> Result<Vec<u8>> {
    let (bytes, _, lossy) = WINDOWS_1252.encode(text);
    if !lossy {
        return Ok(bytes.into_owned());
    }
    let lacking = text.chars().find(|character| WINDOWS_1252.encode(character.encode_utf8(&mut [0; 4])).2);
    let message = format!("varchar, in code page 1252, cannot hold {:?}", lacking.unwrap_or_default());
    Err(Error::new(ErrorKind::BadInput, message)
        .with_hint("write nvarchar(value) for an nvarchar column, or CAST(value AS BYTEA) for a UTF-8 collation"))
}
