//! Logic, and arithmetic on stored numbers, decomposed into the model's primitives.

use bytes::Bytes;

use super::decompositions::OperandResult;
use super::{BOOL, Binder, INT32};
use crate::model::operation::{
    Binary, Cast, CastRule, Compare, Reduction, Relation, Resolution, Select, Unary,
};
use crate::model::{
    Activation, BinaryFunction, DataType, Element, ModelError, OperandId, Quantization, TensorType,
    UnaryFunction,
};

impl Binder {
    /// A constant whose stored numbers are `numbers`, saturated.
    pub fn numbers(&mut self, shape: &[usize], numbers: &[i64], element: Element) -> OperandResult {
        let data = Bytes::copy_from_slice(bytemuck::cast_slice(numbers));
        let wide = self.constant("", TensorType::new(DataType::I64, shape), data)?;
        self.add(Cast::saturating(wide), element)
    }

    /// A float32 constant.
    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> OperandResult {
        let data = Bytes::copy_from_slice(bytemuck::cast_slice(values));
        self.constant("", TensorType::f32(shape), data)
    }

    /// A constant scalar that stores `number`, of the type of `model`.
    pub fn number_like(&mut self, model: OperandId, number: i64) -> OperandResult {
        self.numbers(&[], &[number], self.element(model))
    }

    /// Without an activation, and with the type of `a`.
    pub fn binary(
        &mut self,
        function: BinaryFunction,
        a: OperandId,
        b: OperandId,
    ) -> OperandResult {
        self.add(Binary { a, b, function, activation: Activation::None }, self.element(a))
    }

    /// Converters write a square as a power, which is far slower and which the DSP lacks.
    pub fn power(&mut self, base: OperandId, exponent: OperandId) -> OperandResult {
        let (own, other) = (&self.operand(base).ty, self.operand(exponent));
        let is_scalar = other.ty.element_count() == 1 && other.shape().len() <= own.shape().len();
        if is_scalar
            && other.ty.element == own.element
            && other.constant_values() == Some(vec![2.0])
        {
            return self
                .add(Unary { input: base, function: UnaryFunction::Square }, self.element(base));
        }
        self.binary(BinaryFunction::Pow, base, exponent)
    }

    /// Lets `compute` work on stored numbers: integers narrower than int32 are widened for it, and
    /// its result wraps around into `result`.
    pub fn on_stored_numbers<const N: usize>(
        &mut self,
        mut inputs: [OperandId; N],
        result: Element,
        compute: impl FnOnce(&mut Self, [OperandId; N]) -> OperandResult,
    ) -> OperandResult {
        self.require_type(&inputs, result.data_type)?;
        if result.data_type.is_float() || result.data_type.size() >= 4 {
            return compute(self, inputs);
        }
        for input in &mut inputs {
            *input = self.add(Cast::saturating(*input), INT32)?;
        }
        let input = compute(self, inputs)?;
        self.add(Cast { input, rule: CastRule::Wrapping }, result)
    }

    pub fn compare(&mut self, relation: Relation, a: OperandId, b: OperandId) -> OperandResult {
        self.add(Compare { a, b, relation, resolution: Resolution::Float }, BOOL)
    }

    pub fn select(
        &mut self,
        condition: OperandId,
        if_true: OperandId,
        if_false: OperandId,
    ) -> OperandResult {
        self.add(Select { condition, if_true, if_false }, self.element(if_true))
    }

    pub fn logical_and(&mut self, a: OperandId, b: OperandId) -> OperandResult {
        self.require_type(&[a, b], DataType::Bool)?;
        self.select(a, b, a)
    }

    pub fn logical_or(&mut self, a: OperandId, b: OperandId) -> OperandResult {
        self.require_type(&[a, b], DataType::Bool)?;
        self.select(a, a, b)
    }

    pub fn logical_not(&mut self, input: OperandId) -> OperandResult {
        self.require_type(&[input], DataType::Bool)?;
        let no = self.number_like(input, 0)?;
        self.compare(Relation::Equal, input, no)
    }

    /// Reduces truth values as 0 and 1: the largest tells whether any holds, the smallest whether all do.
    pub fn reduce_truths(
        &mut self,
        input: OperandId,
        reduction: Reduction,
        axes: &[i64],
        keep_axes: bool,
    ) -> OperandResult {
        self.require_type(&[input], DataType::Bool)?;
        let codes = Element::quantized(DataType::U8, Quantization::new(1.0, 0));
        let input = self.add(Cast::saturating(input), codes.clone())?;
        let reduced = self.reduce(input, reduction, axes, keep_axes, codes)?;
        self.add(Cast::saturating(reduced), BOOL)
    }

    pub fn require_type(&self, inputs: &[OperandId], expected: DataType) -> Result<(), ModelError> {
        let mut types = inputs.iter().map(|&input| self.operand(input).ty.data_type());
        match types.find(|&found| found != expected) {
            Some(found) => Err(self.invalid(format!("an input is {found}; expected {expected}"))),
            None => Ok(()),
        }
    }
}
