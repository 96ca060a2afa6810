//! Layouts that hold a value once for many rows.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;

use crate::Result;

/// The plain values behind a dictionary or run-end layout.
pub fn unpack(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            // The values go first, since taking from a run-end array loses the keys' NULLs.
            take(&unpack(dictionary.values())?, dictionary.keys(), None)
        }
        DataType::RunEndEncoded(_, values) => unpack(&cast(array, values.data_type())?),
        _ => Ok(array.clone()),
    }
}
