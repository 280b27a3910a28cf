//! LiteRT's C structs, from the layouts of its `common.h`. Those that only LiteRT makes end after
//! the last field that the delegate reads.

use std::ffi::{c_char, c_int, c_void};

/// `TfLiteStatus`.
pub type Status = c_int;
pub const OK: Status = 0;
pub const ERROR: Status = 1;

/// `kTfLiteBuiltinCustom`.
pub const CUSTOM_OPERATOR: i32 = 32;
/// `kTfLiteMmapRo`: a constant of the model.
pub const MAPPED: c_int = 1;
/// `kTfLiteArenaRw` and `kTfLiteArenaRwPersistent`: the data is the interpreter's.
pub const IN_ARENA: [c_int; 2] = [2, 3];
/// `kTfLiteDynamic`: the data is the tensor's own, as a precomputed one's is.
pub const DYNAMIC: c_int = 4;
/// `kTfLitePersistentRo`: computed while the graph is prepared.
pub const PRECOMPUTED: c_int = 5;
/// `kTfLiteAffineQuantization`.
pub const AFFINE: c_int = 1;
/// `kTfLiteDimDense`.
pub const DENSE_LEVEL: c_int = 0;
/// `kTfLiteDelegateFlagsAllowDynamicTensors`.
pub const ALLOW_DYNAMIC_TENSORS: i64 = 1;

type Unused = *const c_void;

/// `TfLiteIntArray` or `TfLiteFloatArray`: a count, with the elements after it.
#[repr(C)]
pub struct Array<T> {
    size: c_int,
    data: [T; 0],
}

impl<T> Array<T> {
    /// # Safety
    /// `array` must be null, which is empty, or an array that does not change during `'a`.
    pub unsafe fn read<'a>(array: *const Self) -> &'a [T] {
        if array.is_null() {
            return &[];
        }
        // SAFETY: the caller's promise; the elements lie in the same allocation.
        unsafe {
            let len = (*array).size.try_into().unwrap_or(0);
            std::slice::from_raw_parts((&raw const (*array).data).cast(), len)
        }
    }
}

/// The layout of a `TfLiteIntArray` with these elements.
pub fn int_array(elements: impl ExactSizeIterator<Item = c_int>) -> Vec<c_int> {
    [elements.len() as c_int].into_iter().chain(elements).collect()
}

/// `TfLiteAffineQuantization`.
#[repr(C)]
pub struct AffineQuantization {
    pub scales: *const Array<f32>,
    pub zero_points: *const Array<c_int>,
    pub axis: i32,
}

/// `TfLiteQuantization`.
#[repr(C)]
pub struct Quantization {
    pub kind: c_int,
    pub parameters: *const AffineQuantization,
}

/// `TfLiteDimensionMetadata`.
#[repr(C)]
pub struct SparseLevel {
    pub format: c_int,
    pub dense_size: c_int,
    pub segments: *const Array<c_int>,
    pub indices: *const Array<c_int>,
}

/// `TfLiteSparsity`.
#[repr(C)]
pub struct Sparsity {
    pub traversal_order: *const Array<c_int>,
    pub block_map: *const Array<c_int>,
    pub levels: *const SparseLevel,
    pub level_count: c_int,
}

/// `TfLiteTensor`.
#[repr(C)]
pub struct Tensor {
    pub data_type: c_int,
    pub data: *mut u8,
    pub dims: *const Array<c_int>,
    scale: f32,
    zero_point: i32,
    pub allocation_type: c_int,
    pub bytes: usize,
    allocation: Unused,
    pub name: *const c_char,
    /// The delegate that writes it, or did before LiteRT undid it.
    pub delegate: Unused,
    buffer_handle: c_int,
    data_is_stale: bool,
    pub is_variable: bool,
    pub quantization: Quantization,
    pub sparsity: *const Sparsity,
    /// Empty, or `dims` with -1 on each open axis.
    pub dims_signature: *const Array<c_int>,
}

/// `TfLiteNode`.
#[repr(C)]
pub struct Node {
    pub inputs: *const Array<c_int>,
    pub outputs: *const Array<c_int>,
    pub intermediates: *const Array<c_int>,
    temporaries: Unused,
    pub user_data: *mut c_void,
    pub builtin_data: *const c_void,
    pub custom_data: *const u8,
    pub custom_data_size: c_int,
}

/// `TfLiteRegistration`, as it is from TFLite 2.14 on. Before that it had fewer of the last three
/// fields, so those of LiteRT's own must not be read. We pass ours by value, which an older TFLite
/// takes as its own only where that moves no later argument: on x86-64 and AArch64.
#[repr(C)]
pub struct Registration {
    pub init: Option<unsafe extern "C" fn(*mut Context, *const c_char, usize) -> *mut c_void>,
    pub free: Option<unsafe extern "C" fn(*mut Context, *mut c_void)>,
    pub prepare: Option<unsafe extern "C" fn(*mut Context, *mut Node) -> Status>,
    pub invoke: Option<unsafe extern "C" fn(*mut Context, *mut Node) -> Status>,
    pub profiling_string: Unused,
    pub builtin_code: i32,
    pub custom_name: *const c_char,
    pub version: c_int,
    pub registration_external: Unused,
    pub async_kernel: Unused,
    pub inplace_operator: u64,
}

/// `TfLiteContext`.
#[repr(C)]
pub struct Context {
    pub tensor_count: usize,
    pub get_execution_plan: unsafe extern "C" fn(*mut Self, *mut *const Array<c_int>) -> Status,
    pub tensors: *mut Tensor,
    implementation: Unused,
    /// Takes over the array, and releases it with `free`.
    pub resize_tensor: unsafe extern "C" fn(*mut Self, *mut Tensor, *mut c_int) -> Status,
    pub report_error: unsafe extern "C" fn(*mut Self, *const c_char, ...),
    add_tensors: Unused,
    pub get_node: unsafe extern "C" fn(
        *mut Self,
        c_int,
        *mut *const Node,
        *mut *const Registration,
    ) -> Status,
    pub replace_nodes:
        unsafe extern "C" fn(*mut Self, Registration, *const c_int, *const Delegate) -> Status,
    pub recommended_threads: c_int,
}

/// `TfLiteDelegate`.
#[repr(C)]
pub struct Delegate {
    pub data: Unused,
    pub prepare: unsafe extern "C" fn(*mut Context, *const Delegate) -> Status,
    pub buffer_handle_functions: [Unused; 3],
    pub flags: i64,
    pub opaque_delegate_builder: Unused,
}

/// `TfLiteDelegateParams`: what the `init` of a delegate's node gets as its buffer.
#[repr(C)]
pub struct DelegateParams {
    pub delegate: *const Delegate,
    pub nodes: *const Array<c_int>,
    inputs: Unused,
    pub outputs: *const Array<c_int>,
}
