//! The calls of the C interface as one table, and the layouts that they rely on.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;

use crate::sys::{hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef};

/// What a call can return. All but the first three come from FastRPC, the transport to the DSP.
pub mod status {
    /// Success.
    pub const OK: i32 = 0;
    /// The runtime refused; its log says why.
    pub const REFUSED: i32 = -1;
    /// From an execution: an output buffer is too small.
    pub const BUFFER_TOO_SMALL: i32 = 2;
    /// The DSP process died (`AEE_ENOSUCH`).
    pub const PROCESS_DIED: i32 = 39;
    /// A wait was interrupted (`AEE_EINTERRUPTED`).
    pub const INTERRUPTED: i32 = 46;
    /// The DSP restarted (`AEE_ECONNRESET`).
    pub const RESTARTED: i32 = 104;
    /// The DSP is out of memory (`AEE_ENOMEMORY`).
    pub const OUT_OF_MEMORY: i32 = 0x8000_0402_u32.cast_signed();
    /// The DSP-side library is missing or was refused (`AEE_EUNABLETOLOAD`).
    pub const UNABLE_TO_LOAD: i32 = 0x8000_0406_u32.cast_signed();
    /// The DSP process is going down (`AEE_EBADSTATE`).
    pub const GOING_DOWN: i32 = 0x8000_040D_u32.cast_signed();
}

/// The functions of `hexagon_nn.h`, each with a leading handle that names the runtime instance.
///
/// The entries that are not optional are those that every known library exports.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::type_complexity)]
#[doc(hidden)]
pub struct FunctionTable {
    /// `(handle, version)`
    pub version: unsafe extern "C" fn(u64, *mut c_int) -> c_int,
    /// `(handle)`
    pub config: unsafe extern "C" fn(u64) -> c_int,
    /// `(handle, level)`
    pub set_powersave_level: unsafe extern "C" fn(u64, u32) -> c_int,
    /// `(handle, name, op)`
    pub op_name_to_id: Option<unsafe extern "C" fn(u64, *const c_char, *mut u32) -> c_int>,
    /// `(handle, op, name, name_len)`
    pub op_id_to_name: unsafe extern "C" fn(u64, u32, *mut c_char, c_int) -> c_int,
    /// `(handle, graph)`
    pub init: unsafe extern "C" fn(u64, *mut c_int) -> c_int,
    /// `(handle, graph, level)`
    pub set_debug_level: unsafe extern "C" fn(u64, c_int, c_int) -> c_int,
    /// `(handle, graph, name, value)`
    pub set_graph_option: Option<unsafe extern "C" fn(u64, c_int, *const c_char, c_int) -> c_int>,
    /// `(handle, graph, node_id, batches, height, width, depth, data, data_len)`
    pub append_const_node:
        unsafe extern "C" fn(u64, c_int, u32, u32, u32, u32, u32, *const u8, c_int) -> c_int,
    /// `(handle, graph, node_id, batches, height, width, depth, size)`
    pub append_empty_const_node:
        Option<unsafe extern "C" fn(u64, c_int, u32, u32, u32, u32, u32, u32) -> c_int>,
    /// `(handle, graph, node_id, data, data_len, offset)`
    pub populate_const_node:
        Option<unsafe extern "C" fn(u64, c_int, u32, *const u8, c_int, u32) -> c_int>,
    /// `(handle, graph, node_id, op, padding, inputs, n_inputs, outputs, n_outputs)`
    pub append_node: unsafe extern "C" fn(
        u64,
        c_int,
        u32,
        u32,
        u32,
        *const hexagon_nn_input,
        c_int,
        *const hexagon_nn_output,
        c_int,
    ) -> c_int,
    /// `(handle, graph)`
    pub prepare: unsafe extern "C" fn(u64, c_int) -> c_int,
    /// `(handle, graph, inputs, n_inputs, outputs, n_outputs)`
    pub execute_new: unsafe extern "C" fn(
        u64,
        c_int,
        *const hexagon_nn_tensordef,
        c_int,
        *mut hexagon_nn_tensordef,
        c_int,
    ) -> c_int,
    /// `(handle, graph)`
    pub teardown: unsafe extern "C" fn(u64, c_int) -> c_int,
    /// `(handle, graph, buffer, buffer_len)`
    pub getlog: unsafe extern "C" fn(u64, c_int, *mut u8, c_int) -> c_int,
    /// `(handle, graph, buffer, buffer_len)`
    pub snpprint: unsafe extern "C" fn(u64, c_int, *mut u8, c_int) -> c_int,
    /// `(handle, graph, entries, capacity, count)`
    pub get_perfinfo:
        unsafe extern "C" fn(u64, c_int, *mut hexagon_nn_perfinfo, c_int, *mut u32) -> c_int,
    /// `(handle, graph, event)`
    pub reset_perfinfo: unsafe extern "C" fn(u64, c_int, u32) -> c_int,
    /// `(handle, graph, node_id, op)`
    pub get_nodetype: Option<unsafe extern "C" fn(u64, c_int, u32, *mut u32) -> c_int>,
    /// `(handle, graph, low, high)`
    pub last_execution_cycles:
        Option<unsafe extern "C" fn(u64, c_int, *mut u32, *mut u32) -> c_int>,
}

const _: () = {
    let pointer = size_of::<*mut u8>();
    assert!(size_of::<hexagon_nn_input>() == 8);
    assert!(size_of::<hexagon_nn_output>() == 48);
    assert!(offset_of!(hexagon_nn_output, elementsize) == 36);
    assert!(size_of::<hexagon_nn_perfinfo>() == 16);
    assert!(size_of::<hexagon_nn_tensordef>() == if pointer == 8 { 40 } else { 32 });
    assert!(offset_of!(hexagon_nn_tensordef, data) == 16);
    assert!(offset_of!(hexagon_nn_tensordef, dataLen) == 16 + pointer);
    assert!(offset_of!(hexagon_nn_tensordef, data_valid_len) == 20 + pointer);
};
