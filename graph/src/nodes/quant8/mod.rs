//! The 8-bit nodes that neither multiply matrices nor only move data.

pub mod activation;
pub mod arithmetic;
pub mod conversion;
pub mod pool;
pub mod reduce;
pub mod resize;

use super::{Outcome, Site, Stop};
use crate::node::Shape;
use crate::op::Op;
use crate::range::Range;
use crate::require;

/// Studies the node if it is of this family.
pub(super) fn infer(site: &mut Site) -> Outcome<()> {
    use Op::*;
    match site.op() {
        QuantizedAdd_8p8to8 | QuantizedSub_8p8to8 => arithmetic::add(site).map(drop),
        QuantizedMul_8x8to8 => arithmetic::multiply(site).map(drop),
        QuantizedAdd_8p8to32 | QuantizedSub_8p8to32 | QuantizedMul_8x8to32 => {
            arithmetic::wide(site).map(drop)
        }
        QuantizedMinimum_8 | QuantizedMaximum_8 => arithmetic::select(site).map(drop),
        QuantizedDiv_8 => arithmetic::divide(site).map(drop),
        QuantizedNeg_8 => arithmetic::negate(site),
        QuantizedSqrt_8 => arithmetic::square_root(site),
        Requantize_8to8 => conversion::requantize(site).map(drop),
        Requantize_32to8 | QuantizeDownAndShrinkRange_32to8 => conversion::narrow(site).map(drop),
        Quantize => conversion::quantize(site).map(drop),
        Dequantize => conversion::dequantize(site).map(drop),
        CastUInt8ToInt32 => conversion::widen(site),
        QuantizedRelu_8 | QuantizedReluX_8 | QuantizedClamp_8 => activation::clamp(site).map(drop),
        QuantizedSigmoid_8 | QuantizedTanh_8 => activation::squash(site).map(drop),
        QuantizedSoftmax_8 => activation::softmax(site).map(drop),
        QuantizedPRelu_8 => activation::prelu(site).map(drop),
        QuantizedPRelu_8_V2 => activation::quantized_prelu(site).map(drop),
        QuantizedMaxPool_8 => pool::max(site).map(drop),
        QuantizedAvgPool_8 => pool::average(site).map(drop),
        QuantizedL2Pool_8 => pool::root_mean_square(site).map(drop),
        QuantizedMean_8 | QuantizedSum_8to32 => reduce::sum(site).map(drop),
        QuantizedMin_8 | QuantizedMax_8 => reduce::extreme(site).map(drop),
        ArgMax_8toInt32 | ArgMin_8 => reduce::position(site).map(drop),
        L2Normalize_8 | L2Normalize_8_ref => reduce::l2_normalize(site).map(drop),
        QuantizedLRN_8 => reduce::lrn(site).map(drop),
        QuantizedResizeBilinear_8 | ResizeNearestNeighbor_8 => resize::resize(site).map(drop),
        _ => Err(Stop::Unknown),
    }
}

/// Gives the result the shape of input 0, whose elements have `from` bytes and the result's `to`.
fn same_shape(site: &mut Site, from: usize, to: usize) -> Outcome<Shape> {
    let shape = site.tensor(0, from)?;
    site.set_output(0, shape, to)?;
    Ok(shape)
}

/// For a node that works on slices if its source does, and then keeps the margin.
fn same_shape_and_layout(site: &mut Site) -> Outcome<Shape> {
    site.set_layout(0, site.layout(0));
    same_shape(site, 1, 1)
}

/// The range of codes that a node does arithmetic on. It takes zero for one of the codes.
fn range_with_zero(site: &Site, index: usize) -> Outcome<Range> {
    let range = site.range(index)?;
    let slack = range.step() / 2.0;
    require!(
        range.min <= slack && range.max >= -slack,
        I18,
        "the range {range} in input {index} lacks zero"
    );
    Ok(range)
}

/// Sets a range that the node scales its results to.
fn set_target(site: &mut Site, range: Range) -> Outcome<Range> {
    require!(range.step().is_normal() && range.span() > 0.0, I18, "the output range is {range}");
    site.set_range(1, range)?;
    Ok(range)
}

/// An optional float input.
fn float_or(site: &Site, index: usize, default: f32) -> Outcome<f32> {
    if site.has(index) { site.float(index) } else { Ok(default) }
}

/// An optional output range in inputs `index` and `index + 1`, of which each end has a default.
fn range_or(site: &Site, index: usize, default: Range) -> Outcome<Range> {
    Ok(Range::new(float_or(site, index, default.min)?, float_or(site, index + 1, default.max)?))
}
