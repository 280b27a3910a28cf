//! Binds a call of a subgraph: passes its arguments, and names it in its errors.

use super::call::Decoded;
use super::handles::Handles;
use super::operators::{Control, Variable};
use super::scope::{Scope, Values};
use super::subgraph::Operator;
use crate::bind::Binder;
use crate::model::{ModelError, OperandId};

/// The operator that makes a call.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    /// Among the binder's operations.
    pub place: usize,
    pub operator: &'a Operator,
    pub control: &'a Control,
}

/// What a subgraph takes or gives.
pub(super) enum Passed {
    Value(OperandId),
    Handle(Variable),
}

impl Passed {
    pub fn value(&self) -> Option<OperandId> {
        if let Self::Value(value) = *self { Some(value) } else { None }
    }
}

impl Scope<'_> {
    /// Binds a subgraph in the place of the operator that calls it.
    pub fn inline(
        &mut self,
        binder: &mut Binder,
        site: Site,
        index: i32,
        role: &'static str,
        values: &mut Values,
    ) -> Decoded {
        let arguments = self.passed(binder, site.control.arguments(&site.operator.inputs))?;
        self.check_call(binder, site, index, site.operator.outputs.len())?;
        let first = binder.operation_count();
        let outputs = self.enter(binder, index, &arguments, Some(role), values);
        self.begin(binder, site.place, site.operator)?;
        let outputs = outputs.map_err(|error| in_subgraph(binder, index, first, error))?;
        self.write_outputs(binder, site.operator, outputs)
    }

    /// Checks that subgraph `index` takes the operator's arguments, and gives `outputs` results.
    pub fn check_call(&self, binder: &Binder, site: Site, index: i32, outputs: usize) -> Decoded {
        let called = &self.shared.entry.called[&index];
        let inputs = site.control.arguments(&site.operator.inputs).len();
        let (takes, gives) = (called.inputs.len(), called.outputs.len());
        if (takes, gives) == (inputs, outputs) {
            return Ok(());
        }
        Err(binder.invalid(format!(
            "subgraph {index} has {takes} inputs and {gives} outputs; expected {inputs} and {outputs}"
        )))
    }

    /// Binds subgraph `index`. With a `role` it is a part of the current body, and else all of it.
    pub fn enter(
        &self,
        binder: &mut Binder,
        index: i32,
        arguments: &[Passed],
        role: Option<&'static str>,
        values: &mut Values,
    ) -> Decoded<Vec<Passed>> {
        let (shared, subgraph) = (self.shared, &self.shared.entry.called[&index]);
        let handles = arguments.iter().map(|argument| match argument {
            Passed::Handle(variable) => Some(variable.clone()),
            Passed::Value(_) => None,
        });
        let (tensors, handles) =
            (self.tensors.of_called(subgraph, role.is_none()), Handles::new(subgraph, handles));
        let mut scope =
            Scope { shared, subgraph, index: Some(index), tensors, handles, runs: self.runs };
        let first = binder.operation_count();
        binder.reserve_operations(subgraph.operators.len(), role)?;
        if let Some(operator) = subgraph.operators.first() {
            // An argument of another scale is cast for it.
            scope.begin(binder, first, operator)?;
        }
        for (&tensor, argument) in subgraph.inputs.iter().zip(arguments) {
            if let Some(value) = argument.value() {
                scope.tensors.give(binder, tensor as usize, value)?;
            }
        }
        scope.bind_operators(binder, first, values)?;
        let output = |&tensor: &i32| match scope.handles.get(tensor) {
            Some(variable) => Ok(Passed::Handle(variable.clone())),
            None => scope.tensors.output(binder, tensor as usize).map(Passed::Value),
        };
        subgraph.outputs.iter().map(output).collect()
    }

    pub fn passed(&mut self, binder: &mut Binder, tensors: &[i32]) -> Decoded<Vec<Passed>> {
        let passed = |&tensor: &i32| match self.handles.get(tensor) {
            Some(variable) => Ok(Passed::Handle(variable.clone())),
            None => self.value(binder, tensor).map(Passed::Value),
        };
        tensors.iter().map(passed).collect()
    }

    pub fn write_outputs(
        &mut self,
        binder: &mut Binder,
        operator: &Operator,
        outputs: Vec<Passed>,
    ) -> Decoded {
        operator.outputs.iter().zip(outputs).try_for_each(|(&tensor, output)| match output {
            Passed::Value(value) => self.tensors.write(binder, tensor as usize, value),
            Passed::Handle(variable) if self.handles.get(tensor) == Some(&variable) => Ok(()),
            Passed::Handle(_) => Err(binder.invalid(computed_handle().to_string())),
        })
    }
}

pub(super) fn computed_handle() -> ModelError {
    let reason =
        "a variable's handle is a result; only a loop that keeps it in its place may give one";
    ModelError::Malformed(reason.to_owned())
}

/// Makes an error in subgraph `index`, whose operations have the places from `first` on, one of the
/// current operation.
#[expect(clippy::wildcard_enum_match_arm, reason = "any other error is right as it stands")]
pub(super) fn in_subgraph(
    binder: &Binder,
    index: i32,
    first: usize,
    mut error: ModelError,
) -> ModelError {
    let inside = |reason| binder.invalid(format!("in subgraph {index}, {reason}"));
    match error {
        ModelError::Operation { ref mut id, .. } => {
            id.0 = id.0.saturating_sub(first as u32);
            inside(error.to_string())
        }
        ModelError::Malformed(_) | ModelError::Tensor { .. } => inside(error.to_string()),
        ModelError::Limit(mut limit) => {
            limit.subject = inside(limit.subject).to_string();
            limit.into()
        }
        other => other,
    }
}
