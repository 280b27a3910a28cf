//! Products of two tensors, and of a tensor's negative part with slopes.

use hexbridge_graph::nodes::quant8::activation::Prelu;
use hexbridge_graph::nodes::quant8::arithmetic::product_centre;
use hexbridge_graph::nodes::quant8::conversion::REQUANTIZE_GAIN_LIMIT;
use hexbridge_graph::{Op, Output, Padding, Range};

use super::choice::{Offer, best, cost};
use super::rescale::{negate, times};
use super::{Coding, RoundingError, both_repeat, pair_inputs, pair_shape};
use crate::lower::{Builder, Quantized};

#[derive(Clone, Copy)]
pub(super) enum Recipe {
    /// To 8 bits in a range that grows with the data, and from there to the output's. With an
    /// operand and the result `negated`, the node's offset cannot overflow.
    Adaptive {
        negated: bool,
    },
    Wide,
}

/// All products of two values in these ranges.
pub(super) fn products(x: Range, y: Range) -> Range {
    Range::new((x.min * y.max).min(x.max * y.min), (x.min * y.min).max(x.max * y.max))
}

/// The best recipe for operands in these ranges, whose products lie in `occurring`, if the exact
/// product of the codes has `error`.
pub(super) fn offer(
    ranges: [Range; 2],
    occurring: Range,
    coding: Coding,
    error: RoundingError,
) -> Offer<Recipe> {
    // The range starts at an eighth of all products, and grows 15% past those that occur.
    let all = products(ranges[0], ranges[1]);
    let start = Range::new(all.min / 8.0, all.max.max(all.min + 0.001) / 8.0);
    let spare = (0.15 * occurring.span()).max(1e-4);
    let past = |end: f32| if end == 0.0 { end } else { end + spare.copysign(end) };
    let widest = start.union(Range::new(past(occurring.min), past(occurring.max)));
    let rounding = RoundingError(0.1).requantized(widest.step(), coding.step);
    // The node's offset is at most this many products, and is safe unless the centre is positive.
    let centre = product_centre(ranges.map(Range::zero)) as f32;
    let offset = centre + (widest.step() - widest.min) / (ranges[0].step() * ranges[1].step());
    let negated = centre > 0.0 && widest.min < 0.0 && offset >= f32::from(i16::MAX);
    let adaptive = Offer {
        recipe: Recipe::Adaptive { negated },
        cost: cost::MULTIPLY,
        error: RoundingError(error.0 + rounding.0),
    };
    best(Offer { recipe: Recipe::Wide, cost: cost::WIDE_ARITHMETIC, error }, [adaptive])
}

pub(super) fn multiply_by(
    b: &mut Builder,
    recipe: Recipe,
    x: Quantized,
    y: Quantized,
    coding: Coding,
) -> Quantized {
    let (inputs, shape) = (pair_inputs(x, y), pair_shape(x, y));
    match recipe {
        Recipe::Adaptive { negated: true } if !both_repeat(x, y) => {
            let [whole, other] = if x.shape == shape { [x, y] } else { [y, x] };
            let other = negate(b, other);
            let products =
                multiply_by(b, Recipe::Adaptive { negated: false }, whole, other, coding.negated());
            negate(b, products)
        }
        Recipe::Adaptive { .. } if !both_repeat(x, y) => {
            let products =
                b.self_ranged(Op::QuantizedMul_8x8to8, Padding::Na, &inputs, Output::new(shape, 1));
            b.requantize_from(products, shape, coding)
        }
        Recipe::Adaptive { .. } | Recipe::Wide => {
            let products = b.self_ranged(
                Op::QuantizedMul_8x8to32,
                Padding::Na,
                &inputs,
                Output::new(shape, 4),
            );
            b.narrow(products, shape, coding)
        }
    }
}

/// `x * y`, where the products lie in `occurring`.
pub(super) fn multiply(
    b: &mut Builder,
    x: Quantized,
    y: Quantized,
    occurring: Range,
    coding: Coding,
) -> Quantized {
    let ranges = [x, y].map(|operand| operand.coding.range());
    // By a single element, the node only changes the range, or gives zeros in one of 1/2.
    let widest = products(ranges[0], ranges[1]).span().max(0.5);
    let relabels = [x.shape, y.shape].contains(&[1; 4]);
    let recipe = match relabels {
        true if widest / coding.range().span() < REQUANTIZE_GAIN_LIMIT => {
            Recipe::Adaptive { negated: false }
        }
        true => Recipe::Wide,
        false => offer(ranges, occurring, coding, RoundingError::SMALL).recipe,
    };
    multiply_by(b, recipe, x, y, coding)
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
