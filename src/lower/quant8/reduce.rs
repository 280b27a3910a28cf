//! Sums, means and extremes along axes, and the positions of extremes.

use hexbridge_graph::nodes::quant8::reduce::{MEAN_GAIN_LIMIT, SUM_ELEMENT_LIMIT};
use hexbridge_graph::{Op, Output, Padding, Range, Shape, elements};

use super::accurate::{Way, offer_accurate};
use super::pool::Windows;
use super::rescale::{define, negate, times};
use super::{Coding, Estimate, FINE_OUTPUT, RoundingError};
use crate::lower::builder::four_axes;
use crate::lower::movement::{along, fits_four_axes, slice, transpose};
use crate::lower::product::channel_sums;
use crate::lower::{Accuracy, Builder, Lowered, Quantized, decline};
use crate::model::Activation;
use crate::model::operation::{Arg, AxisSlice, Extreme, Reduce, Reduction};

/// Four axes for a tensor, and which of them are reduced.
#[derive(Clone, Copy)]
struct View {
    shape: Shape,
    reduced: [bool; 4],
}

impl View {
    fn new(sizes: &[(usize, bool)]) -> Self {
        let (shape, flags): (Vec<_>, Vec<_>) = sizes.iter().copied().unzip();
        let reduced = std::array::from_fn(|axis| {
            (axis + flags.len()).checked_sub(4).is_some_and(|at| flags[at])
        });
        Self { shape: four_axes(&shape), reduced }
    }

    /// With neighbours that are treated alike as one axis.
    fn merged(sizes: &[(usize, bool)]) -> Lowered<Self> {
        let sizes: Vec<_> = sizes.iter().copied().filter(|&(size, _)| size > 1).collect();
        let runs = sizes.chunk_by(|a, b| a.1 == b.1);
        let runs: Vec<_> =
            runs.map(|run| (run.iter().map(|axis| axis.0).product(), run[0].1)).collect();
        if runs.len() > 4 {
            decline!(
                Shape,
                "its kept and reduced axes alternate {} times, and the DSP's tensors have 4 axes",
                runs.len()
            );
        }
        Ok(Self::new(&runs))
    }

    fn axes(self) -> Vec<usize> {
        (0..4).filter(|&axis| self.reduced[axis] && self.shape[axis] > 1).collect()
    }

    fn result(self) -> Shape {
        std::array::from_fn(|axis| if self.reduced[axis] { 1 } else { self.shape[axis] })
    }

    fn count(self) -> usize {
        elements(self.shape) / elements(self.result())
    }

    fn is_whole_image(self) -> bool {
        self.result() == [self.shape[0], 1, 1, self.shape[3]]
    }

    /// Whether the nodes that sum are right for it.
    fn can_be_summed(self) -> bool {
        match self.axes()[..] {
            [_, .., last] => self.result()[..last].iter().all(|&size| size == 1),
            _ => true,
        }
    }
}

pub fn reduce(b: &mut Builder, op: &Reduce) -> Lowered {
    let (shape, input, output) =
        (b.operand(op.input).shape(), b.coding(op.input)?, b.result_coding()?);
    let sizes: Vec<_> =
        (0..shape.len()).map(|axis| (shape[axis], op.axes.contains(&axis))).collect();
    let own = if fits_four_axes(shape) { View::new(&sizes) } else { View::merged(&sizes)? };
    let x = b.quantized_as(op.input, own.shape)?;
    let y = match op.reduction {
        _ if own.count() == 1 => Estimate::rounded(x),
        Reduction::Max if own.is_whole_image() && b.offer("maximum by pool", [false, true]) => {
            Estimate::rounded(Windows::whole(x).apply(b, Op::QuantizedMaxPool_8, x))
        }
        Reduction::Max | Reduction::Min => {
            let node = if op.reduction == Reduction::Max {
                Op::QuantizedMax_8
            } else {
                Op::QuantizedMin_8
            };
            let inputs = [x.data, x.min, x.max, b.sizes(&own.axes())];
            Estimate::rounded(b.node8(node, Padding::Na, &inputs, own.result(), input))
        }
        Reduction::Product => decline!(DataType, "the DSP multiplies along an axis only in floats"),
        Reduction::Mean => sum(b, x, own, own.count(), output)?,
        Reduction::Sum => sum(b, x, own, 1, output)?,
    };
    define(b, y.codes, Activation::None, y.accuracy())
}

/// The mean of each channel of each image.
pub(super) fn image_means(b: &mut Builder, x: Quantized, coding: Coding) -> Lowered<Estimate> {
    let view = View { shape: x.shape, reduced: [false, true, true, false] };
    if view.count() == 1 {
        Ok(Estimate::rounded(times(b, x, 1.0, coding)))
    } else {
        sum(b, x, view, view.count(), coding)
    }
}

#[derive(Clone, Copy)]
enum Recipe {
    GlobalAverage,
    Reduction,
    /// With weights of one, which stays in slices.
    Convolution,
}

