//! Softmax, and division by a norm.

use hexbridge_graph::nodes::quant8::activation::{
    DEEP_SOFTMAX_STEP_LIMIT, UNIT_RANGE, is_deep_softmax,
};
use hexbridge_graph::nodes::quant8::reduce::{L2_LENGTH_LIMIT, LRN_RADIUS_LIMIT, Lrn as LrnNode};
use hexbridge_graph::{Op, Output, Rule, elements};

use super::accurate::{Way, first_accurate};
use super::rescale::define;
use super::{Coding, FINE_OUTPUT, RoundingError};
use crate::lower::builder::{four_axes, reshape};
use crate::lower::movement::{along, around, transpose};
use crate::lower::{Accuracy, Builder, Lowered, Quantized, decline};
use crate::model::operation::{L2Normalize, Lrn, Softmax};
use crate::model::{Activation, OperandId};

fn swap_width_and_depth(b: &mut Builder, x: Quantized) -> Quantized {
    b.moved(x, |b, x| transpose(b, x, [0, 1, 3, 2]))
}

/// Defines the result by a function that works along the depth, whichever axis the primitive names.
fn along_depth(
    b: &mut Builder,
    input: OperandId,
    axis: usize,
    apply: impl FnOnce(&mut Builder, Quantized) -> Lowered<(Quantized, Accuracy)>,
) -> Lowered {
    let shape = b.operand(input).shape();
    let (y, accuracy) = if shape[axis + 1..].iter().all(|&size| size == 1) {
        let x = b.quantized_as(input, four_axes(&shape[..=axis]))?;
        apply(b, x)?
    } else {
        let x = b.quantized_as(input, around(shape, axis..axis + 1))?;
        let rows = swap_width_and_depth(b, x);
        let (results, accuracy) = apply(b, rows)?;
        let results = b.reshape(results, rows.shape);
        (swap_width_and_depth(b, results), accuracy)
    };
    define(b, y, Activation::None, accuracy)
}

pub fn softmax(b: &mut Builder, op: &Softmax) -> Lowered {
    let (own, output) = (Coding::of_range(UNIT_RANGE), b.result_coding()?);
    along_depth(b, op.input, op.axis, |b, mut x| {
        // The usual kernel makes room for the sum by cutting each term short.
        let (depth, count) = (x.shape[3], elements(x.shape));
        let mut lost = 255.0 * depth as f32 * depth.next_power_of_two() as f32 / 2f32.powi(31);
        if is_deep_softmax(x.shape) {
            // In this shape, and after a flat node, it stays flat.
            let shape = [1, 1, count / depth, depth];
            let data = reshape(b, x.data, Output::new(shape, 1));
            (x, lost) = (Quantized { data, shape, ..x }, 0.1);
        }
        let because =
            if lost > 0.4 { "the sum of so long a row is rounded coarsely" } else { FINE_OUTPUT };
        let error = RoundingError(0.05 + lost).requantized(own.step, output.step);
        // Well below the limit, one step already makes a term vanish.
        let beta = b.scalar(op.beta.min(0.5 * DEEP_SOFTMAX_STEP_LIMIT / x.coding.step));
        Ok((b.map8(Op::QuantizedSoftmax_8, x, &[beta], own), error.accuracy(because)))
    })
}

pub fn l2_normalize(b: &mut Builder, op: &L2Normalize) -> Lowered {
    let (own, output) = (Coding { step: 1.0 / 128.0, zero: 128 }, b.result_coding()?);
    let shape = b.operand(op.input).shape();
    // The vector node truncates, and has a coarse root. It is cheap enough to be worth a second step.
    let way = |recipe, error: f32| Way {
        recipe,
        error: RoundingError(error).requantized(own.step, output.step),
    };
    let (scalar, vector) = (way(Op::L2Normalize_8_ref, 1.0), way(Op::L2Normalize_8, 1.9));
    let way = if !b.has(vector.recipe) || b.target.is_bound_by(Rule::D7) {
        scalar
    } else if b.is_strict() || shape[op.axis] > L2_LENGTH_LIMIT {
        first_accurate([vector, scalar])
    } else {
        vector
    };
    let (view, axis) = along(shape, op.axis);
    let y = if axis == 3 && way.recipe == Op::L2Normalize_8 {
        let x = b.quantized_as(op.input, [1, 1, elements(view) / view[3], view[3]])?;
        let (columns, width) = (swap_width_and_depth(b, x), b.sizes(&[2]));
        let results = b.map8(way.recipe, columns, &[width], own);
        swap_width_and_depth(b, results)
    } else {
        let (x, axis) = (b.quantized_as(op.input, view)?, b.sizes(&[axis]));
        b.map8(way.recipe, x, &[axis], own)
    };
    define(b, y, Activation::None, way.error.accuracy(FINE_OUTPUT))
}

pub fn lrn(b: &mut Builder, &Lrn { input, axis, radius, bias, alpha, beta }: &Lrn) -> Lowered {
    let output = b.result_coding()?;
    along_depth(b, input, axis, |b, x| {
        let (depth, range) = (x.shape[3], x.coding.range());
        let radius = radius.min(depth - 1).max(usize::from(depth == 1));
        if !(1..=LRN_RADIUS_LIMIT).contains(&radius) {
            decline!(
                Parameter,
                "the radius is {radius}, and the DSP takes 1 to {LRN_RADIUS_LIMIT}"
            );
        }
        let size = 2 * radius + 1;
        let node = LrnNode::new(depth, radius, [bias, alpha, beta], range);
        // The bias is rounded to squared steps, and the range may miss the peak of the results.
        let coarse_bias =
            255.0 * beta * 0.5 / node.scaled_bias().map_or(f32::MAX, |bias| bias as f32 + 1.0);
        let alone =
            |code| x.coding.value(code) * (bias + alpha * x.coding.value(code).powi(2)).powf(-beta);
        let missed = (0..=255)
            .map(alone)
            .fold(0.0, |most, y| (y - node.output.max).max(node.output.min - y).max(most));
        let error = RoundingError(0.2 + coarse_bias + missed / node.output.step());
        let accuracy = error
            .requantized(node.output.step(), output.step)
            .accuracy("the DSP scales its results by the input's range and the bias");
        let mut parameters = vec![b.floats([1, 1, 1, size], &vec![size as f32; size])];
        parameters.extend([bias, alpha * size as f32, beta].map(|value| b.scalar(value)));
        Ok((b.map8(Op::QuantizedLRN_8, x, &parameters, Coding::of_range(node.output)), accuracy))
    })
}
