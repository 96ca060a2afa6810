//! Large buffers that are used again, which spares clearing each one and faulting its pages in.

use std::cell::RefCell;

use bytes::Bytes;

/// The allocator does well enough below this size.
const SMALLEST: usize = 32 << 10;
/// Enough for a row group of each of two wide files. Below that, the allocator fragments under the turnover.
const KEPT_BYTES_PER_THREAD: usize = 128 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

struct Lent(Vec<u8>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // The thread may be ending, and then the buffer is simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.push(std::mem::take(&mut self.0));
            while spare.iter().map(Vec::len).sum::<usize>() > KEPT_BYTES_PER_THREAD {
                spare.remove(0);
            }
        });
    }
}

/// `length` bytes, every one of which `fill` must write.
pub(crate) fn filled<E>(length: usize, fill: impl FnOnce(&mut [u8]) -> Result<(), E>) -> Result<Bytes, E> {
    if length < SMALLEST {
        let mut bytes = vec![0; length];
        return fill(&mut bytes).map(|()| bytes.into());
    }
    let reused = SPARE.with_borrow_mut(|spare| {
        let fitting = (0..spare.len()).filter(|&index| (length..length * 4).contains(&spare[index].len()));
        fitting.min_by_key(|&index| spare[index].len()).map(|index| spare.remove(index))
    });
    // A little larger, since the next page of a column is about as large as this one.
    let mut buffer = Lent(reused.unwrap_or_else(|| vec![0; length + length / 16]));
    fill(&mut buffer.0[..length])?;
    Ok(Bytes::from_owner(buffer).slice(..length))
}
