//! The calls with which a test in C controls the faults.

use std::ffi::{c_char, c_int};

use hexbridge_graph::status;

use super::raw;
use crate::error::Error;
use crate::faults::Faults;

pub unsafe fn inject(
    faults: &Faults,
    list: *const c_char,
    error: *mut c_char,
    len: c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    let injected = unsafe { raw::name(list) }.and_then(|list| {
        faults.inject_list(&list.to_string_lossy()).map_err(|bad| Error::Argument(bad.to_string()))
    });
    let Err(cause) = injected else { return status::OK };
    // SAFETY: the caller's contract. One who gives no buffer wants no text.
    let _ = unsafe { raw::store_text(error.cast(), len, &cause.to_string()) };
    cause.status()
}

pub unsafe fn fired(faults: &Faults, list: *mut c_char, len: c_int) -> c_int {
    let entries: Vec<_> = faults.fired().iter().map(ToString::to_string).collect();
    // SAFETY: the caller's contract. One who gives no buffer wants only the count.
    let _ = unsafe { raw::store_text(list.cast(), len, &entries.join(",")) };
    entries.len().try_into().unwrap_or(c_int::MAX)
}
