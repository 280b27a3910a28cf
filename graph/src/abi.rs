//! The calls of the C interface as one table, and the layouts that they rely on.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;

use crate::header;
use crate::sys::{hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef};

impl hexagon_nn_tensordef {
    /// A tensor that fills the `len` bytes at `data`.
    #[doc(hidden)]
    pub fn new([batches, height, width, depth]: [u32; 4], data: *mut u8, len: usize) -> Self {
        let (data_valid_len, unused) = (len as u32, 0);
        Self { batches, height, width, depth, data, dataLen: len as _, data_valid_len, unused }
    }
}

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

macro_rules! function_table {
    ($(
        $field:ident: $presence:ident $function:ident($($argument:ident: $type:ty),*);
    )*) => {
        /// The functions of `hexagon_nn.h`, each with a leading handle that names the runtime
        /// instance. The entries that are not optional are those that every known library exports.
        #[derive(Clone, Copy, Debug)]
        #[doc(hidden)]
        pub struct FunctionTable {
            $(pub $field:
                $presence<unsafe extern "C" fn(handle: u64, $($argument: $type),*) -> c_int>,)*
        }

        // Fails to compile if an entry differs from the header.
        $(const _: unsafe extern "C" fn($($type),*) -> c_int = header::$function;)*
    };
}

type Required<F> = F;
type Optional<F> = Option<F>;

function_table! {
    version: Required hexagon_nn_version(version: *mut c_int);
    config: Required hexagon_nn_config();
    set_powersave_level: Required hexagon_nn_set_powersave_level(level: u32);
    op_name_to_id: Optional hexagon_nn_op_name_to_id(name: *const c_char, op: *mut u32);
    op_id_to_name: Required hexagon_nn_op_id_to_name(op: u32, name: *mut c_char, name_len: c_int);
    init: Required hexagon_nn_init(graph: *mut c_int);
    set_debug_level: Required hexagon_nn_set_debug_level(graph: c_int, level: c_int);
    set_graph_option: Optional hexagon_nn_set_graph_option(
        graph: c_int, name: *const c_char, value: c_int
    );
    append_const_node: Required hexagon_nn_append_const_node(
        graph: c_int, node_id: u32, batches: u32, height: u32, width: u32, depth: u32,
        data: *const u8, data_len: c_int
    );
    append_empty_const_node: Optional hexagon_nn_append_empty_const_node(
        graph: c_int, node_id: u32, batches: u32, height: u32, width: u32, depth: u32, size: u32
    );
    populate_const_node: Optional hexagon_nn_populate_const_node(
        graph: c_int, node_id: u32, data: *const u8, data_len: c_int, offset: u32
    );
    append_node: Required hexagon_nn_append_node(
        graph: c_int, node_id: u32, op: u32, padding: u32,
        inputs: *const hexagon_nn_input, n_inputs: c_int,
        outputs: *const hexagon_nn_output, n_outputs: c_int
    );
    prepare: Required hexagon_nn_prepare(graph: c_int);
    execute_new: Required hexagon_nn_execute_new(
        graph: c_int,
        inputs: *const hexagon_nn_tensordef, n_inputs: c_int,
        outputs: *mut hexagon_nn_tensordef, n_outputs: c_int
    );
    teardown: Required hexagon_nn_teardown(graph: c_int);
    getlog: Required hexagon_nn_getlog(graph: c_int, buffer: *mut u8, buffer_len: c_int);
    snpprint: Required hexagon_nn_snpprint(graph: c_int, buffer: *mut u8, buffer_len: c_int);
    get_perfinfo: Required hexagon_nn_get_perfinfo(
        graph: c_int, entries: *mut hexagon_nn_perfinfo, capacity: c_int, count: *mut u32
    );
    reset_perfinfo: Required hexagon_nn_reset_perfinfo(graph: c_int, event: u32);
    get_nodetype: Optional hexagon_nn_get_nodetype(graph: c_int, node_id: u32, op: *mut u32);
    last_execution_cycles: Optional hexagon_nn_last_execution_cycles(
        graph: c_int, low: *mut u32, high: *mut u32
    );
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
