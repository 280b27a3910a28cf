//! An interpreter's graph, as safe calls on its context.

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

use bytes::Bytes;
use hexbridge::DataType;
use hexbridge::front::AlignedBytes;
use hexbridge::front::tflite::{Code, Level, NodeOptions, Operator, Packing, Sparsity, Tensor};
use hexbridge::options::MAX_THREADS;

use super::DelegateResult;
use super::litert::{self, Array, Context, Registration, Status};
use super::subset::Known;
use crate::text::c_string;

/// The index of an input that is left out.
pub const OMITTED: c_int = -1;

pub struct Graph(*mut Context);

fn check(status: Status, attempt: &str) -> DelegateResult {
    if status == litert::OK { Ok(()) } else { Err(format!("LiteRT failed to {attempt}").into()) }
}

impl Graph {
    /// # Safety
    /// `context` must be what LiteRT passed to the callback in progress, and the result must not
    /// outlast that. What is read from the graph must not outlast the interpreter.
    pub unsafe fn new(context: *mut Context) -> Self {
        Self(context)
    }

    /// Not to be kept across a call into LiteRT, which may change it.
    fn context(&self) -> &Context {
        // SAFETY: the promise of `new`.
        unsafe { &*self.0 }
    }

    pub fn threads(&self) -> usize {
        self.context().recommended_threads.clamp(1, MAX_THREADS as c_int) as usize
    }

    pub fn report(&self, message: &str) {
        let message = c_string(format_args!("hexbridge: {message}"));
        // SAFETY: the format takes one C string.
        unsafe { (self.context().report_error)(self.0, c"%s".as_ptr(), message.as_ptr()) };
    }

    fn tensor_pointer(&self, index: c_int) -> *mut litert::Tensor {
        let Context { tensors, tensor_count, .. } = *self.context();
        assert!((index as usize) < tensor_count, "LiteRT names tensor {index} of {tensor_count}");
        tensors.wrapping_add(index as usize)
    }

    pub fn raw_tensor(&self, index: c_int) -> &litert::Tensor {
        // SAFETY: it lies within the context's tensors.
        unsafe { &*self.tensor_pointer(index) }
    }

    pub fn shape(&self, index: c_int) -> &[c_int] {
        // SAFETY: the array is LiteRT's, and only `resize`, which borrows mutably, replaces it.
        unsafe { Array::read(self.raw_tensor(index).dims) }
    }

    /// The axes whose size the file leaves open.
    pub fn open_axes(&self, index: c_int) -> Vec<usize> {
        // SAFETY: the array is LiteRT's, which never changes it.
        let signature = unsafe { Array::read(self.raw_tensor(index).dims_signature) };
        (0..self.shape(index).len()).filter(|&axis| signature.get(axis) == Some(&-1)).collect()
    }

    /// The only axis of a list, such as a waveform, is no batch.
    pub fn is_batch(&self, index: c_int, axis: usize) -> bool {
        axis == 0 && self.shape(index).len() > 1
    }

    /// Whether an open axis other than the batch still has a placeholder for its size.
    pub fn awaits_size(&self, index: c_int) -> bool {
        let is_placeholder = |axis| !self.is_batch(index, axis) && self.shape(index)[axis] <= 1;
        self.open_axes(index).into_iter().any(is_placeholder)
    }

    /// What is known of an input of the node that is being prepared.
    pub fn known(&self, index: c_int) -> DelegateResult<Known> {
        let raw = self.raw_tensor(index);
        // SAFETY: the node that writes a precomputed tensor has filled it when it was prepared.
        let copy = || AlignedBytes::copy_of(unsafe { bytes(raw.data, raw.bytes) });
        let data = (raw.allocation_type == litert::PRECOMPUTED).then(copy).transpose()?;
        Ok(Known { shape: self.shape(index).to_vec(), data: data.map(Bytes::from_owner) })
    }

