//! Reads an operation's inputs in their order. Their counts and types have passed its signature.

use super::binding::{Binding, Resolved};
use super::description::Description;
use super::draft::Operation;
use super::operand::{OperandCode, OperandType};
use crate::bind::Binder;
use crate::model::{Activation, Element, ModelError, OperandId, UnaryFunction, values};

pub(super) type Read<T> = Result<T, ModelError>;

pub(super) struct Cursor<'a, 'b> {
    binding: &'b mut Binding<'a>,
    /// The operation's place in its model.
    index: usize,
    operation: &'a Operation,
    next: usize,
    /// Whether an input of open size was taken as omitted. Only the support query meets such inputs.
    pub has_skipped_open: bool,
}

impl<'a, 'b> Cursor<'a, 'b> {
    pub fn new(binding: &'b mut Binding<'a>, index: usize) -> Self {
        let operation = &binding.description.declared.operations[index];
        Self { binding, index, operation, next: 0, has_skipped_open: false }
    }

    pub fn binder(&mut self) -> &mut Binder {
        self.binding.binder
    }

    /// Makes this operation the binder's current one again, after those of a referenced model.
    pub fn resume(&mut self) -> Read<()> {
        self.binding.begin(self.index)
    }

    pub fn invalid(&self, reason: impl Into<String>) -> ModelError {
        self.binding.binder.invalid(reason)
    }

    pub fn shape(&self, id: OperandId) -> &[usize] {
        self.binding.binder.shape(id)
    }

    /// The shape of an operand that must have rank `N`.
    pub fn sizes<const N: usize>(&self, role: &str, id: OperandId) -> Read<[usize; N]> {
        let shape = self.shape(id);
        let wrong = |_| self.invalid(format!("the {role} has shape {shape:?}; expected rank {N}"));
        shape.try_into().map_err(wrong)
    }

