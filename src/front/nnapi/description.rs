//! A model as NNAPI's calls declare it.

use std::collections::HashSet;

use bytes::Bytes;
use hexbridge_kernels::{OutOfMemory, ensure_room, try_reserve};

use super::codes::OperationCode;
use super::operand::{OperandCode, OperandType};
use super::row::Row;
use super::{BadData, operations, require};
use crate::error::Error;
use crate::model::{Constants, limits};

/// What a call has set an operand to.
#[derive(Clone, Debug)]
pub enum Value {
    Constant(Bytes),
    Omitted,
    /// A model for control flow. No device runs one, so it is not kept.
    Model,
}

pub(super) struct Operand {
    pub ty: OperandType,
    pub value: Option<Value>,
    /// Whether a parameter of some operation is this operand, or is computed from it.
    is_parameter: bool,
}

pub(super) struct Operation {
    pub name: &'static str,
    /// `None` if hexbridge lacks the operation.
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
        self.operands.push(Operand { ty, value: None, is_parameter: false });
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
        let code = OperationCode::from_code(code)
            .ok_or_else(|| BadData(format!("{code} is no operation")))?;
        let name = code.name();
        limits::OPERATIONS.check(self.operations.len() as u64 + 1, || "the model".to_owned())?;
        let in_operation = |error| BadData(format!("{name}: {error}"));
        let inputs = self.indexes(inputs).map_err(in_operation)?;
        let outputs = self.indexes(outputs).map_err(in_operation)?;
        require!(!inputs.is_empty() && !outputs.is_empty(), "{name} needs inputs and outputs");
        let row = operations::find(code);
        if let Some(row) = row {
            let types = |list: &[usize]| -> Vec<_> {
                list.iter().map(|&index| &self.operands[index].ty).collect()
            };
            let parameters = row.signature.check(&types(&inputs), &types(&outputs));
            for (&input, is_parameter) in inputs.iter().zip(parameters.map_err(in_operation)?) {
                self.operands[input].is_parameter |= is_parameter;
            }
        }
        self.operations.push(Operation { name, row, inputs, outputs });
        Ok(())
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

    pub fn finish(mut self) -> Result<Description, BadData> {
        require!(!self.operations.is_empty(), "the model has no operations");
        require!(!self.outputs.is_empty(), "the model's inputs and outputs were not identified");
        self.check_operands()?;
        let order = self.run_order()?;
        for operation in order.iter().rev().map(|&index| &self.operations[index]) {
            if operation.outputs.iter().any(|&output| self.operands[output].is_parameter) {
                operation.inputs.iter().for_each(|&input| self.operands[input].is_parameter = true);
            }
        }
        Ok(Description { declared: self, order })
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
                (ty.code() == OperandCode::Model) == matches!(value, Some(Value::Model)),
                "operand {index} is {}; a MODEL, and nothing else, is set from a model",
                ty.code()
            );
            require!(
                ty.code() != OperandCode::Quant8PerChannel || ty.channels.is_some(),
                "operand {index} was given no scales per channel"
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

/// A finished model.
pub struct Description {
    pub(super) declared: Draft,
    pub(super) order: Vec<usize>,
}

impl Description {
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = &OperandType> {
        self.declared.inputs.iter().map(|&index| &self.declared.operands[index].ty)
    }

    pub fn outputs(&self) -> impl ExactSizeIterator<Item = &OperandType> {
        self.declared.outputs.iter().map(|&index| &self.declared.operands[index].ty)
    }

    pub fn input(&self, position: usize) -> Option<&OperandType> {
        Some(&self.declared.operands[*self.declared.inputs.get(position)?].ty)
    }

    pub fn output(&self, position: usize) -> Option<&OperandType> {
        Some(&self.declared.operands[*self.declared.outputs.get(position)?].ty)
    }

    /// Whether a binding needs the value of the model's input at this `position`.
    pub fn is_parameter(&self, position: usize) -> bool {
        self.declared.operands[self.declared.inputs[position]].is_parameter
    }

    /// Each operation's name, and whether hexbridge has it, in the order of the calls.
    pub fn operations(&self) -> impl ExactSizeIterator<Item = (&'static str, bool)> {
        let operations = self.declared.operations.iter();
        operations.map(|operation| (operation.name, operation.row.is_some()))
    }
}
