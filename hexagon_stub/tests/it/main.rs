//! Tests of the simulator, through its C functions.

mod calls;
mod checks;
mod chips;
mod convolution_rules;
mod convolutions;
mod discrete;
mod ends;
mod faults;
mod fixed16;
mod float;
mod interface;
mod later_runtime;
mod layers;
mod memory;
mod movement;
mod node_lists;
mod one_node;
mod panel_product;
mod quant8;
mod rare_nodes;
mod robustness;
mod support;
mod versions;
mod vision;
