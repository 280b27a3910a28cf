//! From typed steps to hexagon_nn nodes.
//!
//! Lowering is pure, and is the support test. Each step is lowered by itself into a [`Fragment`],
//! whose inputs and outputs have their operands' own scale and zero point, with int8 as uint8. So
//! whether a step lowers never depends on its neighbours. [`assemble`] joins the fragments of a
//! partition, and `legalize` mends what the runtime's rules forbid between two of them.

mod assemble;
mod builder;
mod edge;
mod fragment;
mod legalize;
mod product;
mod quantized;
mod target;
mod window;

use thiserror::Error;

pub(crate) use assemble::assemble;
use builder::{Builder, Plain};
pub(crate) use edge::Edge;
pub(crate) use fragment::{Constants, Fragment};
use quantized::Quantized;
pub use target::Target;

use crate::model::{Operands, Operation, Step};

/// Why a step stays on the CPU, in words that a user can act on.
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

/// Lowers one step for `target`. Equal `constants` of different steps share their bytes.
pub(crate) fn lower(
    operands: &Operands,
    step: &Step,
    target: &Target,
    constants: &mut Constants,
) -> Lowered<Fragment> {
    let mut builder = Builder::new(operands, step, target, constants);
    let b = &mut builder;
    let quantized = operands[step.outputs[0]].ty.element.is_quant8();
    match &step.operation {
        Operation::Conv2d(op) if quantized => product::conv_2d(b, op),
        Operation::DepthwiseConv2d(op) if quantized => product::depthwise_conv_2d(b, op),
        Operation::FullyConnected(op) if quantized => product::fully_connected(b, op),
        Operation::TransposeConv2d(op) if quantized => product::transpose_conv_2d(b, op),
        Operation::Reshape(op) => b.alias(op.input),
        _ => decline!("the runtime has no node for it"),
    }?;
    builder.finish()
}
