//! The hexagon_nn simulator as a shared library: `hexagon_nn.h`, on one simulated DSP process.

use std::ffi::{c_char, c_int};
use std::sync::{LazyLock, OnceLock};

use hexbridge_graph::header::{
    HAP_mem_stats, hexagon_nn_const_node, hexagon_nn_execute_info, hexagon_nn_initinfo,
    hexagon_nn_input, hexagon_nn_op_node, hexagon_nn_output, hexagon_nn_perfinfo,
    hexagon_nn_string_option, hexagon_nn_tensordef, hexagon_nn_uint_option,
};
use hexbridge_graph::{Build, Chip, header};
use hexbridge_stub::table::{build, control, execute, execute_forms, power, report, start};
use hexbridge_stub::{Faults, Simulator, table};

/// Apart from the simulator, so that a test can inject faults before the program's first call.
static FAULTS: LazyLock<Faults> = LazyLock::new(Faults::from_env);
static SIMULATOR: OnceLock<Simulator> = OnceLock::new();

/// Tells this library from a vendor's.
#[unsafe(export_name = "hexagon_stub_marker")]
pub static MARKER: c_int = 1;

/// The runtime that a program expects if this is its first call.
fn expected_build(first_call: &str) -> fn(Chip) -> Build {
    match first_call {
        "hexagon_nn_global_init"
        | "hexagon_nn_hexagon_interface_version"
        | "hexagon_nn_is_device_supported" => Build::tflite,
        _ if first_call.starts_with("hexagon_nn_controller_") => Build::aosp,
        _ => Build::new,
    }
}

fn handle_for(call: &str) -> u64 {
    SIMULATOR.get_or_init(|| Simulator::from_env_or(expected_build(call), FAULTS.clone())).handle()
}

/// Exports one function. It fails to compile if its type differs from the header's.
macro_rules! export {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block) => {
        /// # Safety
        /// As `hexagon_nn.h` says.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result $body

        const _: unsafe extern "C" fn($($type),*) -> $result = header::$name;
    };
}

/// Takes rows of the form `names(arguments) -> result = function;`, where the function takes the
/// simulator's handle before the arguments.
macro_rules! forward {
    ($($($name:ident)|+ ($($arguments:tt)*) -> $result:ty = $function:path;)*) => {
        $(forward!(@each [$($name)+] ($($arguments)*) $result, $function);)*
    };
    (@each [$($name:ident)+] $arguments:tt $result:ty, $function:path) => {
        $(forward!(@one $name $arguments $result, $function);)+
    };
    (@one $name:ident($($argument:ident: $type:ty),*) $result:ty, $function:path) => {
        export!($name($($argument: $type),*) -> $result {
            let function: unsafe extern "C" fn(u64, $($type),*) -> $result = $function;
            // SAFETY: the function has the contract of this one.
            unsafe { function(handle_for(stringify!($name)), $($argument),*) }
        });
    };
}

