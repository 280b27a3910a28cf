//! Normalizations of floats that take several primitives.

use super::decompositions::OperandResult;
use super::{Binder, FLOAT};
use crate::model::BinaryFunction::{self, Add, Mul, Sub};
use crate::model::operation::{Cast, LogSoftmax, Reduction};
use crate::model::{DataType, OperandId, UnaryFunction};

/// `(x - mean) * gamma / sqrt(variance + epsilon) + beta`.
#[derive(Clone, Copy)]
pub(crate) struct Standardization {
    pub gamma: f32,
    pub beta: f32,
    pub epsilon: f32,
}

impl Binder {
    /// The mean and the variance are taken over `axes`.
    pub fn standardize(
        &mut self,
        input: OperandId,
        axes: &[i64],
        how: Standardization,
    ) -> OperandResult {
        self.in_single_precision(input, |binder, input| {
            let mean = binder.reduce(input, Reduction::Mean, axes, true, FLOAT)?;
            let centred = binder.binary(Sub, input, mean)?;
            let squares = binder.activate(centred, UnaryFunction::Square)?;
            let variance = binder.reduce(squares, Reduction::Mean, axes, true, FLOAT)?;
            let padded = binder.with_float(Add, variance, how.epsilon)?;
            let inverse = binder.activate(padded, UnaryFunction::Rsqrt)?;
            let factor = binder.with_float(Mul, inverse, how.gamma)?;
            let scaled = binder.binary(Mul, centred, factor)?;
            binder.with_float(Add, scaled, how.beta)
        })
    }

    /// The logarithm of the softmax of `beta * input`.
    pub fn log_softmax(&mut self, input: OperandId, axis: usize, beta: f32) -> OperandResult {
        self.in_single_precision(input, |binder, mut input| {
            if beta != 1.0 {
                // The largest goes first, or the products of large inputs would round their differences away.
                let largest = binder.reduce(input, Reduction::Max, &[axis as i64], true, FLOAT)?;
                let below = binder.binary(Sub, input, largest)?;
                input = binder.with_float(Mul, below, beta)?;
            }
            binder.add(LogSoftmax { input, axis }, FLOAT)
        })
    }

    /// Keeps what `compute` makes on the way from being rounded to float16, or overflowing it.
    fn in_single_precision(
        &mut self,
        input: OperandId,
        compute: impl FnOnce(&mut Self, OperandId) -> OperandResult,
    ) -> OperandResult {
        let element = self.element(input);
        if element.data_type != DataType::F16 {
            return compute(self, input);
        }
        let wide = self.add(Cast::saturating(input), FLOAT)?;
        let result = compute(self, wide)?;
        self.add(Cast::saturating(result), element)
    }

    fn with_float(
        &mut self,
        function: BinaryFunction,
        input: OperandId,
        number: f32,
    ) -> OperandResult {
        let number = self.floats(&[], &[number])?;
        self.binary(function, input, number)
    }
}
