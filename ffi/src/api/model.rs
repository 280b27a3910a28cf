//! Models, and their inputs and outputs.

use std::ffi::{CString, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::null;

use hexbridge::front::AlignedBytes;
use hexbridge::{DataType, Error, Model, Port};

use self::hexbridge_data_type::*;
use super::arguments::{array, create, free, given, text};
use super::growable::{self, Growable};
use super::status::{ApiResult, bad_argument, call, hexbridge_status};
use crate::text::c_string;

/// A neural network. It never changes, so any number of threads may use it at once.
pub struct hexbridge_model {
    pub(super) model: Model,
    input_names: Vec<PortNames>,
    output_names: Vec<PortNames>,
    signatures: Vec<CString>,
}

struct PortNames {
    tensor: CString,
    signature: CString,
}

impl From<Model> for hexbridge_model {
    fn from(model: Model) -> Self {
        let port_names = |port: &Port| PortNames {
            tensor: c_string(port.name()),
            signature: c_string(port.signature_name().unwrap_or_default()),
        };
        Self {
            input_names: model.inputs().iter().map(port_names).collect(),
            output_names: model.outputs().iter().map(port_names).collect(),
            signatures: model.signatures().iter().map(c_string).collect(),
            model,
        }
    }
}

/// How one element of a tensor is stored. Later versions may add values.
#[repr(u32)]
pub enum hexbridge_data_type {
    HEXBRIDGE_TYPE_UNKNOWN = 0,
    HEXBRIDGE_TYPE_FLOAT32 = 1,
    HEXBRIDGE_TYPE_FLOAT16 = 2,
    HEXBRIDGE_TYPE_INT64 = 3,
    HEXBRIDGE_TYPE_INT32 = 4,
    HEXBRIDGE_TYPE_INT16 = 5,
    HEXBRIDGE_TYPE_UINT16 = 6,
    HEXBRIDGE_TYPE_INT8 = 7,
    HEXBRIDGE_TYPE_UINT8 = 8,
    HEXBRIDGE_TYPE_BOOL = 9,
    HEXBRIDGE_TYPE_COMPLEX64 = 10,
}

/// An input or output. Its pointers are the model's, and last as long as it does.
#[repr(C)]
pub struct hexbridge_tensor_info {
    /// Set by the caller to sizeof(hexbridge_tensor_info). Later versions may add fields.
    pub size: usize,
    /// The name of its tensor. May be empty.
    pub name: *const c_char,
    /// The size of each axis, outermost first. Elements are dense and in row-major order.
    pub shape: *const usize,
    pub rank: usize,
    /// The size of the buffer that a run takes.
    pub bytes: usize,
    /// A hexbridge_data_type.
    pub data_type: u32,
    /// value = scale * (code - zero_point). The scale is 0 if the tensor is not quantized.
    pub scale: f32,
    pub zero_point: i32,
    /// Bit i is set if hexbridge_model_with_input_shapes can change axis i.
    pub open_axes: u32,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and raw pointers.
unsafe impl Growable for hexbridge_tensor_info {
    const SIZES: &[usize] = &[size_of::<Self>()];
}

/// The sizes of one input's axes, outermost first.
#[repr(C)]
pub struct hexbridge_shape {
    pub sizes: *const usize,
    pub rank: usize,
}

/// Reads a .tflite file into a new model, which then no longer needs the file. Any thread may call
/// this.
///
/// # Safety
/// `path` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_open(
    path: *const c_char,
    model: Option<&mut MaybeUninit<Option<Box<hexbridge_model>>>>,
) -> hexbridge_status {
    create(model, || {
        // SAFETY: the caller's promise.
        Ok(Model::open(given(unsafe { text(path) }, "path")?)?.into())
    })
}

/// As hexbridge_model_open, but maps the file, so that the system can drop and share its pages.
///
/// # Safety
/// `path` is a C string. Nothing may write to the file or shorten it while the model, or anything
/// made from it, lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_map(
    path: *const c_char,
    model: Option<&mut MaybeUninit<Option<Box<hexbridge_model>>>>,
) -> hexbridge_status {
    // SAFETY: the caller's promises.
    create(model, || Ok(unsafe { Model::map(given(text(path), "path")?) }?.into()))
}

