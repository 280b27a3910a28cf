//! From typed primitives to hexagon_nn nodes.
//!
//! Lowering is pure, and is the support test. Each primitive is lowered by itself into a [`Fragment`],
//! whose inputs and outputs have their operands' own scale and zero point, with int8 as uint8. So
//! whether a primitive lowers never depends on its neighbours. [`assemble`] joins the fragments of a
//! partition, and `legalize` mends what the runtime's rules forbid between two of them.

mod assemble;
mod broadcast;
mod builder;
mod edge;
mod float;
mod fragment;
mod layout;
mod legalize;
mod lstm;
mod movement;
mod product;
mod quant8;
mod quantized;
mod target;
mod window;

pub(crate) use assemble::assemble;
use builder::{Builder, Plain};
pub(crate) use edge::Edge;
pub(crate) use fragment::{Earlier, Fragment};
use quantized::Quantized;
pub use target::Target;
use thiserror::Error;

use crate::model::{Operands, Operation, Primitive};

/// Why a primitive stays on the CPU, in words that a user can act on.
#[derive(Clone, Debug, Error)]
#[error("{0}")]
pub(crate) struct Declined(pub String);

type Lowered<T = ()> = Result<T, Declined>;

/// Declines with a formatted reason.
macro_rules! decline {
    ($($reason:tt)+) => {
        return Err($crate::lower::Declined(format!($($reason)+)))
    };
}
use decline;

/// Lowers one primitive for `target`. If it does not lower in a cheaper layout, it gets its own.
pub(crate) fn lower(
    operands: &Operands,
    primitive: &Primitive,
    target: &Target,
    earlier: &mut Earlier,
) -> Lowered<Fragment> {
    let mut attempt = |may_rearrange| {
        let mut builder = Builder::new(operands, primitive, target, earlier);
        builder.may_rearrange = may_rearrange;
        write_nodes(&mut builder, &primitive.operation)?;
        builder.finish()
    };
    attempt(true).or_else(|_| attempt(false))
}

fn write_nodes(b: &mut Builder, operation: &Operation) -> Lowered {
    let quantized = b.operand(b.result()).ty.element.is_quant8();
    match operation {
        Operation::Conv2d(op) if quantized => product::conv_2d(b, op),
        Operation::DepthwiseConv2d(op) if quantized => product::depthwise_conv_2d(b, op),
        Operation::FullyConnected(op) if quantized => product::fully_connected(b, op),
        Operation::TransposeConv2d(op) if quantized => product::transpose_conv_2d(b, op),
        Operation::Conv2d(op) => float::conv_2d(b, op),
        Operation::DepthwiseConv2d(op) => float::depthwise_conv_2d(b, op),
        Operation::FullyConnected(op) => float::fully_connected(b, op),
        Operation::TransposeConv2d(op) => float::transpose_conv_2d(b, op),
        Operation::Binary(op) if quantized => quant8::binary(b, op),
        Operation::Binary(op) => float::binary(b, op),
        Operation::L2Normalize(op) if quantized => quant8::l2_normalize(b, op),
        Operation::L2Normalize(op) => float::l2_normalize(b, op),
        Operation::Lrn(op) if quantized => quant8::lrn(b, op),
        Operation::Lrn(op) => float::lrn(b, op),
        Operation::Pool(op) if quantized => quant8::pool(b, op),
        Operation::Pool(op) => float::pool(b, op),
        Operation::Reduce(op) if quantized => quant8::reduce(b, op),
        Operation::Reduce(op) => float::reduce(b, op),
        Operation::Resize(op) if quantized => quant8::resize(b, op),
        Operation::Resize(op) => float::resize(b, op),
        Operation::Softmax(op) if quantized => quant8::softmax(b, op),
        Operation::Softmax(op) => float::softmax(b, op),
        Operation::Unary(op) if quantized => quant8::unary(b, op),
        Operation::Unary(op) => float::unary(b, op),
        Operation::Arg(op) => quant8::arg(b, op),
        Operation::Cast(op) => quant8::cast(b, op),
        Operation::Convert(op) => quant8::convert(b, op),
        Operation::Lstm(op) => lstm::lstm(b, op),
        Operation::Lstm16(op) => lstm::lstm_16(b, op),
        Operation::BatchToSpace(op) => movement::lower_batch_to_space(b, op),
        Operation::ChannelShuffle(op) => movement::lower_shuffle(b, op),
        Operation::Concat(op) => movement::lower_concat(b, op),
        Operation::DepthToSpace(op) => movement::lower_depth_to_space(b, op),
        Operation::Gather(op) => movement::lower_gather(b, op),
        Operation::GatherNd(op) => movement::lower_gather_nd(b, op),
        Operation::Pad(op) => movement::lower_pad(b, op),
        Operation::Reshape(op) => b.alias(op.input),
        Operation::Slice(op) => movement::lower_slice(b, op),
        Operation::SpaceToBatch(op) => movement::lower_space_to_batch(b, op),
        Operation::SpaceToDepth(op) => movement::lower_space_to_depth(b, op),
        Operation::Split(op) => movement::lower_split(b, op),
        Operation::Tile(op) => movement::lower_tile(b, op),
        Operation::Transpose(op) => movement::lower_transpose(b, op),
        Operation::LogSoftmax(_) => {
            decline!("the runtime has no logarithm; a SOFTMAX runs on the DSP")
        }
        Operation::DetectionPostprocess(_) => decline!("the runtime has no node for it"),
    }
}
