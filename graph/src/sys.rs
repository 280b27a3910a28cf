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
