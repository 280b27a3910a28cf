//! Attributes of vendors' extensions, of which hexbridge knows none.

use std::ffi::{c_char, c_int, c_void};

use super::arguments::given;
use super::compilation::{self, Compilation};
use super::execution::Execution;
use super::status::{NnapiResult, call, ensure};

fn check_pointers(name: Option<&c_char>, data: *const c_void, length: usize) -> NnapiResult {
    ensure!(!data.is_null() || length == 0, UnexpectedNull, "data is null");
    given(name, "extensionName").map(drop)
}

/// Android's runtime refuses an unknown extension, but its HAL has a driver ignore such hints.
fn unknown_attribute(is_for_driver: bool) -> NnapiResult {
    ensure!(is_for_driver, BadData, "hexbridge has no extensions");
    Ok(())
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksCompilation_addExtensionAttribute(
    compilation: Option<&Compilation>,
    name: Option<&c_char>,
    _code: u16,
    data: *const c_void,
    length: usize,
) -> c_int {
    call(|| {
        check_pointers(name, data, length)?;
        unknown_attribute(compilation::open(compilation)?.is_for_driver())
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksExecution_addExtensionAttribute(
    execution: Option<&Execution>,
    name: Option<&c_char>,
    _code: u16,
    data: *const c_void,
    length: usize,
) -> c_int {
    call(|| {
        let execution = given(execution, "execution")?;
        check_pointers(name, data, length)?;
        execution.require_one_device()?;
        execution.require_unstarted()?;
        unknown_attribute(execution.program.is_for_driver())
    })
}
