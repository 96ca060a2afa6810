//! Arrays that all threads fill at once, without locks.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

/// A value that is all zero bits to begin with.
pub(super) trait Zeroed {}
impl Zeroed for AtomicU8 {}
impl Zeroed for AtomicU32 {}
impl Zeroed for AtomicU64 {}
impl Zeroed for SharedU128 {}

/// Zeroed memory straight from the allocator, so that the threads which fill it share the page faults.
#[allow(unsafe_code)]
pub(super) fn zeroed<T: Zeroed>(length: usize) -> Box<[T]> {
    // SAFETY: all `Zeroed` types are made of atomic integers, for which zero bits are a valid value.
    unsafe { Box::new_zeroed_slice(length).assume_init() }
}

/// 128 bits that one thread writes and others later read.
#[repr(align(16))]
pub(super) struct SharedU128([AtomicU64; 2]);

impl SharedU128 {
    #[inline]
    pub(super) fn get(&self) -> u128 {
        u128::from(self.0[1].load(Relaxed)) << 64 | u128::from(self.0[0].load(Relaxed))
    }

    #[inline]
    pub(super) fn set(&self, value: u128) {
        self.0[0].store(value as u64, Relaxed);
        self.0[1].store((value >> 64) as u64, Relaxed);
    }
}

/// Starts to bring a value into the cache, so that the misses of many lookups overlap.
#[inline]
#[allow(unsafe_code)]
pub(super) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it has no effect but on the cache.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
