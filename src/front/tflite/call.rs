//! One operator while it is decoded: its inputs by position, and its outputs.

use super::decode::OMITTED;
use super::fields::FusedActivation;
use super::subgraph::Operator;
use super::tensors::Tensors;
use crate::bind::Binder;
use crate::model::operation::Cast;
use crate::model::{
    Activation, DataType, Element, Encoding, ModelError, OperandId, Operation, Quantization,
    UnaryFunction,
};

pub(super) type Decoded<T = ()> = Result<T, ModelError>;

pub(super) struct Call<'a, 'graph> {
    pub binder: &'a mut Binder,
    tensors: &'a mut Tensors<'graph>,
    operator: &'a Operator,
    /// One past the last position that the decoder asked for. Any input after it is an error.
    inputs_taken: usize,
}

impl<'a, 'graph> Call<'a, 'graph> {
    pub fn new(
        binder: &'a mut Binder,
        tensors: &'a mut Tensors<'graph>,
        operator: &'a Operator,
    ) -> Self {
        Self { binder, tensors, operator, inputs_taken: 0 }
    }

    pub fn decode(mut self) -> Decoded {
        let decoder = self.operator.decoder.as_ref();
        decoder.map_err(|lack| ModelError::Unsupported(vec![lack.clone()]))?.decode(&mut self)?;
        let (given, taken) = (self.operator.inputs.len(), self.inputs_taken);
        if given > taken {
            return Err(self.invalid(format!("it has {given} inputs; expected at most {taken}")));
        }
        Ok(())
    }

    pub fn invalid(&self, reason: impl Into<String>) -> ModelError {
        self.binder.invalid(reason)
    }

    pub fn optional(&mut self, position: usize) -> Decoded<Option<OperandId>> {
        self.inputs_taken = self.inputs_taken.max(position + 1);
        let index = match self.operator.inputs.get(position) {
            None | Some(&OMITTED) => return Ok(None),
            Some(&index) => index as usize,
        };
        let operand = self.tensors.read(self.binder, index)?;
        let operand = operand.ok_or_else(|| self.invalid(self.tensors.missing(index)))?;
        let own = self.binder.element(operand);
        if self.ignores_scale_of(&own) {
            return self
                .binder
                .add(Cast::saturating(operand), Element::plain(own.data_type))
                .map(Some);
        }
        Ok(Some(operand))
    }

    /// Only conversions heed the scale of int32. Any other operator whose output has a scale per
    /// channel moves codes, as a `TRANSPOSE` of weights does, and the output says what they mean.
    fn ignores_scale_of(&self, element: &Element) -> bool {
        let is_by_channel =
            |element: &Element| matches!(element.encoding, Encoding::PerChannel { .. });
        let is_ignored = match element.encoding {
            Encoding::Plain => false,
            Encoding::PerTensor(_) => element.data_type == DataType::I32,
            Encoding::PerChannel { .. } => {
                self.declared_result().is_ok_and(|result| is_by_channel(&result))
            }
        };
        is_ignored && !self.operator.converts()
    }

    pub fn input(&mut self, position: usize) -> Decoded<OperandId> {
        self.optional(position)?.ok_or_else(|| self.invalid(format!("input {position} is missing")))
    }

    /// An input whose codes go to the output as they are, read by the output's scale and zero
    /// point. What an operator adds to it, such as a border of zeros, is then coded for the output.
    pub fn input_coded_as_result(&mut self, position: usize) -> Decoded<OperandId> {
        let (input, result) = (self.input(position)?, self.result()?);
        let own = self.binder.element(input);
        if own == result || own.data_type != result.data_type {
            return Ok(input);
        }
        self.binder.add(Cast::saturating(input), result)
    }

