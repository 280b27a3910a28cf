//! Offloads neural networks to Qualcomm Hexagon DSPs.

mod bind;
mod cpu;
mod error;
#[doc(hidden)]
pub mod front;
mod lower;
mod memory;
mod model;
mod options;
mod runtime;
mod session;

pub use error::{Error, InputError};
pub use front::builder::{
    Conv2dOptions, DetectionOutputs, LrnOptions, LstmOptions, LstmOutputs, LstmState, ModelBuilder,
    PoolOptions, SoftmaxOptions,
};
/// Node lists as plain data, and the rules that they must follow.
pub use hexbridge_graph as graph;
pub use lower::Target;
pub use model::operation::{
    AxisSlice, DetectionOptions, Extreme, Interpolation, LstmGate, LstmProjection, PadFill,
    PoolKind, Reduction, Sampling,
};
pub use model::{
    Activation, BinaryFunction, DataType, LimitError, Model, ModelError, OperandId, OperationId,
    Padding, Port, Quantization, Scalar, Tensor, TensorType, TensorView, UnaryFunction,
};
pub use options::{Device, Options, Power};
pub use runtime::{
    Cause, Domain, LoadError, PreparedGraph, Runtime, RuntimeError, Search, TimeoutError,
};
pub use session::{
    Comparison, Compiled, Cost, Difference, Layer, Partition, Place, Placement, Plan, Session,
};

/// Compiles the code of the page for Rust users.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct RustPage;
