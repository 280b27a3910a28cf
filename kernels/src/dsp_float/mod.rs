//! Float arithmetic with the roundings of a plain scalar loop on a processor with fused multiply-add.
//!
//! Every sum adds its terms in one fixed order, so a result is the same on every host and equal to that of the DSP's
//! scalar code. Vectors run across independent sums only. Tensors are `[batch, height, width, depth]`. Nothing here
//! allocates; a shape that does not fit its buffer panics.

mod elementwise;
mod normalize;
mod product;
mod sample;
mod window;

pub use elementwise::{Binary, Unary, binary, unary};
pub use normalize::{Lrn, instance_norm, log_softmax, lrn, softmax};
pub use product::{convolve, convolve_depthwise, convolve_transposed, multiply};
pub use sample::{Pooling, pool, product, reduce, resize_bilinear, sum};
pub use window::Windows;
