//! The checksum algorithms.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How a row becomes a checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// 128 bits, built a column at a time. The fastest.
    #[default]
    Xxh3,
    /// For data in which someone may craft collisions.
    Sha256,
    /// SHA-1.
    Sha1,
    /// MD5.
    Md5,
    /// CRC-64/XZ, for a narrow stored column.
    Crc64,
    /// CRC-32, the narrowest. It misses about one change in four billion.
    Crc32,
}

impl Algorithm {
    /// Every algorithm, the default first.
    pub const ALL: [Self; 6] = [Self::Xxh3, Self::Sha256, Self::Sha1, Self::Md5, Self::Crc64, Self::Crc32];

    /// The bytes in one checksum.
    pub fn width(self) -> usize {
        match self {
            Self::Sha256 => 32,
            Self::Sha1 => 20,
            Self::Xxh3 | Self::Md5 => 16,
            Self::Crc64 => 8,
            Self::Crc32 => 4,
        }
    }

    /// The name that options and stored definitions use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Xxh3 => "xxh3",
            Self::Sha256 => "sha256",
            Self::Sha1 => "sha1",
            Self::Md5 => "md5",
            Self::Crc64 => "crc64",
            Self::Crc32 => "crc32",
        }
    }

    /// The algorithm that identifies keys, which must never meet through a short or broken checksum.
    pub fn for_keys(self) -> Self {
        if self == Self::Sha256 { self } else { Self::Xxh3 }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Algorithm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|algorithm| algorithm.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| format!("unknown algorithm '{text}': use {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// CRC-64/XZ of some bytes.
pub fn crc64(bytes: &[u8]) -> u64 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Xz, bytes)
}