    /// Tells LiteRT what is known of an output of the node that is being prepared. With its data it
    /// becomes precomputed, as the result of LiteRT's own SHAPE is, so that later nodes can take
    /// sizes from it when they are prepared. Returns whether it did.
    pub fn announce(&mut self, index: c_int, output: &Known) -> DelegateResult<bool> {
        // SAFETY: it lies within the context's tensors, and no other reference to it is alive.
        let tensor = unsafe { &mut *self.tensor_pointer(index) };
        let in_arena = litert::IN_ARENA.contains(&tensor.allocation_type);
        let owns_data = [litert::DYNAMIC, litert::PRECOMPUTED].contains(&tensor.allocation_type);
        let data = output.data.as_ref().filter(|_| in_arena || owns_data);
        if data.is_some() {
            tensor.allocation_type = litert::PRECOMPUTED;
            if in_arena {
                tensor.data = null_mut();
            }
        }
        self.resize(index, &output.shape)?;
        let Some(data) = data else { return Ok(false) };
        let litert::Tensor { data: start, bytes: len, .. } = *self.raw_tensor(index);
        // SAFETY: resizing a precomputed tensor gives it memory of its own.
        let room = unsafe { bytes_mut(start, len) };
        if room.len() != data.len() {
            return Err("LiteRT failed to allocate an output".into());
        }
        room.copy_from_slice(data);
        Ok(true)
    }

    /// Whether [`Self::announce`] gave it data, before LiteRT undid the delegate to apply it again.
    /// LiteRT still takes it for precomputed, which its own kernel may not live up to.
    pub fn was_precomputed_by_delegate(&self, index: c_int) -> bool {
        let raw = self.raw_tensor(index);
        raw.allocation_type == litert::PRECOMPUTED && !raw.delegate.is_null()
    }

    fn resize(&mut self, index: c_int, shape: &[c_int]) -> DelegateResult {
        let array = litert::int_array(shape.iter().copied());
        // SAFETY: the copy fills its allocation, which LiteRT takes over and releases with `free`.
        let status = unsafe {
            let copy = libc::malloc(size_of_val(&array[..])).cast::<c_int>();
            if copy.is_null() {
                return Err("out of memory".into());
            }
            copy.copy_from(array.as_ptr(), array.len());
            (self.context().resize_tensor)(self.0, self.tensor_pointer(index), copy)
        };
        check(status, "resize an output")
    }

    /// The nodes, in the order in which they run. Only while a delegate is being applied.
    pub fn nodes(&self) -> DelegateResult<Vec<c_int>> {
        let mut plan = null();
        // SAFETY: LiteRT gives an array that lasts until the next call, or null.
        unsafe {
            check((self.context().get_execution_plan)(self.0, &mut plan), "list its nodes")?;
            Ok(Array::read(plan).to_vec())
        }
    }

    /// Only while a delegate is being applied.
    pub fn operators(&self, nodes: &[c_int]) -> DelegateResult<Vec<Operator>> {
        nodes.iter().map(|&node| self.operator(node)).collect()
    }

    fn operator(&self, index: c_int) -> DelegateResult<Operator> {
        let (mut node, mut registration) = (null(), null());
        // SAFETY: on success both point to LiteRT's structs, whose arrays, name and data are null
        // or valid, and whose builtin data is the struct of the registration's code.
        unsafe {
            let status = (self.context().get_node)(self.0, index, &mut node, &mut registration);
            check(status, "give a node")?;
            let Registration { builtin_code, custom_name, version, .. } = *registration;
            let node = &*node;
            let mut options = NodeOptions { builtin: node.builtin_data, version, custom: &[] };
            let code = if builtin_code == litert::CUSTOM_OPERATOR && !custom_name.is_null() {
                let size = node.custom_data_size.try_into().unwrap_or(0);
                options.custom = bytes(node.custom_data, size);
                Code::Custom(CStr::from_ptr(custom_name).to_string_lossy().into())
            } else {
                Code::Builtin(builtin_code)
            };
            let tensors =
                [node.inputs, node.outputs, node.intermediates].map(|a| Array::read(a).to_vec());
            Ok(Operator::from_node(code, options, tensors))
        }
    }

