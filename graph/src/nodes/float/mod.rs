//! Nodes that compute on floats. Each has one output and no range.

mod elementwise;
mod normalize;
mod windows;

pub(super) use elementwise::broadcast;
pub use windows::Windowed;

use super::{Outcome, Site, Stop};
use crate::node::Shape;
use crate::op::Op;

/// What a float node does, beyond what its op says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Float {
    Unary,
    Clamp([f32; 2]),
    Binary([Shape; 2]),
    Windowed(Windowed),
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
    Resize {
        size: [usize; 2],
        aligned: bool,
    },
}

/// Whether [`study`] knows `op`.
pub fn covers(op: Op) -> bool {
    family(op).is_some()
}

pub fn study(site: &mut Site) -> Outcome<Float> {
    family(site.op()).ok_or(Stop::Unknown)?(site)
}

fn family(op: Op) -> Option<fn(&mut Site) -> Outcome<Float>> {
    use Op::*;
    Some(match op {
        Neg_f | Abs_f | Floor_f | Tanh_f | Sigmoid_f => {
            |site| keep_shape(site).and(Ok(Float::Unary))
        }
        Relu_f | ReluX_f | Clamp_f => elementwise::clamp,
        Add_f | Sub_f | Mul_f | Minimum_f | Maximum_f | BiasAdd_f | PRelu_f => elementwise::binary,
        AvgPool_f | MaxPool_f | L2Pool_f => windows::pool,
        Conv2d_f | DepthwiseConv2d_f | DepthwiseConv2d_f_ref => windows::convolution,
        Deconv_f => windows::deconvolution,
        MatMul_f => windows::matmul,
        ResizeBilinear_f => windows::resize,
        Softmax_f => normalize::softmax,
        LRN_f => normalize::lrn,
        InstanceNorm_f => |site| keep_shape(site).and(Ok(Float::InstanceNorm)),
        Sum_f => normalize::sum,
        _ => return None,
    })
}

fn keep_shape(site: &mut Site) -> Outcome<()> {
    site.set_output(0, site.tensor(0, 4)?, 4)
}
