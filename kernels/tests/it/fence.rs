//! Memory that shows when a kernel goes out of bounds.

use std::ops::{Deref, DerefMut, Range};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

/// A multiple of any system's page size.
const PAGE: usize = 64 << 10;

/// Values that end where readable memory does.
pub struct Fenced<T> {
    map: MmapMut,
    bytes: Range<usize>,
    element: std::marker::PhantomData<T>,
}

impl<T: Pod> Fenced<T> {
    pub fn new(values: &[T]) -> Self {
        let end = size_of_val(values).next_multiple_of(PAGE);
        let mut map = MmapMut::map_anon(end + PAGE).unwrap();
        // SAFETY: these pages are the map's own, and nothing reads them.
        let status =
            unsafe { libc::mprotect(map.as_mut_ptr().add(end).cast(), PAGE, libc::PROT_NONE) };
        assert_eq!(status, 0);
        let mut fenced =
            Self { map, bytes: end - size_of_val(values)..end, element: std::marker::PhantomData };
        fenced.copy_from_slice(values);
        fenced
    }
}

impl<T: Pod> Deref for Fenced<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        cast_slice(&self.map[self.bytes.clone()])
    }
}

impl<T: Pod> DerefMut for Fenced<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.map[self.bytes.clone()])
    }
}

/// Runs on dirty scratch memory that is as badly aligned as can be, and returns the output. Checks
/// that nothing around either is written.
pub fn guarded<T: Pod + PartialEq>(
    len: usize,
    scratch_len: usize,
    run: impl FnOnce(&mut [T], &mut [u8]),
) -> Vec<T> {
    const GUARD: usize = 63;
    let dirt = bytemuck::pod_read_unaligned(&[0x5a; 4][..size_of::<T>()]);
    let mut output = vec![dirt; len + 2 * GUARD];
    let mut scratch = Fenced::new(&vec![0xff; scratch_len + 2 * GUARD]);
    run(&mut output[GUARD..][..len], &mut scratch[GUARD..][..scratch_len]);
    assert!(output[..GUARD] == [dirt; GUARD] && output[GUARD + len..] == [dirt; GUARD]);
    assert!(scratch[..GUARD] == [0xff; GUARD] && scratch[GUARD + scratch_len..] == [0xff; GUARD]);
    output[GUARD..][..len].to_vec()
}
