//! A model while NNAPI's calls declare it, and the checks of each call.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use hexbridge_kernels::{OutOfMemory, ensure_room, try_reserve};

use super::codes::{OEM_OPERATION, OperationCode};
use super::description::Description;
use super::operand::{OperandCode, OperandType};
use super::row::Row;
use super::{BadData, operations, require};
use crate::error::Error;
use crate::model::{Constants, Quantization, limits};

/// What a call has set an operand to.
#[derive(Clone)]
pub enum Value {
    Constant(Bytes),
    Omitted,
    /// A model for `IF` or `WHILE`.
    Model(Arc<Description>),
}

pub(super) struct Operand {
    pub ty: OperandType,
    pub value: Option<Value>,
}

impl Operand {
    pub fn model(&self) -> Option<&Description> {
        match &self.value {
            Some(Value::Model(model)) => Some(model),
            Some(Value::Constant(_) | Value::Omitted) | None => None,
        }
    }
}

pub(super) struct Operation {
    pub name: &'static str,
    /// `None` for an OEM operation.
    pub row: Option<&'static Row>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

/// A model that is being declared. A call that fails leaves it as it was.
#[derive(Default)]
pub struct Draft {
    pub(super) operands: Vec<Operand>,
    pub(super) operations: Vec<Operation>,
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Vec<usize>,
    copies: Constants,
}

impl Draft {
    /// Checks that it may have another operand, and makes room for that.
    pub fn reserve_operand(&mut self) -> Result<(), Error> {
        limits::TENSORS.check(self.operands.len() as u64 + 1, || "the model".to_owned())?;
        Ok(try_reserve(&mut self.operands, 1)?)
    }

    /// Makes room for another operation.
    pub fn reserve_operation(&mut self) -> Result<(), OutOfMemory> {
        try_reserve(&mut self.operations, 1)
    }

    /// Checks that there is room for the tables of [`Self::finish`].
    pub fn reserve_finish(&self) -> Result<(), OutOfMemory> {
        let links: usize = self.operations.iter().map(|operation| operation.inputs.len()).sum();
        ensure_room((self.operands.len() + links).saturating_mul(64))
    }

    /// A copy of `data`, which operands of equal values share.
    pub fn copy_of(&mut self, data: &[u8]) -> Result<Value, OutOfMemory> {
        self.copies.copy_of(data).map(Value::Constant)
    }

    pub fn add_operand(&mut self, ty: OperandType) {
        self.operands.push(Operand { ty, value: None });
    }

    fn index(&self, index: impl Into<i64>) -> Result<usize, BadData> {
        let (index, count) = (index.into(), self.operands.len());
        require!((0..count as i64).contains(&index), "operand {index} is not one of the {count}");
        Ok(index as usize)
    }

    fn indexes(&self, indexes: &[u32]) -> Result<Vec<usize>, BadData> {
        indexes.iter().map(|&index| self.index(index)).collect()
    }

    /// Checks that an operand's value is `length` bytes long, before they are read.
    pub fn check_value_length(&self, index: i32, length: usize) -> Result<(), BadData> {
        let ty = &self.operands[self.index(index)?].ty;
        let (code, dimensions) = (ty.code(), ty.dimensions());
        require!(code != OperandCode::Model, "operand {index} is a MODEL, which has no data");
        if code == OperandCode::OemScalar {
            require!(length > 0 && u32::try_from(length).is_ok(), "the length is {length}");
            return Ok(());
        }
        let Some(needed) = ty.byte_len(dimensions) else {
            return Err(BadData(format!("operand {index} has the open dimensions {dimensions:?}")));
        };
        require!(length == needed, "operand {index} takes {needed} bytes, not {length}");
        Ok(())
    }

    pub fn set_value(&mut self, index: i32, value: Value) -> Result<(), BadData> {
        if let Value::Constant(data) = &value {
            self.check_value_length(index, data.len())?;
        }
        let index = self.index(index)?;
        self.operands[index].value = Some(value);
        Ok(())
    }

    pub fn set_channel_scales(
        &mut self,
        index: i32,
        axis: u32,
        scales: &[f32],
    ) -> Result<(), BadData> {
        let index = self.index(index)?;
        let mut ty = self.operands[index].ty.clone();
        let code = ty.code();
        require!(code == OperandCode::Quant8PerChannel, "a {code} has no scales per channel");
        require!(!scales.is_empty(), "there are no scales");
        require!(
            !scales.contains(&0.0),
            "operand {index} has scale 0; expected a number above zero"
        );
        ty.channels = Some((axis as usize, scales.into()));
        let valid = ty.element().shaped(ty.dimensions()).validate_encoding();
        valid.map_err(|reason| BadData(format!("operand {index} {reason}")))?;
        self.operands[index].ty = ty;
        Ok(())
    }

