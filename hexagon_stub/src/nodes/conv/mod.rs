//! 8-bit convolutions and matrix products.

mod adaptive;
mod batch_norm;
mod correlation;
mod output_stage;
mod panels;
mod sums;
mod supernode;
mod transposed;
mod weights;

pub(super) use adaptive::AdaptiveSupernode;
pub(super) use batch_norm::BatchNorm;
pub(super) use correlation::Correlation;
use hexbridge_graph::Rule;
use hexbridge_graph::nodes::conv::Geometry;
use hexbridge_graph::nodes::{NodeResult, Stop};
use hexbridge_kernels::{Codes, ConvError, ConvPlan, ConvShape, Isa};
pub(super) use panels::PanelProduct;
pub(super) use sums::{BiasAdd, ChannelScale, Sums};
pub(super) use supernode::Supernode;
pub(crate) use weights::Packings;

use super::{exponent, out_of_memory};

/// `zero` is the zero point of the weights.
fn plan(geometry: &Geometry, zero: u8) -> NodeResult<ConvPlan> {
    let Geometry { input, output, .. } = *geometry;
    let shape = ConvShape {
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
    };
    ConvPlan::bytes(Isa::detect(), &shape, Codes::unsigned(zero)).map_err(too_large)
}

/// Once a node follows the rules, the kernels can refuse it only for its size.
fn too_large(error: ConvError) -> Stop {
    if let ConvError::OutOfMemory(error) = error {
        return out_of_memory(error);
    }
    Stop::broken(Rule::I9, error.to_string())
}
