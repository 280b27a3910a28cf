//! What hexbridge asks of FastRPC itself.
//!
//! Its functions are looked up through the host library, if any, so that both use the same copy.
//! Any of them may be absent.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::ErrorKind;
use std::marker::PhantomData;
#[cfg(unix)]
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::ptr::NonNull;

use super::dma_buf::Mapping;
use super::error::{Cause, LoadError};
use super::library::Library;
use super::loader;
use super::search::{Domain, Search};

const SYSTEM_HEAP: c_int = 25;
const CACHED: u32 = 1;
const SESSION_CONTROL: &str = "remote_session_control";
/// `DSPRPC_CONTROL_UNSIGNED_MODULE`, for `remote_session_control`.
const UNSIGNED_MODULE: u32 = 2;
/// `FASTRPC_SESSION_CLOSE`, likewise.
const SESSION_CLOSE: u32 = 7;
/// `DSPRPC_GET_DSP_INFO`, for `remote_handle_control`.
const GET_DSP_INFO: u32 = 2;
/// `ARCH_VER` among the attributes of a DSP.
const ARCHITECTURE: u32 = 6;

/// The allocator of memory that the host and the DSP both map.
#[derive(Clone, Copy)]
pub(super) struct Rpcmem {
    alloc: unsafe extern "C" fn(c_int, u32, c_int) -> *mut u8,
    free: unsafe extern "C" fn(*mut u8),
    to_descriptor: Option<unsafe extern "C" fn(*mut u8) -> c_int>,
}

/// Zeroed memory from [`Rpcmem`].
pub(super) struct SharedBlock {
    bytes: NonNull<[u8]>,
    source: Rpcmem,
}

impl Rpcmem {
    /// # Safety
    /// The result and its blocks are dropped before the library is shut down or unloaded.
    pub unsafe fn of(library: &Library) -> Option<Self> {
        // SAFETY: the types are those of `rpcmem.h`.
        unsafe {
            Some(Self {
                alloc: library.symbol("rpcmem_alloc")?,
                free: library.symbol("rpcmem_free")?,
                to_descriptor: library.symbol("rpcmem_to_fd"),
            })
        }
    }

    pub fn allocate(self, len: usize) -> Option<SharedBlock> {
        // SAFETY: the library is running, as `of` demands.
        let start =
            NonNull::new(unsafe { (self.alloc)(SYSTEM_HEAP, CACHED, len.try_into().ok()?) })?;
        // SAFETY: the block has `len` bytes.
        unsafe { start.write_bytes(0, len) };
        Some(SharedBlock { bytes: NonNull::slice_from_raw_parts(start, len), source: self })
    }
}

impl SharedBlock {
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the block is initialized and ours; the DSP writes to it only during a call.
        unsafe { self.bytes.as_mut() }
    }

    /// The dma-buf that starts with the block.
    #[cfg(unix)]
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the block came from this allocator, which keeps its descriptor open until it is freed.
        unsafe {
            let descriptor = (self.source.to_descriptor?)(self.bytes.as_ptr().cast());
            (descriptor >= 0).then(|| BorrowedFd::borrow_raw(descriptor))
        }
    }
}

impl Drop for SharedBlock {
    fn drop(&mut self) {
        // SAFETY: the block came from this allocator, whose library is still running.
        unsafe { (self.source.free)(self.bytes.as_ptr().cast()) }
    }
}

/// FastRPC's list of mapped dma-bufs. It hands the DSP a buffer within one, and copies any other.
#[derive(Clone, Copy)]
pub(super) struct Registry<'a> {
    register: unsafe extern "C" fn(*mut u8, c_int, c_int),
    library: PhantomData<&'a Library>,
}

impl<'a> Registry<'a> {
    pub fn of(library: &'a Library) -> Option<Self> {
        // SAFETY: the type is that of `remote.h`, and the borrow keeps the library loaded. With its
        // NUL, the name needs no allocation.
        let register = unsafe { library.symbol("remote_register_buf\0") }?;
        Some(Self { register, library: PhantomData })
    }

    /// Puts a mapping on the list, or takes it off.
    ///
    /// # Safety
    /// It is taken off before it is dropped.
    pub unsafe fn set(self, mapping: &Mapping, is_listed: bool) {
        let Some((range, descriptor)) = mapping.registration() else { return };
        let descriptor = if is_listed { descriptor } else { -1 };
        // SAFETY: the range is mapped from this descriptor, and has the same size both times.
        unsafe { (self.register)(range.cast(), range.len() as c_int, descriptor) }
    }
}

