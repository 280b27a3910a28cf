//! Bytes that are aligned for any element type.

use bytemuck::{Pod, Zeroable};
use hexbridge_graph::Bytes;

use crate::error::{Error, Result};

/// One cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

// SAFETY: a `Line` is 64 plain bytes, with no padding.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

/// Aligned bytes that only ever grow.
#[derive(Default)]
pub(crate) struct Buffer(Vec<Line>);

impl Buffer {
    pub fn zeroed(len: usize) -> Result<Self> {
        let mut buffer = Self::default();
        buffer.reserve(len)?;
        Ok(buffer)
    }

    pub fn copy_of(data: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeroed(data.len())?;
        buffer.bytes_mut()[..data.len()].copy_from_slice(data);
        Ok(buffer)
    }

    /// Makes room for at least `len` bytes. If that takes more, what it held is lost.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        let lines = len.div_ceil(size_of::<Line>());
        if lines > self.0.len() {
            self.0 = Vec::new();
            self.0.try_reserve_exact(lines).map_err(|_| Error::OutOfMemory(len))?;
            self.0.resize(lines, Line::zeroed());
        }
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    /// The first `len` bytes, to be shared.
    pub fn freeze(self, len: usize) -> Bytes {
        Bytes::from_owner(self).slice(..len)
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

/// The same bytes, copied if they are not aligned for every element type.
pub(crate) fn aligned(data: Bytes) -> Result<Bytes> {
    if data.is_empty() || data.as_ptr().cast::<u32>().is_aligned() {
        return Ok(data);
    }
    Ok(Buffer::copy_of(&data)?.freeze(data.len()))
}
