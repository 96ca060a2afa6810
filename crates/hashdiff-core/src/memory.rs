//! Accounts of the memory that a job holds, which tell it when to spill.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// Half of the machine's or container's memory. The rest is left to read buffers and other programs.
pub(crate) static DEFAULT_MEMORY_LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    usize::try_from(system.total_memory().min(container) / 2).unwrap_or(usize::MAX).max(64 << 20)
});

/// Memory shared with the rest of a program, such as a query engine's pool.
pub trait MemoryBudget: Send + Sync {
    /// Takes `bytes` from the budget, if it has them.
    fn try_grow(&self, bytes: usize) -> bool;
    /// Gives `bytes` back.
    fn shrink(&self, bytes: usize);
}

/// The account that a job's reservations share.
pub(crate) struct Memory {
    pub limit: usize,
    used: AtomicUsize,
    pub shared: Option<Arc<dyn MemoryBudget>>,
}

impl Memory {
    pub fn new(limit: usize, shared: Option<Arc<dyn MemoryBudget>>) -> Arc<Self> {
        Arc::new(Self { limit, used: 0.into(), shared })
    }

    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { memory: self.clone(), bytes: 0.into() }
    }
}

/// Memory that is accounted for until this is dropped.
pub struct Reservation {
    memory: Arc<Memory>,
    bytes: AtomicUsize,
}

impl Reservation {
    /// Accounts for `bytes` more, unless that would pass the limit. The caller then spills.
    pub fn try_grow(&self, bytes: usize) -> bool {
        let Memory { limit, used, shared } = &*self.memory;
        if used.fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|sum| sum <= limit)).is_err() {
            return false;
        }
        if shared.as_ref().is_some_and(|shared| !shared.try_grow(bytes)) {
            used.fetch_sub(bytes, Relaxed);
            return false;
        }
        self.bytes.fetch_add(bytes, Relaxed);
        true
    }

    /// Like [`Self::try_grow`], but holds no more than one part in `parts` of the limit.
    pub fn try_grow_within_share(&self, bytes: usize, parts: usize) -> bool {
        self.bytes() + bytes <= self.memory.limit / parts && self.try_grow(bytes)
    }

    /// The bytes held.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Gives everything back.
    pub(crate) fn free(&self) {
        let bytes = self.bytes.swap(0, Relaxed);
        self.memory.used.fetch_sub(bytes, Relaxed);
        self.memory.shared.iter().for_each(|shared| shared.shrink(bytes));
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.free();
    }
}
