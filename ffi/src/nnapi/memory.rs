//! Memory that a model or an execution refers to.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use memmap2::MmapOptions;

use super::arguments::{OutHandle, create, given};
use super::descriptor::DescribedTensor;
use super::hardware_buffer::{Handle, HardwareBuffer};
use super::region::{OpenRegion, Region};
use super::status::{Code, NnapiResult, call, ensure, free};
use crate::guard::lock;

/// `ANeuralNetworksMemory`. Whatever uses it keeps its bytes alive.
pub struct Memory {
    pub whole: Region,
    pub readable: bool,
    pub writable: bool,
    /// What it holds, if it was made from an `ANeuralNetworksMemoryDesc`.
    pub tensor: Option<Arc<DescribedTensor>>,
    pub copies: Mutex<ConstantCopies>,
}

/// What constants have taken from a memory that is copied and not mapped.
///
/// Each has its own copy, since a model may use little of a file. But they may overlap without end,
/// so once they add up to more than the memory, the rest share one copy of it all.
#[derive(Default)]
pub struct ConstantCopies {
    total_len: usize,
    whole: Option<Bytes>,
}

/// A model's constant, in the caller's memory or in a copy of that.
struct Constant(OpenRegion);

impl Constant {
    /// The region must be readable.
    fn bytes_of(region: &Region) -> NnapiResult<Bytes> {
        Ok(Bytes::from_owner(Self(region.open()?)))
    }
}

impl AsRef<[u8]> for Constant {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: it is readable, and NNAPI forbids changing the value of a model that is in use.
        unsafe { self.0.bytes() }
    }
}

impl Memory {
    pub fn region(&self, offset: usize, len: usize) -> NnapiResult<Region> {
        ensure!(self.tensor.is_none(), BadData, "a described memory is used whole, in its roles");
        self.whole.part(offset, len).filter(|_| len > 0).ok_or_else(|| {
            let size = self.whole.len();
            Code::BadData.because(format!(
                "{len} bytes at offset {offset} are no region of a memory of {size}"
            ))
        })
    }

    pub fn constant(&self, offset: usize, len: usize) -> NnapiResult<Bytes> {
        self.require_readable()?;
        let region = self.region(offset, len)?;
        let mut copies = lock(&self.copies);
        copies.total_len = copies.total_len.saturating_add(len);
        if !region.is_copied() || copies.total_len <= self.whole.len() {
            return Constant::bytes_of(&region);
        }
        let whole = copies.whole.take().map_or_else(|| Constant::bytes_of(&self.whole), Ok)?;
        Ok(copies.whole.insert(whole).slice(offset..offset + len))
    }

    pub fn require_readable(&self) -> NnapiResult {
        ensure!(self.readable, BadData, "the memory is write-only");
        Ok(())
    }

    pub fn require_writable(&self) -> NnapiResult {
        ensure!(self.writable, BadData, "the memory is read-only");
        Ok(())
    }

    fn copy_from(&self, source: &Self) -> NnapiResult {
        let (from, to) = (&source.whole, &self.whole);
        let initialized = source.tensor.as_ref().is_none_or(|tensor| tensor.is_initialized());
        ensure!(initialized, BadData, "nothing has been written to the source");
        source.require_readable().and(self.require_writable())?;
        ensure!(from.len() == to.len(), BadData, "{} bytes do not fit {}", from.len(), to.len());
        if let (Some(from), Some(to)) = (&source.tensor, &self.tensor) {
            ensure!(from.is_like(to), BadData, "the memories hold tensors of different types");
        }
        let (from, mut to) = (from.open()?, to.open()?);
        // Two memories of one hardware buffer are locked at one address.
        if from.positions() != to.positions() {
            // SAFETY: both permissions have been checked, and whole memories overlap in no other way.
            unsafe { to.bytes_mut().copy_from_slice(from.bytes()) };
        }
        to.write_back()
    }
}

/// A copy of the caller's file descriptor, which the caller may then close.
pub fn duplicate(fd: c_int) -> NnapiResult<OwnedFd> {
    ensure!(fd >= 0, BadData, "{fd} is no file descriptor");
    // SAFETY: the borrow lasts for one `fcntl`, which reports a descriptor that is not open.
    let copy = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned();
    copy.map_err(|error| Code::BadData.because(format!("file descriptor {fd}: {error}")))
}

/// Memory from a file descriptor. Unless `maps_files`, only a device's is mapped, which cannot shrink.
fn from_fd(
    size: usize,
    protection: c_int,
    fd: c_int,
    offset: usize,
    maps_files: bool,
) -> NnapiResult<Memory> {
    ensure!(size > 0, BadData, "the size is 0");
    let (file, offset) = (File::from(duplicate(fd)?), offset as u64);
    let unmappable = |error| Code::Unmappable.because(format!("it cannot be mapped: {error}"));
    // Touching a page past a file's end would kill the process. Other descriptors tell no size.
    let metadata = file.metadata().map_err(unmappable)?;
    ensure!(
        !metadata.is_file() || offset.saturating_add(size as u64) <= metadata.len(),
        BadData,
        "{size} bytes at offset {offset} are no region of a file of {}",
        metadata.len()
    );
    let writable = protection & libc::PROT_WRITE != 0;
    let whole = if metadata.is_file() && !maps_files {
        Region::of_file(file, offset, size)
    } else {
        let mut options = MmapOptions::new();
        options.offset(offset).len(size);
        let map = if writable { options.map_raw(&file) } else { options.map_raw_read_only(&file) };
        map.map_err(unmappable)?.into()
    };
    Ok(Memory { whole, readable: true, writable, tensor: None, copies: Mutex::default() })
}

#[cfg(feature = "nnapi-exports")]
#[unsafe(no_mangle)]
pub extern "C" fn ANeuralNetworksMemory_createFromFd(
    size: usize,
    protection: c_int,
    fd: c_int,
    offset: usize,
    memory: OutHandle<Memory>,
) -> c_int {
    call(|| create(memory, || from_fd(size, protection, fd, offset, true)))
}

/// The driver's files are an app's, which must not be able to end the service by shortening one.
#[cfg(feature = "nnapi-driver")]
pub extern "C" fn create_memory_from_apps_fd(
    size: usize,
    protection: c_int,
    fd: c_int,
    offset: usize,
    memory: OutHandle<Memory>,
) -> c_int {
    call(|| create(memory, || from_fd(size, protection, fd, offset, false)))
}

/// # Safety
/// `buffer` must be null or an `AHardwareBuffer`.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksMemory_createFromAHardwareBuffer(
    buffer: Handle,
    memory: OutHandle<Memory>,
) -> c_int {
    call(|| {
        create(memory, || {
            ensure!(!buffer.is_null(), UnexpectedNull, "the buffer is null");
            // SAFETY: the caller's promise.
            let buffer = unsafe { HardwareBuffer::acquire(buffer) }?;
            let (readable, writable) = (buffer.is_readable(), buffer.is_writable());
            Ok(Memory {
                whole: buffer.into(),
                readable,
                writable,
                tensor: None,
                copies: Mutex::default(),
            })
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
        if std::ptr::eq(source, destination) {
            return Ok(());
        }
        let result = destination.copy_from(source);
        if let Some(tensor) = &destination.tensor {
            tensor.set_initialized(result.is_ok());
        }
        result
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksMemory_free(memory: Option<Box<Memory>>) {
    free(memory);
}
