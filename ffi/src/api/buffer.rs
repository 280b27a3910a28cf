//! Buffers that the DSP may use in place, and runs on them.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::{RwLock, TryLockResult};
use std::time::Duration;

use hexbridge::{Buffer, Transfer};

use self::hexbridge_transfer::*;
use super::arguments::{array, create, free, given, unless_busy};
use super::plan::hexbridge_plan;
use super::session::{hexbridge_session, try_lock_session};
use super::status::{ApiResult, bad_argument, call, hexbridge_status};

/// Memory for one input or output, which the DSP can use in place. Any number of threads may read
/// it at once; a call that would write it meanwhile fails, and so does any call while it is written.
pub struct hexbridge_buffer(RwLock<Buffer>);

/// How a run got at a buffer: in place, or by a copy and why. Later versions may add values.
#[repr(u32)]
pub enum hexbridge_transfer {
    /// The DSP used the buffer itself.
    HEXBRIDGE_TRANSFER_IN_PLACE = 0,
    /// The CPU or a second DSP call uses the tensor, or the run goes on after this output's call.
    HEXBRIDGE_TRANSFER_USED_BY_HOST = 1,
    /// The DSP stores int8, bool and int64 in another way.
    HEXBRIDGE_TRANSFER_CONVERTED = 2,
    /// The runtime is the simulator, the buffer is ordinary memory, or FastRPC cannot map it.
    HEXBRIDGE_TRANSFER_NOT_SHARED = 3,
    /// It does not start at a multiple of 128 bytes.
    HEXBRIDGE_TRANSFER_MISALIGNED = 4,
    /// It is a call's only input, and fewer than 256 bytes follow it in its last page of 4096.
    HEXBRIDGE_TRANSFER_NO_MARGIN = 5,
    /// It is an output of a run with a deadline, after which the DSP could still write it.
    HEXBRIDGE_TRANSFER_DEADLINE = 6,
}

impl From<Transfer> for hexbridge_transfer {
    fn from(transfer: Transfer) -> Self {
        match transfer {
            Transfer::InPlace => HEXBRIDGE_TRANSFER_IN_PLACE,
            Transfer::UsedByHost => HEXBRIDGE_TRANSFER_USED_BY_HOST,
            Transfer::Converted => HEXBRIDGE_TRANSFER_CONVERTED,
            Transfer::Misaligned => HEXBRIDGE_TRANSFER_MISALIGNED,
            Transfer::NoMargin => HEXBRIDGE_TRANSFER_NO_MARGIN,
            Transfer::Deadline => HEXBRIDGE_TRANSFER_DEADLINE,
            Transfer::NotShared | _ => HEXBRIDGE_TRANSFER_NOT_SHARED,
        }
    }
}

fn try_lock<'a, Guard>(
    buffer: Option<&'a hexbridge_buffer>,
    lock: fn(&'a RwLock<Buffer>) -> TryLockResult<Guard>,
) -> ApiResult<Guard> {
    unless_busy(lock(&given(buffer, "a buffer")?.0), "a buffer would be written during another use")
}

/// Makes a new buffer of zeros from rpcmem, placed so that the DSP needs no copy. Where the plan's
/// runtime has no rpcmem, it is ordinary memory. It may outlive the plan. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_buffer_create(
    plan: Option<&hexbridge_plan>,
    size: usize,
    buffer: Option<&mut MaybeUninit<Option<Box<hexbridge_buffer>>>>,
) -> hexbridge_status {
    create(buffer, || {
        Ok(hexbridge_buffer(Buffer::new(&given(plan, "plan")?.runtime, size)?.into()))
    })
}

/// Makes a new buffer of the `size` bytes at `offset` in a dma-buf, such as a camera's frame. The
/// descriptor stays the caller's, and may be closed. One that is open for reading only gives a
/// buffer for inputs. Any thread may call this.
///
/// # Safety
/// `dma_buf` is open, and its file does not shrink while the buffer lives. While a call uses the
/// buffer, nothing else writes those bytes, nor reads them if they are being written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_buffer_import(
    dma_buf: c_int,
    offset: usize,
    size: usize,
    buffer: Option<&mut MaybeUninit<Option<Box<hexbridge_buffer>>>>,
) -> hexbridge_status {
    create(buffer, || {
        if dma_buf < 0 {
            return Err(bad_argument(format!("{dma_buf} is no descriptor")));
        }
        // SAFETY: the caller's promises.
        let imported = unsafe { Buffer::import(BorrowedFd::borrow_raw(dma_buf), offset, size) };
        Ok(hexbridge_buffer(imported?.into()))
    })
}

