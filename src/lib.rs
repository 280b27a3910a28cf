//! Offloads neural networks to Qualcomm Hexagon DSPs.

mod bind;
mod cpu;
mod error;
#[doc(hidden)]
pub mod front;
mod memory;
mod model;

pub use error::Error;
pub use front::builder::{
    Conv2dOptions, DetectionOutputs, LrnOptions, LstmOptions, LstmOutputs, LstmState, ModelBuilder,
    PoolOptions, SoftmaxOptions,
};
pub use model::operation::{
    AxisSlice, DetectionOptions, Extreme, Interpolation, LstmGate, LstmProjection, PadFill,
    PoolKind, Reduction, Sampling,
};
pub use model::{
    Activation, BinaryFunction, DataType, LimitError, Model, ModelError, OperandId, OperationId,
    Padding, Port, Quantization, Scalar, Tensor, TensorType, TensorView, UnaryFunction,
};
