//! A finished model, and what its declarations alone tell: its parameters, and what no device runs.

use super::BadData;
use super::codes::OperationCode;
use super::draft::{Draft, Operation, Value};
use super::operand::OperandType;
use super::referenced::{self, Size};
use crate::model::limits;

/// A finished model.
pub struct Description {
    pub(super) declared: Draft,
    /// The operations, each after those that it reads from.
    pub(super) order: Vec<usize>,
    /// For each operand, whether a parameter of some operation is that operand or is computed from it.
    parameters: Vec<bool>,
    /// For each operation, why no device runs it.
    pub(super) refusals: Vec<Option<String>>,
    /// Why no device runs an operation that references this model.
    refusal_as_reference: Option<String>,
    pub(super) size: Size,
}

impl Description {
    pub(super) fn new(mut declared: Draft, order: Vec<usize>) -> Result<Self, BadData> {
        let parameters = parameters(&declared, &order)?;
        let mut size = Size::own(&declared);
        let (mut refusals, mut refusal_as_reference) = (Vec::new(), None);
        for (index, operation) in declared.operations.iter().enumerate() {
            let own = refusal(&declared, operation, &parameters);
            let inputs = declared.operands_at(&operation.inputs);
            let inherited =
                referenced::models(&inputs).find_map(|model| model.refuse_or_add_to(&mut size));
            if refusal_as_reference.is_none() {
                let place =
                    || format!("in a referenced model, operation {index} ({})", operation.name);
                refusal_as_reference =
                    own.as_ref().map(|own| format!("{}: {own}", place())).or(inherited.clone());
            }
            refusals.push(own.or(inherited));
        }
        size.depth = release_deep_references(&mut declared);
        Ok(Self { declared, order, parameters, refusals, refusal_as_reference, size })
    }

    /// Counts a reference to this model into `size`, or says why no device runs that reference.
    fn refuse_or_add_to(&self, size: &mut Size) -> Option<String> {
        let past_limit = || size.add(self.size).err().map(|limit| limit.to_string());
        self.refusal_as_reference.clone().or_else(past_limit)
    }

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
        self.parameters[self.declared.inputs[position]]
    }

    /// Each operation's name, in the order of the calls.
    pub fn operations(&self) -> impl ExactSizeIterator<Item = &'static str> {
        self.declared.operations.iter().map(|operation| operation.name)
    }
}

/// Also checks each operation again, as Android does: scales and models may have been set since.
fn parameters(declared: &Draft, order: &[usize]) -> Result<Vec<bool>, BadData> {
    let mut parameters = vec![false; declared.operands.len()];
    for operation in order.iter().rev().map(|&index| &declared.operations[index]) {
        let (mut own, code) =
            (declared.check_operation(operation)?, operation.row.map(|row| row.code));
        if matches!(code, Some(OperationCode::IF | OperationCode::WHILE)) {
            own = referenced::parameters(&declared.operands_at(&operation.inputs));
        }
        let computes_one = code != Some(OperationCode::RANK)
            && operation.outputs.iter().any(|&output| parameters[output]);
        for (&input, is_parameter) in operation.inputs.iter().zip(own) {
            parameters[input] |= is_parameter || computes_one;
        }
    }
    Ok(parameters)
}

/// Lets go of the models that are nested too deeply to be decoded, since dropping a long chain of
/// them would overflow the stack. Gives the depth that is left.
fn release_deep_references(declared: &mut Draft) -> u64 {
    let mut deepest = 0;
    for operand in &mut declared.operands {
        let depth = operand.model().map_or(0, |model| model.size.depth + 1);
        if depth > limits::NESTING.most {
            operand.value = Some(Value::Omitted);
        } else {
            deepest = deepest.max(depth);
        }
    }
    deepest
}

/// Why no device runs `operation`, whatever the models that it references have.
fn refusal(declared: &Draft, operation: &Operation, parameters: &[bool]) -> Option<String> {
    if operation.row.is_none_or(|row| row.decode.is_none()) {
        return Some("hexbridge does not have this operation".to_owned());
    }
    let is_loop = operation.row.is_some_and(|row| row.code == OperationCode::WHILE);
    if is_loop && operation.outputs.iter().any(|&output| parameters[output]) {
        return Some("a parameter depends on it, and must be known before a run".to_owned());
    }
    let mut operands = operation.inputs.iter().chain(&operation.outputs);
    operands.find_map(|&index| declared.operands[index].ty.refusal())
}