/// Copies the contents of a .tflite file into a new model. Any thread may call this.
///
/// # Safety
/// `data` points to `size` bytes, which stay the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_from_bytes(
    data: *const c_void,
    size: usize,
    model: Option<&mut MaybeUninit<Option<Box<hexbridge_model>>>>,
) -> hexbridge_status {
    create(model, || {
        // SAFETY: the caller's promise.
        let bytes = unsafe { array(data.cast::<u8>(), size, "data") }?;
        Ok(Model::from_bytes(AlignedBytes::copy_of(bytes).map_err(Error::from)?)?.into())
    })
}

/// Makes a new model that is `model` with one shape for each input. The shapes may differ from the
/// old ones on open axes only. A model that does not fit the placeholders that its file stores for
/// those axes cannot be planned before this. Any thread may call this.
///
/// # Safety
/// `shapes` points to `count` shapes and each to its sizes, all of which stay the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_with_input_shapes(
    model: Option<&hexbridge_model>,
    shapes: *const hexbridge_shape,
    count: usize,
    resized: Option<&mut MaybeUninit<Option<Box<hexbridge_model>>>>,
) -> hexbridge_status {
    create(resized, || {
        // SAFETY: the caller's promise.
        let read = |shape: &hexbridge_shape| unsafe { array(shape.sizes, shape.rank, "sizes") };
        // SAFETY: the caller's promise.
        let shapes = unsafe { array(shapes, count, "shapes") }?.iter().map(read);
        let shapes = shapes.collect::<ApiResult<Vec<_>>>()?;
        Ok(given(model, "model")?.model.with_input_shapes(&shapes)?.into())
    })
}

/// The number of the file's signatures, which are its entry points; 0 for NULL. Any thread may call
/// this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_model_signature_count(model: Option<&hexbridge_model>) -> usize {
    model.map_or(0, |model| model.signatures.len())
}

/// The name of a signature, or NULL if there is none at `index`. The text is the model's, and lasts
/// as long as it does. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_model_signature_name(
    model: Option<&hexbridge_model>,
    index: usize,
) -> *const c_char {
    model.and_then(|model| model.signatures.get(index)).map_or(null(), |name| name.as_ptr())
}

/// What the model's signature calls an input, which is the name that its author chose. It may be
/// empty, and is NULL if there is no input at `index`. The text is the model's. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_model_input_signature_name(
    model: Option<&hexbridge_model>,
    index: usize,
) -> *const c_char {
    let names = model.and_then(|model| model.input_names.get(index));
    names.map_or(null(), |names| names.signature.as_ptr())
}

/// As hexbridge_model_input_signature_name, for an output.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_model_output_signature_name(
    model: Option<&hexbridge_model>,
    index: usize,
) -> *const c_char {
    let names = model.and_then(|model| model.output_names.get(index));
    names.map_or(null(), |names| names.signature.as_ptr())
}

/// Makes a new model for the signature of `model`'s file that has this name. Any thread may call
/// this.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_with_signature(
    model: Option<&hexbridge_model>,
    name: *const c_char,
    chosen: Option<&mut MaybeUninit<Option<Box<hexbridge_model>>>>,
) -> hexbridge_status {
    create(chosen, || {
        // SAFETY: the caller's promise.
        let name = given(unsafe { text(name) }, "name")?.to_string_lossy();
        Ok(given(model, "model")?.model.with_signature(&name)?.into())
    })
}

/// Finds the input that has this name in the model's signature, or else as a tensor. Any thread may
/// call this.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_input_index(
    model: Option<&hexbridge_model>,
    name: *const c_char,
    index: Option<&mut MaybeUninit<usize>>,
) -> hexbridge_status {
    // SAFETY: the caller's promise.
    call(|| find_port(model, Model::input_index, unsafe { text(name) }, index))
}

/// As hexbridge_model_input_index, for an output.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_output_index(
    model: Option<&hexbridge_model>,
    name: *const c_char,
    index: Option<&mut MaybeUninit<usize>>,
) -> hexbridge_status {
    // SAFETY: the caller's promise.
    call(|| find_port(model, Model::output_index, unsafe { text(name) }, index))
}