    pub fn inputs(&mut self) -> Decoded<Vec<OperandId>> {
        (0..self.operator.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    /// The weights at `position`. If `data` is float, 8-bit weights are dequantized.
    pub fn weights(&mut self, position: usize, data: OperandId) -> Decoded<OperandId> {
        let weights = self.input(position)?;
        if self.binder.element(data).data_type == DataType::F32 {
            return self.as_float(weights);
        }
        Ok(weights)
    }

    pub fn optional_weights(
        &mut self,
        position: usize,
        data: OperandId,
    ) -> Decoded<Option<OperandId>> {
        self.optional(position)?.map(|_| self.weights(position, data)).transpose()
    }

    pub fn as_float(&mut self, weights: OperandId) -> Decoded<OperandId> {
        match self.binder.element(weights).encoding {
            Encoding::Plain => Ok(weights),
            Encoding::PerTensor(_) | Encoding::PerChannel { .. } => {
                self.tensors.dequantize(self.binder, weights)
            }
        }
    }

    /// The values of an input that must be a constant.
    pub fn integers(&mut self, position: usize, role: &str) -> Decoded<Vec<i64>> {
        let operand = self.input(position)?;
        self.binder.integers(role, operand)
    }

    pub fn integer(&mut self, position: usize, role: &str) -> Decoded<i64> {
        match self.integers(position, role)?.as_slice() {
            &[value] => Ok(value),
            all => Err(self.invalid(format!("the {role} has {} values; expected 1", all.len()))),
        }
    }

    /// As [`Self::integer`], for a number that cannot be negative.
    pub fn size(&mut self, position: usize, role: &str) -> Decoded<usize> {
        self.integer(position, role).and_then(|number| self.binder.size(role, number))
    }

    pub fn sizes(&mut self, position: usize, role: &str) -> Decoded<Vec<usize>> {
        let operand = self.input(position)?;
        self.binder.sizes(role, operand)
    }

    pub fn size_pairs(&mut self, position: usize, role: &str) -> Decoded<Vec<[usize; 2]>> {
        let operand = self.input(position)?;
        self.binder.size_pairs(role, operand)
    }

    /// An option that has a size for each axis of an image or a volume.
    pub fn extent<const N: usize>(&self, role: &str, sizes: [i32; N]) -> Decoded<[usize; N]> {
        sizes.iter().try_for_each(|&size| self.binder.size(role, size).map(drop))?;
        Ok(sizes.map(|size| size as usize))
    }

    /// An axis of `operand`; a negative one counts from the end.
    pub fn axis(&self, operand: OperandId, axis: impl Into<i64>) -> Decoded<usize> {
        self.binder.axis(axis, self.binder.shape(operand).len())
    }

    pub fn clamp(&self, activation: FusedActivation) -> Decoded<Activation> {
        activation.clamp().ok_or_else(|| self.invalid("its fused activation is no clamp"))
    }

    /// The activation of a recurrent layer, which may be no clamp.
    pub fn function(&self, activation: FusedActivation) -> Decoded<UnaryFunction> {
        match activation {
            FusedActivation::Tanh => Ok(UnaryFunction::Tanh),
            FusedActivation::Clamp(_) | FusedActivation::SignBit => {
                self.clamp(activation).map(UnaryFunction::Clamp)
            }
        }
    }

    /// The scale and zero point of a value inside the operator, such as the sum of an LSTM's gate.
    pub fn intermediate(&self, position: usize) -> Decoded<Quantization> {
        let index = self.operator.intermediates.get(position);
        let ty = index.map(|&index| self.tensors.ty(index as usize)).transpose()?;
        ty.and_then(|ty| ty.quantization()).ok_or_else(|| {
            self.invalid(format!("intermediate {position} is missing or has no scale"))
        })
    }

    pub fn output_count(&self) -> usize {
        self.operator.outputs.len()
    }

    /// What the operator computes for its first output.
    pub fn result(&self) -> Decoded<Element> {
        let declared = self.declared_result()?;
        Ok(if self.ignores_scale_of(&declared) {
            Element::plain(declared.data_type)
        } else {
            declared
        })
    }

    fn declared_result(&self) -> Decoded<Element> {
        self.declared_output(0)
    }

    pub fn declared_output(&self, position: usize) -> Decoded<Element> {
        let index = self.operator.outputs.get(position);
        let index = index.ok_or_else(|| self.invalid(format!("it has no output {position}")))?;
        Ok(self.tensors.ty(*index as usize)?.element)
    }

    /// Ends the call with an operation whose one output has the declared type and scale.
    pub fn compute(&mut self, operation: impl Into<Operation>) -> Decoded {
        let output = self.binder.add(operation, self.result()?)?;
        self.finish(&[output])
    }

    /// Ends the call with an operation whose one output has the type and scale of `input`.
    pub fn rearrange(&mut self, input: OperandId, operation: impl Into<Operation>) -> Decoded {
        let output = self.binder.add(operation, self.binder.element(input))?;
        self.finish(&[output])
    }

    /// Ends the call with what `decompose` makes of its first `N` inputs.
    pub fn decompose<const N: usize>(
        &mut self,
        decompose: impl FnOnce(&mut Binder, [OperandId; N]) -> Decoded<OperandId>,
    ) -> Decoded {
        let mut inputs = [OperandId(0); N];
        for (position, input) in inputs.iter_mut().enumerate() {
            *input = self.input(position)?;
        }
        let output = decompose(self.binder, inputs)?;
        self.finish(&[output])
    }

    /// Ends the call with a constant, cast to the declared type of the one output.
    pub fn finish_with_integers(&mut self, shape: &[usize], values: &[i64]) -> Decoded {
        let output = self.binder.numbers(shape, values, self.result()?)?;
        self.finish(&[output])
    }

    /// Ends the call with one output, for which an input has asked for `shape`.
    pub fn finish_with_shape(&mut self, output: OperandId, shape: &[usize]) -> Decoded {
        match self.binder.shape(output) {
            found if found == shape => self.finish(&[output]),
            found => {
                Err(self.invalid(format!("the output shape is {shape:?}; expected {found:?}")))
            }
        }
    }

    /// Ends the call with its outputs.
    pub fn finish(&mut self, outputs: &[OperandId]) -> Decoded {
        let (given, expected) = (self.output_count(), outputs.len());
        if given != expected {
            return Err(self.invalid(format!("it has {given} outputs; expected {expected}")));
        }
        let mut pairs = self.operator.outputs.iter().zip(outputs);
        pairs.try_for_each(|(&index, &output)| {
            self.tensors.write(self.binder, index as usize, output)
        })
    }

    /// Stores `operand` in the variable that was read at `position`.
    pub fn update(&mut self, position: usize, operand: OperandId) -> Decoded {
        self.tensors.update(self.binder, self.operator.inputs[position] as usize, operand)
    }
}
