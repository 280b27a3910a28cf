//! What the shim asks a driver about itself.

use std::ffi::{c_char, c_int, c_void};

use hexbridge::front::nnapi::OperandCode;

use crate::nnapi::arguments::{Out, given, put};
use crate::nnapi::compilation::{self, Compilation};
use crate::nnapi::device::{Device, put_device};
use crate::nnapi::status::{Code, NnapiResult, call, ensure};

static DEVICES: [Device; 1] = [Device::Driver];

/// `SL_ANeuralNetworksPerformanceInfo`: costs against the CPU's. Android gives an operation to the
/// device with the lowest. These state a preference, and are no measurement.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Performance {
    time: f32,
    power: f32,
}

const PREFERRED: Performance = Performance { time: 0.5, power: 0.5 };
/// The DSP has no vector unit for floats: it gets them only from an app that chooses the device.
const AVOIDED: Performance = Performance { time: f32::MAX, power: f32::MAX };

/// `SL_ANeuralNetworksOperandPerformanceInfo`.
#[repr(C)]
pub struct OperandPerformance {
    code: i32,
    performance: Performance,
}

pub extern "C" fn get_device_count(count: Out<u32>) -> c_int {
    call(|| put(count, || Ok(DEVICES.len() as u32)))
}

pub extern "C" fn get_device(index: u32, device: Out<&'static Device>) -> c_int {
    call(|| put_device(&DEVICES, index, device))
}

pub extern "C" fn set_caching_from_fds(
    compilation: Option<&Compilation>,
    model_files: *const c_int,
    model_count: u32,
    data_files: *const c_int,
    data_count: u32,
    token: Option<&u8>,
) -> c_int {
    call(|| {
        for (files, count) in [(model_files, model_count), (data_files, data_count)] {
            ensure!(!files.is_null() || count == 0, UnexpectedNull, "a list of files is null");
        }
        given(token, "token").and(compilation::open(compilation)).map(drop)
    })
}

fn put_none(device: Option<&Device>, count: Out<u32>) -> NnapiResult {
    put(count, || given(device, "device").map(|_| 0))
}

pub extern "C" fn get_cache_files_needed(
    device: Option<&Device>,
    model_files: Out<u32>,
    data_files: Out<u32>,
) -> c_int {
    call(|| put_none(device, model_files).and(put_none(device, data_files)))
}

/// The kinds are relaxed scalars, relaxed tensors, `IF` and `WHILE`.
pub extern "C" fn get_performance_info(
    device: Option<&Device>,
    kind: i32,
    performance: Out<Performance>,
) -> c_int {
    call(|| {
        put(performance, || {
            given(device, "device")?;
            ensure!((0..=3).contains(&kind), BadData, "{kind} is no kind of performance");
            Ok(AVOIDED)
        })
    })
}

pub extern "C" fn for_each_operand_type_performance(
    device: Option<&Device>,
    context: *mut c_void,
    callback: Option<extern "C" fn(OperandPerformance, *mut c_void)>,
) -> c_int {
    call(|| {
        let callback = given(device, "device").and(given(callback, "callback"))?;
        ensure!(!context.is_null(), UnexpectedNull, "context is null");
        for &code in OperandCode::ALL.iter().filter(|&&code| code != OperandCode::Model) {
            let is_8_bit = matches!(code, OperandCode::Quant8 | OperandCode::Quant8Signed);
            let performance = if is_8_bit { PREFERRED } else { AVOIDED };
            callback(OperandPerformance { code: code as i32, performance }, context);
        }
        Ok(())
    })
}

pub extern "C" fn get_extension_count(device: Option<&Device>, count: Out<u32>) -> c_int {
    call(|| put_none(device, count))
}

fn no_extension<T>(device: Option<&Device>, index: u32) -> NnapiResult<T> {
    given(device, "device")?;
    Err(Code::BadData.because(format!("there is no extension {index}")))
}

pub extern "C" fn get_extension_name(
    device: Option<&Device>,
    index: u32,
    name: Out<*const c_char>,
) -> c_int {
    call(|| put(name, || no_extension(device, index)))
}

pub extern "C" fn for_each_extension_operand_type(
    device: Option<&Device>,
    index: u32,
    context: *mut c_void,
    callback: *const c_void,
) -> c_int {
    call(|| {
        ensure!(!context.is_null() && !callback.is_null(), UnexpectedNull, "a pointer is null");
        no_extension(device, index)
    })
}
