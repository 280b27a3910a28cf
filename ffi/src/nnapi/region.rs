//! Bytes of the caller's: where they are, and access to them.

use std::ops::Range;
use std::sync::Arc;

use memmap2::MmapRaw;

use super::hardware_buffer::{HardwareBuffer, Lock};
use super::status::NnapiResult;

/// What has the bytes. A clone keeps a mapping or a hardware buffer alive.
#[derive(Clone)]
enum Storage {
    Pointer(*mut u8),
    Mapping(Arc<MmapRaw>),
    Hardware(Arc<HardwareBuffer>),
}

#[derive(Clone)]
pub struct Region {
    storage: Storage,
    offset: usize,
    len: usize,
}

// SAFETY: NNAPI's caller keeps the bytes behind a pointer valid on every thread.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl From<MmapRaw> for Region {
    fn from(map: MmapRaw) -> Self {
        Self { offset: 0, len: map.len(), storage: Storage::Mapping(Arc::new(map)) }
    }
}

impl From<HardwareBuffer> for Region {
    fn from(buffer: HardwareBuffer) -> Self {
        Self { offset: 0, len: buffer.len, storage: Storage::Hardware(Arc::new(buffer)) }
    }
}

impl Region {
    /// # Safety
    /// `start` must point to `len` bytes, which stay valid while the region is read or written.
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Self {
        Self { storage: Storage::Pointer(start), offset: 0, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// `len` bytes from `offset` on, if it has them.
    pub fn part(&self, offset: usize, len: usize) -> Option<Self> {
        (offset.checked_add(len)? <= self.len).then(|| Self {
            storage: self.storage.clone(),
            offset: self.offset + offset,
            len,
        })
    }

    /// The first `len` bytes at most.
    pub fn truncated(&self, len: usize) -> Self {
        Self { len: self.len.min(len), ..self.clone() }
    }

    pub fn open(&self) -> NnapiResult<OpenRegion> {
        let (base, lock) = match &self.storage {
            Storage::Pointer(start) => (*start, None),
            Storage::Mapping(map) => (map.as_mut_ptr(), None),
            Storage::Hardware(buffer) => buffer.lock().map(|lock| (lock.start, Some(lock)))?,
        };
        Ok(OpenRegion { start: base.wrapping_add(self.offset), region: self.clone(), _lock: lock })
    }
}

/// A region that has an address for as long as this lives.
pub struct OpenRegion {
    start: *mut u8,
    region: Region,
    _lock: Option<Lock>,
}

// SAFETY: the address is valid on every thread, and any thread may unlock a buffer.
unsafe impl Send for OpenRegion {}

impl OpenRegion {
    pub fn addresses(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.region.len
    }

    /// # Safety
    /// The bytes must be readable, and nothing may write them while the result lives.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes stay mapped or locked, or their maker has promised a valid buffer.
        // The caller rules out writes.
        unsafe { std::slice::from_raw_parts(self.start, self.region.len) }
    }

    /// # Safety
    /// The bytes must be writable, and nothing else may use them while the result lives.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are valid as in `bytes`, and the caller has them to itself.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.region.len) }
    }

    /// The two may overlap.
    ///
    /// # Safety
    /// `source` must be readable and as long, and this must be writable.
    pub unsafe fn copy_from(&mut self, source: &Self) {
        // SAFETY: both are valid as in `bytes`, and the caller promises the rest.
        unsafe { self.start.copy_from(source.start, self.region.len) };
    }
}
