//! The DSP runtime's arithmetic on 8-bit codes, other than products of matrices.
//!
//! Every function takes integer parameters, which the caller works out from the tensors' ranges,
//! and rounds where the runtime's vector code does. Tensors are dense, in the order of [`Shape`].

mod binary;
mod fixed;
mod normalize;
mod pool;
mod reduce;
mod resize;
mod softmax;
mod unary;

pub use binary::{CodePairs, Product, Sum};
pub use fixed::{mul_q15, mul_q31, round_shift, saturate_i16, saturate_u8};
pub use normalize::{Lrn, l2_normalize, l2_normalize_in_floats};
pub use pool::{Axis, Pooling, average_sums};
pub use reduce::{Along, Extreme, reduce_extreme, reduce_sum};
pub use resize::{Bilinear, Resize};
pub use softmax::{DeepSoftmax, Softmax, softmax_of_pairs};
pub use unary::{
    Linear, Narrow, Prelu, QuantizeFloats, SCurve, clamp, dequantize, extent, scale_channels,
    square_roots, widen,
};

/// Batch, height, width and depth.
pub type Shape = [usize; 4];
