//! Models: the calls that declare one, and the rule that a finished one no longer changes.

use std::ffi::{c_char, c_int, c_void};
use std::sync::{Arc, Mutex};

use hexbridge::front::nnapi::{Description, Draft, Value};

use super::arguments::{
    Out, OutHandle, RawOperandType, create, given, member_array, put, required_array,
};
use super::memory::Memory;
use super::status::{Code, NnapiResult, call, ensure, free};
use crate::guard::lock;

/// `ANeuralNetworksModel`.
pub struct Model(Mutex<State>);

enum State {
    Open(Draft),
    Finished(Arc<Description>),
    Invalid,
}

impl Model {
    pub fn description(&self) -> NnapiResult<Arc<Description>> {
        match &*lock(&self.0) {
            State::Finished(description) => Ok(description.clone()),
            State::Open(_) => Err(Code::BadState.because("the model is not finished")),
            State::Invalid => Err(Code::BadState.because("the model failed to finish")),
        }
    }
}

impl State {
    fn draft(&mut self) -> NnapiResult<&mut Draft> {
        match self {
            Self::Open(draft) => Ok(draft),
            Self::Finished(_) => Err(Code::BadState.because("the model is finished")),
            Self::Invalid => Err(Code::BadState.because("the model failed to finish")),
        }
    }
}

fn edit(model: Option<&Model>, change: impl FnOnce(&mut Draft) -> NnapiResult) -> NnapiResult {
    change(lock(&given(model, "model")?.0).draft()?)
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_create(model: OutHandle<Model>) -> c_int {
    call(|| create(model, || Ok(Model(Mutex::new(State::Open(Draft::default()))))))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_free(model: Option<Box<Model>>) {
    free(model);
}

/// # Safety
/// The type must point to as many dimensions as it says.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksModel_addOperand(
    model: Option<&Model>,
    ty: Option<&RawOperandType>,
) -> c_int {
    call(|| {
        let ty = given(ty, "type")?;
        edit(model, |draft| {
            draft.reserve_operand()?;
            // SAFETY: the caller's promise.
            unsafe { ty.read() }.map(|ty| draft.add_operand(ty))
        })
    })
}

/// Copies the value whatever its length, which NNAPI allows.
///
/// # Safety
/// `buffer` must be null or point to `length` bytes.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksModel_setOperandValue(
    model: Option<&Model>,
    index: i32,
    buffer: *const c_void,
    length: usize,
) -> c_int {
    call(|| {
        ensure!(!buffer.is_null() || length == 0, UnexpectedNull, "buffer is null");
        edit(model, |draft| {
            if buffer.is_null() {
                return Ok(draft.set_value(index, Value::Omitted)?);
            }
            draft.check_value_length(index, length)?;
            // SAFETY: the caller's promise, for a length that fits the operand.
            let data = unsafe { std::slice::from_raw_parts(buffer.cast(), length) };
            let value = draft.copy_of(data)?;
            Ok(draft.set_value(index, value)?)
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_setOperandValueFromMemory(
    model: Option<&Model>,
    index: i32,
    memory: Option<&Memory>,
    offset: usize,
    length: usize,
) -> c_int {
    call(|| {
        let memory = given(memory, "memory")?;
        edit(model, |draft| {
            draft.check_value_length(index, length)?;
            Ok(draft.set_value(index, Value::Constant(memory.constant(offset, length)?))?)
        })
    })
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_setOperandValueFromModel(
    model: Option<&Model>,
    index: i32,
    value: Option<&Model>,
) -> c_int {
    call(|| {
        let referenced = given(model, "model").and(given(value, "value"))?.description()?;
        edit(model, |draft| Ok(draft.set_value(index, Value::Model(referenced))?))
    })
}

/// `ANeuralNetworksSymmPerChannelQuantParams`.
#[repr(C)]
pub struct ChannelScales {
    axis: u32,
    count: u32,
    scales: *const f32,
}

/// # Safety
/// The parameters must point to as many scales as they say.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    model: Option<&Model>,
    index: i32,
    channels: Option<&ChannelScales>,
) -> c_int {
    call(|| {
        let &ChannelScales { axis, count, scales } = given(channels, "channelQuant")?;
        edit(model, |draft| {
            // SAFETY: the caller's promise.
            let scales = unsafe { member_array(scales, count, "scales") }?;
            Ok(draft.set_channel_scales(index, axis, scales)?)
        })
    })
}

/// # Safety
/// `inputs` and `outputs` must point to as many indexes as their counts say.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksModel_addOperation(
    model: Option<&Model>,
    code: i32,
    input_count: u32,
    inputs: *const u32,
    output_count: u32,
    outputs: *const u32,
) -> c_int {
    call(|| {
        // SAFETY: the caller's promise.
        let inputs = unsafe { required_array(inputs, input_count, "inputs") }?;
        // SAFETY: the caller's promise.
        let outputs = unsafe { required_array(outputs, output_count, "outputs") }?;
        edit(model, |draft| {
            draft.reserve_operation()?;
            Ok(draft.add_operation(code, inputs, outputs)?)
        })
    })
}

/// # Safety
/// `inputs` and `outputs` must point to as many indexes as their counts say.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub unsafe extern "C" fn ANeuralNetworksModel_identifyInputsAndOutputs(
    model: Option<&Model>,
    input_count: u32,
    inputs: *const u32,
    output_count: u32,
    outputs: *const u32,
) -> c_int {
    call(|| {
        // SAFETY: the caller's promise.
        let inputs = unsafe { required_array(inputs, input_count, "inputs") }?;
        // SAFETY: the caller's promise.
        let outputs = unsafe { required_array(outputs, output_count, "outputs") }?;
        edit(model, |draft| Ok(draft.identify(inputs, outputs)?))
    })
}

/// It allows less precision and does not ask for it, so float32 stays float32.
#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_relaxComputationFloat32toFloat16(
    model: Option<&Model>,
    _allow: bool,
) -> c_int {
    call(|| edit(model, |_| Ok(())))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_finish(model: Option<&Model>) -> c_int {
    call(|| {
        let mut state = lock(&given(model, "model")?.0);
        state.draft()?.reserve_finish()?;
        let draft = std::mem::take(state.draft()?);
        *state = State::Invalid;
        *state = State::Finished(Arc::new(draft.finish()?));
        Ok(())
    })
}

fn unknown_extension(model: Option<&Model>, name: Option<&c_char>) -> NnapiResult<i32> {
    given(model, "model").and(given(name, "extensionName"))?;
    Err(Code::BadData.because("hexbridge has no extensions"))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_getExtensionOperandType(
    model: Option<&Model>,
    name: Option<&c_char>,
    _code: u16,
    ty: Out<i32>,
) -> c_int {
    call(|| put(ty, || unknown_extension(model, name)))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_getExtensionOperationType(
    model: Option<&Model>,
    name: Option<&c_char>,
    _code: u16,
    ty: Out<i32>,
) -> c_int {
    call(|| put(ty, || unknown_extension(model, name)))
}

#[cfg_attr(feature = "nnapi-exports", unsafe(no_mangle))]
pub extern "C" fn ANeuralNetworksModel_setOperandExtensionData(
    model: Option<&Model>,
    index: i32,
    data: *const c_void,
    length: usize,
) -> c_int {
    call(|| {
        ensure!(!data.is_null() || length == 0, UnexpectedNull, "data is null");
        edit(model, |_| Err(Code::BadData.because(format!("operand {index} is no extension's"))))
    })
}
