//! Offloads neural networks to Qualcomm Hexagon DSPs (V60 to V66), with a simulator where there is
//! no hardware and a CPU device for what the DSP cannot run.
//!
//! ```
//! use hexbridge::{Conv2dOptions, Device, ModelBuilder, Options, Plan, Quantization, Runtime};
//! use hexbridge::{SoftmaxOptions, TensorType, TensorView};
//!
//! let coding = Quantization::new(0.02, 128);
//! let mut b = ModelBuilder::new();
//! let x = b.input("x", TensorType::u8([1, 8, 8, 3], coding))?;
//! let filter = b.constant("filter", TensorType::u8([4, 2, 2, 3], coding), &[130_u8; 48])?;
//! let y = b.conv_2d(x, filter, None, Conv2dOptions::default().stride(2, 2), coding)?;
//! let y = b.add(y, y, Quantization::new(0.04, 128))?;
//! let y = b.softmax(y, SoftmaxOptions::default(), Quantization::new(1.0 / 256.0, 0))?;
//! let model = b.finish([y])?; // or Model::open("model.tflite")
//!
//! let runtime = Runtime::simulator(); // or Runtime::discover(), for a device's DSP
//! let plan = Plan::new(&model, runtime.target(), &Options::default().device(Device::Hexagon))?;
//! println!("{}", plan.partitions()[0].graph());
//!
//! let mut session = plan.compile(&runtime)?.session();
//! let outputs = session.run(&[TensorView::new(&[1, 8, 8, 3], &[200_u8; 192])])?;
//! assert_eq!(outputs[0].values(), [0.25; 64]); // four equal filters, so four equal shares
//! # Ok::<(), hexbridge::Error>(())
//! ```
//!
//! # Design
//!
//! - **Right on the DSP, or declined with a reason.** An operation is supported if it lowers to nodes
//!   that pass [`graph::check`]. Any other runs on the CPU, and its [`Placement`] says why.
//! - **A [`Plan`] is pure.** It calls no runtime, so a host makes the same plan as a device.
//! - **The simulator is never more lenient than the vendor's runtime**, and is called through the
//!   same C functions. Nothing has run on a real DSP: the reference is that runtime under emulation.
//! - **Prepare once, run cheaply.** [`Compiled`] is shared between threads, each with a [`Session`]
//!   of its own, and [`Session::run_into`] allocates nothing.

mod bind;
mod cpu;
#[cfg(feature = "data")]
#[doc(hidden)]
pub mod data;
pub mod doctor;
/// Faults on request, for testing how a program recovers: see [`Runtime::faults`].
pub mod faults {
    pub use hexbridge_stub::{BadFault, Call, Fault, Faults, FiredFault};
}
mod error;
#[cfg(feature = "data")]
#[doc(hidden)]
pub mod evaluate;
#[doc(hidden)]
pub mod front;
#[doc(hidden)]
pub mod interrupt;
mod lower;
mod memory;
mod model;
#[doc(hidden)]
pub mod options;
#[cfg(feature = "report")]
#[doc(hidden)]
pub mod output_file;
#[cfg(feature = "quantize")]
pub mod quantize;
#[cfg(feature = "report")]
pub mod report;
mod runtime;
#[doc(hidden)]
pub mod samples;
mod session;
#[doc(hidden)]
pub mod task;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod verify;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod workflow;

pub use error::{Error, InputError};
pub use front::builder::{
    Conv2dOptions, CumSumOptions, DetectionOutputs, LrnOptions, LstmOptions, LstmOutputs,
    LstmState, ModelBuilder, PoolOptions, SoftmaxOptions, SuppressionOptions, SuppressionOutputs,
    TopKOutputs,
};
/// Node lists as plain data, and the rules that they must follow.
pub use hexbridge_graph as graph;
pub use hexbridge_graph::Chip;
pub use hexbridge_kernels::OutOfMemory;
pub use lower::{ReasonKind, Target};
pub use model::operation::{
    AxisSlice, ComplexPart, DetectionOptions, Extreme, Interpolation, LstmGate, LstmProjection,
    MfccOptions, PadFill, PoolKind, Reduction, Relation, Sampling,
};
pub use model::{
    Activation, BinaryFunction, DataType, LimitError, Model, ModelError, Normalization, OperandId,
    OperationId, Padding, Port, Quantization, Scalar, Tensor, TensorType, TensorView,
    UnaryFunction,
};
#[doc(inline)]
pub use options::{Device, Options, Power};
pub use runtime::{
    Buffer, Cause, Domain, LoadError, PreparedGraph, Runtime, RuntimeError, Search, TimeoutError,
    Transfer,
};
pub use session::{
    Comparison, Compiled, Cost, Layer, Partition, Place, Placement, Plan, Session, Summary,
};
pub use verify::Difference;

/// Compiles the code of the page for Rust users.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct RustPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/buffers.md")]
struct BuffersPage;
