//! The C API. `include/hexbridge.h` is generated from this module, with its comments.

#![allow(non_camel_case_types, reason = "the types have their C names")]

mod arguments;
mod buffer;
mod growable;
mod logging;
mod model;
mod options;
mod plan;
mod session;
mod status;

use std::ffi::c_char;

/// The library's version, such as "0.1.0". The text is static.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
