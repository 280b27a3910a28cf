//! A range of a dma-buf, mapped for the CPU and with its caches kept in step.

use std::ffi::c_int;
use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd};

use memmap2::{MmapOptions, MmapRaw};

/// `remote_register_buf` takes the size as an `int`.
const MOST_BYTES: usize = i32::MAX as usize;

// From `linux/dma-buf.h`. The request is `_IOW('b', 0, struct dma_buf_sync)`.
const SYNC_REQUEST: u32 = 0x4008_6200;
const SYNC_START: u64 = 0;
const SYNC_END: u64 = 4;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read = 1,
    ReadAndWrite = 3,
}

/// The mapping starts where the dma-buf does, since FastRPC's driver takes a pointer's distance from
/// the start of its mapping for its offset in the dma-buf.
#[derive(Debug)]
pub(super) struct Mapping {
    map: MmapRaw,
    offset: usize,
    /// `None` for ordinary memory.
    file: Option<File>,
    pub is_writable: bool,
}

impl Mapping {
    pub fn ordinary(len: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(len).map_anon()?.into();
        Ok(Self { map, offset: 0, file: None, is_writable: true })
    }

    /// Keeps a descriptor of its own.
    #[cfg(unix)]
    pub fn of(descriptor: BorrowedFd, offset: usize, len: usize) -> io::Result<Self> {
        let end = offset.saturating_add(len);
        if end > MOST_BYTES {
            return Err(io::Error::other("they end past the 2 GiB that FastRPC can register"));
        }
        let file = File::from(descriptor.try_clone_to_owned()?);
        // Older kernels tell no size for a dma-buf, but refuse to map more than it has.
        let metadata = file.metadata()?;
        if (metadata.is_file() || metadata.len() > 0) && metadata.len() < end as u64 {
            return Err(io::Error::other(format!("it has only {} bytes", metadata.len())));
        }
        // SAFETY: this request takes no pointer.
        let mode = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) } & libc::O_ACCMODE;
        let is_writable = mode != libc::O_RDONLY;
        let map = if is_writable { MmapOptions::map_raw } else { MmapOptions::map_raw_read_only };
        let map = map(MmapOptions::new().len(end), &file)?;
        Ok(Self { map, offset, file: Some(file), is_writable })
    }

    pub fn start(&self) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.offset)
    }

    pub fn len(&self) -> usize {
        self.map.len() - self.offset
    }

    /// The whole mapping and its descriptor, which FastRPC must be told. Ordinary memory has none.
    pub fn registration(&self) -> Option<(*mut [u8], c_int)> {
        #[cfg(unix)]
        {
            let whole = std::ptr::slice_from_raw_parts_mut(self.map.as_mut_ptr(), self.map.len());
            Some((whole, self.file.as_ref()?.as_raw_fd()))
        }
        #[cfg(not(unix))]
        None
    }

    /// Does `work` on the CPU. For the DSP's own accesses, FastRPC's driver does the same.
    pub fn with_caches_in_step<T>(
        &self,
        access: Access,
        work: impl FnOnce() -> T,
    ) -> io::Result<T> {
        self.synchronize(SYNC_START | access as u64)?;
        let result = work();
        self.synchronize(SYNC_END | access as u64).map(|()| result)
    }

    fn synchronize(&self, flags: u64) -> io::Result<()> {
        let Some((_, descriptor)) = self.registration() else { return Ok(()) };
        #[cfg(unix)]
        // SAFETY: the request reads one `u64`.
        while unsafe { libc::ioctl(descriptor, SYNC_REQUEST as _, &raw const flags) } != 0 {
            let error = io::Error::last_os_error();
            match error.raw_os_error() {
                Some(libc::EINTR | libc::EAGAIN) => {}
                // It is no dma-buf, or the kernel is from before this request.
                Some(libc::ENOTTY) => break,
                _ => return Err(error),
            }
        }
        Ok(())
    }
}
