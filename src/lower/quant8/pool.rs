//! Pools.

use hexbridge_graph::nodes::FULL_MARGIN;
use hexbridge_graph::{Input, Op, Output, Padding, Shape};

use super::reduce::image_means;
use super::rescale::{define, define_with};
use super::{Coding, FINE_OUTPUT, RoundingError};
use crate::lower::movement::slice;
use crate::lower::window::native_padding;
use crate::lower::{Accuracy, Builder, Lowered, Quantized, decline};
use crate::model::Sweep;
use crate::model::operation::{AxisSlice, Pool, PoolKind};

/// A window, its stride, and the height and width of the result.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub padding: Padding,
    pub count: [usize; 2],
}

impl Windows {
    fn new(sweeps: [Sweep; 2], padding: Padding) -> Self {
        let (size, stride) = (sweeps.map(|sweep| sweep.taps), sweeps.map(|sweep| sweep.stride));
        Self { size, stride, padding, count: sweeps.map(|sweep| sweep.output) }
    }

    /// One window on all of `x`.
    pub fn whole(x: Quantized) -> Self {
        Self {
            size: [x.shape[1], x.shape[2]],
            stride: [1, 1],
            padding: Padding::Valid,
            count: [1, 1],
        }
    }

    fn operands(self, b: &mut Builder, x: Quantized) -> ([Input; 5], Shape) {
        let [size, stride] =
            [self.size, self.stride].map(|[height, width]| b.window(height, width));
        (
            [x.data, x.min, x.max, size, stride],
            [x.shape[0], self.count[0], self.count[1], x.shape[3]],
        )
    }

    /// Appends a pool whose results keep the coding of `x`.
    pub fn apply(self, b: &mut Builder, op: Op, x: Quantized) -> Quantized {
        let (inputs, shape) = self.operands(b, x);
        b.node8(op, self.padding, &inputs, shape, x.coding)
    }

    /// Appends an average whose result is one pixel, and so has a range of its own.
    pub fn average_once(self, b: &mut Builder, x: Quantized, coding: Coding) -> Quantized {
        let (inputs, shape) = self.operands(b, x);
        let means =
            b.self_ranged(Op::QuantizedAvgPool_8, self.padding, &inputs, Output::new(shape, 1));
        b.requantize_from(means, shape, coding)
    }
}

/// Every `stride`th pixel from `start` on.
pub(super) fn subsample(b: &mut Builder, x: Quantized, axes: [AxisSlice; 2]) -> Quantized {
    let spans =
        axes.map(|axis| AxisSlice::new(axis.start, (axis.count - 1) * axis.step as usize + 1));
    let [batches, depth] = [x.shape[0], x.shape[3]].map(|size| AxisSlice::new(0, size));
    let cropped = b.moved(x, |b, x| slice(b, x, [batches, spans[0], spans[1], depth]));
    let (stride, count) = (axes.map(|axis| axis.step as usize), axes.map(|axis| axis.count));
    if spans.map(|span| span.count) == count {
        return cropped;
    }
    Windows { size: [1, 1], stride, padding: Padding::Valid, count }.apply(
        b,
        Op::QuantizedMaxPool_8,
        cropped,
    )
}

/// How much of the input lies before the end of the last window.
fn reach(sweep: Sweep) -> usize {
    ((sweep.output - 1) * sweep.stride + sweep.taps - sweep.before).min(sweep.input)
}

pub fn pool(b: &mut Builder, op: &Pool) -> Lowered {
    let (x, sweeps, output) = (b.quantized(op.input)?, op.sweeps(b.operands), b.result_coding()?);
    let (y, error) = match op.kind {
        PoolKind::Max => (max(b, x, sweeps), None),
        PoolKind::Average if sweeps.iter().all(|sweep| sweep.output == 1) => {
            let x = subsample(b, x, sweeps.map(|sweep| AxisSlice::new(0, reach(sweep))));
            return define_with(b, op.activation, |b, coding| image_means(b, x, coding));
        }
        // A 3x3 window is padded with rounded averages.
        PoolKind::Average => {
            (without_padding(b, Op::QuantizedAvgPool_8, x, sweeps)?, Some(RoundingError(0.4)))
        }
        PoolKind::L2 => (root_mean_square(b, x, sweeps)?, Some(RoundingError(0.75))),
    };
    let accuracy = error.map_or(Accuracy::ROUNDING, |error| {
        error.requantized(y.coding.step, output.step).accuracy(FINE_OUTPUT)
    });
    define(b, y, op.activation, accuracy)
}

fn max(b: &mut Builder, x: Quantized, sweeps: [Sweep; 2]) -> Quantized {
    let columns = sweeps[1];
    let fits = columns.output == 1 || columns.before.max(columns.after()) <= FULL_MARGIN;
    if let Some(padding) = native_padding(sweeps).filter(|_| fits) {
        return Windows::new(sweeps, padding).apply(b, Op::QuantizedMaxPool_8, x);
    }
    // The lowest code never wins, so it is called zero, and padded with.
    let unsigned = b.with_coding(x.plain(), Coding { zero: 0, ..x.coding });
    let padded = b.pad_for(unsigned, sweeps);
    let padded = b.with_coding(padded.plain(), x.coding);
    Windows::new(sweeps, Padding::Valid).apply(b, Op::QuantizedMaxPool_8, padded)
}

fn root_mean_square(b: &mut Builder, x: Quantized, sweeps: [Sweep; 2]) -> Lowered<Quantized> {
    // The node misplaces its windows if rows or columns are left over.
    let sweeps = sweeps.map(|sweep| Sweep { input: reach(sweep), ..sweep });
    let x = subsample(b, x, sweeps.map(|sweep| AxisSlice::new(0, sweep.input)));
    let y = without_padding(b, Op::QuantizedL2Pool_8, x, sweeps)?;
    Ok(b.with_coding(y.plain(), Coding { zero: 0, ..x.coding }))
}

/// A pool that leaves the padding out of its count, so that no pad node can supply it.
fn without_padding(
    b: &mut Builder,
    op: Op,
    x: Quantized,
    sweeps: [Sweep; 2],
) -> Lowered<Quantized> {
    let is_known =
        |padding: &Padding| op == Op::QuantizedAvgPool_8 || *padding != Padding::SameCaffe;
    if let Some(padding) = native_padding(sweeps).filter(is_known) {
        return Ok(Windows::new(sweeps, padding).apply(b, op, x));
    }
    // Otherwise the windows may be among those at stride 1.
    for padding in [Padding::Same, Padding::SameCaffe].into_iter().filter(is_known) {
        let picks = sweeps.map(|sweep| {
            let before = (sweep.taps - usize::from(padding == Padding::Same)) / 2;
            let pick = AxisSlice::new(before.checked_sub(sweep.before)?, sweep.output)
                .step(sweep.stride as isize);
            (pick.start + (sweep.output - 1) * sweep.stride < sweep.input).then_some(pick)
        });
        if let [Some(rows), Some(columns)] = picks {
            let dense = Windows {
                stride: [1, 1],
                count: [x.shape[1], x.shape[2]],
                ..Windows::new(sweeps, padding)
            };
            let all = dense.apply(b, op, x);
            return Ok(subsample(b, all, [rows, columns]));
        }
    }
    decline!(
        Parameter,
        "its padding is more than half its window, which the DSP cannot leave out of the count"
    )
}
