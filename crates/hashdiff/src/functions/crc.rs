//! `crc32` and `crc64`.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Int64Type, UInt64Type};
use hashdiff_core::Result;

use super::Manual;
use super::cells::{numbers, per_value};
use super::scalar::{Call, Scalar, result};

const ARGUMENTS: &[(&str, &str)] = &[("value", "Text, whose bytes are UTF-8, or binary.")];

pub(super) static CRC32: Scalar = Scalar {
    name: "crc32",
    arity: Some(1),
    returns: |_| result(DataType::Int64),
    invoke: crc32,
    manual: Manual {
        syntax: "crc32(value)",
        description: "The CRC-32 of zlib, as a number from 0 to 4294967295. NULL for NULL.",
        arguments: ARGUMENTS,
        example: "SELECT crc32('123456789'); -- 3421780262",
    },
};

pub(super) static CRC64: Scalar = Scalar {
    name: "crc64",
    arity: Some(1),
    returns: |_| result(DataType::UInt64),
    invoke: crc64,
    manual: Manual {
        syntax: "crc64(value)",
        description: "The CRC-64 of xz, as an unsigned number. NULL for NULL.",
        arguments: ARGUMENTS,
        example: "SELECT crc64('123456789'); -- 11051210869376104954",
    },
};

fn crc32(call: &Call) -> Result<ArrayRef> {
    // A new hasher asks what the processor can do, and a copy does not.
    let fresh = crc32fast::Hasher::new();
    per_value(&call.array(0)?, &|values| {
        numbers::<Int64Type>(values, |bytes| {
            let mut hasher = fresh.clone();
            hasher.update(bytes);
            Ok(hasher.finalize().into())
        })
    })
}

fn crc64(call: &Call) -> Result<ArrayRef> {
    per_value(&call.array(0)?, &|values| numbers::<UInt64Type>(values, |bytes| Ok(hashdiff_checksum::crc64(bytes))))
}
