//! The algorithms that digest a row's canonical cells in column order.

use arrow::array::ArrayRef;
use sha2::Digest;

use crate::canonical::{encoder, put_members};
use crate::{Algorithm, ColumnId, Result, crc64};

/// Every row's digest, end to end.
pub(crate) fn digests(algorithm: Algorithm, ids: &[ColumnId], columns: &[ArrayRef], rows: usize) -> Result<Vec<u8>> {
    let members = ids.iter().zip(columns).map(|(id, column)| Ok((id.bytes().to_vec(), encoder(column)?)));
    let mut members = members.collect::<Result<Vec<_>>>()?;
    members.sort_by(|a, b| a.0.cmp(&b.0));
    let (mut out, mut bytes) = (Vec::with_capacity(rows * algorithm.width()), Vec::new());
    for row in 0..rows {
        bytes.clear();
        put_members(&members, row, &mut bytes);
        match algorithm {
            Algorithm::Sha256 => out.extend_from_slice(&sha2::Sha256::digest(&bytes)),
            Algorithm::Sha1 => out.extend_from_slice(&sha1::Sha1::digest(&bytes)),
            Algorithm::Md5 => out.extend_from_slice(&md5::Md5::digest(&bytes)),
            Algorithm::Crc64 => out.extend_from_slice(&crc64(&bytes).to_be_bytes()),
            Algorithm::Crc32 => out.extend_from_slice(&crc32fast::hash(&bytes).to_be_bytes()),
            Algorithm::Xxh3 => unreachable!("the default algorithm adds terms"),
        }
    }
    Ok(out)
}
