//! Decodes a description into a model, for one binding of its inputs.

use bytes::Bytes;
use hexbridge_kernels::try_collect;

use super::cursor::{Cursor, Read};
use super::description::Description;
use super::draft::Value;
use super::operations::Decoded;
use crate::bind::Binder;
use crate::error::Error;
use crate::model::{Model, ModelError, OperandId};

/// What a binding knows about one input of the model.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Omitted,
    /// Data of this shape. These, in order, are the inputs of the bound model.
    Tensor(Vec<usize>),
    /// The shape and the value of an input on which a parameter depends.
    Parameter(Vec<usize>, Bytes),
}

/// What can be decoded from the declarations alone, for the support query.
pub struct PartialModel {
    /// Has the results of every decoded operation as outputs, so that none is fused or dropped.
    pub model: Model,
    /// For each operation, why it could not be decoded.
    pub failures: Vec<Option<String>>,
}

/// What an operand stands for while operations are decoded.
#[derive(Clone, Copy)]
pub(super) enum Resolved {
    /// A constant that nothing has read yet, or something whose size is open.
    Unknown,
    Omitted,
    Operand(OperandId),
}

pub(super) struct Binding<'a> {
    pub description: &'a Description,
    pub binder: &'a mut Binder,
    /// Where its operations start among those of the binder's current body.
    first_operation: usize,
    operands: Vec<Resolved>,
}

impl<'a> Binding<'a> {
    /// With a `role`, the model is bound in the place of the binder's current operation.
    pub fn new(
        description: &'a Description,
        binder: &'a mut Binder,
        role: Option<&'static str>,
    ) -> Read<Self> {
        let first_operation = binder.operation_count();
        binder.reserve_operations(description.order.len(), role)?;
        let operands =
            try_collect(description.declared.operands.iter().map(|_| Resolved::Unknown))?;
        Ok(Self { description, binder, first_operation, operands })
    }

    /// Decodes a referenced model for these arguments, and gives its outputs.
    pub fn call(mut self, arguments: impl IntoIterator<Item = Option<OperandId>>) -> Decoded {
        for (&index, argument) in self.description.declared.inputs.iter().zip(arguments) {
            self.operands[index] = argument.map_or(Resolved::Omitted, Resolved::Operand);
        }
        self.decode_all()
    }

    /// Gives the model's outputs.
    fn decode_all(mut self) -> Decoded {
        for &index in &self.description.order {
            self.decode(index)?;
        }
        let output = |&index: &usize| match self.operands[index] {
            Resolved::Operand(id) => Ok(id),
            Resolved::Unknown | Resolved::Omitted => {
                Err(ModelError::Malformed(format!("nothing computes {}", name(index))))
            }
        };
        self.description.declared.outputs.iter().map(output).collect()
    }

    /// Makes the operation at `index` the binder's current one.
    pub fn begin(&mut self, index: usize) -> Read<()> {
        let name = self.description.declared.operations[index].name;
        self.binder.begin_at(self.first_operation + index, name).map(drop)
    }

    fn bind_argument(&mut self, index: usize, argument: &Argument) -> Result<(), ModelError> {
        let (name, element) = (name(index), self.description.declared.operands[index].ty.element());
        self.operands[index] = Resolved::Operand(match argument {
            Argument::Omitted => {
                self.operands[index] = Resolved::Omitted;
                return Ok(());
            }
            Argument::Tensor(shape) => self.binder.input(&name, element.shaped(&shape[..]))?,
            Argument::Parameter(shape, data) => {
                self.binder.constant(&name, element.shaped(&shape[..]), data.clone())?
            }
        });
        Ok(())
    }

    /// Makes an operand an input of its declared shape, if it has one that a device takes.
    fn bind_declared(&mut self, index: usize) -> Result<(), ModelError> {
        let ty = &self.description.declared.operands[index].ty;
        let shape = ty.shape().filter(|_| ty.refusal().is_none());
        shape.map_or(Ok(()), |shape| self.bind_argument(index, &Argument::Tensor(shape.to_vec())))
    }

    pub fn resolve(&mut self, index: usize) -> Result<Resolved, ModelError> {
        let operand = &self.description.declared.operands[index];
        if matches!(self.operands[index], Resolved::Unknown) {
            match &operand.value {
                Some(Value::Constant(data)) => {
                    let shape = operand.ty.dimensions().to_vec();
                    self.bind_argument(index, &Argument::Parameter(shape, data.clone()))?;
                }
                Some(Value::Omitted) => self.operands[index] = Resolved::Omitted,
                Some(Value::Model(_)) | None => {}
            }
        }
        Ok(self.operands[index])
    }

