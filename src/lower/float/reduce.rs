//! Float reductions and normalizations.

use hexbridge_graph::{Op, Padding, Shape};

use super::divide::divide;
use super::{LONGEST_STRICT_SUM, define};
use crate::lower::builder::four_axes;
use crate::lower::movement::{self, along, around};
use crate::lower::{Accuracy, Builder, Lowered, Plain};
use crate::model::operation::{
    Arg, Extreme, L2Normalize, LogSoftmax, Lrn, Reduce, Reduction, Softmax,
};
use crate::model::{Activation, OperandId};

/// The norm that stands in for any smaller one.
const LEAST_NORM: f32 = 1e-6;

pub fn reduce(b: &mut Builder, op: &Reduce) -> Lowered {
    let mut shape = b.operand(op.input).shape().to_vec();
    let count: usize = op.axes.iter().map(|&axis| shape[axis]).product();
    let is_sum = match op.reduction {
        Reduction::Sum | Reduction::Mean => true,
        Reduction::Min | Reduction::Max | Reduction::Product => false,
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
        x = match op.reduction {
            Reduction::Sum | Reduction::Mean => sum_width(b, x),
            Reduction::Min | Reduction::Max => pool_width(b, Op::MaxPool_f, x),
            Reduction::Product => {
                b.admit_rounding(count)?;
                fold_width(b, Op::Prod_f, x)
            }
        };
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
    fold_width(b, Op::Sum_f, x)
}

fn fold_width(b: &mut Builder, fold: Op, x: Plain) -> Plain {
    let inputs = [x.data, b.sizes(&[2])];
    b.node32(fold, Padding::Na, &inputs, one_wide(x.shape))
}

fn pool_width(b: &mut Builder, pool: Op, x: Plain) -> Plain {
    let inputs = [x.data, b.window(1, x.shape[2]), b.window(1, 1)];
    b.node32(pool, Padding::Valid, &inputs, one_wide(x.shape))
}

pub fn arg(b: &mut Builder, op: &Arg) -> Lowered {
    let mut x = b.float(op.input, around(b.operand(op.input).shape(), op.axis..op.axis + 1))?;
    if op.extreme == Extreme::Min {
        x = b.map(Op::Neg_f, x, &[]);
    }
    let indexes = fold_width(b, Op::ArgMax_ftoInt32, x);
    b.define_plain(b.result(), indexes, Accuracy::EXACT)
}

pub fn softmax(b: &mut Builder, op: &Softmax) -> Lowered {
    along_depth(b, op.input, op.axis, Op::Softmax_f, &[op.beta])
}

pub fn log_softmax(b: &mut Builder, op: &LogSoftmax) -> Lowered {
    along_depth(b, op.input, op.axis, Op::LogSoftmax_f, &[])
}

/// Defines the result by a node that sums along the depth, to which `axis` is moved for it.
fn along_depth(
    b: &mut Builder,
    input: OperandId,
    axis: usize,
    node: Op,
    parameters: &[f32],
) -> Lowered {
    let shape = b.operand(input).shape();
    b.admit_rounding(shape[axis])?;
    let result = match around(shape, axis..axis + 1) {
        [.., 1] => {
            let x = b.float(input, four_axes(&shape[..=axis]))?;
            b.map(node, x, parameters)
        }
        view => {
            let x = b.float(input, view)?;
            let x = movement::transpose(b, x.into(), [0, 1, 3, 2]);
            let y = b.map(node, x.plain(), parameters);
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
