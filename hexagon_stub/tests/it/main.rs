//! Tests of the simulator, through its C functions.

mod fixed16;
mod float;
mod movement;
mod one_node;
mod support;
