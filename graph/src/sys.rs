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
unsafe extern "C" {
    pub fn hexagon_nn_version(version: *mut ::core::ffi::c_int) -> ::core::ffi::c_int;
    pub fn hexagon_nn_config() -> ::core::ffi::c_int;
    pub fn hexagon_nn_set_powersave_level(level: ::core::ffi::c_uint) -> ::core::ffi::c_int;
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
    pub fn hexagon_nn_teardown(graph: hexagon_nn_nn_id) -> ::core::ffi::c_int;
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
}
