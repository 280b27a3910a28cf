//! The hexagon_nn simulator as a shared library: `hexagon_nn.h`, on one simulated DSP process.

use std::ffi::{c_char, c_int};
use std::sync::LazyLock;

use hexbridge_graph::status;
use hexbridge_graph::sys::{
    hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef,
};
use hexbridge_stub::{FUNCTIONS, Simulator};

static SIMULATOR: LazyLock<Simulator> = LazyLock::new(Simulator::from_env);

/// Tells this library from a vendor's.
#[unsafe(export_name = "hexagon_stub_marker")]
pub static MARKER: c_int = 1;

// The types must be those of the table, which are checked against the header.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        /// # Safety
        /// As `hexagon_nn.h` says.
        #[unsafe(export_name = concat!("hexagon_nn_", stringify!($name)))]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            let entry: Option<unsafe extern "C" fn(u64, $($type),*) -> c_int> = FUNCTIONS.$name.into();
            // SAFETY: the entry has the contract of this function.
            entry.map_or(status::REFUSED, |entry| unsafe { entry(SIMULATOR.handle(), $($argument),*) })
        }
    )*};
}

forward! {
    version(version: *mut c_int);
    config();
    set_powersave_level(level: u32);
    op_name_to_id(name: *const c_char, op: *mut u32);
    op_id_to_name(op: u32, name: *mut c_char, len: c_int);
    init(graph: *mut c_int);
    set_debug_level(graph: c_int, level: c_int);
    set_graph_option(graph: c_int, name: *const c_char, value: c_int);
    append_const_node(graph: c_int, id: u32, b: u32, h: u32, w: u32, d: u32, data: *const u8, len: c_int);
    append_empty_const_node(graph: c_int, id: u32, b: u32, h: u32, w: u32, d: u32, len: u32);
    populate_const_node(graph: c_int, id: u32, data: *const u8, len: c_int, offset: u32);
    append_node(
        graph: c_int, id: u32, op: u32, padding: u32,
        inputs: *const hexagon_nn_input, input_count: c_int,
        outputs: *const hexagon_nn_output, output_count: c_int
    );
    prepare(graph: c_int);
    execute_new(
        graph: c_int,
        inputs: *const hexagon_nn_tensordef, input_count: c_int,
        outputs: *mut hexagon_nn_tensordef, output_count: c_int
    );
    teardown(graph: c_int);
    getlog(graph: c_int, buffer: *mut u8, len: c_int);
    snpprint(graph: c_int, buffer: *mut u8, len: c_int);
    get_perfinfo(graph: c_int, entries: *mut hexagon_nn_perfinfo, capacity: c_int, count: *mut u32);
    reset_perfinfo(graph: c_int, event: u32);
    get_nodetype(graph: c_int, node: u32, op: *mut u32);
    last_execution_cycles(graph: c_int, low: *mut u32, high: *mut u32);
}

/// `execute_new` for a graph with one input and one output.
///
/// # Safety
/// As `hexagon_nn.h` says.
#[unsafe(no_mangle)]
unsafe extern "C" fn hexagon_nn_execute(
    graph: c_int,
    batches: u32,
    height: u32,
    width: u32,
    depth: u32,
    data: *const u8,
    len: c_int,
    batches_out: *mut u32,
    height_out: *mut u32,
    width_out: *mut u32,
    depth_out: *mut u32,
    data_out: *mut u8,
    capacity: c_int,
    len_out: *mut u32,
) -> c_int {
    let reports = [batches_out, height_out, width_out, depth_out, len_out];
    if reports.iter().any(|report| report.is_null()) {
        return status::REFUSED;
    }
    let (data, data_valid_len) = (data.cast_mut(), len.cast_unsigned());
    let input = hexagon_nn_tensordef {
        batches,
        height,
        width,
        depth,
        data,
        dataLen: len,
        data_valid_len,
        unused: 0,
    };
    let mut output =
        hexagon_nn_tensordef { data: data_out, dataLen: capacity, data_valid_len: 0, ..input };
    // SAFETY: the descriptors hold the caller's buffers, and the input is only read.
    let status = unsafe { execute_new(graph, &input, 1, &mut output, 1) };
    let values = [output.batches, output.height, output.width, output.depth, output.data_valid_len];
    // SAFETY: none is null, so the caller vouches for them.
    reports.into_iter().zip(values).for_each(|(report, value)| unsafe { report.write(value) });
    status
}

// Fails to compile if the export differs from the header.
const _: () = {
    let _ = [hexagon_nn_execute, hexbridge_graph::sys::hexagon_nn_execute];
};

/// An older name of `version`.
///
/// # Safety
/// `out` is null or valid for a write.
#[unsafe(export_name = "hexagon_nn_GetHexagonBinaryVersion")]
unsafe extern "C" fn binary_version(out: *mut c_int) -> c_int {
    // SAFETY: the same contract.
    unsafe { version(out) }
}

/// An older way to vote for full speed.
#[unsafe(no_mangle)]
extern "C" fn hexagon_nn_disable_dcvs() -> c_int {
    // SAFETY: it takes no pointer.
    unsafe { set_powersave_level(0) }
}

/// Exports calls that only say that they are not simulated, so that any program links. In the C
/// calling convention, the arguments that they do not look at need not be declared.
macro_rules! refuse {
    ($($name:literal $function:ident($($graph:ident)?);)*) => {$(
        #[unsafe(export_name = concat!("hexagon_nn_", $name))]
        extern "C" fn $function($($graph: c_int)?) -> c_int {
            SIMULATOR.refuse_call($name, None$(.or(Some($graph)))?)
        }
    )*};
}

refuse! {
    "PrintLog" print_log();
    "config_with_options" config_with_options();
    "execute_with_info" execute_with_info(graph);
    "get_dsp_offset" get_dsp_offset();
    "get_num_nodes_in_graph" get_num_nodes_in_graph(graph);
    "get_power" get_power();
    "graph_config" graph_config(graph);
    "init_with_info" init_with_info();
    "multi_execution_cycles" multi_execution_cycles(graph);
    "set_powersave_details" set_powersave_details();
    "variable_read" variable_read(graph);
    "variable_write" variable_write(graph);
    "variable_write_flat" variable_write_flat(graph);
}
