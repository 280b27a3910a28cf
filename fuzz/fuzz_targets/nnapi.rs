//! Any bytes as a script of NNAPI calls, through to an execution on each device.
//!
//! Any result code is fine, except that a device must compile what it claims. The buffers are
//! always as long as the calls say, since no library can check that.

#![no_main]

extern crate hexbridge_ffi_linkable;

use std::ffi::c_void;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

#[repr(C)]
struct OperandType(i32, u32, *const u32, f32, i32);

#[repr(C)]
struct ChannelScales(u32, u32, *const f32);

#[rustfmt::skip]
unsafe extern "C" {
    fn ANeuralNetworks_getDevice(index: u32, device: &mut Handle) -> i32;
    fn ANeuralNetworksModel_create(model: &mut Handle) -> i32;
    fn ANeuralNetworksModel_addOperand(model: Handle, ty: &OperandType) -> i32;
    fn ANeuralNetworksModel_setOperandValue(model: Handle, at: i32, data: *const u8, len: usize) -> i32;
    fn ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model: Handle, at: i32, scales: &ChannelScales) -> i32;
    fn ANeuralNetworksModel_addOperation(model: Handle, code: i32, n: u32, inputs: *const u32, m: u32, outputs: *const u32) -> i32;
    fn ANeuralNetworksModel_identifyInputsAndOutputs(model: Handle, n: u32, inputs: *const u32, m: u32, outputs: *const u32) -> i32;
    fn ANeuralNetworksModel_finish(model: Handle) -> i32;
    fn ANeuralNetworksModel_getSupportedOperationsForDevices(model: Handle, devices: &Handle, n: u32, answers: *mut bool) -> i32;
    fn ANeuralNetworksModel_free(model: Handle);
    fn ANeuralNetworksCompilation_createForDevices(model: Handle, devices: &Handle, n: u32, compilation: &mut Handle) -> i32;
    fn ANeuralNetworksCompilation_finish(compilation: Handle) -> i32;
    fn ANeuralNetworksCompilation_free(compilation: Handle);
    fn ANeuralNetworksExecution_create(compilation: Handle, execution: &mut Handle) -> i32;
    fn ANeuralNetworksExecution_enableInputAndOutputPadding(execution: Handle, enable: bool) -> i32;
    fn ANeuralNetworksExecution_setInput(execution: Handle, at: i32, ty: Option<&OperandType>, data: *const u8, len: usize) -> i32;
    fn ANeuralNetworksExecution_setOutput(execution: Handle, at: i32, ty: Option<&OperandType>, data: *mut u8, len: usize) -> i32;
    fn ANeuralNetworksExecution_compute(execution: Handle) -> i32;
    fn ANeuralNetworksExecution_getOutputOperandDimensions(execution: Handle, at: i32, sizes: &mut [u32; 8]) -> i32;
    fn ANeuralNetworksExecution_free(execution: Handle);
}

/// The length of every buffer. Larger tensors are bound and planned, but not run.
const BUFFER: usize = 4096;
const RESOURCE_EXHAUSTED_PERSISTENT: i32 = 13;

#[derive(Clone)]
struct Script<'a>(&'a [u8]);

impl Script<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// Mostly a small number.
    fn number(&mut self) -> u32 {
        match self.byte() {
            255 => u32::from_le_bytes([(); 4].map(|()| self.byte())),
            small => small.into(),
        }
    }

    fn list(&mut self) -> Vec<u32> {
        (0..self.byte() % 40).map(|_| self.number()).collect()
    }

    /// A pattern, repeated to `len` bytes. It may be empty, which stands for an omitted operand.
    fn data(&mut self, len: usize) -> Vec<u8> {
        let pattern: Vec<_> = (0..self.byte()).map(|_| self.byte()).collect();
        pattern.into_iter().cycle().take(len).collect()
    }

    /// The type points into the list.
    fn operand_type(&mut self) -> (OperandType, Vec<u32>) {
        let (code, sizes) = (self.byte().into(), self.list());
        let (scale, zero_point) = (f32::from_bits(self.number()), self.number() as i32);
        (OperandType(code, sizes.len() as u32, pointer(&sizes), scale, zero_point), sizes)
    }
}

