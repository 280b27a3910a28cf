//! Float reductions and normalizations.

use hexbridge_graph::{Op, Padding, Shape};

use super::divide::divide;
use super::{LONGEST_STRICT_SUM, define};
use crate::lower::builder::four_axes;
use crate::lower::movement::{self, along, around};
use crate::lower::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::Activation;
use crate::model::operation::{L2Normalize, Lrn, Reduce, Reduction, Softmax};

/// The norm that stands in for any smaller one.
const LEAST_NORM: f32 = 1e-6;

pub fn reduce(b: &mut Builder, op: &Reduce) -> Lowered {
    let mut shape = b.operand(op.input).shape().to_vec();
    let count: usize = op.axes.iter().map(|&axis| shape[axis]).product();
    let is_sum = match op.reduction {
        Reduction::Sum | Reduction::Mean => true,
        Reduction::Min | Reduction::Max => false,
        Reduction::Product => decline!(NoNode, "it has no recipe for the DSP"),
    };
    // Neighbouring axes go as one, unless that makes a sum so long that it rounds badly.
    let joins = !is_sum || count <= LONGEST_STRICT_SUM;
    let runs: Vec<_> = op
        .axes
        .chunk_by(|a, b| joins && a + 1 == *b)
        .map(|run| run[0]..run[0] + run.len())
        .collect();
    let mut x = b.float(
        op.input,
        runs.first().map_or(four_axes(&shape), |run| around(&shape, run.clone())),
    )?;
    let negate = |b: &mut Builder, x| {
        if op.reduction == Reduction::Min { b.map(Op::Neg_f, x, &[]) } else { x }
    };
    x = negate(b, x);
    for run in runs {
        x = b.reshape_plain(x, around(&shape, run.clone()), 4);
        x = if is_sum { sum_width(b, x) } else { pool_width(b, Op::MaxPool_f, x) };
        shape[run].fill(1);
    }
    x = negate(b, x);
    if op.reduction == Reduction::Mean {
        x = divide(b, x, &[count as f32], [1; 4])?;
    }
    define(b, x, Activation::None, Accuracy::ROUNDING)
}

fn one_wide([batch, height, _, depth]: Shape) -> Shape {
    [batch, height, 1, depth]
}

/// A long row is summed in pieces, since one running sum would round badly.
fn sum_width(b: &mut Builder, mut x: Plain) -> Plain {
    let [batch, height, width, depth] = x.shape;
    if width > LONGEST_STRICT_SUM {
        let pieces = width.div_ceil(LONGEST_STRICT_SUM);
        let length = width.div_ceil(pieces);
        let padded =
            movement::pad(b, x.into(), [[0, 0], [0, 0], [0, pieces * length - width], [0, 0]], 0.0);
        let apart = b.reshape_plain(padded.plain(), [batch, height * pieces, length, depth], 4);
        let sums = sum_width(b, apart);
        x = b.reshape_plain(sums, [batch, height, pieces, depth], 4);
        return sum_width(b, x);
    }
    let inputs = [x.data, b.sizes(&[2])];
    b.node32(Op::Sum_f, Padding::Na, &inputs, one_wide(x.shape))
}

fn pool_width(b: &mut Builder, pool: Op, x: Plain) -> Plain {
    let inputs = [x.data, b.window(1, x.shape[2]), b.window(1, 1)];
    b.node32(pool, Padding::Valid, &inputs, one_wide(x.shape))
}

pub fn softmax(b: &mut Builder, op: &Softmax) -> Lowered {
    let shape = b.operand(op.input).shape();
    b.admit_rounding(shape[op.axis])?;
    let result = match around(shape, op.axis..op.axis + 1) {
        [.., 1] => {
            let x = b.float(op.input, four_axes(&shape[..=op.axis]))?;
            b.map(Op::Softmax_f, x, &[op.beta])
        }
        view => {
            let x = b.float(op.input, view)?;
            let x = movement::transpose(b, x.into(), [0, 1, 3, 2]);
            let y = b.map(Op::Softmax_f, x.plain(), &[op.beta]);
            movement::transpose(b, y.into(), [0, 1, 3, 2]).plain()
        }
    };
    define(b, result, Activation::None, Accuracy::ROUNDING)
}

pub fn lrn(b: &mut Builder, op: &Lrn) -> Lowered {
    let shape = b.operand(op.input).shape();
    let (view, axis) = match along(shape, op.axis) {
        // The window cannot span batches.
        (_, 0) => (around(shape, op.axis..op.axis + 1), 2),
        natural => natural,
    };
    let (x, mut window) = (b.float(op.input, view)?, [1; 4]);
    window[axis] = 2 * op.radius.min(view[axis] - 1) + 1;
    b.admit_sum(window[axis].min(view[axis]))?;
    let result = normalize(b, x, window, [op.bias, op.alpha, op.beta]);
    define(b, result, Activation::None, Accuracy::ROUNDING)
}

/// `x / (bias + alpha * S)^beta`, where `S` sums the squares in a window around `x`.
fn normalize(b: &mut Builder, x: Plain, window: Shape, parameters: [f32; 3]) -> Plain {
    // The node reads the window's shape, and divides alpha by its first value.
    let window = b.floats(window, &[1.0]);
    let [bias, alpha, beta] = parameters.map(|value| b.scalar(value));
    b.node32(Op::LRN_f, Padding::Na, &[x.data, window, bias, alpha, beta], x.shape)
}

pub fn l2_normalize(b: &mut Builder, op: &L2Normalize) -> Lowered {
    let x = b.float(op.input, around(b.operand(op.input).shape(), op.axis..op.axis + 1))?;
    b.admit_rounding(x.shape[2])?;
    let root_mean_square = pool_width(b, Op::L2Pool_f, x);
    let norm = b.map(Op::Mul_f, root_mean_square, &[(x.shape[2] as f32).sqrt()]);
    let norm = b.map(Op::Maximum_f, norm, &[LEAST_NORM]);
    // No node divides, but this one gives `n / n^2`.
    let reciprocal = normalize(b, norm, [1; 4], [0.0, 1.0, 1.0]);
    let result = b.combine(Op::Mul_f, x, reciprocal);
    define(b, result, Activation::None, Accuracy::ROUNDING)
}
