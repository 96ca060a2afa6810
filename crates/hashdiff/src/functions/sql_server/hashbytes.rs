//! `hashbytes`.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use hashdiff_core::Result;
use sha2::Digest;

use super::varchar::code_page_bytes;
use crate::functions::cells::{checksums, each_bytes, per_value};
use crate::functions::scalar::{Call, Scalar, result};
use crate::functions::{Manual, md5_lanes};

pub(in crate::functions) static HASHBYTES: Scalar = Scalar {
    name: "hashbytes",
    arity: Some(2),
    returns: |_| result(DataType::Binary),
    invoke,
    manual: Manual {
        syntax: "hashbytes(algorithm, value)",
        description: "SQL Server's HASHBYTES. NULL for NULL.",
        arguments: &[
            ("algorithm", "'MD2', 'MD4', 'MD5', 'SHA', 'SHA1', 'SHA2_256' or 'SHA2_512'."),
            ("value", "Text, which is varchar in code page 1252; nvarchar(text) or N'...'; or binary."),
        ],
        example: "SELECT hashbytes('SHA1', 'abc'); -- a9993e364706816aba3e25717850c26c9cd0d89d",
    },
};

type Kernel = fn(&ArrayRef) -> Result<ArrayRef>;

const ALGORITHMS: [(&str, Kernel); 7] = [
    ("MD2", digests::<md2::Md2>),
    ("MD4", digests::<md4::Md4>),
    ("MD5", md5_digests),
    ("SHA", digests::<sha1::Sha1>),
    ("SHA1", digests::<sha1::Sha1>),
    ("SHA2_256", digests::<sha2::Sha256>),
    ("SHA2_512", digests::<sha2::Sha512>),
];

fn invoke(call: &Call) -> Result<ArrayRef> {
    per_value(&call.array(1)?, &call.choice("algorithm", &ALGORITHMS)?)
}

/// Gives `each` the bytes that SQL Server would hash, and none for NULL.
fn each_message<'a>(values: &'a ArrayRef, mut each: impl FnMut(Option<Cow<'a, [u8]>>)) -> Result<()> {
    let is_text = values.data_type().is_string();
    each_bytes(values, |cell| {
        each(if is_text { cell.map(code_page_bytes).transpose()? } else { cell.map(Cow::Borrowed) });
        Ok(())
    })
}

fn digests<D: Digest>(values: &ArrayRef) -> Result<ArrayRef> {
    let width = <D as Digest>::output_size();
    let mut out = Vec::with_capacity(values.len() * width);
    each_message(values, |message| match message {
        Some(message) => out.extend_from_slice(&D::digest(message)),
        None => out.resize(out.len() + width, 0),
    })?;
    checksums(out.into(), width, values.logical_nulls())
}

fn md5_digests(values: &ArrayRef) -> Result<ArrayRef> {
    let mut messages = Vec::with_capacity(values.len());
    each_message(values, |message| messages.push(message.unwrap_or_default()))?;
    checksums(md5_lanes::digests(&messages).into_flattened().into(), 16, values.logical_nulls())
}