forward! {
    hexagon_nn_version | hexagon_nn_controller_version | hexagon_nn_GetHexagonBinaryVersion
        | hexagon_nn_controller_GetHexagonBinaryVersion(version: *mut c_int) -> c_int = start::version;
    hexagon_nn_config | hexagon_nn_controller_config() -> c_int = start::config;
    hexagon_nn_config_with_options(
        numbers: *const hexagon_nn_uint_option, number_count: c_int,
        strings: *const hexagon_nn_string_option, string_count: c_int
    ) -> c_int = start::config_with_options;
    hexagon_nn_graph_config(
        graph: c_int, numbers: *const hexagon_nn_uint_option, number_count: c_int,
        strings: *const hexagon_nn_string_option, string_count: c_int
    ) -> c_int = start::graph_config;
    hexnn_controller_request_unsigned_pd() -> c_int = start::request_unsigned_pd;
    hexagon_nn_global_init() -> () = start::global_init;
    hexagon_nn_global_teardown() -> () = start::global_teardown;
    hexagon_nn_is_device_supported() -> bool = start::is_device_supported;
    hexagon_nn_hexagon_interface_version() -> c_int = start::hexagon_interface_version;
    hexagon_nn_PrintLog | hexagon_nn_controller_PrintLog(text: *const u8, len: c_int) -> c_int = start::print_log;
    hexagon_nn_get_dsp_offset(runtime: *mut u32, shell: *mut u32) -> c_int = start::get_dsp_offset;
    hexagon_nn_controller_get_dsp_offset() -> u32 = start::return_dsp_offset;

    hexagon_nn_set_powersave_level | hexagon_nn_controller_set_powersave_level(level: u32) -> c_int
        = power::set_powersave_level;
    hexagon_nn_disable_dcvs | hexagon_nn_controller_disable_dcvs() -> c_int = power::disable_dcvs;
    hexagon_nn_set_powersave_details(corner: u32, dcvs: u32, latency: u32) -> c_int = power::set_powersave_details;
    hexagon_nn_set_clocks(corner: u32, dcvs: u32, latency: u32) -> c_int = power::set_clocks;
    hexagon_nn_remove_clocks() -> c_int = power::remove_clocks;
    hexagon_nn_controller_boost(bus_usage: c_int) -> c_int = power::boost;
    hexagon_nn_controller_slow() -> c_int = power::slow;
    hexagon_nn_get_power(kind: c_int) -> c_int = power::get_power;

    hexagon_nn_op_name_to_id | hexagon_nn_controller_op_name_to_id(name: *const c_char, op: *mut u32) -> c_int
        = table::op_name_to_id;
    hexagon_nn_op_id_to_name | hexagon_nn_controller_op_id_to_name(op: u32, name: *mut c_char, len: c_int) -> c_int
        = table::op_id_to_name;
    hexagon_nn_init | hexagon_nn_controller_init(graph: *mut c_int) -> c_int = table::init;
    hexagon_nn_init_with_info(graph: *mut c_int, info: *const hexagon_nn_initinfo) -> c_int = table::init_with_info;
    hexagon_nn_set_debug_level | hexagon_nn_controller_set_debug_level(graph: c_int, level: c_int) -> c_int
        = table::set_debug_level;
    hexagon_nn_set_graph_option(graph: c_int, name: *const c_char, value: c_int) -> c_int = table::set_graph_option;
    hexagon_nn_teardown | hexagon_nn_controller_teardown(graph: c_int) -> c_int = table::teardown;

    hexagon_nn_append_const_node | hexagon_nn_controller_append_const_node(
        graph: c_int, id: u32, b: u32, h: u32, w: u32, d: u32, data: *const u8, len: c_int
    ) -> c_int = build::append_const_node;
    hexagon_nn_append_const_node_list(graph: c_int, nodes: *const hexagon_nn_const_node, count: c_int) -> c_int
        = build::append_const_node_list;
    hexagon_nn_append_empty_const_node(graph: c_int, id: u32, b: u32, h: u32, w: u32, d: u32, len: u32) -> c_int
        = build::append_empty_const_node;
    hexagon_nn_populate_const_node(graph: c_int, id: u32, data: *const u8, len: c_int, offset: u32) -> c_int
        = build::populate_const_node;
    hexagon_nn_append_node | hexagon_nn_controller_append_node(
        graph: c_int, id: u32, op: u32, padding: u32,
        inputs: *const hexagon_nn_input, input_count: c_int,
        outputs: *const hexagon_nn_output, output_count: c_int
    ) -> c_int = build::append_node;
    hexagon_nn_append_node_list(graph: c_int, nodes: *const hexagon_nn_op_node, count: c_int) -> c_int
        = build::append_node_list;
    hexagon_nn_prepare | hexagon_nn_controller_prepare(graph: c_int) -> c_int = build::prepare;

    hexagon_nn_execute_new | hexagon_nn_controller_execute_new(
        graph: c_int,
        inputs: *const hexagon_nn_tensordef, input_count: c_int,
        outputs: *mut hexagon_nn_tensordef, output_count: c_int
    ) -> c_int = execute::execute_new;
    hexagon_nn_execute_with_info(
        graph: c_int,
        inputs: *const hexagon_nn_tensordef, input_count: c_int,
        outputs: *mut hexagon_nn_tensordef, output_count: c_int,
        info: *mut hexagon_nn_execute_info
    ) -> c_int = execute_forms::execute_with_info;
    hexagon_nn_execute | hexagon_nn_controller_execute(
        graph: c_int, b: u32, h: u32, w: u32, d: u32, data: *const u8, len: c_int,
        b_out: *mut u32, h_out: *mut u32, w_out: *mut u32, d_out: *mut u32,
        data_out: *mut u8, capacity: c_int, len_out: *mut u32
    ) -> c_int = execute_forms::execute;

    hexagon_nn_getlog | hexagon_nn_controller_getlog(graph: c_int, buffer: *mut u8, len: c_int) -> c_int
        = report::getlog;
    hexagon_nn_snpprint | hexagon_nn_controller_snpprint(graph: c_int, buffer: *mut u8, len: c_int) -> c_int
        = report::snpprint;
    hexagon_nn_get_perfinfo | hexagon_nn_controller_get_perfinfo(
        graph: c_int, entries: *mut hexagon_nn_perfinfo, capacity: c_int, count: *mut u32
    ) -> c_int = report::get_perfinfo;
    hexagon_nn_reset_perfinfo | hexagon_nn_controller_reset_perfinfo(graph: c_int, event: u32) -> c_int
        = report::reset_perfinfo;
    hexagon_nn_get_nodetype(graph: c_int, node: u32, op: *mut u32) -> c_int = report::get_nodetype;
    hexagon_nn_last_execution_cycles | hexagon_nn_controller_last_execution_cycles(
        graph: c_int, low: *mut u32, high: *mut u32
    ) -> c_int = report::last_execution_cycles;
    hexagon_nn_multi_execution_cycles(graph: c_int, low: *mut u32, high: *mut u32) -> c_int
        = report::multi_execution_cycles;
    hexagon_nn_get_num_nodes_in_graph(graph: c_int, count: *mut u32) -> c_int = report::get_num_nodes_in_graph;
    hexagon_nn_get_mem_stats(stats: *mut HAP_mem_stats) -> c_int = report::get_mem_stats;
}

