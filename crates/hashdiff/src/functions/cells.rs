//! Reading and writing columns of bytes, whatever their layout.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use hashdiff_core::Result;

use super::misuse;

/// Applies `kernel`, which gives NULL for NULL, to plain values. It sees a dictionary's values once.
pub(super) fn per_value(array: &ArrayRef, kernel: &dyn Fn(&ArrayRef) -> Result<ArrayRef>) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(..) => {
            let (keys, values) = (array.as_any_dictionary().keys(), array.as_any_dictionary().values());
            // A value that no row uses must not fail the query.
            match (values.len() <= keys.len()).then(|| per_value(values, kernel)) {
                Some(Ok(results)) => Ok(take(&results, keys, None)?),
                _ => per_value(&take(values, keys, None)?, kernel),
            }
        }
        DataType::RunEndEncoded(_, values) => per_value(&cast(array, values.data_type())?, kernel),
        _ => kernel(array),
    }
}

/// Gives `each` the bytes of every cell of a plain text or binary column, and none for NULL.
#[inline]
pub(super) fn each_bytes<'a>(array: &'a ArrayRef, mut each: impl FnMut(Option<&'a [u8]>) -> Result<()>) -> Result<()> {
    let mut text = |text: Option<&'a str>| each(text.map(str::as_bytes));
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().try_for_each(&mut text),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().try_for_each(&mut text),
        DataType::Utf8View => array.as_string_view().iter().try_for_each(&mut text),
        DataType::Binary => array.as_binary::<i32>().iter().try_for_each(each),
        DataType::LargeBinary => array.as_binary::<i64>().iter().try_for_each(each),
        DataType::BinaryView => array.as_binary_view().iter().try_for_each(each),
        DataType::FixedSizeBinary(_) => array.as_fixed_size_binary().iter().try_for_each(each),
        DataType::Null => (0..array.len()).try_for_each(|_| each(None)),
        other => Err(misuse(format!("the argument must be text or binary, and is {other}"))
            .with_hint("write CAST(value AS VARCHAR)")),
    }
}

/// One number for each cell of a plain text or binary column, and NULL for NULL.
pub(super) fn numbers<T: arrow::array::ArrowPrimitiveType>(
    array: &ArrayRef,
    mut number: impl FnMut(&[u8]) -> Result<T::Native>,
) -> Result<ArrayRef> {
    let mut values = Vec::with_capacity(array.len());
    each_bytes(array, |cell| {
        values.push(cell.map(&mut number).transpose()?.unwrap_or_default());
        Ok(())
    })?;
    Ok(Arc::new(arrow::array::PrimitiveArray::<T>::try_new(values.into(), array.logical_nulls())?))
}

/// A `Binary` column of checksums that lie end to end, with room left for those that are NULL.
pub(super) fn checksums(bytes: Buffer, width: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let offsets = OffsetBuffer::from_repeated_length(width, bytes.len() / width);
    Ok(Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?))
}
