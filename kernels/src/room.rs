//! Makes running out of memory an error, where Rust's own allocations end the process.
//!
//! A block whose size a model decides is allocated by a call that can fail. Work that makes many
//! small allocations first asks for a bound on them with [`ensure_room`]. Both leave some headroom,
//! for the few that nobody counts and for reporting the error.

use std::cell::Cell;

/// What must be left after a checked allocation. A C library's heap grows by up to half of it at once.
const HEADROOM: usize = 2 << 20;
/// How much of the headroom a thread may use up before it asks the allocator again.
const MOST_UNCHECKED: usize = HEADROOM / 8;
/// What the small allocations between two checks count for.
const BETWEEN_CHECKS: usize = 4 << 10;

thread_local! {
    static UNCHECKED: Cell<usize> = const { Cell::new(MOST_UNCHECKED) };
}

/// The system has too little memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{bytes} bytes could not be allocated", Self::PREFIX)]
#[non_exhaustive]
pub struct OutOfMemory {
    /// The size of the allocation that failed.
    pub bytes: usize,
}

impl OutOfMemory {
    const PREFIX: &str = "out of memory: ";

    /// A failure to allocate `bytes`.
    #[doc(hidden)]
    pub fn of(bytes: usize) -> Self {
        Self { bytes }
    }

    /// The last one whose message is in `log`.
    #[doc(hidden)]
    pub fn reported_in(log: &str) -> Option<Self> {
        let (bytes, _) = log.rsplit_once(Self::PREFIX)?.1.split_once(' ')?;
        bytes.parse().ok().map(Self::of)
    }
}

/// Checks that `bytes` can be allocated now, in blocks of any size.
pub fn ensure_room(bytes: usize) -> Result<(), OutOfMemory> {
    check(bytes, bytes.saturating_add(HEADROOM))
}

/// Checks that a block of `bytes`, which has just been allocated, has left the headroom.
pub(crate) fn ensure_headroom_after(bytes: usize) -> Result<(), OutOfMemory> {
    check(bytes, HEADROOM).map_err(|_| OutOfMemory { bytes })
}

/// Counts `used` bytes, and once they add up to enough, tries an allocation of `trial` bytes.
fn check(used: usize, trial: usize) -> Result<(), OutOfMemory> {
    let unchecked = UNCHECKED.get().saturating_add(used).saturating_add(BETWEEN_CHECKS);
    UNCHECKED.set(unchecked);
    if unchecked > MOST_UNCHECKED {
        let mut block = Vec::<u8>::new();
        block.try_reserve_exact(trial).map_err(|_| OutOfMemory { bytes: trial })?;
        // The optimizer would drop an allocation that nothing uses.
        std::hint::black_box(&mut block);
        UNCHECKED.set(0);
    }
    Ok(())
}

/// Lets `list` take `more` items without allocating.
pub fn try_reserve<T>(list: &mut Vec<T>, more: usize) -> Result<(), OutOfMemory> {
    let before = list.capacity();
    let bytes = list.len().saturating_add(more).saturating_mul(size_of::<T>());
    list.try_reserve(more).map_err(|_| OutOfMemory { bytes })?;
    ensure_headroom_after((list.capacity() - before) * size_of::<T>())
}

/// Empties `list`, and lets it take `len` items. It allocates only if `list` never had that room.
pub fn try_reuse<T>(list: &mut Vec<T>, len: usize) -> Result<(), OutOfMemory> {
    list.clear();
    if list.capacity() < len { try_reserve(list, len) } else { Ok(()) }
}

/// Collects `items`.
pub fn try_collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, OutOfMemory> {
    let mut list = Vec::new();
    try_reserve(&mut list, items.len())?;
    list.extend(items);
    Ok(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_much_is_an_error_and_a_little_is_not() {
        let bytes = usize::MAX;
        assert_eq!(ensure_room(bytes), Err(OutOfMemory { bytes }));
        assert_eq!(try_collect(0..bytes), Err(OutOfMemory { bytes }));
        assert_eq!(ensure_room(1 << 20), Ok(()));
        assert_eq!(try_collect(0..3), Ok(vec![0, 1, 2]));
    }

    #[test]
    fn the_error_is_found_again_in_a_log() {
        let log = format!("init:0:{}\nprepare:0:{}", OutOfMemory::of(1), OutOfMemory::of(720));
        assert_eq!(OutOfMemory::reported_in(&log), Some(OutOfMemory::of(720)));
        assert_eq!(OutOfMemory::reported_in("the DSP is out of memory: try later"), None);
    }
}