fn pointer<T>(items: &[T]) -> *const T {
    if items.is_empty() { null() } else { items.as_ptr() }
}

/// Makes calls until the script ends the model. Gives the number of operations.
///
/// # Safety
/// `model` must be a live model.
unsafe fn declare(model: Handle, script: &mut Script) -> usize {
    let mut operations = 0;
    // SAFETY: every array lives through its call, and has the length that is passed with it.
    unsafe {
        loop {
            match script.byte() % 6 {
                0 => return operations,
                1 => _ = ANeuralNetworksModel_addOperand(model, &script.operand_type().0),
                2 => {
                    let (at, len) = (script.number() as i32, script.number() as usize % BUFFER);
                    let data = script.data(len);
                    ANeuralNetworksModel_setOperandValue(model, at, pointer(&data), data.len());
                }
                3 => {
                    let (at, axis, bits) = (script.number() as i32, script.number(), script.list());
                    let scales = ChannelScales(axis, bits.len() as u32, pointer(&bits).cast());
                    ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, at, &scales);
                }
                call => {
                    let (code, a, b) = (script.byte().into(), script.list(), script.list());
                    let (n, a, m, b) = (a.len() as u32, pointer(&a), b.len() as u32, pointer(&b));
                    if call == 4 {
                        let added = ANeuralNetworksModel_addOperation(model, code, n, a, m, b) == 0;
                        operations += usize::from(added);
                    } else {
                        ANeuralNetworksModel_identifyInputsAndOutputs(model, n, a, m, b);
                    }
                }
            }
        }
    }
}

/// # Safety
/// `compilation` must be a live compilation.
unsafe fn execute(compilation: Handle, mut script: Script) {
    let (mut execution, mut buffers) = (null_mut(), Vec::new());
    // SAFETY: the buffers outlive the execution, and a shape has at most 8 axes.
    unsafe {
        ANeuralNetworksExecution_create(compilation, &mut execution);
        ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true);
        for at in 0..(script.byte() % 40).into() {
            let ty = (script.byte() % 4 == 1).then(|| script.operand_type());
            let (ty, data) = (ty.as_ref().map(|(ty, _)| ty), script.data(BUFFER));
            ANeuralNetworksExecution_setInput(execution, at, ty, pointer(&data), data.len());
            buffers.push(data);
        }
        for at in 0..(script.byte() % 8).into() {
            let mut data = vec![0; BUFFER];
            ANeuralNetworksExecution_setOutput(execution, at, None, data.as_mut_ptr(), BUFFER);
            buffers.push(data);
        }
        ANeuralNetworksExecution_compute(execution);
        ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, &mut [0; 8]);
        ANeuralNetworksExecution_free(execution);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut script, mut model) = (Script(bytes), null_mut());
    // SAFETY: each handle is used between its creation and its release, or is null.
    unsafe {
        ANeuralNetworksModel_create(&mut model);
        let mut answers = vec![false; declare(model, &mut script)];
        let devices = if ANeuralNetworksModel_finish(model) == 0 { 2 } else { 0 };
        for index in 0..devices {
            let (mut device, mut compilation, flags) =
                (null_mut(), null_mut(), answers.as_mut_ptr());
            ANeuralNetworks_getDevice(index, &mut device);
            ANeuralNetworksModel_getSupportedOperationsForDevices(model, &device, 1, flags);
            ANeuralNetworksCompilation_createForDevices(model, &device, 1, &mut compilation);
            match ANeuralNetworksCompilation_finish(compilation) {
                0 => execute(compilation, script.clone()),
                RESOURCE_EXHAUSTED_PERSISTENT => {}
                code => {
                    assert!(answers.contains(&false), "device {index} claims it, but gives {code}")
                }
            }
            ANeuralNetworksCompilation_free(compilation);
        }
        ANeuralNetworksModel_free(model);
    }
});
