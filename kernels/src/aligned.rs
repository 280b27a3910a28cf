//! The one aligned buffer of all hexbridge crates. Allocating it can fail.

use std::alloc::{Layout, handle_alloc_error};
use std::ops::{Deref, DerefMut};

use crate::room::{OutOfMemory, ensure_headroom_after};

/// Bytes that start at a multiple of [`Self::ALIGNMENT`]. Empty ones are aligned for every element type.
#[derive(Default)]
pub struct AlignedBytes {
    /// Longer than needed rather than aligned, since the system zeroes ordinary blocks lazily.
    block: Box<[u8]>,
    start: usize,
}

impl AlignedBytes {
    /// The length of the DSP's vectors, which is a whole number of the host's cache lines.
    pub const ALIGNMENT: usize = 128;

    /// `len` zeros.
    pub fn zeroed(len: usize) -> Result<Self, OutOfMemory> {
        if len == 0 {
            return Ok(Self::default());
        }
        let block = bytemuck::try_zeroed_slice_box::<u8>(len.saturating_add(Self::ALIGNMENT))
            .map_err(|()| OutOfMemory { bytes: len })?;
        ensure_headroom_after(len)?;
        let start = block.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT;
        #[cfg(any(target_os = "linux", target_os = "android"))]
        ask_for_huge_pages(&block);
        Ok(Self { block, start })
    }

    /// A copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Result<Self, OutOfMemory> {
        let mut copy = Self::zeroed(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(copy)
    }

    /// Makes it at least `len` bytes long. If it has to grow, what it held is lost.
    #[inline]
    pub fn grow_to(&mut self, len: usize) -> Result<(), OutOfMemory> {
        if len > self.len() {
            // Freed first, so that the two blocks never count together.
            *self = Self::default();
            *self = Self::zeroed(len)?;
        }
        Ok(())
    }
}

/// With ordinary pages, a pass over a large tensor waits for their addresses, above all in a virtual
/// machine. The system may ignore this.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn ask_for_huge_pages(block: &[u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = block.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let len = block.len().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        let pages = block[skipped..].as_ptr().cast_mut();
        // SAFETY: the pages lie within the block, and this advice changes none of their bytes.
        unsafe { libc::madvise(pages.cast(), len, libc::MADV_HUGEPAGE) };
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self.block.len().checked_sub(Self::ALIGNMENT) {
            Some(len) => &self.block[self.start..][..len],
            None => bytemuck::cast_slice::<u64, u8>(&[]),
        }
    }
}

impl DerefMut for AlignedBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self.block.len().checked_sub(Self::ALIGNMENT) {
            Some(len) => &mut self.block[self.start..][..len],
            None => bytemuck::cast_slice_mut::<u64, u8>(&mut []),
        }
    }
}

impl AsRef<[u8]> for AlignedBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for AlignedBytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

/// `Clone` has no way to fail, so it ends the process as a `Vec` would. Prefer [`Self::copy_of`].
impl Clone for AlignedBytes {
    fn clone(&self) -> Self {
        Self::copy_of(self).unwrap_or_else(|_| handle_alloc_error(Layout::for_value(&**self)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_aligned_zeroed_and_exactly_as_long_as_asked() {
        for len in [1, 127, 128, 129, 100_000] {
            let bytes = AlignedBytes::zeroed(len).unwrap();
            assert_eq!(bytes.as_ptr().addr() % AlignedBytes::ALIGNMENT, 0);
            assert_eq!(*bytes, *vec![0; len]);
        }
    }

    #[test]
    fn an_empty_one_can_be_read_as_any_element_type() {
        let mut empty = AlignedBytes::default();
        assert_eq!(bytemuck::cast_slice::<u8, i64>(&empty), []);
        assert_eq!(bytemuck::cast_slice_mut::<u8, i64>(&mut empty), []);
    }

    #[test]
    fn too_much_is_an_error() {
        for bytes in [usize::MAX, isize::MAX as usize - 4096] {
            // The optimizer would drop an allocation that nothing uses.
            assert_eq!(
                std::hint::black_box(AlignedBytes::zeroed(bytes)).err(),
                Some(OutOfMemory { bytes })
            );
        }
    }
}