    pub fn add_operation(
        &mut self,
        code: i32,
        inputs: &[u32],
        outputs: &[u32],
    ) -> Result<(), BadData> {
        let row = OperationCode::from_code(code).and_then(operations::find);
        require!(row.is_some() || code == OEM_OPERATION, "{code} is no operation");
        let name = row.map_or("OEM_OPERATION", |row| row.code.name());
        limits::OPERATIONS.check(self.operations.len() as u64 + 1, || "the model".to_owned())?;
        let in_operation = |error| BadData(format!("{name}: {error}"));
        let inputs = self.indexes(inputs).map_err(in_operation)?;
        let outputs = self.indexes(outputs).map_err(in_operation)?;
        require!(!inputs.is_empty() && !outputs.is_empty(), "{name} needs inputs and outputs");
        let operation = Operation { name, row, inputs, outputs };
        self.check_operation(&operation)?;
        self.operations.push(operation);
        Ok(())
    }

    pub(super) fn operands_at(&self, indexes: &[usize]) -> Vec<&Operand> {
        indexes.iter().map(|&index| &self.operands[index]).collect()
    }

    /// Says of each input whether it is a parameter.
    pub(super) fn check_operation(&self, operation: &Operation) -> Result<Vec<bool>, BadData> {
        let Operation { name, row, inputs, outputs } = operation;
        let Some(row) = row else { return Ok(vec![false; inputs.len()]) };
        let checked = row.signature.check(&self.operands_at(inputs), &self.operands_at(outputs));
        checked.map_err(|error| BadData(format!("{name}: {error}")))
    }

    pub fn identify(&mut self, inputs: &[u32], outputs: &[u32]) -> Result<(), BadData> {
        let (inputs, outputs) = (self.indexes(inputs)?, self.indexes(outputs)?);
        require!(self.outputs.is_empty(), "the model's inputs and outputs are already identified");
        require!(!inputs.is_empty() && !outputs.is_empty(), "a model needs inputs and outputs");
        let mut seen = HashSet::new();
        for &index in inputs.iter().chain(&outputs) {
            require!(seen.insert(index), "operand {index} is listed twice");
            require!(self.operands[index].value.is_none(), "operand {index} already has a value");
        }
        (self.inputs, self.outputs) = (inputs, outputs);
        Ok(())
    }

    pub fn finish(self) -> Result<Description, BadData> {
        require!(!self.operations.is_empty(), "the model has no operations");
        require!(!self.outputs.is_empty(), "the model's inputs and outputs were not identified");
        self.check_operands()?;
        let order = self.run_order()?;
        Description::new(self, order)
    }

    /// Each operand needs exactly one source: a value, the caller or an operation.
    fn check_operands(&self) -> Result<(), BadData> {
        let mut sources: Vec<_> =
            self.operands.iter().map(|operand| usize::from(operand.value.is_some())).collect();
        let written = self.operations.iter().flat_map(|operation| &operation.outputs);
        written.chain(&self.inputs).for_each(|&index| sources[index] += 1);
        for (index, (Operand { ty, value, .. }, sources)) in
            self.operands.iter().zip(sources).enumerate()
        {
            require!(sources > 0, "operand {index} is no input, and nothing sets or computes it");
            require!(sources == 1, "operand {index} is set or computed {sources} times");
            require!(
                (ty.code() == OperandCode::Model) == matches!(value, Some(Value::Model(_))),
                "operand {index} is {}; a MODEL, and nothing else, is set from a model",
                ty.code()
            );
            require!(
                ty.code() != OperandCode::Quant8PerChannel || ty.channels.is_some(),
                "operand {index} was given no scales per channel"
            );
            // Android lets these pass until now.
            let Quantization { scale, zero_point } = ty.quantization;
            require!(
                ty.code() != OperandCode::TensorInt32 || (scale >= 0.0 && zero_point == 0),
                "operand {index} is a TENSOR_INT32 with scale {scale} and zero point {zero_point}; \
                 expected a scale of 0 or more and zero point 0"
            );
        }
        let preset = self.outputs.iter().find(|&&index| self.operands[index].value.is_some());
        preset.map_or(Ok(()), |index| Err(BadData(format!("the output {index} has a value"))))
    }

    /// The operations, each after those that it reads from.
    fn run_order(&self) -> Result<Vec<usize>, BadData> {
        let mut readers: Vec<Option<Vec<usize>>> = vec![None; self.operands.len()];
        let written = self.operations.iter().flat_map(|operation| &operation.outputs);
        written.for_each(|&output| readers[output] = Some(Vec::new()));
        let mut awaited = vec![0_usize; self.operations.len()];
        for (index, operation) in self.operations.iter().enumerate() {
            for &input in &operation.inputs {
                if let Some(readers) = &mut readers[input] {
                    readers.push(index);
                    awaited[index] += 1;
                }
            }
        }
        // Depth first and in the caller's order, so that few tensors are alive at once.
        let mut ready: Vec<_> = (0..awaited.len()).rev().filter(|&at| awaited[at] == 0).collect();
        let mut order = Vec::new();
        while let Some(index) = ready.pop() {
            order.push(index);
            for &output in &self.operations[index].outputs {
                for &reader in readers[output].iter().flatten().rev() {
                    awaited[reader] -= 1;
                    ready.extend((awaited[reader] == 0).then_some(reader));
                }
            }
        }
        require!(order.len() == awaited.len(), "the operations form a cycle");
        Ok(order)
    }
}