/// Has `reader` look at the bytes, with the CPU's caches up to date.
///
/// # Safety
/// `reader` returns, and does not keep `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_buffer_read(
    buffer: Option<&hexbridge_buffer>,
    reader: Option<unsafe extern "C" fn(context: *mut c_void, data: *const c_void, size: usize)>,
    context: *mut c_void,
) -> hexbridge_status {
    call(|| {
        let reader = given(reader, "reader")?;
        // SAFETY: the pointer and the size are those of one slice; the rest is the caller's promise.
        let read = |bytes: &[u8]| unsafe { reader(context, bytes.as_ptr().cast(), bytes.len()) };
        Ok(try_lock(buffer, RwLock::try_read)?.read(read)?)
    })
}

/// Has `writer` change the bytes, and makes the change visible to devices.
///
/// # Safety
/// `writer` returns, and does not keep `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_buffer_write(
    buffer: Option<&hexbridge_buffer>,
    writer: Option<unsafe extern "C" fn(context: *mut c_void, data: *mut c_void, size: usize)>,
    context: *mut c_void,
) -> hexbridge_status {
    call(|| {
        let writer = given(writer, "writer")?;
        // SAFETY: the pointer and the size are those of one slice; the rest is the caller's promise.
        let write = |to: &mut [u8]| unsafe { writer(context, to.as_mut_ptr().cast(), to.len()) };
        Ok(try_lock(buffer, RwLock::try_write)?.write(write)?)
    })
}

/// Frees a buffer, or does nothing for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_buffer_free(buffer: Option<Box<hexbridge_buffer>>) {
    free(buffer);
}

/// hexbridge_session_run_within on buffers of exactly their tensors' sizes. The DSP uses each in
/// place where it can, and the others are copied. An output may be left half written only if the DSP
/// fails while it writes that in place.
///
/// # Safety
/// The arrays have the sizes given. `transfers` is NULL, or has room for a hexbridge_transfer for
/// each input and then each output, which a run that succeeds fills.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_session_run_buffers(
    session: Option<&hexbridge_session>,
    inputs: *const *mut hexbridge_buffer,
    input_count: usize,
    outputs: *const *mut hexbridge_buffer,
    output_count: usize,
    deadline_ms: u64,
    transfers: *mut u32,
) -> hexbridge_status {
    call(|| {
        // SAFETY: the caller's promise.
        let (inputs, outputs) = unsafe {
            (array(inputs, input_count, "inputs")?, array(outputs, output_count, "outputs")?)
        };
        // SAFETY: each is null or a live handle, which only its lock changes.
        let handle = |buffer: &*mut hexbridge_buffer| unsafe { buffer.as_ref() };
        let inputs = inputs.iter().map(|input| try_lock(handle(input), RwLock::try_read));
        let outputs = outputs.iter().map(|output| try_lock(handle(output), RwLock::try_write));
        let (inputs, mut outputs): (Vec<_>, Vec<_>) =
            (inputs.collect::<ApiResult<_>>()?, outputs.collect::<ApiResult<_>>()?);
        let mut session = try_lock_session(session)?;
        let done = session.run_buffers(
            &Vec::from_iter(inputs.iter().map(|input| &**input)),
            &mut Vec::from_iter(outputs.iter_mut().map(|output| &mut **output)),
            (deadline_ms > 0).then(|| Duration::from_millis(deadline_ms)),
        )?;
        for (port, &transfer) in done.iter().enumerate().filter(|_| !transfers.is_null()) {
            // SAFETY: the caller's promise.
            unsafe { transfers.add(port).write(hexbridge_transfer::from(transfer) as u32) };
        }
        Ok(())
    })
}