/// Exports the calls for `Variable` nodes, which only say that those are not simulated.
macro_rules! refuse {
    ($($name:ident($($argument:ident: $type:ty),*) = $call:ident;)*) => {$(
        export!($name(graph: c_int, _node: u32, _output: c_int, $($argument: $type),*) -> c_int {
            table::refuse_variable(handle_for(stringify!($name)), hexbridge_stub::Call::$call, graph)
        });
    )*};
}

refuse! {
    hexagon_nn_variable_read(
        _b: *mut u32, _h: *mut u32, _w: *mut u32, _d: *mut u32, _data: *mut u8, _capacity: c_int, _len: *mut u32
    ) = VariableRead;
    hexagon_nn_variable_write(_b: u32, _h: u32, _w: u32, _d: u32, _data: *const u8, _len: c_int) = VariableWrite;
    hexagon_nn_variable_write_flat(_data: *const u8, _len: c_int) = VariableWrite;
}

export!(hexagon_stub_inject(list: *const c_char, error: *mut c_char, len: c_int) -> c_int {
    // SAFETY: the same contract.
    unsafe { control::inject(&FAULTS, list, error, len) }
});

export!(hexagon_stub_fired(list: *mut c_char, len: c_int) -> c_int {
    // SAFETY: the same contract.
    unsafe { control::fired(&FAULTS, list, len) }
});

export!(hexagon_stub_release() -> () { FAULTS.release() });

export!(hexagon_stub_reset() -> () { FAULTS.reset() });

export!(hexagon_stub_new_process() -> () { SIMULATOR.get().into_iter().for_each(Simulator::new_process) });
