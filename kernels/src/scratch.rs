//! Shares scratch memory out among threads, in whole cache lines so that no vector straddles two.

use crate::pool::{Pool, SharedMut};

/// The bytes of a cache line.
pub(crate) const LINE: usize = 64;

/// The bytes that give each of `threads` threads `each` aligned ones, wherever they start.
pub(crate) fn scratch_len(each: usize, threads: usize) -> usize {
    let each = each.checked_next_multiple_of(LINE).unwrap_or(usize::MAX);
    each.saturating_mul(threads.max(1)).saturating_add(LINE)
}

/// The part of `scratch` that starts on a cache line.
pub(crate) fn aligned(scratch: &mut [u8]) -> &mut [u8] {
    let skipped = scratch.as_ptr().addr().wrapping_neg() % LINE;
    &mut scratch[skipped..]
}

/// Takes `len` bytes from the front of aligned scratch memory, which stays aligned.
pub(crate) fn take<'a, T: bytemuck::Pod>(scratch: &mut &'a mut [u8], len: usize) -> &'a mut [T] {
    let lines = scratch.split_off_mut(..len.next_multiple_of(LINE)).expect("enough scratch memory");
    bytemuck::cast_slice_mut(&mut lines[..len])
}

/// Runs `body(task, scratch)` for each task, with `each` aligned bytes of its thread's own.
pub(crate) fn run_with_scratch(
    pool: &Pool,
    tasks: usize,
    (scratch, each): (&mut [u8], usize),
    body: &(dyn Fn(usize, &mut [u8]) + Sync),
) {
    assert!(scratch.len() >= scratch_len(each, pool.threads()), "the scratch memory is too short");
    let scratch = SharedMut::new(aligned(scratch));
    pool.run(tasks, &|task, thread| {
        let start = thread * each.next_multiple_of(LINE);
        // SAFETY: the length was checked, and a thread runs one task at a time.
        body(task, unsafe { scratch.slice(start..start + each) });
    });
}
