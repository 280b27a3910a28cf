//! Products of two tensors, and of a tensor's negative part with slopes.

use hexbridge_graph::nodes::quant8::activation::Prelu;
use hexbridge_graph::{Op, Output, Padding};

use super::choice::{Offer, best, cost};
use super::rescale::times;
use super::{Coding, RoundingError, pair_inputs, pair_shape};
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

/// A parametric ReLU with a slope for each channel. `values` are the slopes, if they are constant.
pub(super) fn prelu(
    b: &mut Builder,
    x: Quantized,
    slopes: Quantized,
    values: Option<&[f32]>,
    coding: Coding,
) -> Quantized {
    let with_floats = values.and_then(|values| {
        let node = Prelu::new(x.coding.range(), values.iter().copied());
        let own = RoundingError(0.02 * node.highest_gain().max(1.0));
        let error = own.requantized(node.output.step(), coding.step);
        let offer = Offer { recipe: Some((node, values)), cost: cost::PRELU, error };
        (node.is_feasible() && node.steepest < 128.0).then_some(offer)
    });
    let with_codes =
        Offer { recipe: None, cost: cost::QUANTIZED_PRELU, error: RoundingError::SMALL };
    if let Some((node, values)) = best(with_codes, with_floats).recipe {
        let values = b.floats(slopes.shape, values);
        let y = b.map8(Op::QuantizedPRelu_8, x, &[values], Coding::of_range(node.output));
        return times(b, y, 1.0, coding);
    }
    // This node crashes on slopes that prepare can tell are constant.
    let hidden = values
        .map(|_| b.node(Op::Nop, Padding::Na, &[slopes.data], &[Output::new(slopes.shape, 1)]));
    let [low, high] = b.range(coding.range());
    let parameters =
        [hidden.map_or(slopes.data, |node| node.output(0)), slopes.min, slopes.max, low, high];
    b.map8(Op::QuantizedPRelu_8_V2, x, &parameters, coding)
}
