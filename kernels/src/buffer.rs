//! Memory that starts on a cache line, so that no vector straddles two.

use std::ops::{Deref, DerefMut};

use crate::pool::{Pool, SharedMut};

/// The bytes of a cache line.
pub(crate) const LINE: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

// SAFETY: a line is 64 bytes without padding, and any values are valid.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Line {}

/// Aligned bytes, a whole number of lines.
#[derive(Clone)]
pub(crate) struct Buffer(Vec<Line>);

impl Buffer {
    pub(crate) fn zeroed(len: usize) -> Self {
        Self(vec![Line([0; LINE]); len.div_ceil(LINE)])
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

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
