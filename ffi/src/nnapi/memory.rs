//! Memory that a model or an execution refers to.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use memmap2::{MmapOptions, MmapRaw};

use super::arguments::{OutHandle, create, given};
use super::descriptor::DescribedTensor;
use super::status::{Code, NnapiResult, call, ensure, free};

/// `ANeuralNetworksMemory`. Whatever uses it keeps the mapping alive.
#[derive(Clone)]
pub struct Memory(pub Arc<Mapping>);

pub struct Mapping {
    pub map: MmapRaw,
    pub writable: bool,
    /// What it holds, if it was made from an `ANeuralNetworksMemoryDesc`.
    pub tensor: Option<DescribedTensor>,
}

/// Bytes of the caller's, in a buffer or in a memory.
#[derive(Clone)]
pub struct Region {
    start: *mut u8,
    len: usize,
    pub memory: Option<Memory>,
}

// SAFETY: a region is only an address. NNAPI's caller keeps the bytes valid on every thread.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    /// # Safety
    /// `start` must point to `len` bytes, which stay valid while the region is read or written.
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Self {
        Self { start, len, memory: None }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The first `len` bytes at most.
    pub fn truncated(&self, len: usize) -> Self {
        Self { len: self.len.min(len), ..self.clone() }
    }

    pub fn addresses(&self) -> std::ops::Range<usize> {
        self.start.addr()..self.start.addr() + self.len
    }

    /// # Safety
    /// Nothing may write the bytes while the result lives.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the region keeps its memory mapped, or its maker has promised a valid buffer.
        // The caller rules out writes.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// # Safety
    /// The bytes must be writable, and nothing else may use them while the result lives.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are valid as in `bytes`, and the caller has them to itself.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

/// A model's constant that stays in the caller's memory.
struct Constant(Region);

impl AsRef<[u8]> for Constant {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: NNAPI forbids changing a region while a model that has it as a value is in use.
        unsafe { self.0.bytes() }
    }
}

impl Memory {
    pub fn whole(&self) -> Region {
        Region { start: self.0.map.as_mut_ptr(), len: self.0.map.len(), memory: Some(self.clone()) }
    }

    pub fn region(&self, offset: usize, len: usize) -> NnapiResult<Region> {
        let whole = self.whole();
        ensure!(self.0.tensor.is_none(), BadData, "a described memory is used whole, in its roles");
        ensure!(
            len > 0 && offset.checked_add(len).is_some_and(|end| end <= whole.len),
            BadData,
            "{len} bytes at offset {offset} are no region of a memory of {}",
            whole.len
        );
        Ok(Region { start: whole.start.wrapping_add(offset), len, ..whole })
    }

    pub fn constant(&self, offset: usize, len: usize) -> NnapiResult<Bytes> {
        Ok(Bytes::from_owner(Constant(self.region(offset, len)?)))
    }

    /// False for a described memory that nothing has written, or whose last writer failed.
    pub fn is_initialized(&self) -> bool {
        self.0.tensor.as_ref().is_none_or(|tensor| tensor.initialized.load(Ordering::Acquire))
    }

    pub fn set_initialized(&self, initialized: bool) {
        if let Some(tensor) = &self.0.tensor {
            tensor.initialized.store(initialized, Ordering::Release);
        }
    }

    fn copy_from(&self, source: &Self) -> NnapiResult {
        let (from, to) = (source.whole(), self.whole());
        ensure!(source.is_initialized(), BadData, "nothing has been written to the source");
        ensure!(self.0.writable, BadData, "the destination is read-only");
        ensure!(from.len == to.len, BadData, "{} bytes do not fit {}", from.len, to.len);
        if let (Some(from), Some(to)) = (&source.0.tensor, &self.0.tensor) {
            ensure!(from.is_like(to), BadData, "the memories hold tensors of different types");
        }
        // SAFETY: both are mapped at this length, the destination for writing.
        unsafe { to.start.copy_from(from.start, to.len) };
        Ok(())
    }
}

/// A copy of the caller's file descriptor, which the caller may then close.
pub fn duplicate(fd: c_int) -> NnapiResult<OwnedFd> {
    ensure!(fd >= 0, BadData, "{fd} is no file descriptor");
    // SAFETY: the borrow lasts for one `fcntl`, which reports a descriptor that is not open.
    let copy = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned();
    copy.map_err(|error| Code::BadData.because(format!("file descriptor {fd}: {error}")))
}

fn map(file: &File, offset: u64, size: usize, writable: bool) -> NnapiResult<MmapRaw> {
    let unmappable = |error| Code::Unmappable.because(format!("it cannot be mapped: {error}"));
    // Touching a page past a file's end would kill the process. Other descriptors tell no size.
    let metadata = file.metadata().map_err(unmappable)?;
    ensure!(
        !metadata.is_file() || offset.saturating_add(size as u64) <= metadata.len(),
        BadData,
        "{size} bytes at offset {offset} are no region of a file of {}",
        metadata.len()
    );
    let mut options = MmapOptions::new();
    options.offset(offset).len(size);
    if writable { options.map_raw(file) } else { options.map_raw_read_only(file) }
        .map_err(unmappable)
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemory_createFromFd(
    size: usize,
    protection: c_int,
    fd: c_int,
    offset: usize,
    memory: OutHandle<Memory>,
) -> c_int {
    call(|| {
        create(memory, || {
            ensure!(size > 0, BadData, "the size is 0");
            let writable = protection & libc::PROT_WRITE != 0;
            let map = map(&duplicate(fd)?.into(), offset as u64, size, writable)?;
            Ok(Memory(Arc::new(Mapping { map, writable, tensor: None })))
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemory_createFromAHardwareBuffer(
    buffer: *const c_void,
    memory: OutHandle<Memory>,
) -> c_int {
    call(|| {
        create(memory, || {
            ensure!(!buffer.is_null(), UnexpectedNull, "the buffer is null");
            Err(Code::Unmappable.because("hexbridge takes file descriptors, not hardware buffers"))
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemory_copy(
    source: Option<&Memory>,
    destination: Option<&Memory>,
) -> c_int {
    call(|| {
        let (source, destination) = (given(source, "src")?, given(destination, "dst")?);
        if Arc::ptr_eq(&source.0, &destination.0) {
            return Ok(());
        }
        let result = destination.copy_from(source);
        destination.set_initialized(result.is_ok());
        result
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemory_free(memory: Option<Box<Memory>>) {
    free(memory);
}
