//! The arithmetic behind the hexbridge simulator and CPU device.
//!
//! The crate works on slices, and knows no model and no node. Its design:
//!
//! - **Prepare once, run cheaply.** Weights are packed once, for any number of layers. A run takes
//!   its scratch memory from the caller and never allocates.
//! - **One binary.** The instruction set ([`Isa`]) is chosen at run time. Integer results are the
//!   same on every one, and results do not depend on the number of threads ([`Pool`]).
//! - **No generic entry points**, so that all hot code is compiled here, with optimization.

mod aligned;
mod broadcast;
mod conv;
pub mod cpu_float;
pub mod dsp_float;
pub mod fixed16;
mod fork;
mod isa;
mod lookup;
pub mod lstm;
pub mod movement;
mod pool;
pub mod quant8;
mod room;
mod scratch;
mod simd;
pub mod sound;
#[cfg(test)]
mod testing;
pub mod wide_product;

pub use aligned::AlignedBytes;
pub use broadcast::Operands;
pub use conv::{
    Codes, ComputedConv, ComputedFilter, Conv8, ConvError, ConvF32, ConvPlan, ConvShape, ConvSums,
    Filter8, FilterF32, FilterForm, FixedPoint, Layout, PackedFilter, Requantize, Rescale,
    SeparableF32,
};
pub use fork::{ForkDelay, fork_generation};
pub use isa::Isa;
pub use lookup::look_up;
pub use pool::Pool;
pub use room::{OutOfMemory, ensure_room, try_collect, try_reserve, try_reuse};
