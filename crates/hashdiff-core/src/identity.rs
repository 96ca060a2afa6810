//! The 128 bits by which keys meet.

/// Spreads an identity, which for integer keys is an arithmetic progression, over 64 bits.
#[inline]
pub(crate) fn spread(key: u128) -> u64 {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        (product >> 64) as u64 ^ product as u64
    };
    fold(fold((key >> 64) as u64, 0x9e37_79b9_7f4a_7c15) ^ key as u64, 0xd1b5_4a32_d192_ed03)
}
