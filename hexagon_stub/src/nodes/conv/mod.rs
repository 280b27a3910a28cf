//! 8-bit convolutions and matrix products.

mod batch_norm;
mod output_stage;
mod sums;
mod supernode;
mod transposed;
mod weights;

pub(super) use batch_norm::BatchNorm;
use hexbridge_graph::Rule;
use hexbridge_graph::nodes::Stop;
use hexbridge_graph::nodes::conv::Geometry;
use hexbridge_kernels::{Codes, ConvError, ConvShape, Filter8, Layout};
pub(super) use sums::{BiasAdd, ChannelScale, Sums};
pub(super) use supernode::Supernode;

use super::exponent;

fn conv_shape(geometry: &Geometry) -> ConvShape {
    let Geometry { input, output, .. } = *geometry;
    ConvShape {
        batch: input[0],
        input: [input[1], input[2]],
        output: [output[1], output[2]],
        in_channels: input[3],
        out_channels: output[3],
        groups: geometry.groups,
        kernel: geometry.filter,
        stride: geometry.stride,
        dilation: geometry.dilation,
        padding: geometry.before,
        transposed: false,
    }
}

fn filter<'a>(input_zero: u8, weights: &'a [u8], zero: u8, bias: &'a [i32]) -> Filter8<'a> {
    let (input, codes) = (Codes::unsigned(input_zero), Codes::unsigned(zero));
    Filter8 { input, weights, codes, layout: Layout::Hwio, bias }
}

/// Once a node follows the rules, the kernels can refuse it only for its size.
fn too_large(error: ConvError) -> Stop {
    Stop::broken(Rule::I9, error.to_string())
}
