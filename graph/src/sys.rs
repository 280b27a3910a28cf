#[doc = " Names a graph."]
pub type hexagon_nn_nn_id = ::core::ffi::c_int;
#[doc = " Names one output of an earlier node."]
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hexagon_nn_input {
    #[doc = " The node."]
    pub src_id: ::core::ffi::c_uint,
    #[doc = " Which of its outputs."]
    pub output_idx: ::core::ffi::c_uint,
}
#[doc = " Reserves room for one output of a node."]
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hexagon_nn_output {
    #[doc = " How many of `max_sizes` are used. Declare 4."]
    pub rank: ::core::ffi::c_uint,
    #[doc = " The largest shape. Only the last four of the sizes in use count."]
    pub max_sizes: [::core::ffi::c_uint; 8usize],
    #[doc = " Bytes per element."]
    pub elementsize: ::core::ffi::c_uint,
    #[doc = " Must be 0."]
    pub zero_offset: ::core::ffi::c_int,
    #[doc = " Must be 0."]
    pub stepsize: f32,
}
#[doc = " One input or output of an execution."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hexagon_nn_tensordef {
    #[doc = " The outermost size."]
    pub batches: ::core::ffi::c_uint,
    #[doc = " The second size."]
    pub height: ::core::ffi::c_uint,
    #[doc = " The third size."]
    pub width: ::core::ffi::c_uint,
    #[doc = " The innermost size."]
    pub depth: ::core::ffi::c_uint,
    #[doc = " The elements, densely packed."]
    pub data: *mut ::core::ffi::c_uchar,
    #[doc = " The bytes of an input, or the capacity for an output."]
    pub dataLen: ::core::ffi::c_int,
    #[doc = " The bytes of an input, or those that an output holds or needs."]
    pub data_valid_len: ::core::ffi::c_uint,
    #[doc = " Ignored."]
    pub unused: ::core::ffi::c_uint,
}
#[doc = " The counter of one node of a prepared graph."]
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hexagon_nn_perfinfo {
    #[doc = " The node."]
    pub node_id: ::core::ffi::c_uint,
    #[doc = " How often it ran."]
    pub executions: ::core::ffi::c_uint,
    #[doc = " The low half of the count."]
    pub counter_lo: ::core::ffi::c_uint,
    #[doc = " The high half of the count."]
    pub counter_hi: ::core::ffi::c_uint,
}
pub const NN_PAD_NA: hexagon_nn_padding_type = 0;
pub const NN_PAD_SAME: hexagon_nn_padding_type = 1;
pub const NN_PAD_VALID: hexagon_nn_padding_type = 2;
pub const NN_PAD_MIRROR_REFLECT: hexagon_nn_padding_type = 3;
pub const NN_PAD_MIRROR_SYMMETRIC: hexagon_nn_padding_type = 4;
pub const NN_PAD_SAME_CAFFE: hexagon_nn_padding_type = 5;
pub type hexagon_nn_padding_type = ::core::ffi::c_uint;
pub const NN_CORNER_RELEASE: hexagon_nn_corner_type = 0;
pub const NN_CORNER_TURBO: hexagon_nn_corner_type = 1;
pub const NN_CORNER_NOMPLUS: hexagon_nn_corner_type = 2;
pub const NN_CORNER_NOMINAL: hexagon_nn_corner_type = 3;
pub const NN_CORNER_SVSPLUS: hexagon_nn_corner_type = 4;
pub const NN_CORNER_SVS: hexagon_nn_corner_type = 5;
pub const NN_CORNER_SVS2: hexagon_nn_corner_type = 6;
pub type hexagon_nn_corner_type = ::core::ffi::c_uint;
pub const NN_DCVS_DEFAULT: hexagon_nn_dcvs_type = 0;
pub const NN_DCVS_ENABLE: hexagon_nn_dcvs_type = 1;
pub const NN_DCVS_DISABLE: hexagon_nn_dcvs_type = 2;
pub type hexagon_nn_dcvs_type = ::core::ffi::c_uint;
pub const NN_OPTION_NOSUCHOPTION: hexagon_nn_option_type = 0;
pub const NN_OPTION_SCALAR_THREADS: hexagon_nn_option_type = 1;
pub const NN_OPTION_HVX_THREADS: hexagon_nn_option_type = 2;
pub const NN_OPTION_VTCM_REQ: hexagon_nn_option_type = 3;
pub const NN_OPTION_ENABLE_GRAPH_PRINT: hexagon_nn_option_type = 4;
pub const NN_OPTION_ENABLE_TENSOR_PRINT: hexagon_nn_option_type = 5;
pub const NN_OPTION_TENSOR_PRINT_FILTER: hexagon_nn_option_type = 6;
pub const NN_OPTION_HAP_MEM_GROW_SIZE: hexagon_nn_option_type = 7;
pub const NN_OPTION_ENABLE_CONST_PRINT: hexagon_nn_option_type = 8;
pub const NN_OPTION_LASTPLUSONE: hexagon_nn_option_type = 9;
pub type hexagon_nn_option_type = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hexagon_nn_uint_option {
    pub option_id: ::core::ffi::c_uint,
    pub uint_value: ::core::ffi::c_uint,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hexagon_nn_string_option {
    pub option_id: ::core::ffi::c_uint,
    pub string_data: [::core::ffi::c_char; 256usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct hexagon_nn_initinfo {
    pub priority: ::core::ffi::c_int,
}
pub const NN_EXECUTE_SUCCESS: hexagon_nn_execute_result = 0;
pub const NN_EXECUTE_ERROR: hexagon_nn_execute_result = 1;
pub const NN_EXECUTE_BUFFER_SIZE_ERROR: hexagon_nn_execute_result = 2;
pub const NN_EXECUTE_UDO_ERROR: hexagon_nn_execute_result = 3;
pub const NN_EXECUTE_GRAPH_NOT_FOUND: hexagon_nn_execute_result = 4;
pub const NN_EXECUTE_GRAPH_NOT_PREPARED: hexagon_nn_execute_result = 5;
pub const NN_EXECUTE_INPUTS_MEM_ALLOC_ERROR: hexagon_nn_execute_result = 6;
pub const NN_EXECUTE_OUTPUTS_MEM_ALLOC_ERROR: hexagon_nn_execute_result = 7;
pub const NN_EXECUTE_PRIORITY_UPDATE_ERROR: hexagon_nn_execute_result = 8;
pub const NN_EXECUTE_PRIORITY_RESTORE_ERROR: hexagon_nn_execute_result = 9;
pub const NN_EXECUTE_VTCM_ACQUIRE_ERROR: hexagon_nn_execute_result = 10;
pub const NN_EXECUTE_LOOP_UPDATE_ERROR: hexagon_nn_execute_result = 11;
pub type hexagon_nn_execute_result = ::core::ffi::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hexagon_nn_execute_info {
    pub result: hexagon_nn_execute_result,
    pub extraInfo: *mut ::core::ffi::c_uchar,
    pub extraInfoLen: ::core::ffi::c_int,
    pub extraInfoValidLen: ::core::ffi::c_uint,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hexagon_nn_op_node {
    pub node_id: ::core::ffi::c_uint,
    pub operation: ::core::ffi::c_uint,
    pub padding: hexagon_nn_padding_type,
    pub inputs: *mut hexagon_nn_input,
    pub inputsLen: ::core::ffi::c_int,
    pub outputs: *mut hexagon_nn_output,
    pub outputsLen: ::core::ffi::c_int,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct hexagon_nn_const_node {
    pub node_id: ::core::ffi::c_uint,
    pub tensor: hexagon_nn_tensordef,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct HAP_mem_stats {
    pub bytes_free: u64,
    pub bytes_used: u64,
    pub seg_free: u64,
    pub seg_used: u64,
    pub min_grow_bytes: u64,
}
unsafe extern "C" {
    pub fn hexagon_nn_version(version: *mut ::core::ffi::c_int) -> ::core::ffi::c_int;
    pub fn hexagon_nn_GetHexagonBinaryVersion(
        version: *mut ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_config() -> ::core::ffi::c_int;
    pub fn hexagon_nn_config_with_options(
        numbers: *const hexagon_nn_uint_option,
        n_numbers: ::core::ffi::c_int,
        strings: *const hexagon_nn_string_option,
        n_strings: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_set_powersave_level(level: ::core::ffi::c_uint) -> ::core::ffi::c_int;
    pub fn hexagon_nn_set_powersave_details(
        corner: hexagon_nn_corner_type,
        dcvs: hexagon_nn_dcvs_type,
        latency: ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_disable_dcvs() -> ::core::ffi::c_int;
    pub fn hexagon_nn_get_power(type_: ::core::ffi::c_int) -> ::core::ffi::c_int;
    pub fn hexagon_nn_op_name_to_id(
        name: *const ::core::ffi::c_char,
        op: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_op_id_to_name(
        op: ::core::ffi::c_uint,
        name: *mut ::core::ffi::c_char,
        name_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_init(graph: *mut hexagon_nn_nn_id) -> ::core::ffi::c_int;
    pub fn hexagon_nn_init_with_info(
        graph: *mut hexagon_nn_nn_id,
        info: *const hexagon_nn_initinfo,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_graph_config(
        graph: hexagon_nn_nn_id,
        numbers: *const hexagon_nn_uint_option,
        n_numbers: ::core::ffi::c_int,
        strings: *const hexagon_nn_string_option,
        n_strings: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_set_debug_level(
        graph: hexagon_nn_nn_id,
        level: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_set_graph_option(
        graph: hexagon_nn_nn_id,
        name: *const ::core::ffi::c_char,
        value: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_append_const_node(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        batches: ::core::ffi::c_uint,
        height: ::core::ffi::c_uint,
        width: ::core::ffi::c_uint,
        depth: ::core::ffi::c_uint,
        data: *const ::core::ffi::c_uchar,
        data_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_append_empty_const_node(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        batches: ::core::ffi::c_uint,
        height: ::core::ffi::c_uint,
        width: ::core::ffi::c_uint,
        depth: ::core::ffi::c_uint,
        size: ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_populate_const_node(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        data: *const ::core::ffi::c_uchar,
        data_len: ::core::ffi::c_int,
        offset: ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_append_node(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        op: ::core::ffi::c_uint,
        padding: hexagon_nn_padding_type,
        inputs: *const hexagon_nn_input,
        n_inputs: ::core::ffi::c_int,
        outputs: *const hexagon_nn_output,
        n_outputs: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_prepare(graph: hexagon_nn_nn_id) -> ::core::ffi::c_int;
    pub fn hexagon_nn_execute_new(
        graph: hexagon_nn_nn_id,
        inputs: *const hexagon_nn_tensordef,
        n_inputs: ::core::ffi::c_int,
        outputs: *mut hexagon_nn_tensordef,
        n_outputs: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_execute(
        graph: hexagon_nn_nn_id,
        batches: ::core::ffi::c_uint,
        height: ::core::ffi::c_uint,
        width: ::core::ffi::c_uint,
        depth: ::core::ffi::c_uint,
        data: *const ::core::ffi::c_uchar,
        data_len: ::core::ffi::c_int,
        batches_out: *mut ::core::ffi::c_uint,
        height_out: *mut ::core::ffi::c_uint,
        width_out: *mut ::core::ffi::c_uint,
        depth_out: *mut ::core::ffi::c_uint,
        data_out: *mut ::core::ffi::c_uchar,
        capacity: ::core::ffi::c_int,
        data_len_out: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_execute_with_info(
        graph: hexagon_nn_nn_id,
        inputs: *const hexagon_nn_tensordef,
        n_inputs: ::core::ffi::c_int,
        outputs: *mut hexagon_nn_tensordef,
        n_outputs: ::core::ffi::c_int,
        info: *mut hexagon_nn_execute_info,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_teardown(graph: hexagon_nn_nn_id) -> ::core::ffi::c_int;
    pub fn hexagon_nn_variable_read(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        output: ::core::ffi::c_int,
        batches: *mut ::core::ffi::c_uint,
        height: *mut ::core::ffi::c_uint,
        width: *mut ::core::ffi::c_uint,
        depth: *mut ::core::ffi::c_uint,
        data: *mut ::core::ffi::c_uchar,
        capacity: ::core::ffi::c_int,
        data_len: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_variable_write(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        output: ::core::ffi::c_int,
        batches: ::core::ffi::c_uint,
        height: ::core::ffi::c_uint,
        width: ::core::ffi::c_uint,
        depth: ::core::ffi::c_uint,
        data: *const ::core::ffi::c_uchar,
        data_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_variable_write_flat(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        output: ::core::ffi::c_int,
        data: *const ::core::ffi::c_uchar,
        data_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_getlog(
        graph: hexagon_nn_nn_id,
        buffer: *mut ::core::ffi::c_uchar,
        buffer_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_snpprint(
        graph: hexagon_nn_nn_id,
        buffer: *mut ::core::ffi::c_uchar,
        buffer_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_get_perfinfo(
        graph: hexagon_nn_nn_id,
        entries: *mut hexagon_nn_perfinfo,
        capacity: ::core::ffi::c_int,
        count: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_reset_perfinfo(
        graph: hexagon_nn_nn_id,
        event: ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_get_nodetype(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        op: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_last_execution_cycles(
        graph: hexagon_nn_nn_id,
        low: *mut ::core::ffi::c_uint,
        high: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_multi_execution_cycles(
        graph: hexagon_nn_nn_id,
        low: *mut ::core::ffi::c_uint,
        high: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_get_num_nodes_in_graph(
        graph: hexagon_nn_nn_id,
        count: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_get_dsp_offset(
        runtime: *mut ::core::ffi::c_uint,
        shell: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_PrintLog(
        text: *const ::core::ffi::c_uchar,
        text_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_append_node_list(
        graph: hexagon_nn_nn_id,
        nodes: *const hexagon_nn_op_node,
        n_nodes: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_append_const_node_list(
        graph: hexagon_nn_nn_id,
        nodes: *const hexagon_nn_const_node,
        n_nodes: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_set_clocks(
        corner: hexagon_nn_corner_type,
        dcvs: hexagon_nn_dcvs_type,
        latency: ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_remove_clocks() -> ::core::ffi::c_int;
    pub fn hexagon_nn_get_mem_stats(stats: *mut HAP_mem_stats) -> ::core::ffi::c_int;
    pub fn hexnn_controller_request_unsigned_pd() -> ::core::ffi::c_int;
    pub fn hexagon_nn_global_init();
    pub fn hexagon_nn_global_teardown();
    pub fn hexagon_nn_is_device_supported() -> bool;
    pub fn hexagon_nn_hexagon_interface_version() -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_boost(bus_usage: ::core::ffi::c_int) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_slow() -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_get_dsp_offset() -> ::core::ffi::c_uint;
    pub fn hexagon_nn_controller_version(version: *mut ::core::ffi::c_int) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_GetHexagonBinaryVersion(
        version: *mut ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_config() -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_set_powersave_level(
        level: ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_disable_dcvs() -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_op_name_to_id(
        name: *const ::core::ffi::c_char,
        op: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_op_id_to_name(
        op: ::core::ffi::c_uint,
        name: *mut ::core::ffi::c_char,
        name_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_init(graph: *mut hexagon_nn_nn_id) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_set_debug_level(
        graph: hexagon_nn_nn_id,
        level: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_append_const_node(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        batches: ::core::ffi::c_uint,
        height: ::core::ffi::c_uint,
        width: ::core::ffi::c_uint,
        depth: ::core::ffi::c_uint,
        data: *const ::core::ffi::c_uchar,
        data_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_append_node(
        graph: hexagon_nn_nn_id,
        node_id: ::core::ffi::c_uint,
        op: ::core::ffi::c_uint,
        padding: hexagon_nn_padding_type,
        inputs: *const hexagon_nn_input,
        n_inputs: ::core::ffi::c_int,
        outputs: *const hexagon_nn_output,
        n_outputs: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_prepare(graph: hexagon_nn_nn_id) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_execute_new(
        graph: hexagon_nn_nn_id,
        inputs: *const hexagon_nn_tensordef,
        n_inputs: ::core::ffi::c_int,
        outputs: *mut hexagon_nn_tensordef,
        n_outputs: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_execute(
        graph: hexagon_nn_nn_id,
        batches: ::core::ffi::c_uint,
        height: ::core::ffi::c_uint,
        width: ::core::ffi::c_uint,
        depth: ::core::ffi::c_uint,
        data: *const ::core::ffi::c_uchar,
        data_len: ::core::ffi::c_int,
        batches_out: *mut ::core::ffi::c_uint,
        height_out: *mut ::core::ffi::c_uint,
        width_out: *mut ::core::ffi::c_uint,
        depth_out: *mut ::core::ffi::c_uint,
        data_out: *mut ::core::ffi::c_uchar,
        capacity: ::core::ffi::c_int,
        data_len_out: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_teardown(graph: hexagon_nn_nn_id) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_getlog(
        graph: hexagon_nn_nn_id,
        buffer: *mut ::core::ffi::c_uchar,
        buffer_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_snpprint(
        graph: hexagon_nn_nn_id,
        buffer: *mut ::core::ffi::c_uchar,
        buffer_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_get_perfinfo(
        graph: hexagon_nn_nn_id,
        entries: *mut hexagon_nn_perfinfo,
        capacity: ::core::ffi::c_int,
        count: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_reset_perfinfo(
        graph: hexagon_nn_nn_id,
        event: ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_last_execution_cycles(
        graph: hexagon_nn_nn_id,
        low: *mut ::core::ffi::c_uint,
        high: *mut ::core::ffi::c_uint,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_nn_controller_PrintLog(
        text: *const ::core::ffi::c_uchar,
        text_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_stub_inject(
        faults: *const ::core::ffi::c_char,
        error: *mut ::core::ffi::c_char,
        error_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_stub_fired(
        faults: *mut ::core::ffi::c_char,
        faults_len: ::core::ffi::c_int,
    ) -> ::core::ffi::c_int;
    pub fn hexagon_stub_release();
    pub fn hexagon_stub_reset();
    pub fn hexagon_stub_new_process();
}
