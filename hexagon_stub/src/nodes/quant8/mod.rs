//! The 8-bit nodes that neither multiply matrices nor only move data.
//!
//! This side turns ranges into the runtime's fixed-point parameters, in its order of float
//! operations. `mul_add` stands where its compiler fuses.

mod activation;
mod add;
mod arithmetic;
mod conversion;
mod multiply;
mod pool;
mod reduce;
mod resize;

use hexbridge_graph::nodes::quant8::arithmetic::Pair;
use hexbridge_graph::{Op, Range};
use hexbridge_kernels::Isa;
use hexbridge_kernels::quant8::{Operands, saturate_i16};

use crate::kernel::{Constructor, Io, boxed};

/// How to make the kernel of an op of this family.
pub(super) fn constructor(op: Op) -> Option<Constructor> {
    use Op::*;
    Some(match op {
        QuantizedAdd_8p8to8 | QuantizedSub_8p8to8 => boxed::<add::Add>,
        QuantizedMul_8x8to8 => boxed::<multiply::Multiply>,
        QuantizedAdd_8p8to32 | QuantizedSub_8p8to32 | QuantizedMul_8x8to32 => {
            boxed::<arithmetic::Wide>
        }
        QuantizedMinimum_8 | QuantizedMaximum_8 => boxed::<arithmetic::Select>,
        QuantizedDiv_8 => boxed::<arithmetic::Divide>,
        QuantizedNeg_8 | Requantize_8to8 => boxed::<conversion::Rescale>,
        Requantize_32to8 | QuantizeDownAndShrinkRange_32to8 => boxed::<conversion::Narrowing>,
        Quantize => boxed::<conversion::Quantize>,
        Dequantize => boxed::<conversion::Dequantize>,
        CastUInt8ToInt32 => boxed::<conversion::Widen>,
        QuantizedRelu_8 | QuantizedReluX_8 | QuantizedClamp_8 => boxed::<activation::Clamp>,
        QuantizedSigmoid_8 | QuantizedTanh_8 | QuantizedSqrt_8 => boxed::<activation::Curve>,
        QuantizedSoftmax_8 => boxed::<activation::Softmax>,
        QuantizedPRelu_8 => boxed::<activation::Prelu>,
        QuantizedPRelu_8_V2 => boxed::<activation::QuantizedPrelu>,
        QuantizedMaxPool_8 => boxed::<pool::Max>,
        QuantizedAvgPool_8 => boxed::<pool::Average>,
        QuantizedL2Pool_8 => boxed::<pool::RootMeanSquare>,
        QuantizedMean_8 | QuantizedSum_8to32 => boxed::<reduce::Sum>,
        QuantizedMin_8 | QuantizedMax_8 => boxed::<reduce::Extremes>,
        ArgMax_8toInt32 | ArgMin_8 => boxed::<reduce::Positions>,
        L2Normalize_8 | L2Normalize_8_ref => boxed::<reduce::L2Normalize>,
        QuantizedLRN_8 => boxed::<reduce::Lrn>,
        QuantizedResizeBilinear_8 | ResizeNearestNeighbor_8 => boxed::<resize::Resize>,
        _ => return None,
    })
}

/// To the nearest integer, halves away from zero, by a float addition.
fn round(x: f32) -> i32 {
    (x + 0.5f32.copysign(x)) as i32
}

/// Like [`round`], saturated to 16 bits.
fn round_i16(x: f32) -> i16 {
    saturate_i16(round(x)) as i16
}

/// The `e` for which `x / 2^e` lies from 1/2 to below 1. For 0 it is -126.
fn exponent(x: f32) -> i32 {
    (x.to_bits() >> 23 & 0xff) as i32 - 126
}

/// `x * 2^exponent`.
fn scale(x: f32, exponent: i32) -> f32 {
    x * 2f32.powi(exponent.clamp(-126, 127))
}

/// The code that is nearest to a value.
fn code_of(value: f32, range: Range) -> u8 {
    ((value - range.min) * (255.0 / range.span().max(1e-18))).round() as u8
}

fn operands<'a>(io: &Io<'a>, pair: &Pair) -> Operands<'a> {
    Operands::new(Isa::detect(), io.input(0), pair.shapes[0], io.input(1), pair.shapes[1])
}

/// The value of an operand that is a single element.
fn scalar_value(io: &Io, pair: &Pair, side: usize) -> f32 {
    (f32::from(io.input::<u8>(side)[0]) - f32::from(pair.zeros()[side])) * pair.steps()[side]
}

/// A range for results that have left it, with room to spare at the ends that `exceeded` names.
fn grown(range: Range, results: Range, exceeded: [bool; 2]) -> Range {
    let span = results.span() + (0.15 * results.span()).max(1e-4);
    Range::new(
        if exceeded[0] { (results.max - span).min(0.0) } else { range.min },
        if exceeded[1] { (results.min + span).max(0.0) } else { range.max },
    )
}

/// Where an adaptive range starts, given all that the results could be.
fn first_guess(reach: Range) -> Range {
    Range::new(0.125 * reach.min, 0.125 * reach.max.max(reach.min + 0.001))
}