/// The sum over the reduced axes, divided by `divisor`.
fn sum(
    b: &mut Builder,
    x: Quantized,
    own: View,
    divisor: usize,
    coding: Coding,
) -> Lowered<Estimate> {
    // The nodes for means give sums too, in smaller steps.
    let as_mean = coding.scaled(divisor as f32 / own.count() as f32);
    // The pool takes its range from the data, so it can be as wide as the input's.
    let error =
        RoundingError::SMALL.requantized(1.02 * x.coding.step.max(0.001 / 255.0), as_mean.step);
    let pooled = Way { recipe: Recipe::GlobalAverage, error };
    let reduced = Way { recipe: Recipe::Reduction, error: RoundingError(0.5) };
    let convolved = Way { recipe: Recipe::Convolution, error: RoundingError(0.5) };
    let way = match (own.is_whole_image(), elements(own.shape) <= SUM_ELEMENT_LIMIT) {
        // Whatever the spare channels of a slice hold would count towards that range.
        (true, true) if own.shape[3].is_multiple_of(32) => {
            offer_accurate(b, "sum", [reduced, pooled])
        }
        (false, true) if own.axes() == [3] => offer_accurate(b, "sum", [reduced, convolved]),
        (_, true) => reduced,
        (true, false) => pooled,
        (false, false) if own.axes() == [3] => convolved,
        (false, false) => decline!(
            Shape,
            "the DSP sums at most {SUM_ELEMENT_LIMIT} elements, unless over height and width"
        ),
    };
    let estimate = |codes| Estimate { codes, error: way.error, because: FINE_OUTPUT };
    let means = match way.recipe {
        Recipe::GlobalAverage => {
            // Spare channels would hold what earlier runs have left there.
            let depth = x.shape[3];
            let filled =
                b.pad(x, [[0, 0], [0, 0], [0, 0], [0, depth.next_multiple_of(32) - depth]]);
            let means = Windows::whole(filled).average_once(b, filled, as_mean);
            b.moved(means, |b, means| {
                slice(b, means, own.result().map(|size| AxisSlice::new(0, size)))
            })
        }
        Recipe::Convolution => channel_sums(b, x, 1.0 / divisor as f32, coding)?,
        Recipe::Reduction => {
            let (x, view) = summable(b, x, own)?;
            let (inputs, shape) = ([x.data, x.min, x.max, b.sizes(&view.axes())], view.result());
            let gain_limit = 0.999 * MEAN_GAIN_LIMIT.min(view.count() as f32);
            if x.coding.step / as_mean.step >= gain_limit || !b.has(Op::QuantizedMean_8) {
                let [sums, ..] = b.self_ranged(
                    Op::QuantizedSum_8to32,
                    Padding::Na,
                    &inputs,
                    Output::new(shape, 4),
                );
                let [min, max] = b.range(Range::from_step_i32(x.coding.step / divisor as f32));
                return Ok(estimate(b.narrow([sums, min, max], shape, coding)));
            }
            let inputs = [&inputs[..], &b.range(as_mean.range())].concat();
            b.node8(Op::QuantizedMean_8, Padding::Na, &inputs, shape, as_mean)
        }
    };
    Ok(estimate(b.with_coding(means.plain(), coding)))
}

/// `x` in a form that the nodes can sum.
fn summable(b: &mut Builder, x: Quantized, own: View) -> Lowered<(Quantized, View)> {
    if own.can_be_summed() {
        return Ok((x, own));
    }
    let merged = View::merged(&[0, 1, 2, 3].map(|axis| (own.shape[axis], own.reduced[axis])))?;
    let x = b.reshape(x, merged.shape);
    if merged.can_be_summed() {
        return Ok((x, merged));
    }
    let mut order = [0, 1, 2, 3];
    order.sort_by_key(|&axis| !merged.reduced[axis]);
    let x = b.moved(x, |b, x| transpose(b, x, order));
    Ok((x, View { shape: x.shape, reduced: order.map(|axis| merged.reduced[axis]) }))
}

pub fn arg(b: &mut Builder, op: &Arg) -> Lowered {
    let (shape, axis) = along(b.operand(op.input).shape(), op.axis);
    let x = b.quantized_as(op.input, shape)?;
    let (node, x) = match op.extreme {
        Extreme::Max => (Op::ArgMax_8toInt32, x),
        Extreme::Min if b.has(Op::ArgMin_8) => (Op::ArgMin_8, x),
        Extreme::Min => (Op::ArgMax_8toInt32, negate(b, x)),
    };
    let inputs = [x.data, b.sizes(&[axis]), x.min, x.max];
    let result = View { shape, reduced: std::array::from_fn(|index| index == axis) }.result();
    let positions = b.node32(node, Padding::Na, &inputs, result);
    b.define_plain(b.result(), positions, Accuracy::EXACT)
}