    pub fn replace(
        &mut self,
        nodes: &[c_int],
        registration: Registration,
        delegate: *const litert::Delegate,
    ) -> DelegateResult {
        let nodes = litert::int_array(nodes.iter().copied());
        // SAFETY: the array lasts for the call, and the delegate is the one being applied.
        let status = unsafe {
            (self.context().replace_nodes)(self.0, registration, nodes.as_ptr(), delegate)
        };
        check(status, "hand over the nodes")
    }

    pub fn tensor(&self, index: c_int) -> Tensor {
        let raw = self.raw_tensor(index);
        let (data_type, shape) = (data_type(raw), self.shape(index).to_vec());
        let mut tensor =
            Tensor { data_type, shape, is_variable: raw.is_variable, ..Tensor::default() };
        tensor.packing = packing(raw);
        // SAFETY: each pointer is null or LiteRT's. A constant lies in the model, which outlasts
        // the interpreter and never changes.
        unsafe {
            if !raw.name.is_null() {
                tensor.name = CStr::from_ptr(raw.name).to_string_lossy().into();
            }
            if raw.allocation_type == litert::MAPPED {
                tensor.data = Some(Bytes::from_static(bytes(raw.data, raw.bytes)));
            }
            tensor.sparsity = raw.sparsity.as_ref().map(|raw| sparsity(raw));
            if raw.quantization.kind == litert::AFFINE
                && let Some(affine) = raw.quantization.parameters.as_ref()
            {
                tensor.scales = Array::read(affine.scales).to_vec();
                tensor.zero_points =
                    Array::read(affine.zero_points).iter().map(|&z| z.into()).collect();
                tensor.quantized_axis = affine.axis;
            }
        }
        tensor
    }
}

/// The inputs that are not omitted.
pub fn present_inputs(operator: &Operator) -> impl Iterator<Item = c_int> {
    operator.inputs.iter().copied().filter(|&index| index != OMITTED)
}

/// # Safety
/// `start` must be null, which is empty, or point to `len` bytes that do not change during `'a`.
pub unsafe fn bytes<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

/// # Safety
/// `start` must be null, which is empty, or point to `len` bytes that nothing else uses during `'a`.
pub unsafe fn bytes_mut<'a>(start: *mut u8, len: usize) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    if start.is_null() { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(start, len) } }
}

fn packing(tensor: &litert::Tensor) -> Option<Packing> {
    match tensor.data_type {
        18 => Some(Packing::Int4),
        20 => Some(Packing::Int2),
        21 => Some(Packing::Uint4),
        _ => None,
    }
}

/// # Safety
/// `raw` must be LiteRT's: it has `level_count` levels, and each array is null or valid.
unsafe fn sparsity(raw: &litert::Sparsity) -> Sparsity {
    // SAFETY: the caller's promise.
    let list = |array| unsafe { Array::read(array) }.to_vec();
    let level = |place| {
        // SAFETY: the caller's promise.
        let level = unsafe { &*raw.levels.add(place as usize) };
        match level.format {
            litert::DENSE_LEVEL => Level::Dense(level.dense_size),
            _ => Level::Compressed { segments: list(level.segments), indices: list(level.indices) },
        }
    };
    Sparsity {
        traversal_order: list(raw.traversal_order),
        block_map: list(raw.block_map),
        levels: (0..raw.level_count).map(level).collect(),
    }
}

/// The `TfLiteType`, or what the tensor needs that the delegate lacks.
fn data_type(tensor: &litert::Tensor) -> Result<DataType, String> {
    match tensor.data_type {
        _ if tensor.quantization.kind > litert::AFFINE => Err("quantization by blocks".to_owned()),
        _ if packing(tensor).is_some() => Ok(DataType::I8),
        1 => Ok(DataType::F32),
        2 => Ok(DataType::I32),
        3 => Ok(DataType::U8),
        4 => Ok(DataType::I64),
        6 => Ok(DataType::Bool),
        7 => Ok(DataType::I16),
        8 => Ok(DataType::Complex64),
        9 => Ok(DataType::I8),
        10 => Ok(DataType::F16),
        17 => Ok(DataType::U16),
        other => Err(format!("tensors of LiteRT's type {other}")),
    }
}
