//! A caller's memory for one tensor, which the DSP may read or write in place.

#[cfg(unix)]
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, io, slice};

use hexbridge_kernels::OutOfMemory;

use super::Runtime;
use super::dma_buf::{Access, Mapping};
use super::staging::{SLACK, offset_without_copy};
use super::waiting::Timeouts;
use crate::error::{Error, InputError};
use crate::model::limits;

/// Memory for one input or output of [`Session::run_buffers`](crate::Session::run_buffers), which
/// the DSP can use in place. It needs no runtime to stay alive.
#[derive(Debug)]
pub struct Buffer {
    /// Shared with a call that has missed its deadline, and may still be reading it.
    pub(super) mapping: Arc<Mapping>,
    /// Whether FastRPC has turned out not to map it.
    is_refused: AtomicBool,
}

/// How a run got at a [`Buffer`]: in place, or by a copy and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transfer {
    /// The DSP used the buffer itself.
    InPlace,
    /// The tensor is not one DSP call's alone: the CPU or another call uses it, or for an output,
    /// the run goes on after that call.
    UsedByHost,
    /// The DSP stores int8, bool and int64 in another way.
    Converted,
    /// The runtime is the simulator, the buffer is ordinary memory, or FastRPC cannot map it.
    NotShared,
    /// It does not start at a multiple of 128 bytes.
    Misaligned,
    /// The runtime reads 256 bytes past the end of a call's only input, and the input's last page
    /// of 4096 bytes lacks them.
    NoMargin,
    /// It is an output of a run with a deadline, after which the DSP could still write it.
    Deadline,
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InPlace => "used in place",
            Self::UsedByHost => "copied, since it is not one DSP call's alone",
            Self::Converted => "copied, since the DSP stores its type in another way",
            Self::NotShared => "copied, since no DSP maps this memory",
            Self::Misaligned => "copied, since it does not start at a multiple of 128 bytes",
            Self::NoMargin => "copied, since it ends within 256 bytes of the end of a page",
            Self::Deadline => "copied, since a late call could write it after the deadline",
        })
    }
}

fn unusable(reason: String) -> Error {
    InputError::Buffer { reason }.into()
}

fn out_of_step(error: io::Error) -> Error {
    unusable(format!("its caches cannot be synchronized: {error}"))
}

impl Buffer {
    /// `len` zeros from `rpcmem`, placed so that the DSP needs no copy. Where `runtime` has none to
    /// give, as the simulator has not, they are ordinary memory.
    pub fn new(runtime: &Runtime, len: usize) -> Result<Self, Error> {
        limits::MEMORY_BYTES.check(len as u64, || "a buffer".to_owned())?;
        let ordinary = || Mapping::ordinary(len).map_err(|_| OutOfMemory::of(len));
        Ok(Self::of(from_rpcmem(runtime, len).map_or_else(ordinary, Ok)?))
    }

    /// The `len` bytes at `offset` in a dma-buf, such as a camera's frame. The caller keeps its
    /// descriptor, and may close it. One that is open for reading only gives a buffer for inputs.
    ///
    /// # Safety
    /// While the buffer lives, the file does not shrink. While a run or a method uses the buffer,
    /// nothing else writes those bytes, nor reads them if they are being written.
    #[cfg(unix)]
    pub unsafe fn import(dma_buf: BorrowedFd, offset: usize, len: usize) -> Result<Self, Error> {
        Mapping::of(dma_buf, offset, len).map(Self::of).map_err(|error| {
            if error.kind() == io::ErrorKind::OutOfMemory {
                return OutOfMemory::of(offset + len).into();
            }
            unusable(format!("{len} bytes at offset {offset} cannot be mapped: {error}"))
        })
    }

    fn of(mapping: Mapping) -> Self {
        Self { mapping: Arc::new(mapping), is_refused: AtomicBool::new(false) }
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.mapping.len()
    }

    /// Has `reader` look at the bytes, with the CPU's caches up to date.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> Result<T, Error> {
        // SAFETY: the range is mapped. We write it only through `&mut self`, and others not at all.
        let read = || reader(unsafe { slice::from_raw_parts(self.mapping.start(), self.size()) });
        self.mapping.with_caches_in_step(Access::Read, read).map_err(out_of_step)
    }

    /// Has `writer` change the bytes, and makes the change visible to devices.
    pub fn write<T>(&mut self, writer: impl FnOnce(&mut [u8]) -> T) -> Result<T, Error> {
        self.check_writable()?;
        let (start, len) = (self.mapping.start(), self.size());
        // SAFETY: the range is mapped for writing, and borrowed. At most a late call on the DSP
        // still reads it, and the result of that is thrown away.
        let write = || writer(unsafe { slice::from_raw_parts_mut(start, len) });
        self.mapping.with_caches_in_step(Access::ReadAndWrite, write).map_err(out_of_step)
    }

    pub(crate) fn check_writable(&self) -> Result<(), Error> {
        let reason = || unusable("its descriptor is open for reading only".to_owned());
        self.mapping.is_writable.then_some(()).ok_or_else(reason)
    }

    pub(super) fn may_be_shared(&self) -> bool {
        self.mapping.registration().is_some() && !self.is_refused.load(Ordering::Relaxed)
    }

    pub(crate) fn note_refusal(&self) {
        self.is_refused.store(true, Ordering::Relaxed);
    }
}

/// Maps a block again and frees it at once. The dma-buf behind it then outlives FastRPC's library,
/// which a recovery unloads.
fn from_rpcmem(runtime: &Runtime, len: usize) -> Option<Mapping> {
    let queue = &runtime.connection().filter(|connection| connection.takes_buffers)?.lease.0;
    let mut guard = queue.lock(Timeouts::new(None, Duration::ZERO)).ok()?;
    // SAFETY: the block is dropped before the guard, without which nothing stops the library.
    let block = unsafe { guard.process().backend.rpcmem() }?.allocate(len + SLACK)?;
    #[cfg(unix)]
    {
        Mapping::of(block.descriptor()?, offset_without_copy(0, len), len).ok()
    }
    #[cfg(not(unix))]
    None
}
