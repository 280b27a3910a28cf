//! The diagnostic functions, which the driver does not serve. It never calls the callbacks, so no
//! caller has anything to ask about, and each getter gives its type's way of saying nothing.

use std::ffi::c_void;

use crate::nnapi::status::Code;

type Info = *const c_void;

pub extern "C" fn register_diagnostic_callbacks(_: Info, _: Info, _context: *mut c_void) {}

pub extern "C" fn unserved(_: Info) -> i32 {
    Code::OpFailed as i32
}

/// Also the "unknown" of data classes and execution modes.
pub extern "C" fn zero(_: Info) -> i32 {
    0
}

pub extern "C" fn zero_64(_: Info) -> i64 {
    0
}

pub extern "C" fn no_time(_: Info) -> u64 {
    u64::MAX
}

pub extern "C" fn no(_: Info) -> bool {
    false
}

pub extern "C" fn null(_: Info) -> *const c_void {
    std::ptr::null()
}
