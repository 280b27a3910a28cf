//! Android's `AHardwareBuffer`, through `libnativewindow.so`.
//!
//! That library is loaded when the first buffer comes, so that hosts and boards need none.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use libloading::Library;

use super::status::{Code, NnapiResult, ensure};
use crate::guard::lock;

/// The format of plain bytes, as many as the buffer is wide.
const BLOB: u32 = 0x21;
const CPU_READ_MASK: u64 = 0x0f;
const CPU_WRITE_MASK: u64 = 0xf0;
const NO_FENCE: i32 = -1;

pub type Handle = *mut c_void;

/// `AHardwareBuffer_Desc`.
#[repr(C)]
#[derive(Default)]
struct Properties {
    width: u32,
    height: u32,
    layers: u32,
    format: u32,
    usage: u64,
    stride: u32,
    reserved_0: u32,
    reserved_1: u64,
}

struct NativeWindow {
    acquire: unsafe extern "C" fn(Handle),
    release: unsafe extern "C" fn(Handle),
    describe: unsafe extern "C" fn(Handle, &mut Properties),
    /// Takes the usage, a fence, a rectangle or null, and the place for the address.
    lock: unsafe extern "C" fn(Handle, u64, i32, *const c_void, &mut *mut u8) -> c_int,
    /// Without a place for a fence, it returns once other users can see what was written.
    unlock: unsafe extern "C" fn(Handle, *mut i32) -> c_int,
    _library: Library,
}

static NATIVE_WINDOW: LazyLock<Result<NativeWindow, libloading::Error>> = LazyLock::new(|| {
    // SAFETY: it is a system library, and the fields have the types of `hardware_buffer.h`.
    unsafe {
        let library = Library::new("libnativewindow.so")?;
        Ok(NativeWindow {
            acquire: *library.get(b"AHardwareBuffer_acquire")?,
            release: *library.get(b"AHardwareBuffer_release")?,
            describe: *library.get(b"AHardwareBuffer_describe")?,
            lock: *library.get(b"AHardwareBuffer_lock")?,
            unlock: *library.get(b"AHardwareBuffer_unlock")?,
            _library: library,
        })
    }
});

/// By the address of each handle, so that all memories of one buffer share its lock.
static ACQUIRED: Mutex<BTreeMap<usize, Weak<HardwareBuffer>>> = Mutex::new(BTreeMap::new());

/// A counted reference to a buffer of plain bytes that the CPU may use.
pub struct HardwareBuffer {
    functions: &'static NativeWindow,
    handle: Handle,
    pub len: usize,
    cpu_usage: u64,
    locks: Mutex<Locks>,
}

// SAFETY: any thread may use a buffer, and the address is only copied, under the mutex.
unsafe impl Send for HardwareBuffer {}
// SAFETY: as above.
unsafe impl Sync for HardwareBuffer {}

/// Android leaves a second lock for writing undefined, so all of ours share one.
#[derive(Default)]
struct Locks {
    count: usize,
    start: *mut u8,
}

impl HardwareBuffer {
    /// # Safety
    /// `handle` must be a live `AHardwareBuffer`.
    pub unsafe fn acquire(handle: Handle) -> NnapiResult<Arc<Self>> {
        let functions = NATIVE_WINDOW.as_ref().map_err(|error| {
            Code::Unmappable.because(format!("hardware buffers need libnativewindow.so: {error}"))
        })?;
        let mut properties = Properties::default();
        // SAFETY: the caller's promise.
        unsafe { (functions.describe)(handle, &mut properties) };
        let Properties { width, format, usage, .. } = properties;
        let cpu_usage = usage & (CPU_READ_MASK | CPU_WRITE_MASK);
        ensure!(format == BLOB, Unmappable, "the buffer has format {format:#x}; expected BLOB");
        ensure!(
            cpu_usage != 0,
            Unmappable,
            "the buffer's usage lets the CPU neither read nor write"
        );
        let mut acquired = lock(&ACQUIRED);
        if let Some(buffer) = acquired.get(&handle.addr()).and_then(Weak::upgrade) {
            return Ok(buffer);
        }
        // SAFETY: the caller's promise.
        unsafe { (functions.acquire)(handle) };
        let len = width as usize;
        let buffer = Arc::new(Self { functions, handle, len, cpu_usage, locks: Mutex::default() });
        acquired.insert(handle.addr(), Arc::downgrade(&buffer));
        Ok(buffer)
    }

    pub fn is_readable(&self) -> bool {
        self.cpu_usage & CPU_READ_MASK != 0
    }

    pub fn is_writable(&self) -> bool {
        self.cpu_usage & CPU_WRITE_MASK != 0
    }

    /// Locking and unlocking keep the CPU's caches in step with a camera or a GPU, so a lock
    /// should last for one use.
    pub fn lock(self: &Arc<Self>) -> NnapiResult<Lock> {
        let mut locks = lock(&self.locks);
        if locks.count == 0 {
            // SAFETY: our reference keeps the buffer alive, and the usage is its own.
            let status = unsafe {
                (self.functions.lock)(
                    self.handle,
                    self.cpu_usage,
                    NO_FENCE,
                    null(),
                    &mut locks.start,
                )
            };
            ensure!(status == 0, Unmappable, "locking a hardware buffer gave status {status}");
        }
        locks.count += 1;
        Ok(Lock { buffer: self.clone(), start: locks.start })
    }
}

impl Drop for HardwareBuffer {
    fn drop(&mut self) {
        let (mut acquired, address) = (lock(&ACQUIRED), self.handle.addr());
        // Another thread may have acquired the handle anew.
        if acquired.get(&address).is_some_and(|buffer| buffer.strong_count() == 0) {
            acquired.remove(&address);
        }
        drop(acquired);
        // SAFETY: this gives up the reference that `acquire` took.
        unsafe { (self.functions.release)(self.handle) };
    }
}

/// Keeps a buffer's bytes at `start`.
pub struct Lock {
    buffer: Arc<HardwareBuffer>,
    pub start: *mut u8,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let mut locks = lock(&self.buffer.locks);
        locks.count -= 1;
        if locks.count == 0 {
            // SAFETY: the buffer is alive and locked, and nothing has its address any more.
            let status = unsafe { (self.buffer.functions.unlock)(self.buffer.handle, null_mut()) };
            if status != 0 {
                log::warn!("unlocking a hardware buffer gave status {status}");
            }
        }
    }
}
