//! Arithmetic on float32. The DSP runs it as scalar code, so it is there to avoid a split, not for speed.

mod divide;
mod elementwise;
mod product;
mod reduce;
mod spatial;

pub(super) use elementwise::{apply, binary, unary};
use hexbridge_graph::{Op, Padding, Shape};
pub(super) use product::{
    LARGEST_DIAGONAL, batch_matmul, conv_2d, depthwise_conv_2d, fully_connected, matmul, matrix,
    transpose_conv_2d,
};
pub(super) use reduce::{arg, l2_normalize, log_softmax, lrn, reduce, softmax};
pub(super) use spatial::{pool, resize};

use super::{Accuracy, Builder, Lowered, Plain, decline};
use crate::model::values::FLOAT_STEP;
use crate::model::{Activation, DataType, OperandId};

/// The DSP keeps one running sum. On values within +-1, this many terms stay within half of NNAPI's tolerance.
const LONGEST_STRICT_SUM: usize = 256;

impl Builder<'_> {
    /// A float32 operand in any `shape` with as many elements.
    pub(super) fn float(&mut self, id: OperandId, shape: Shape) -> Lowered<Plain> {
        let data_type = self.operand(id).ty.data_type();
        if data_type != DataType::F32 {
            decline!(DataType, "the DSP needs float32 data here, not {data_type}");
        }
        self.plain_as(id, shape)
    }

    pub(super) fn float_constant(&mut self, shape: Shape, values: &[f32]) -> Plain {
        Plain { data: self.floats(shape, values), shape }
    }

    /// A node whose result has the shape of `x`, with constants as further inputs.
    pub(super) fn map(&mut self, op: Op, x: Plain, parameters: &[f32]) -> Plain {
        let mut inputs = vec![x.data];
        inputs.extend(parameters.iter().map(|&value| self.scalar(value)));
        self.node32(op, Padding::Na, &inputs, x.shape)
    }

    /// A node on two tensors that broadcast.
    pub(super) fn combine(&mut self, op: Op, x: Plain, y: Plain) -> Plain {
        // Sub_f prints a line for each row along which its first operand is broadcast.
        if op == Op::Sub_f
            && (0..4)
                .rfind(|&axis| x.shape[axis].max(y.shape[axis]) > 1)
                .is_some_and(|axis| x.shape[axis] == 1)
        {
            let negated = self.map(Op::Neg_f, y, &[]);
            return self.combine(Op::Add_f, negated, x);
        }
        let shape = std::array::from_fn(|axis| x.shape[axis].max(y.shape[axis]));
        self.node32(op, Padding::Na, &[x.data, y.data], shape)
    }

    /// Admits the rounding of a running sum of so many terms, or declines it for a strict target.
    pub(super) fn admit_sum(&mut self, terms: usize) -> Lowered {
        if terms > LONGEST_STRICT_SUM && self.is_strict() {
            decline!(
                Accuracy,
                "it sums {terms} floats in a row, and the DSP keeps to the tolerance up to {LONGEST_STRICT_SUM}"
            );
        }
        self.admit_rounding(terms)
    }

    /// Each term can add half a unit in the last place of the sum so far, which averages half the result.
    pub(super) fn admit_rounding(&mut self, terms: usize) -> Lowered {
        let steps = terms as f64 * f64::from(f32::EPSILON) / 4.0 / FLOAT_STEP;
        self.admit_error(
            Accuracy::within(steps.ceil() as u32, "it sums very many floats in a row")
                .without_ceiling(),
        )
    }
}

fn activate(b: &mut Builder, x: Plain, activation: Activation) -> Plain {
    let clamped = match activation {
        Activation::None => return x,
        Activation::Relu => b.map(Op::Relu_f, x, &[]),
        Activation::Relu1 | Activation::Relu6 | Activation::Relu0To1 => {
            b.map(Op::Clamp_f, x, &<[f32; 2]>::from(activation.bounds()))
        }
    };
    keep_nan(b, x, clamped)
}

/// `y`, but NaN where `x` is. The nodes that clamp turn a NaN into a bound.
pub(super) fn keep_nan(b: &mut Builder, x: Plain, y: Plain) -> Plain {
    // The tangent makes infinities finite, so that only a NaN survives the product with zero.
    let finite = b.map(Op::Tanh_f, x, &[]);
    let zero_or_nan = b.map(Op::Mul_f, finite, &[0.0]);
    b.combine(Op::Add_f, y, zero_or_nan)
}

fn define(b: &mut Builder, x: Plain, activation: Activation, accuracy: Accuracy) -> Lowered {
    let result = activate(b, x, activation);
    b.define_plain(b.result(), result, accuracy)
}
