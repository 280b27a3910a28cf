//! Status codes and their messages.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use hexbridge::Error;

use self::hexbridge_status::*;
use crate::guard;
use crate::text::c_string;

/// How a call went. Later versions may add values.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum hexbridge_status {
    HEXBRIDGE_OK = 0,
    /// A null pointer, a value out of range, or a session that another thread is using.
    HEXBRIDGE_ERROR_ARGUMENT = 1,
    /// The model cannot be read, or needs what hexbridge lacks.
    HEXBRIDGE_ERROR_MODEL = 2,
    /// The buffers of a run, or the values in them, do not fit the model.
    HEXBRIDGE_ERROR_INPUT = 3,
    /// The runtime library cannot be found or used.
    HEXBRIDGE_ERROR_LOAD = 4,
    /// The runtime failed to prepare or execute a graph.
    HEXBRIDGE_ERROR_RUNTIME = 5,
    /// The runtime did not load, or the DSP did not answer, by the deadline.
    HEXBRIDGE_ERROR_TIMEOUT = 6,
    /// The model is larger than hexbridge takes.
    HEXBRIDGE_ERROR_LIMIT = 7,
    /// A bug in hexbridge.
    HEXBRIDGE_ERROR_INTERNAL = 8,
    /// The system has too little memory. Every handle stays usable.
    HEXBRIDGE_ERROR_MEMORY = 9,
}

pub struct Failure(hexbridge_status, String);

pub type ApiResult<T = ()> = Result<T, Failure>;

pub fn bad_argument(cause: impl Into<String>) -> Failure {
    Failure(HEXBRIDGE_ERROR_ARGUMENT, cause.into())
}

impl From<Error> for Failure {
    #[allow(clippy::wildcard_enum_match_arm, reason = "another crate may turn on the quantizer")]
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Model(_) => HEXBRIDGE_ERROR_MODEL,
            Error::Input(_) => HEXBRIDGE_ERROR_INPUT,
            Error::Load(_) => HEXBRIDGE_ERROR_LOAD,
            Error::Timeout(_) => HEXBRIDGE_ERROR_TIMEOUT,
            Error::Limit(_) => HEXBRIDGE_ERROR_LIMIT,
            Error::OutOfMemory(_) => HEXBRIDGE_ERROR_MEMORY,
            Error::Runtime(_) => HEXBRIDGE_ERROR_RUNTIME,
            _ => HEXBRIDGE_ERROR_INTERNAL,
        };
        Self(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The body of an entry point.
pub fn call(work: impl FnOnce() -> ApiResult) -> hexbridge_status {
    // A thread's first use takes the loader's lock, which a library that hangs as it loads keeps.
    let _ = LAST_ERROR.try_with(|_| ());
    let bug = |panic| Err(Failure(HEXBRIDGE_ERROR_INTERNAL, panic));
    let Err(Failure(status, cause)) = guard::catch(work).unwrap_or_else(bug) else {
        return HEXBRIDGE_OK;
    };
    // A thread that is exiting has nowhere left to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(cause)));
    status
}

/// Why this thread's last failed call failed, or "" if none has.
/// The text is the library's, and lasts until another call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