fn find_port(
    model: Option<&hexbridge_model>,
    find: fn(&Model, &str) -> Result<usize, Error>,
    name: Option<&OsStr>,
    index: Option<&mut MaybeUninit<usize>>,
) -> ApiResult {
    let found = find(&given(model, "model")?.model, &given(name, "name")?.to_string_lossy())?;
    given(index, "index")?.write(found);
    Ok(())
}

/// Frees a model, or does nothing for NULL. Plans made from it stay usable.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_model_free(model: Option<Box<hexbridge_model>>) {
    free(model);
}

/// The number of inputs; 0 for NULL. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_model_input_count(model: Option<&hexbridge_model>) -> usize {
    model.map_or(0, |model| model.input_names.len())
}

/// The number of outputs; 0 for NULL. Any thread may call this.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_model_output_count(model: Option<&hexbridge_model>) -> usize {
    model.map_or(0, |model| model.output_names.len())
}

/// Describes an input. Any thread may call this.
///
/// # Safety
/// `info` is the caller's, with its size set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_input(
    model: Option<&hexbridge_model>,
    index: usize,
    info: *mut hexbridge_tensor_info,
) -> hexbridge_status {
    call(|| {
        let hexbridge_model { model, input_names, .. } = given(model, "model")?;
        // SAFETY: the caller's promise.
        unsafe { describe(model.inputs(), input_names, index, info) }
    })
}

/// Describes an output. Any thread may call this.
///
/// # Safety
/// `info` is the caller's, with its size set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hexbridge_model_output(
    model: Option<&hexbridge_model>,
    index: usize,
    info: *mut hexbridge_tensor_info,
) -> hexbridge_status {
    call(|| {
        let hexbridge_model { model, output_names, .. } = given(model, "model")?;
        // SAFETY: the caller's promise.
        unsafe { describe(model.outputs(), output_names, index, info) }
    })
}

/// # Safety
/// `info` must be null or point to as many writable bytes as its first field says.
unsafe fn describe(
    ports: &[Port],
    names: &[PortNames],
    index: usize,
    info: *mut hexbridge_tensor_info,
) -> ApiResult {
    let wrong = || bad_argument(format!("index {index} is not below the count, {}", ports.len()));
    let port = ports.get(index).ok_or_else(wrong)?;
    let (ty, quantization) = (port.ty(), port.ty().quantization());
    let described = hexbridge_tensor_info {
        size: size_of::<hexbridge_tensor_info>(),
        name: names[index].tensor.as_ptr(),
        shape: ty.shape().as_ptr(),
        rank: ty.shape().len(),
        bytes: ty.byte_len(),
        data_type: data_type(ty.data_type()) as u32,
        scale: quantization.map_or(0.0, |quantization| quantization.scale),
        zero_point: quantization.map_or(0, |quantization| quantization.zero_point),
        open_axes: port.open_axes().iter().map(|axis| 1 << axis).sum(),
    };
    // SAFETY: the caller's promise.
    unsafe { growable::write(info, &described, "info") }
}

fn data_type(data_type: DataType) -> hexbridge_data_type {
    match data_type {
        DataType::F32 => HEXBRIDGE_TYPE_FLOAT32,
        DataType::F16 => HEXBRIDGE_TYPE_FLOAT16,
        DataType::I64 => HEXBRIDGE_TYPE_INT64,
        DataType::I32 => HEXBRIDGE_TYPE_INT32,
        DataType::I16 => HEXBRIDGE_TYPE_INT16,
        DataType::U16 => HEXBRIDGE_TYPE_UINT16,
        DataType::I8 => HEXBRIDGE_TYPE_INT8,
        DataType::U8 => HEXBRIDGE_TYPE_UINT8,
        DataType::Bool => HEXBRIDGE_TYPE_BOOL,
        DataType::Complex64 => HEXBRIDGE_TYPE_COMPLEX64,
        _ => HEXBRIDGE_TYPE_UNKNOWN,
    }
}