/// The names of the FastRPC library whose default DSP is `domain`. A Linux system without the
/// files for development has only the second.
pub(super) fn library_names(domain: Domain) -> [PathBuf; 2] {
    ["so", "so.1"].map(|suffix| format!("lib{}rpc.{suffix}", domain.name()).into())
}

fn if_loaded(domain: Domain) -> Option<libloading::Library> {
    library_names(domain).iter().find_map(|name| loader::if_loaded(name))
}

/// Whether anything in this program has the FastRPC library of `domain` loaded.
pub(super) fn is_loaded(domain: Domain) -> bool {
    if_loaded(domain).is_some()
}

/// Opens the FastRPC library of `domain` by name. It is not loaded beside the other one, since
/// newer FastRPC then ends the program.
pub(super) fn open_by_name(domain: Domain) -> Result<libloading::Library, LoadError> {
    let [name, versioned] = library_names(domain);
    let fault = |fault| Cause::NoFastRpc.because(format!("{name:?} cannot be loaded: {fault}"));
    match if_loaded(domain) {
        Some(library) => Ok(library),
        None if is_loaded(Domain::Adsp) || is_loaded(Domain::Cdsp) => {
            Err(fault("this program has the FastRPC library of the other DSP".to_owned()))
        }
        None => loader::open(&name).or_else(|first| loader::open(&versioned).or(Err(fault(first)))),
    }
}

/// Chooses whether later processes on a DSP load unsigned skels, and gives the status. The
/// request outlasts a session, and is refused while one of the other kind is open.
pub(super) fn request_unsigned(library: &Library, domain: Domain, unsigned: bool) -> Option<c_int> {
    control(library, SESSION_CONTROL, UNSIGNED_MODULE, &mut [domain.id(), unsigned.into()])
}

/// Ends this program's process on a DSP, and closes every handle to it. Older FastRPC cannot.
pub(super) fn close_session(library: &Library, domain: Domain) -> bool {
    control(library, SESSION_CONTROL, SESSION_CLOSE, &mut [domain.id()]) == Some(0)
}

/// The DSP's generation as its hexadecimal digits, such as 0x66.
pub(super) fn generation(library: &Library, domain: Domain) -> Option<u8> {
    let mut query = [domain.id(), ARCHITECTURE, 0];
    let status = control(library, "remote_handle_control", GET_DSP_INFO, &mut query)?;
    Some(query[2] as u8).filter(|&generation| status == 0 && generation != 0)
}

fn control(library: &Library, name: &str, request: u32, words: &mut [u32]) -> Option<c_int> {
    // SAFETY: `remote.h` gives both control functions this type, and each request's structure is
    // `words`, whose size is passed.
    unsafe {
        let control: unsafe extern "C" fn(u32, *mut c_void, u32) -> c_int = library.symbol(name)?;
        Some(control(request, words.as_mut_ptr().cast(), size_of_val(words) as u32))
    }
}

/// The files through which a system may serve `domain`.
pub(super) fn devices(search: &Search, domain: Domain) -> [PathBuf; 5] {
    let dsp = domain.name();
    // Android's kernels serve every DSP through the audio DSP's device; mainline has one each.
    let names = [
        "adsprpc-smd".to_owned(),
        "adsprpc-smd-secure".to_owned(),
        format!("fastrpc-{dsp}"),
        format!("fastrpc-{dsp}-secure"),
        format!("{dsp}rpc-smd"),
    ];
    names.map(|name| search.system_path("dev").join(name))
}

/// A FastRPC device of any DSP, whether or not this program may open it.
pub(super) fn any_device(search: &Search) -> Option<PathBuf> {
    let mut all =
        [Domain::Cdsp, Domain::Adsp].into_iter().flat_map(|domain| devices(search, domain));
    all.find(|device| device.symlink_metadata().is_ok())
}

/// The FastRPC device that serves `domain`, or why none can be opened.
pub(super) fn find_device(search: &Search, domain: Domain) -> Result<PathBuf, String> {
    let mut fault = None;
    for device in devices(search, domain) {
        match File::open(&device) {
            Ok(_) => return Ok(device),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                fault =
                    fault.or(Some(format!("no access to the FastRPC device {device:?}: {error}")))
            }
        }
    }
    Err(fault.unwrap_or_else(|| {
        format!("there is no FastRPC device (adsprpc-smd, fastrpc-{}) in /dev", domain.name())
    }))
}
