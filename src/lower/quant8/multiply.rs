//! Products of two tensors, and of a tensor's negative part with slopes.

use hexbridge_graph::nodes::quant8::activation::Prelu;
use hexbridge_graph::{Op, Output, Padding, Range};

use super::accurate::{Way, first_accurate};
use super::rescale::times;
use super::{Coding, Estimate, RoundingError, pair_inputs, pair_shape};
use crate::lower::{Builder, Quantized};

/// `x * y`, through 32 bits.
///
/// The node that multiplies to 8 bits is cheaper, but its range grows with the data and lasts, so
/// that a result would depend on earlier runs.
pub(super) fn multiply(b: &mut Builder, x: Quantized, y: Quantized, coding: Coding) -> Quantized {
    let (inputs, shape) = (pair_inputs(x, y), pair_shape(x, y));
    let products =
        b.self_ranged(Op::QuantizedMul_8x8to32, Padding::Na, &inputs, Output::new(shape, 4));
    b.narrow(products, shape, coding)
}

/// Each channel of `x` times its constant factor, by a node that stays in slices.
pub(super) fn scale_channels(
    b: &mut Builder,
    x: Quantized,
    factors: Quantized,
    coding: Coding,
) -> Estimate {
    let product_step = x.coding.step * factors.coding.step;
    let bias = b.ints([1; 4], &[0]);
    let ranges = [Range::from_step_i32(product_step), coding.range()].map(|range| b.range(range));
    let inputs = [&pair_inputs(x, factors)[..], &[bias], ranges.as_flattened()].concat();
    let codes = b.node8(Op::QuantizedBatchNorm_8x8p32to8, Padding::Na, &inputs, x.shape, coding);
    // Its gains are rounded to about 1/128 of a product step, and a code can be 255.
    let error = RoundingError(2.0 * product_step / coding.step + RoundingError::SMALL.0);
    Estimate { codes, error, because: "the products are not much finer than the output's scale" }
}

/// A parametric ReLU with a slope for each channel. `values` are the slopes, if they are constant.
pub(super) fn prelu(
    b: &mut Builder,
    x: Quantized,
    slopes: Quantized,
    values: Option<&[f32]>,
    coding: Coding,
) -> Estimate {
    let with_floats = values.and_then(|values| {
        let node = Prelu::new(x.coding.range(), values.iter().copied());
        let own = RoundingError(0.02 * node.highest_gain().max(1.0));
        let error = own.requantized(node.output.step(), coding.step);
        let way = Way { recipe: Some((node, values)), error };
        (node.is_feasible() && node.steepest < 128.0).then_some(way)
    });
    let with_codes = Way { recipe: None, error: RoundingError::SMALL };
    let way = first_accurate(with_floats.into_iter().chain([with_codes]));
    if let Some((node, values)) = way.recipe {
        let values = b.floats(slopes.shape, values);
        let y = b.map8(Op::QuantizedPRelu_8, x, &[values], Coding::of_range(node.output));
        return Estimate { error: way.error, ..Estimate::rounded(times(b, y, 1.0, coding)) };
    }
    // This node crashes on slopes that prepare can tell are constant.
    let hidden = values
        .map(|_| b.node(Op::Nop, Padding::Na, &[slopes.data], &[Output::new(slopes.shape, 1)]));
    let [low, high] = b.range(coding.range());
    let parameters =
        [hidden.map_or(slopes.data, |node| node.output(0)), slopes.min, slopes.max, low, high];
    Estimate::rounded(b.map8(Op::QuantizedPRelu_8_V2, x, &parameters, coding))
}
