//! SQL Server's functions, with SQL Server's values. Nothing else in hashdiff relies on them.

mod binary_checksum;
mod checksum;
mod checksum_agg;
mod fold;
mod hashbytes;
mod nvarchar;
mod varchar;

pub(super) use binary_checksum::BINARY_CHECKSUM;
pub(super) use checksum::CHECKSUM;
pub(super) use checksum_agg::checksum_agg;
pub(super) use hashbytes::HASHBYTES;
pub(super) use nvarchar::NVARCHAR;
