//! The calls with which programs start and configure a runtime, each in its host library's way.

use std::ffi::c_int;

use hexbridge_graph::header::{
    NN_OPTION_HAP_MEM_GROW_SIZE, NN_OPTION_HVX_THREADS, NN_OPTION_NOSUCHOPTION,
    NN_OPTION_SCALAR_THREADS, NN_OPTION_VTCM_REQ, hexagon_nn_string_option, hexagon_nn_uint_option,
};
use hexbridge_graph::{Chip, status};

use super::{guard, raw, value_of};
use crate::error::Error;
use crate::faults::Call;

/// An option with this value keeps its default.
const DEFAULT: u32 = u32::MAX;
/// The on-chip memory of V65 and V66, whose size decides which kernels run.
const VTCM_BYTES: u32 = 256 << 10;

/// For a call that has nothing to do on a host, but to be counted and to meet its faults.
fn acknowledge(handle: u64, call: Call) -> c_int {
    guard(handle, call, None, &mut |_| Ok(()))
}

pub unsafe extern "C" fn version(handle: u64, version: *mut c_int) -> c_int {
    // SAFETY: the caller's contract.
    guard(handle, Call::Version, None, &mut |process| unsafe {
        raw::store(version, process.build.version.cast_signed())
    })
}

pub extern "C" fn config(handle: u64) -> c_int {
    acknowledge(handle, Call::Config)
}

/// As on a DSP, the strings are ignored.
pub unsafe extern "C" fn config_with_options(
    handle: u64,
    numbers: *const hexagon_nn_uint_option,
    number_count: c_int,
    strings: *const hexagon_nn_string_option,
    string_count: c_int,
) -> c_int {
    guard(handle, Call::Config, None, &mut |process| {
        raw::array(strings, string_count)?;
        // SAFETY: the caller's contract.
        let options = unsafe { raw::slice(numbers, number_count) }?;
        options.iter().try_for_each(|option| match (option.option_id, option.uint_value) {
            (_, DEFAULT) => Ok(()),
            (NN_OPTION_VTCM_REQ, bytes)
                if bytes != VTCM_BYTES && process.build.chip != Chip::V60 =>
            {
                Err(Error::NotSimulated(format!("on-chip memory of {bytes} bytes")))
            }
            (
                NN_OPTION_NOSUCHOPTION
                | NN_OPTION_SCALAR_THREADS
                | NN_OPTION_HVX_THREADS
                | NN_OPTION_VTCM_REQ
                | NN_OPTION_HAP_MEM_GROW_SIZE,
                _,
            ) => Ok(()),
            (id, _) => Err(Error::UnknownOption(id)),
        })
    })
}

/// As on a DSP, the numbers are ignored. The strings all ask for files of debugging output.
pub extern "C" fn graph_config(
    handle: u64,
    id: c_int,
    numbers: *const hexagon_nn_uint_option,
    number_count: c_int,
    strings: *const hexagon_nn_string_option,
    string_count: c_int,
) -> c_int {
    guard(handle, Call::GraphConfig, Some(id), &mut |process| {
        process.graph(id)?;
        raw::array(numbers, number_count)?;
        match raw::array(strings, string_count)? {
            0 => Ok(()),
            _ => Err(Error::NotSimulated("printing graphs and tensors on the DSP".into())),
        }
    })
}

pub extern "C" fn request_unsigned_pd(handle: u64) -> c_int {
    acknowledge(handle, Call::RequestUnsignedPd)
}

pub extern "C" fn global_init(handle: u64) {
    acknowledge(handle, Call::GlobalInit);
}

pub extern "C" fn global_teardown(handle: u64) {
    acknowledge(handle, Call::GlobalTeardown);
}

pub extern "C" fn is_device_supported(handle: u64) -> bool {
    acknowledge(handle, Call::IsDeviceSupported) == status::OK
}

pub extern "C" fn hexagon_interface_version(handle: u64) -> c_int {
    value_of(handle, Call::HexagonInterfaceVersion, |process| process.build.version.cast_signed())
}

pub extern "C" fn print_log(handle: u64, text: *const u8, len: c_int) -> c_int {
    guard(handle, Call::PrintLog, None, &mut |_| raw::array(text, len).map(drop))
}

/// There is no DSP for the symbols to lie on, so both are 0.
pub unsafe extern "C" fn get_dsp_offset(handle: u64, runtime: *mut u32, shell: *mut u32) -> c_int {
    // SAFETY: the caller's contract.
    guard(handle, Call::GetDspOffset, None, &mut |_| unsafe {
        raw::store(runtime, 0).and(raw::store(shell, 0))
    })
}

/// AOSP's form, which returns the address.
pub extern "C" fn return_dsp_offset(handle: u64) -> u32 {
    acknowledge(handle, Call::GetDspOffset).cast_unsigned()
}
