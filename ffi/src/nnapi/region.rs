//! Bytes of the caller's: where they are, and access to them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::slice;
use std::sync::Arc;

use hexbridge::front::AlignedBytes;
use memmap2::MmapRaw;

use super::hardware_buffer::{HardwareBuffer, Lock};
use super::status::{Code, Failure, NnapiResult};

/// What has the bytes. A clone keeps them alive, unless they are behind a pointer.
#[derive(Clone)]
enum Storage {
    Pointer(*mut u8),
    Mapping(Arc<MmapRaw>),
    Hardware(Arc<HardwareBuffer>),
    /// Not mapped, but read and written from this position on.
    File(Arc<File>, u64),
}

/// Where a byte is: 0 and its address, or the address of its [`File`] and its offset there.
pub type Position = (usize, usize);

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

impl From<Arc<HardwareBuffer>> for Region {
    fn from(buffer: Arc<HardwareBuffer>) -> Self {
        Self { offset: 0, len: buffer.len, storage: Storage::Hardware(buffer) }
    }
}

impl Region {
    /// # Safety
    /// `start` must point to `len` bytes, which stay valid while the region is read or written.
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Self {
        Self { storage: Storage::Pointer(start), offset: 0, len }
    }

    /// Its bytes are copied for each use. Touching a mapping would end the process if another one
    /// had shortened the file.
    pub fn of_file(file: File, start: u64, len: usize) -> Self {
        Self { storage: Storage::File(Arc::new(file), start), offset: 0, len }
    }

    pub fn is_copied(&self) -> bool {
        matches!(self.storage, Storage::File(..))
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
        let direct =
            |base: *mut u8, _lock| Access::Direct { start: base.wrapping_add(self.offset), _lock };
        let access = match &self.storage {
            Storage::Pointer(base) => direct(*base, None),
            Storage::Mapping(map) => direct(map.as_mut_ptr(), None),
            Storage::Hardware(buffer) => {
                buffer.lock().map(|lock| direct(lock.start, Some(lock)))?
            }
            Storage::File(file, start) => {
                let (mut copy, start) =
                    (AlignedBytes::zeroed(self.len)?, start + self.offset as u64);
                file.read_exact_at(&mut copy, start).map_err(file_failure)?;
                Access::Copied { copy, file: file.clone(), start }
            }
        };
        Ok(OpenRegion { access, region: self.clone() })
    }
}

fn file_failure(error: io::Error) -> Failure {
    Code::Unmappable.because(format!("a memory's file has shrunk or cannot be used: {error}"))
}

/// A region that can be read or written for as long as this lives.
pub struct OpenRegion {
    access: Access,
    region: Region,
}

enum Access {
    Direct { start: *mut u8, _lock: Option<Lock> },
    Copied { copy: AlignedBytes, file: Arc<File>, start: u64 },
}

// SAFETY: an address is valid on every thread, and any thread may unlock a buffer.
unsafe impl Send for OpenRegion {}

impl OpenRegion {
    pub fn positions(&self) -> Range<Position> {
        let (space, start) = match &self.access {
            Access::Direct { start, .. } => (0, start.addr()),
            Access::Copied { file, .. } => (Arc::as_ptr(file).addr(), self.region.offset),
        };
        (space, start)..(space, start + self.region.len)
    }

    /// # Safety
    /// The bytes must be readable, and nothing may write them while the result lives.
    pub unsafe fn bytes(&self) -> &[u8] {
        match &self.access {
            // SAFETY: the bytes stay mapped or locked, or their maker has promised a valid buffer.
            // The caller rules out writes.
            Access::Direct { start, .. } => unsafe {
                slice::from_raw_parts(*start, self.region.len)
            },
            Access::Copied { copy, .. } => copy,
        }
    }

    /// [`Self::write_back`] must follow.
    ///
    /// # Safety
    /// The bytes must be writable, and nothing else may use them while the result lives.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.access {
            // SAFETY: the bytes are valid as in `bytes`, and the caller has them to itself.
            Access::Direct { start, .. } => unsafe {
                slice::from_raw_parts_mut(*start, self.region.len)
            },
            Access::Copied { copy, .. } => copy,
        }
    }

    pub fn write_back(&self) -> NnapiResult {
        match &self.access {
            Access::Direct { .. } => Ok(()),
            Access::Copied { copy, file, start } => {
                file.write_all_at(copy, *start).map_err(file_failure)
            }
        }
    }
}
