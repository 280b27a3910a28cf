//! Sums, means and extremes along axes, and the positions of extremes.

use hexbridge_graph::nodes::quant8::reduce::{MEAN_GAIN_LIMIT, SUM_ELEMENT_LIMIT};
use hexbridge_graph::{Op, Output, Padding, Range, Shape, elements};

use super::choice::{self, Offer, best, cost};
use super::pool::{Windows, single_average_slack};
use super::rescale::define;
use super::{Coding, FINE_OUTPUT, Slack};
use crate::lower::builder::four_axes;
use crate::lower::movement::{along, fits_four_axes, transpose};
use crate::lower::{Builder, Lowered, Quantized, decline};
use crate::model::Activation;
use crate::model::operation::{Arg, Extreme, Reduce, Reduction};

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
        _ if own.count() == 1 => x,
        Reduction::Max if own.is_whole_image() && choice::fills_slices(own.shape) => {
            Windows::whole(x).apply(b, Op::QuantizedMaxPool_8, x)
        }
        Reduction::Max | Reduction::Min => {
            let node = if op.reduction == Reduction::Max {
                Op::QuantizedMax_8
            } else {
                Op::QuantizedMin_8
            };
            let inputs = [x.data, x.min, x.max, b.sizes(&own.axes())];
            b.node8(node, Padding::Na, &inputs, own.result(), input)
        }
        Reduction::Mean | Reduction::Sum => {
            // A sum is a mean in larger steps.
            let terms = if op.reduction == Reduction::Sum { own.count() as f32 } else { 1.0 };
            let y = mean(b, x, own, &sizes, output.scaled(1.0 / terms))?;
            b.label(y.plain(), output)
        }
    };
    define(b, y, Activation::None)
}

fn mean(
    b: &mut Builder,
    x: Quantized,
    own: View,
    sizes: &[(usize, bool)],
    coding: Coding,
) -> Lowered<Quantized> {
    let is_small = elements(own.shape) <= SUM_ELEMENT_LIMIT;
    let pooled = Offer {
        recipe: true,
        cost: cost::GLOBAL_AVERAGE,
        slack: single_average_slack(x.coding, coding),
    };
    let summed = Offer { recipe: false, cost: cost::REDUCTION, slack: Slack(0.5) };
    let offer = match (own.is_whole_image(), is_small) {
        (true, true) if choice::fills_slices(own.shape) => best(summed, [pooled]),
        (_, true) => summed,
        (true, false) => pooled,
        (false, false) => decline!(
            "the DSP sums at most {SUM_ELEMENT_LIMIT} elements, unless over height and width"
        ),
    };
    offer.slack.admit(b, FINE_OUTPUT)?;
    if offer.recipe {
        return Ok(Windows::whole(x).average_once(b, x, coding));
    }
    let (x, view) = summable(b, x, own, sizes)?;
    let (axes, count) = (b.sizes(&view.axes()), view.count() as f32);
    if x.coding.step / coding.step < 0.999 * count.min(MEAN_GAIN_LIMIT) {
        let [low, high] = b.range(coding.range());
        let inputs = [x.data, x.min, x.max, axes, low, high];
        return Ok(b.node8(Op::QuantizedMean_8, Padding::Na, &inputs, view.result(), coding));
    }
    let inputs = [x.data, x.min, x.max, axes];
    let [sums, ..] =
        b.ranging(Op::QuantizedSum_8to32, Padding::Na, &inputs, Output::new(view.result(), 4));
    let [min, max] = b.range(Range::from_step_i32(x.coding.step / count));
    Ok(b.narrow([sums, min, max], view.result(), coding))
}

/// `x` in a form that the nodes can sum.
fn summable(
    b: &mut Builder,
    x: Quantized,
    own: View,
    sizes: &[(usize, bool)],
) -> Lowered<(Quantized, View)> {
    if own.can_be_summed() {
        return Ok((x, own));
    }
    let merged = View::merged(sizes)?;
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
    let node = if op.extreme == Extreme::Max { Op::ArgMax_8toInt32 } else { Op::ArgMin_8 };
    let inputs = [x.data, b.sizes(&[axis]), x.min, x.max];
    let result = View { shape, reduced: std::array::from_fn(|index| index == axis) }.result();
    let positions = b.node32(node, Padding::Na, &inputs, result);
    b.define_plain(b.result(), positions)
}
