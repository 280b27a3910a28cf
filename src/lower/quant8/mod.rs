//! Operations on 8-bit data, other than products of matrices and plain moves.
//!
//! Each recipe states its [`RoundingError`], and [`accurate`] offers those whose results stay within
//! one step. Where there is none, the recipe admits its error.

mod accurate;
mod add;
mod binary;
mod convert;
mod curve;
mod fitting;
mod multiply;
mod normalize;
mod pool;
mod reduce;
mod rescale;
mod resize;
mod unary;

pub(super) use add::{Sign, add};
pub(super) use binary::binary;
pub(super) use convert::{cast, convert, dequantize, map_codes, quantize};
use hexbridge_graph::{Input, Op, Padding, Range, Shape};
pub(super) use normalize::{l2_normalize, lrn, softmax};
pub(super) use pool::pool;
pub(super) use reduce::{arg, reduce};
pub(super) use rescale::times;
pub(super) use resize::resize;
pub(super) use unary::{lookup, unary};

use super::quantized::Coding;
use super::{Accuracy, Builder, Lowered, Quantized};

/// How far a value can be from the exact one just before it is rounded to a code, in steps. Up to
/// 1, the code is within one step of the exact result's.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct RoundingError(f32);

impl RoundingError {
    /// What fixed-point gains of 15 bits add.
    const SMALL: Self = Self(0.02);

    /// After the codes, which have the step `from`, are requantized to the step `to`.
    fn requantized(self, from: f32, to: f32) -> Self {
        if from == to { self } else { Self((self.0 + 0.5) * from / to + Self::SMALL.0) }
    }

    /// The bound on the codes, once they are rounded.
    fn accuracy(self, because: &'static str) -> Accuracy {
        Accuracy::within(
            if self.0.is_nan() { 255 } else { (self.0.ceil() as u32).clamp(1, 255) },
            because,
        )
    }
}

/// Codes, and how far they can be from the exact result.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub codes: Quantized,
    error: RoundingError,
    because: &'static str,
}

impl Estimate {
    /// The exact result, rounded once.
    fn rounded(codes: Quantized) -> Self {
        Self { codes, error: RoundingError::SMALL, because: "its result is rounded" }
    }

    fn accuracy(self) -> Accuracy {
        self.error.accuracy(self.because)
    }
}

/// The usual reason for more than one step of error.
const FINE_OUTPUT: &str = "the output's scale is much finer than the node's own";

impl Coding {
    /// Of a range whose zero is on a code.
    fn of_range(range: Range) -> Self {
        Self { step: range.step(), zero: range.zero() }
    }

    /// The same codes, meaning `factor` times as much.
    fn scaled(self, factor: f32) -> Self {
        Self { step: self.step * factor, ..self }
    }

    /// Of the same values with the other sign.
    fn negated(self) -> Self {
        Self { zero: 255 - self.zero, ..self }
    }
}

impl Builder<'_> {
    /// What the codes of the primitive's result mean.
    fn result_coding(&self) -> Lowered<Coding> {
        self.coding(self.result())
    }

    /// Appends a node that reads `x` and then `parameters`, and gives codes of the same shape.
    pub(super) fn map8(
        &mut self,
        op: Op,
        x: Quantized,
        parameters: &[Input],
        coding: Coding,
    ) -> Quantized {
        self.node8(op, Padding::Na, &[&x.triple(), parameters].concat(), x.shape, coding)
    }
}

/// The first six inputs of an element-wise node.
fn pair_inputs(x: Quantized, y: Quantized) -> [Input; 6] {
    [x.data, y.data, x.min, x.max, y.min, y.max]
}

fn pair_shape(x: Quantized, y: Quantized) -> Shape {
    std::array::from_fn(|axis| x.shape[axis].max(y.shape[axis]))
}

/// Whether each operand is broadcast along some axis, which the cheap nodes cannot do.
fn both_repeat(x: Quantized, y: Quantized) -> bool {
    ![x.shape, y.shape].contains(&pair_shape(x, y))
}
