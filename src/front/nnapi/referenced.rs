//! What `IF` and `WHILE` ask of the models that they reference, and what those add to a model.
//!
//! `IF` has a condition, two models and their arguments. `WHILE` has two models and their arguments;
//! its body replaces the first few of these, and its outputs are the first few of those.

use super::description::Description;
use super::draft::{Draft, Operand};
use super::operand::{OperandCode, OperandType, combine_dimensions};
use super::{BadData, require};
use crate::model::{LimitError, limits};

/// The size of a model with each reference written out, which is what binding goes through.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub depth: u64,
    operations: u64,
    /// Each use counts as one more.
    operands: u64,
}

impl Size {
    pub fn own(declared: &Draft) -> Self {
        let uses = declared.operations.iter().map(|operation| operation.inputs.len());
        let operands = (declared.operands.len() + uses.sum::<usize>()) as u64;
        Self { depth: 0, operations: declared.operations.len() as u64, operands }
    }

    /// Counts in one reference to a model, unless that passes a limit.
    pub fn add(&mut self, model: Self) -> Result<(), LimitError> {
        let subject = || "the model, with each reference to another written out,".to_owned();
        let (operations, operands) =
            (self.operations + model.operations, self.operands + model.operands);
        limits::NESTING.check(model.depth + 1, subject)?;
        limits::OPERATIONS.check(operations, subject)?;
        limits::TENSORS.check(operands, subject)?;
        (self.operations, self.operands) = (operations, operands);
        Ok(())
    }
}

pub(super) fn models<'a>(inputs: &[&'a Operand]) -> impl Iterator<Item = &'a Description> {
    inputs.iter().filter_map(|input| input.model())
}

/// Says of each input of a valid `IF` or `WHILE` whether it is a parameter.
pub(super) fn parameters(inputs: &[&Operand]) -> Vec<bool> {
    let models: Vec<_> = models(inputs).collect();
    let arguments = 0..models[0].inputs().len();
    let mut parameters = vec![false; inputs.len() - arguments.len()];
    // A condition that decides a shape must be known before the model is bound.
    let mut results = models[0].outputs().zip(models[1].outputs());
    parameters[0] = inputs[0].model().is_none()
        && results.any(|(a, b)| combine_dimensions(a.dimensions(), b.dimensions()).is_none());
    parameters.extend(arguments.map(|at| models.iter().any(|model| model.is_parameter(at))));
    parameters
}

pub(super) fn if_rule(inputs: &[&Operand], outputs: &[&Operand]) -> Result<(), BadData> {
    check_condition(&inputs[0].ty)?;
    for (position, role) in [(1, "then"), (2, "else")] {
        let branch = called(inputs[position], role, &inputs[3..])?;
        check_agreement(&format!("the {role} model's output"), branch.outputs(), types(outputs))?;
    }
    Ok(())
}

pub(super) fn while_rule(inputs: &[&Operand], outputs: &[&Operand]) -> Result<(), BadData> {
    let condition = called(inputs[0], "condition", &inputs[2..])?;
    let count = condition.outputs().len();
    require!(count == 1, "the condition model has {count} outputs; expected 1");
    condition.outputs().try_for_each(check_condition)?;
    let (body, what) = (called(inputs[1], "body", &inputs[2..])?, "the body model's output");
    check_agreement(what, body.outputs().take(outputs.len()), types(outputs))?;
    check_agreement(what, body.outputs(), body.inputs().take(body.outputs().len()))
}

/// The model of `operand`, if it takes these arguments.
fn called<'a>(
    operand: &'a Operand,
    role: &str,
    arguments: &[&Operand],
) -> Result<&'a Description, BadData> {
    let model = operand.model().ok_or_else(|| BadData(format!("the {role} model is not set")))?;
    check_agreement(&format!("the {role} model's input"), model.inputs(), types(arguments))?;
    Ok(model)
}

fn types<'a>(operands: &[&'a Operand]) -> impl ExactSizeIterator<Item = &'a OperandType> {
    operands.iter().map(|operand| &operand.ty)
}

fn check_condition(ty: &OperandType) -> Result<(), BadData> {
    require!(
        ty.code() == OperandCode::TensorBool && ty.dimensions() == [1],
        "the condition is {ty}; expected TENSOR_BOOL8 [1]"
    );
    Ok(())
}

fn check_agreement<'a>(
    what: &str,
    found: impl ExactSizeIterator<Item = &'a OperandType>,
    expected: impl ExactSizeIterator<Item = &'a OperandType>,
) -> Result<(), BadData> {
    let (count, expected_count) = (found.len(), expected.len());
    require!(count == expected_count, "{what}s number {count}; expected {expected_count}");
    for (index, (found, expected)) in found.zip(expected).enumerate() {
        require!(found.agrees_with(expected), "{what} {index} is {found}; expected {expected}");
    }
    Ok(())
}
