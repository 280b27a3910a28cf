//! Nodes that compute on floats. Each has one output and no range.

mod elementwise;
mod normalize;
mod windows;

pub(super) use elementwise::{binary, clamp, unary};
pub(super) use normalize::reduce;
pub(super) use normalize::{extreme, instance_norm, log_softmax, lrn, product, softmax, sum};
pub use windows::Windowed;
pub(super) use windows::{
    convolution, deconvolution, depthwise, depthwise_in_8_bits, matmul, pool, resize,
};

use super::parameters::{Binary, Extreme, Pooling, Unary};
use super::{NodeContext, NodeResult};
use crate::node::Shape;

/// What a float node does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Float {
    Unary(Unary),
    Clamp([f32; 2]),
    Binary(Binary, [Shape; 2]),
    Pool(Pooling, Windowed),
    Convolution(Windowed),
    Depthwise(Windowed),
    Deconvolution(Windowed),
    MatMul {
        columns: usize,
    },
    Softmax {
        beta: f32,
    },
    /// `x / (bias + alpha * S)^beta`, where `S` reaches `radius` along height, width and depth.
    Lrn {
        radius: [usize; 3],
        bias: f32,
        alpha: f32,
        beta: f32,
    },
    InstanceNorm,
    Sum {
        summed: [bool; 4],
    },
    Product {
        multiplied: [bool; 4],
    },
    Extreme {
        extreme: Extreme,
        reduced: [bool; 4],
    },
    LogSoftmax,
    Resize {
        size: [usize; 2],
        aligned: bool,
    },
}

fn keep_shape(ctx: &mut NodeContext) -> NodeResult<()> {
    ctx.set_output(0, ctx.tensor(0, 4)?, 4)
}