    fn declared(&self, index: usize) -> &'a OperandType {
        &self.binding.description.declared.operands[index].ty
    }

    pub fn input_type(&self, position: usize) -> &'a OperandType {
        self.declared(self.operation.inputs[position])
    }

    pub fn output(&self, position: usize) -> Element {
        self.declared(self.operation.outputs[position]).element()
    }

    pub fn output_count(&self) -> usize {
        self.operation.outputs.len()
    }

    pub fn remaining(&self) -> usize {
        self.operation.inputs.len().saturating_sub(self.next)
    }

    /// How many int32 scalars come next, which tells one form of an operation from another.
    pub fn ints_ahead(&self) -> usize {
        let ahead = self.operation.inputs.iter().skip(self.next);
        ahead.take_while(|&&index| self.declared(index).code() == OperandCode::Int32).count()
    }

    /// The next input, unless it is omitted or the list has ended.
    pub fn optional(&mut self) -> Read<Option<OperandId>> {
        let position = self.next;
        self.next += 1;
        let Some(&index) = self.operation.inputs.get(position) else { return Ok(None) };
        match self.binding.resolve(index)? {
            Resolved::Operand(id) => Ok(Some(id)),
            Resolved::Omitted => Ok(None),
            Resolved::Unknown => {
                Err(self.invalid(format!("the size of input {position} is open until it runs")))
            }
        }
    }

    /// As [`Self::optional`], but an input of open size counts as omitted.
    pub fn optional_or_open(&mut self) -> Read<Option<OperandId>> {
        let Some(&index) = self.operation.inputs.get(self.next) else { return Ok(None) };
        if matches!(self.binding.resolve(index)?, Resolved::Unknown) {
            self.next += 1;
            self.has_skipped_open = true;
            return Ok(None);
        }
        self.optional()
    }

    pub fn tensor(&mut self) -> Read<OperandId> {
        self.optional()?.ok_or_else(|| self.omitted())
    }

    pub fn model(&mut self) -> Read<&'a Description> {
        let operand = &self.binding.description.declared.operands[self.operation.inputs[self.next]];
        self.next += 1;
        operand.model().ok_or_else(|| self.omitted())
    }

    fn omitted(&self) -> ModelError {
        self.invalid(format!("input {} is omitted, but is not optional", self.next - 1))
    }

    /// The next `N` inputs, each read by `read`.
    pub fn several<T: Copy, const N: usize>(
        &mut self,
        read: fn(&mut Self) -> Read<T>,
    ) -> Read<[T; N]> {
        let items = (0..N).map(|_| read(self)).collect::<Read<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| items[index]))
    }

    /// A scalar of any type, unless it is omitted or the list has ended.
    fn optional_number(&mut self) -> Read<Option<f64>> {
        let Some(id) = self.optional()? else { return Ok(None) };
        let operand = self.binding.binder.operand(id);
        let Some(data) = &operand.data else {
            let role = format!("parameter at input {}", self.next - 1);
            return Err(self.binding.binder.not_constant(&role));
        };
        Ok(values::stored_numbers(operand.ty.data_type(), data).first().copied())
    }

    pub fn int_or(&mut self, default: i64) -> Read<i64> {
        Ok(self.optional_number()?.map_or(default, |number| number as i64))
    }

    pub fn number(&mut self) -> Read<f64> {
        self.optional_number()?.ok_or_else(|| self.omitted())
    }

    pub fn int(&mut self) -> Read<i64> {
        Ok(self.number()? as i64)
    }

    pub fn float(&mut self) -> Read<f32> {
        Ok(self.number()? as f32)
    }

    /// False if it is omitted or the list has ended.
    pub fn flag(&mut self) -> Read<bool> {
        Ok(self.int_or(0)? != 0)
    }

    pub fn size(&mut self, role: &str) -> Read<usize> {
        let value = self.int()?;
        self.binder().size(role, value)
    }

    /// A pair that NNAPI gives as width and height, as height and width.
    pub fn size_pair(&mut self, role: &str) -> Read<[usize; 2]> {
        let width = self.size(role)?;
        Ok([self.size(role)?, width])
    }

    pub fn list(&mut self, role: &str) -> Read<Vec<i64>> {
        let id = self.tensor()?;
        self.binder().integers(role, id)
    }

    /// An axis of `tensor`; its last if the list has ended.
    pub fn axis(&mut self, tensor: OperandId) -> Read<usize> {
        let (axis, rank) = (self.int_or(-1)?, self.shape(tensor).len());
        self.binder().axis(axis, rank)
    }

    pub fn activation(&mut self) -> Read<Activation> {
        let code = self.int()?;
        fused_activation(code)
            .ok_or_else(|| self.invalid(format!("the activation is {code}; expected 0 to 3")))
    }

    /// Recurrent layers have two more.
    pub fn recurrent_activation(&mut self) -> Read<UnaryFunction> {
        let code = self.int()?;
        match (code, fused_activation(code)) {
            (_, Some(clamp)) => Ok(UnaryFunction::Clamp(clamp)),
            (4, _) => Ok(UnaryFunction::Tanh),
            (6, _) => Ok(UnaryFunction::Logistic),
            _ => Err(self.invalid(format!("the activation is {code}; expected 0 to 4, or 6"))),
        }
    }

    /// A bidirectional layer gives one or two sequences, and may give its `states` after them.
    pub fn check_bidirectional_outputs(&self, merged: bool, states: usize) -> Read<()> {
        let sequences = if merged { 1 } else { 2 };
        let (count, with_states) = (self.output_count(), sequences + states);
        if count != sequences && count != with_states {
            return Err(self.invalid(format!(
                "it has {count} outputs; its flag for merging them asks for {sequences} or {with_states}"
            )));
        }
        Ok(())
    }
}

/// What a `FuseCode` stands for.
fn fused_activation(code: i64) -> Option<Activation> {
    let activations = [Activation::None, Activation::Relu, Activation::Relu1, Activation::Relu6];
    activations.get(usize::try_from(code).ok()?).copied()
}
