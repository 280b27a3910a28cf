//! Binds the operators of one call of a subgraph, in order.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::call::{Call, Decoded};
use super::decode::{OMITTED, of_subgraph};
use super::handles::{Handles, Uses};
use super::operators::{Control, Variable};
use super::subgraph::{Operator, Subgraph};
use super::subgraph_call::Site;
use super::tensor_lists::RowReplacements;
use super::tensors::Tensors;
use crate::bind::Binder;
use crate::model::{ModelError, OperandId};

/// What all calls have in common.
pub(super) struct Shared<'a> {
    pub entry: &'a Subgraph,
    /// What a run does with the variables.
    pub uses: Uses<'a>,
    /// The subgraphs that a `CALL_ONCE` has called so far.
    pub initializers: RefCell<HashSet<i32>>,
    /// The variables that last between runs, each with its value at the start of a run.
    pub states: RefCell<Vec<(Variable, OperandId)>>,
}

impl<'a> Shared<'a> {
    pub fn new(entry: &'a Subgraph) -> Self {
        let mut uses = Uses::new();
        Handles::new(entry, std::iter::empty()).add_uses(entry, &entry.operators, &mut uses);
        Self { entry, uses, initializers: RefCell::default(), states: RefCell::default() }
    }
}

/// What each variable holds at this point of the body that is being bound.
pub(super) type Values = HashMap<Variable, OperandId>;

/// When a subgraph runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Runs {
    EveryTime,
    /// In a branch or a loop.
    Sometimes,
    /// Before the first run, to give the variables their values.
    Once,
}

pub(super) struct Scope<'a> {
    pub shared: &'a Shared<'a>,
    pub subgraph: &'a Subgraph,
    /// Its index in the file, unless it is the entry.
    pub index: Option<i32>,
    pub tensors: Tensors<'a>,
    pub handles: Handles<'a>,
    pub runs: Runs,
}

impl<'a> Scope<'a> {
    pub fn of_entry(shared: &'a Shared<'a>) -> Self {
        let (subgraph, runs) = (shared.entry, Runs::EveryTime);
        let handles = Handles::new(subgraph, std::iter::empty());
        Self { shared, subgraph, index: None, tensors: Tensors::new(subgraph), handles, runs }
    }

    /// The binder has set their places aside, from `first` on.
    pub fn bind_operators(
        &mut self,
        binder: &mut Binder,
        first: usize,
        values: &mut Values,
    ) -> Decoded {
        let replacements = RowReplacements::find(self.subgraph);
        for (index, operator) in self.subgraph.operators.iter().enumerate() {
            if let Some(slices) = replacements.slices_of(index) {
                self.begin(binder, first + index, operator)?;
                if self.replace_rows(
                    binder,
                    operator,
                    slices.map(|it| &self.subgraph.operators[it]),
                )? {
                    continue;
                }
                slices
                    .into_iter()
                    .try_for_each(|slice| self.bind_operator(binder, first, slice, values))?;
            }
            if replacements.has_slice(index) {
                self.begin(binder, first + index, operator)?;
            } else {
                self.bind_operator(binder, first, index, values)?;
            }
        }
        Ok(())
    }

    /// Makes one of this subgraph's operators the binder's current operation.
    pub fn begin(&self, binder: &mut Binder, place: usize, operator: &Operator) -> Decoded {
        let id = binder.begin_at(place, operator.code.name())?;
        if let Some(&output) = operator.outputs.first() {
            binder.name_operation(id, &self.subgraph.tensors[output as usize].name);
        }
        Ok(())
    }

    fn bind_operator(
        &mut self,
        binder: &mut Binder,
        first: usize,
        index: usize,
        values: &mut Values,
    ) -> Decoded {
        let (operator, place) = (&self.subgraph.operators[index], first + index);
        self.begin(binder, place, operator)?;
        let outcome = match operator.control() {
            Some(control) => self.bind_control(binder, Site { place, operator, control }, values),
            None => Call::new(binder, &mut self.tensors, operator).decode(),
        };
        // TFLite allows it, so the file is not at fault.
        if let Err(ModelError::Operation { kind, reason, not_constant: true, .. }) = &outcome {
            let (cause, _expected) = reason.split_once(';').unwrap_or((reason, ""));
            let lack = format!(
                "{kind} where {cause}, first at operation {index}{}",
                of_subgraph(self.index)
            );
            return Err(ModelError::Unsupported(vec![lack]));
        }
        outcome
    }

    fn bind_control(&mut self, binder: &mut Binder, site: Site, values: &mut Values) -> Decoded {
        match *site.control {
            Control::Handle(_) => check_counts(binder, site.operator, [0, 1]),
            Control::Read => self.read_variable(binder, site.operator, values),
            Control::Assign => self.assign_variable(binder, site.operator, values),
            Control::Once(index) => self.call_once(binder, site, index, values),
            Control::Composite(index) => self.inline(binder, site, index, "body", values),
            Control::If(branches) => self.branch(binder, site, branches, values),
            Control::While(bodies) => self.repeat(binder, site, bodies, values),
        }
    }

    /// What a tensor holds that the current operator needs.
    pub fn value(&mut self, binder: &mut Binder, tensor: i32) -> Decoded<OperandId> {
        if tensor == OMITTED {
            return Err(binder.invalid("an input is missing"));
        }
        let operand = self.tensors.read(binder, tensor as usize)?;
        operand.ok_or_else(|| binder.invalid(self.tensors.missing(tensor as usize)))
    }
}

/// Requires these numbers of inputs and outputs.
pub(super) fn check_counts(binder: &Binder, operator: &Operator, expected: [usize; 2]) -> Decoded {
    let [inputs, outputs] = [operator.inputs.len(), operator.outputs.len()];
    if [inputs, outputs] == expected {
        return Ok(());
    }
    let [wanted_inputs, wanted_outputs] = expected;
    Err(binder.invalid(format!(
        "it has {inputs} inputs and {outputs} outputs; expected {wanted_inputs} and {wanted_outputs}"
    )))
}
