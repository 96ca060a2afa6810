//! `nvarchar`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryBuilder};
use arrow::datatypes::{DataType, Field};
use hashdiff_core::Result;

use crate::functions::cells::{each_bytes, per_value};
use crate::functions::scalar::{Call, Scalar, result};
use crate::functions::{Manual, misuse};

/// Marks the field of a result, since `binary_checksum` folds UTF-16 by units and other bytes one by one.
const MARK: &str = "hashdiff.nvarchar";

pub(in crate::functions) static NVARCHAR: Scalar = Scalar {
    name: "nvarchar",
    arity: Some(1),
    returns: |_| result(DataType::Binary).with_metadata([(MARK.to_owned(), String::new())].into()),
    invoke,
    manual: Manual {
        syntax: "nvarchar(text)",
        description: "The UTF-16LE bytes in which SQL Server stores nvarchar. Wrap a whole argument of hashbytes \
                      or binary_checksum in it; N'...' there does the same.",
        arguments: &[("text", "Text.")],
        example: "SELECT hashbytes('MD5', nvarchar('abc')); -- ce1473cf80c6b3fda8e3dfc006adc315",
    },
};

pub(super) fn is_nvarchar(field: &Field) -> bool {
    field.metadata().contains_key(MARK) && field.data_type().is_binary()
}

fn invoke(call: &Call) -> Result<ArrayRef> {
    per_value(&call.array(0)?, &|texts| {
        if !texts.data_type().is_string() && !texts.data_type().is_null() {
            return Err(misuse(format!("the argument must be text, and is {}", texts.data_type()))
                .with_hint("write CAST(value AS VARCHAR)"));
        }
        let (mut out, mut units) = (BinaryBuilder::with_capacity(texts.len(), texts.len() * 32), Vec::new());
        each_bytes(texts, |text| {
            units.clear();
            match text.unwrap_or_default() {
                ascii if ascii.is_ascii() => units.extend(ascii.iter().map(|&byte| [byte, 0])),
                other => units.extend(String::from_utf8_lossy(other).encode_utf16().map(u16::to_le_bytes)),
            }
            out.append_option(text.map(|_| units.as_flattened()));
            Ok(())
        })?;
        Ok(Arc::new(out.finish()))
    })
}
