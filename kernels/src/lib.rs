//! The arithmetic behind the hexbridge simulator and CPU device.
//!
//! The crate works on slices, and knows no model and no node. Its design:
//!
//! - **Prepare once, run cheaply.** A layer packs its weights when it is made. A run takes its
//!   scratch memory from the caller and never allocates.
//! - **One binary.** The instruction set ([`Isa`]) is chosen at run time. Integer results are the
//!   same on every one, and results do not depend on the number of threads ([`Pool`]).
//! - **No generic entry points**, so that all hot code is compiled here, with optimization.

mod aligned;
mod broadcast;
mod conv;
pub mod cpu_float;
pub mod dsp_float;
pub mod fixed16;
mod isa;
mod lookup;
pub mod lstm;
pub mod movement;
mod pool;
pub mod quant8;
mod scratch;
mod simd;
#[cfg(test)]
mod testing;

pub use aligned::{AlignedBytes, OutOfMemory};
pub use broadcast::Operands;
pub use conv::{
    Codes, Conv8, ConvError, ConvF32, ConvShape, ConvSums, Filter8, FilterF32, FixedPoint, Layout,
    Requantize, Rescale,
};
pub use isa::Isa;
pub use lookup::look_up;
pub use pool::Pool;
