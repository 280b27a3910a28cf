//! Android's NNAPI, at feature level 8: as exported functions for hosts, and as a driver's table.
//!
//! Result codes, and the order in which they are decided, follow Android's reference runtime. A
//! pointer to one object arrives as an `Option` of a reference or a `Box`, which has the same
//! layout: null is refused, and anything else must be what `NeuralNetworks.h` says. Only functions
//! that read arrays, or keep pointers, are `unsafe`.

#![allow(non_snake_case, reason = "the functions have NNAPI's names")]

mod arguments;
mod compilation;
mod compute;
mod deadline;
mod descriptor;
mod device;
#[cfg(feature = "nnapi-driver")]
mod driver;
mod event;
mod execution;
mod extension;
mod hardware_buffer;
mod loops;
mod memory;
mod model;
mod program;
mod region;
mod request;
mod status;

/// `ANEURALNETWORKS_FEATURE_LEVEL_8`.
const FEATURE_LEVEL: i64 = 1_000_008;
