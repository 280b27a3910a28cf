//! Sessions and runs.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use hexbridge::Session;

use super::arguments::{array, create, free, given, has_elements, unless_busy};
use super::plan::hexbridge_plan;
use super::status::{ApiResult, call, hexbridge_status};

/// The memory of one run at a time, and the state of the model's LSTMs. It may move between
/// threads; a call while another thread is using it fails. For parallel runs, make several.
pub struct hexbridge_session(Mutex<Session>);

pub(super) fn try_lock_session(
    session: Option<&hexbridge_session>,
) -> ApiResult<MutexGuard<'_, Session>> {
    unless_busy(given(session, "session")?.0.try_lock(), "another thread is using the session")
}

/// The data of one input, of any alignment.
#[repr(C)]
pub struct hexbridge_input {
    pub data: *const c_void,
    /// Exactly the tensor's bytes.
    pub size: usize,
}

/// The room for one output, of any alignment.
#[repr(C)]
pub struct hexbridge_output {
    pub data: *mut c_void,
    /// Exactly the tensor's bytes.
    pub size: usize,
}

/// Makes a new session, with the memory of its runs. A plan's first one packs the weights and
/// prepares the DSP's graphs, which later ones share. After HEXBRIDGE_ERROR_MEMORY the call may be
/// tried again. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_session_create(
    plan: Option<&hexbridge_plan>,
    session: Option<&mut MaybeUninit<Option<Box<hexbridge_session>>>>,
) -> hexbridge_status {
    create(session, || {
        let mut session = given(plan, "plan")?.compiled()?.session();
        session.allocate()?;
        Ok(hexbridge_session(session.into()))
    })
}

/// Runs the model on one buffer per input and output, in the model's order. If it fails, the
/// outputs and the state are as they were. One thread at a time.
///
/// # Safety
/// The arrays and their buffers have the sizes given, and stay the caller's; none is used after
/// the call. No output overlaps another buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_session_run(
    session: Option<&hexbridge_session>,
    inputs: *const hexbridge_input,
    input_count: usize,
    outputs: *const hexbridge_output,
    output_count: usize,
) -> hexbridge_status {
    // SAFETY: the caller's promise.
    unsafe { hexbridge_session_run_within(session, inputs, input_count, outputs, output_count, 0) }
}

/// hexbridge_session_run with a deadline of its own, for all of this run's DSP calls together, in
/// place of the plan's. 0 keeps the plan's.
///
/// # Safety
/// As for hexbridge_session_run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_session_run_within(
    session: Option<&hexbridge_session>,
    inputs: *const hexbridge_input,
    input_count: usize,
    outputs: *const hexbridge_output,
    output_count: usize,
    deadline_ms: u64,
) -> hexbridge_status {
    let read = |&hexbridge_input { data, size }| {
        // SAFETY: the caller's promise.
        unsafe { array(data.cast::<u8>(), size, "an input's data") }
    };
    let write = |&hexbridge_output { data, size }| {
        if !has_elements(data.cast::<u8>(), size, "an output's data")? {
            return Ok(&mut [][..]);
        }
        // SAFETY: the caller's promise, for a pointer that is not null.
        Ok(unsafe { std::slice::from_raw_parts_mut(data.cast::<u8>(), size) })
    };
    call(|| {
        // SAFETY: the caller's promise.
        let inputs = unsafe { array(inputs, input_count, "inputs") }?.iter().map(read);
        // SAFETY: the caller's promise.
        let outputs = unsafe { array(outputs, output_count, "outputs") }?.iter().map(write);
        let (inputs, mut outputs): (Vec<_>, Vec<_>) =
            (inputs.collect::<ApiResult<_>>()?, outputs.collect::<ApiResult<_>>()?);
        let mut session = try_lock_session(session)?;
        Ok(match deadline_ms {
            0 => session.run_into(&inputs, &mut outputs),
            _ => session.run_into_within(&inputs, &mut outputs, Duration::from_millis(deadline_ms)),
        }?)
    })
}

/// Gives the model's variables their initial values again, and zeroes its LSTMs' state. One thread at a time.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_session_reset_state(
    session: Option<&hexbridge_session>,
) -> hexbridge_status {
    call(|| try_lock_session(session).map(|mut session| session.reset_state()))
}

/// Frees a session, or does nothing for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_session_free(session: Option<Box<hexbridge_session>>) {
    free(session);
}