    fn decode(&mut self, index: usize) -> Result<Vec<OperandId>, ModelError> {
        let operation = &self.description.declared.operations[index];
        self.begin(index)?;
        let refusal = self.description.refusals[index].as_deref();
        let (Some(decode), None) = (operation.row.and_then(|row| row.decode), refusal) else {
            return Err(self.binder.invalid(refusal.unwrap_or_default()));
        };
        let mut results = decode(&mut Cursor::new(self, index))?;
        results.truncate(operation.outputs.len());
        for (position, (result, &output)) in results.iter_mut().zip(&operation.outputs).enumerate()
        {
            *result = self.check_declared(*result, position, output)?;
        }
        for (&result, &output) in results.iter().zip(&operation.outputs) {
            self.operands[output] = Resolved::Operand(result);
        }
        Ok(results)
    }

    /// Checks a result against what was declared for the operand `index`.
    fn check_declared(
        &mut self,
        mut result: OperandId,
        position: usize,
        index: usize,
    ) -> Result<OperandId, ModelError> {
        let declared = &self.description.declared.operands[index].ty;
        // NNAPI has no tensor of rank 0.
        if self.binder.shape(result).is_empty() && declared.code().is_tensor() {
            result = self.binder.reshape(result, [1])?;
        }
        let found = &self.binder.operand(result).ty;
        if !declared.admits(found.shape()) || found.element != declared.element() {
            let declared = declared.element().shaped(declared.dimensions());
            let reason = format!("output {position} is {found}, but is declared as {declared}");
            return Err(self.binder.invalid(reason));
        }
        self.binder.rename(result, &name(index));
        Ok(result)
    }
}

fn name(index: usize) -> String {
    format!("operand {index}")
}

impl Description {
    /// The binding that the declarations give, unless they leave a size or a parameter open.
    pub fn declared_arguments(&self) -> Option<Vec<Argument>> {
        let inputs = self.inputs().enumerate();
        inputs
            .map(|(position, ty)| ty.shape().filter(|_| !self.is_parameter(position)))
            .map(|shape| Some(Argument::Tensor(shape?.to_vec())))
            .collect()
    }

    /// The model for one argument per input.
    pub fn bind(&self, arguments: &[Argument]) -> Result<Model, Error> {
        let mut binder = Binder::default();
        let mut binding = Binding::new(self, &mut binder, None)?;
        for (&index, argument) in self.declared.inputs.iter().zip(arguments) {
            binding.bind_argument(index, argument)?;
        }
        let outputs = binding.decode_all()?;
        Ok(binder.finish(&outputs)?)
    }

    /// For each operation, why not even the CPU runs it.
    pub fn refusals(&self) -> Vec<Option<String>> {
        let mut refusals = self.refusals.clone();
        // Only binding shows that a shape or a parameter would change during a run.
        let arguments = self.declared_arguments().filter(|_| self.size.depth > 0);
        if let Some(Err(Error::Model(ModelError::Operation {
            id,
            reason,
            not_constant: true,
            ..
        }))) = arguments.map(|arguments| self.bind(&arguments))
        {
            refusals[id.index()] = Some(reason);
        }
        refusals
    }

    /// Decodes each operation that it can. The results of the others count as inputs, as they will
    /// once Android has given those operations to another device.
    pub fn bind_partially(&self) -> Result<PartialModel, Error> {
        let mut binder = Binder::default();
        let mut binding = Binding::new(self, &mut binder, None)?;
        self.declared.inputs.iter().try_for_each(|&index| binding.bind_declared(index))?;
        let (mut outputs, mut failures) =
            (Vec::new(), try_collect(self.order.iter().map(|_| None))?);
        for &index in &self.order {
            match binding.decode(index) {
                Ok(results) => outputs.extend(results),
                Err(ModelError::OutOfMemory(error)) => return Err(error.into()),
                Err(error) => {
                    failures[index] = Some(if let ModelError::Operation { reason, .. } = error {
                        reason
                    } else {
                        error.to_string()
                    });
                    let mut results = self.declared.operations[index].outputs.iter();
                    results.try_for_each(|&result| binding.bind_declared(result))?;
                }
            }
        }
        Ok(PartialModel { model: binder.finish(&outputs)?, failures })
    }
}
