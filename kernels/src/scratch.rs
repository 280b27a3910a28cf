//! Shares scratch memory out among threads, in whole cache lines so that no vector straddles two.

use crate::pool::{Pool, SharedMut};

/// The bytes of a cache line.
pub(crate) const LINE: usize = 64;

/// The bytes that give each of `threads` threads `each` aligned ones, wherever they start.
pub(crate) fn scratch_len(each: usize, threads: usize) -> usize {
    each.next_multiple_of(LINE) * threads.max(1) + LINE
}

/// Runs `body(task, scratch)` for each task, with `each` aligned bytes of its thread's own.
pub(crate) fn run_with_scratch(
    pool: &Pool,
    tasks: usize,
    (scratch, each): (&mut [u8], usize),
    body: &(dyn Fn(usize, &mut [u8]) + Sync),
) {
    assert!(scratch.len() >= scratch_len(each, pool.threads()), "the scratch memory is too short");
    let skipped = scratch.as_ptr().addr().wrapping_neg() % LINE;
    let scratch = SharedMut::new(scratch);
    pool.run(tasks, &|task, thread| {
        let start = skipped + thread * each.next_multiple_of(LINE);
        // SAFETY: the length was checked, and a thread runs one task at a time.
        body(task, unsafe { scratch.slice(start..start + each) });
    });
}
