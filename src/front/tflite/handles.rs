//! Finds which resource variable each handle stands for, and which variables a call uses.
//!
//! That never depends on the data, so a handle needs no operand.

use std::collections::{BTreeMap, HashMap};

use super::operators::{Control, Variable};
use super::subgraph::{Operator, Subgraph, Tensor};

/// The handles of one call of a subgraph.
pub(super) struct Handles<'a> {
    subgraph: &'a Subgraph,
    by_tensor: HashMap<i32, Variable>,
}

/// The variables that are read or assigned, each with a tensor that is assigned to it, if any is.
pub(super) type Uses<'a> = BTreeMap<Variable, Option<&'a Tensor>>;

impl<'a> Handles<'a> {
    /// `arguments` has the variable for each of the subgraph's inputs that is a handle.
    pub fn new(subgraph: &'a Subgraph, arguments: impl Iterator<Item = Option<Variable>>) -> Self {
        let mut handles = Self { subgraph, by_tensor: HashMap::new() };
        handles.add(&subgraph.inputs, arguments);
        for operator in &subgraph.operators {
            if let Some(Control::Handle(variable)) = operator.control() {
                handles.add(&operator.outputs, [Some(variable.clone())]);
            } else if let Some(Control::While(_)) = operator.control() {
                let passed_on = Vec::from_iter(handles.of_each(&operator.inputs));
                handles.add(&operator.outputs, passed_on);
            }
        }
        handles
    }

    fn add(&mut self, tensors: &[i32], variables: impl IntoIterator<Item = Option<Variable>>) {
        let pairs = tensors.iter().zip(variables);
        self.by_tensor.extend(pairs.filter_map(|(&tensor, variable)| Some((tensor, variable?))));
    }

    pub fn get(&self, tensor: i32) -> Option<&Variable> {
        self.by_tensor.get(&tensor)
    }

    pub fn of_each(&self, tensors: &[i32]) -> impl Iterator<Item = Option<Variable>> {
        tensors.iter().map(|&tensor| self.get(tensor).cloned())
    }

    /// What a `READ_VARIABLE` or `ASSIGN_VARIABLE` is about. Old converters gave a constant number.
    pub fn subject(&self, operator: &Operator) -> Option<Variable> {
        let handle = *operator.inputs.first()?;
        self.get(handle).cloned().or_else(|| {
            let data = self.tensor(handle)?.data.as_deref()?;
            Some(format!("variable {}", i32::from_le_bytes(data.try_into().ok()?)).into())
        })
    }

    fn tensor(&self, index: i32) -> Option<&'a Tensor> {
        self.subgraph.tensors.get(usize::try_from(index).ok()?)
    }

    /// Adds what `operators` use, and the subgraphs that they call, except through `CALL_ONCE`.
    pub fn add_uses(&self, entry: &'a Subgraph, operators: &[Operator], uses: &mut Uses<'a>) {
        for operator in operators {
            match operator.control() {
                None | Some(Control::Handle(_) | Control::Once(_)) => {}
                Some(Control::Read | Control::Assign) => {
                    let Some(variable) = self.subject(operator) else { continue };
                    let value = operator.inputs.get(1).and_then(|&index| self.tensor(index));
                    let assigned = uses.entry(variable).or_default();
                    *assigned = assigned.or(value);
                }
                Some(call @ (Control::Composite(_) | Control::If(_) | Control::While(_))) => {
                    for called in call.subgraphs().iter().map(|index| &entry.called[index]) {
                        let arguments = self.of_each(call.arguments(&operator.inputs));
                        Self::new(called, arguments).add_uses(entry, &called.operators, uses);
                    }
                }
            }
        }
    }
}
