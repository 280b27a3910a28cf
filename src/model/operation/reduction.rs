//! Operations that look along an axis.

use super::checks::{self, label, require};
use super::{Inferred, Signature};
use crate::model::{Element, OperandId, Operands, limits};

/// What a reduction gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum Reduction {
    /// The largest value.
    Max,
    /// The mean.
    Mean,
    /// The smallest value.
    Min,
    /// The sum.
    Sum,
    /// The product.
    Product,
}

/// The reduced axes stay, with size 1; a reshape drops them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reduce {
    pub input: OperandId,
    pub reduction: Reduction,
    /// Ascending, each once.
    pub axes: Vec<usize>,
}

impl Signature for Reduce {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        checks::arithmetic_or_integer(input, result)?;
        require!(self.axes.is_sorted_by(|a, b| a < b), "the axes {:?} do not ascend", self.axes);
        let mut shape = input.shape().to_vec();
        for &axis in &self.axes {
            checks::has_axis(input, axis)?;
            shape[axis] = 1;
        }
        Ok(vec![shape])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        self.axes.iter().map(|&axis| operands[self.input].shape()[axis]).product()
    }
}

/// The running sum along an axis, of floats or plain integers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CumSum {
    pub input: OperandId,
    pub axis: usize,
    /// Whether an element is left out of its own sum.
    pub exclusive: bool,
    /// Whether the sum runs from the end.
    pub reverse: bool,
}

impl Signature for CumSum {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        checks::float_or_integer(input, result)?;
        checks::has_axis(input, self.axis)?;
        Ok(vec![input.shape().to_vec()])
    }
}

/// One end of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::VariantNames))]
#[non_exhaustive]
pub enum Extreme {
    /// The largest value.
    Max,
    /// The smallest value.
    Min,
}

/// The index of the first extreme along an axis, as int32 or int64. The axis is dropped.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Arg {
    pub input: OperandId,
    pub extreme: Extreme,
    pub axis: usize,
}

impl Signature for Arg {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        checks::arithmetic_or_integer(input, &input.ty.element)?;
        checks::has_axis(input, self.axis)?;
        require!(checks::is_integer(result), "the output is {result}; expected int32 or int64");
        let mut shape = input.shape().to_vec();
        require!(
            shape.remove(self.axis) > 0,
            "{} is empty along axis {}",
            label("input", input),
            self.axis
        );
        Ok(vec![shape])
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        operands[self.input].shape()[self.axis]
    }
}

/// `exp(beta * x)` over its sum along an axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Softmax {
    pub input: OperandId,
    pub axis: usize,
    pub beta: f32,
}

impl Signature for Softmax {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        require!(
            self.beta.is_finite() && self.beta > 0.0,
            "beta is {}; expected a finite number above zero",
            self.beta
        );
        let (input, [result]) = (&operands[self.input], checks::results(results)?);
        let is_along_rows = self.axis.checked_add(1) == Some(input.shape().len());
        let result = if is_along_rows { checks::at_input_width(input, result) } else { result };
        normalization(operands, self.input, self.axis, std::slice::from_ref(result))
    }
}

/// The logarithm of a softmax along an axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LogSoftmax {
    pub input: OperandId,
    pub axis: usize,
}

impl Signature for LogSoftmax {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        normalization(operands, self.input, self.axis, results)
    }
}

/// `x` over the Euclidean norm along an axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct L2Normalize {
    pub input: OperandId,
    pub axis: usize,
}

impl Signature for L2Normalize {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        normalization(operands, self.input, self.axis, results)
    }
}

/// `x / (bias + alpha * s)^beta`, where `s` sums the squares within `radius` along an axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lrn {
    pub input: OperandId,
    pub axis: usize,
    pub radius: usize,
    pub bias: f32,
    pub alpha: f32,
    pub beta: f32,
}

impl Signature for Lrn {
    fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
        vec![&mut self.input]
    }

    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        let (numbers, most) = ([self.bias, self.alpha, self.beta], limits::WINDOW.most);
        require!(
            numbers.iter().all(|n| n.is_finite()),
            "bias, alpha and beta are {numbers:?}; expected finite numbers"
        );
        require!(
            self.radius as u64 <= most,
            "the radius is {}; expected at most {most}",
            self.radius
        );
        normalization(operands, self.input, self.axis, results)
    }

    fn work_per_element(&self, operands: &Operands) -> usize {
        operands[self.input].shape()[self.axis].min(2 * self.radius + 1)
    }
}

fn normalization(
    operands: &Operands,
    input: OperandId,
    axis: usize,
    results: &[Element],
) -> Inferred {
    let (input, [result]) = (&operands[input], checks::results(results)?);
    checks::arithmetic(input, result)?;
    checks::has_axis(input, axis)?;
    Ok(vec![input.shape().to_vec()])
}
