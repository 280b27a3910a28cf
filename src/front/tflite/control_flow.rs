//! `IF` and `WHILE`.
//!
//! They carry the variables that their bodies assign, and the values that a loop's body does not give
//! back as they came. All else that the bodies read is fixed.

use super::call::Decoded;
use super::decode::OMITTED;
use super::handles::Uses;
use super::operators::Variable;
use super::scope::{Runs, Scope, Values, check_counts};
use super::subgraph_call::{Passed, Site, computed_handle, in_subgraph};
use crate::bind::{Binder, Outcome};
use crate::model::operation::Flow;
use crate::model::{DataType, OperandId};

/// How a branch or a loop passes its arguments and its variables to the bodies.
#[derive(Default)]
struct Interface {
    carried: Vec<OperandId>,
    fixed: Vec<OperandId>,
    arguments: Vec<Slot>,
    variables: Vec<(Variable, Slot)>,
}

enum Slot {
    Carried(usize),
    Fixed(usize),
    Handle(Variable),
}

impl Slot {
    /// What it holds, where these stand for the carried and the fixed values.
    fn passed(&self, [carried, fixed]: [&[OperandId]; 2]) -> Passed {
        match self {
            Self::Carried(place) => Passed::Value(carried[*place]),
            Self::Fixed(place) => Passed::Value(fixed[*place]),
            Self::Handle(variable) => Passed::Handle(variable.clone()),
        }
    }
}

impl Interface {
    fn add(&mut self, value: OperandId, changes: bool) -> Slot {
        if changes {
            self.carried.push(value);
            Slot::Carried(self.carried.len() - 1)
        } else {
            self.fixed.push(value);
            Slot::Fixed(self.fixed.len() - 1)
        }
    }

    fn arguments_in(&self, lists: [&[OperandId]; 2]) -> Vec<Passed> {
        self.arguments.iter().map(|slot| slot.passed(lists)).collect()
    }

    fn values_in(&self, lists: [&[OperandId]; 2]) -> Values {
        let value = |(variable, slot): &(Variable, Slot)| {
            Some((variable.clone(), slot.passed(lists).value()?))
        };
        self.variables.iter().filter_map(value).collect()
    }

    /// `carried`, with the variables as a body has left them in `values`.
    fn carry_variables(&self, carried: &[OperandId], values: &Values) -> Vec<OperandId> {
        let mut carried = carried.to_vec();
        for (variable, slot) in &self.variables {
            if let Slot::Carried(place) = *slot {
                carried[place] = values[variable];
            }
        }
        carried
    }

    /// Makes the `outputs` of a loop's body the arguments of the next iteration.
    fn carry_arguments(&self, carried: &mut [OperandId], outputs: Vec<Passed>) -> Decoded {
        for (slot, output) in self.arguments.iter().zip(outputs) {
            match (slot, output) {
                (&Slot::Carried(place), Passed::Value(value)) => carried[place] = value,
                (Slot::Fixed(_), Passed::Value(_)) => {}
                (Slot::Handle(old), Passed::Handle(new)) if *old == new => {}
                _ => return Err(computed_handle()),
            }
        }
        Ok(())
    }
}

impl Scope<'_> {
    pub fn branch(
        &mut self,
        binder: &mut Binder,
        site: Site,
        branches: [i32; 2],
        values: &mut Values,
    ) -> Decoded {
        let condition =
            self.value(binder, site.operator.inputs.first().copied().unwrap_or(OMITTED))?;
        let (kind, operand) = (Flow::If { condition }, binder.operand(condition));
        // A condition on shapes is settled by now, and its branches may well differ in theirs.
        if let (DataType::Bool, Some(&[flag])) = (operand.ty.data_type(), operand.data.as_deref()) {
            let which = usize::from(flag == 0);
            return self.inline(binder, site, branches[which], kind.roles()[which], values);
        }
        for index in branches {
            self.check_call(binder, site, index, site.operator.outputs.len())?;
        }
        self.call_bodies(binder, site, kind, branches, values)
    }

    pub fn repeat(
        &mut self,
        binder: &mut Binder,
        site: Site,
        [condition, body]: [i32; 2],
        values: &mut Values,
    ) -> Decoded {
        let count = site.operator.inputs.len();
        check_counts(binder, site.operator, [count, count])?;
        self.check_call(binder, site, condition, 1)?;
        self.check_call(binder, site, body, count)?;
        self.call_bodies(binder, site, Flow::While, [condition, body], values)
    }

    fn call_bodies(
        &mut self,
        binder: &mut Binder,
        site: Site,
        kind: Flow,
        indexes: [i32; 2],
        values: &mut Values,
    ) -> Decoded {
        let body = &self.shared.entry.called[&indexes[1]];
        let changes =
            |place: usize| kind == Flow::While && body.inputs[place] != body.outputs[place];
        let interface = self.interface(binder, site, &changes, values)?;
        let inner_runs = if self.runs == Runs::Once { Runs::Once } else { Runs::Sometimes };
        let (runs, mut unfinished) = (std::mem::replace(&mut self.runs, inner_runs), None);
        let Interface { carried, fixed, .. } = &interface;
        let outcome = binder.control_flow(kind, carried, fixed, &mut |binder, which, lists| {
            unfinished = Some(indexes[which]);
            let (arguments, mut values) =
                (interface.arguments_in(lists), interface.values_in(lists));
            let mut outputs = self.enter(binder, indexes[which], &arguments, None, &mut values)?;
            let mut carried = interface.carry_variables(lists[0], &values);
            if kind == Flow::While && which == 1 {
                interface.carry_arguments(&mut carried, std::mem::take(&mut outputs))?;
            }
            let results = outputs.iter().map(Passed::value).collect::<Option<_>>();
            let results = results.ok_or_else(computed_handle)?;
            unfinished = None;
            Ok(Outcome { carried, results })
        });
        self.runs = runs;
        let Outcome { carried, results } = outcome.map_err(|error| match unfinished {
            Some(index) => in_subgraph(binder, index, 0, error),
            None => error,
        })?;
        values.extend(interface.values_in([&carried, fixed]));
        let outputs = match kind {
            Flow::If { .. } => results.into_iter().map(Passed::Value).collect(),
            Flow::While => interface.arguments_in([&carried, fixed]),
        };
        self.write_outputs(binder, site.operator, outputs)
    }

    /// `changes` tells the places of the arguments that are carried.
    fn interface(
        &mut self,
        binder: &mut Binder,
        site: Site,
        changes: &dyn Fn(usize) -> bool,
        values: &mut Values,
    ) -> Decoded<Interface> {
        let (mut interface, mut uses) = (Interface::default(), Uses::new());
        let arguments = self.passed(binder, site.control.arguments(&site.operator.inputs))?;
        for (place, argument) in arguments.into_iter().enumerate() {
            let slot = match argument {
                Passed::Value(value) => interface.add(value, changes(place)),
                Passed::Handle(variable) => Slot::Handle(variable),
            };
            interface.arguments.push(slot);
        }
        self.handles.add_uses(self.shared.entry, std::slice::from_ref(site.operator), &mut uses);
        for (variable, assigned) in uses {
            // The body that gives a variable its first value may not run.
            if let (None, Some(tensor)) = (values.get(&variable), assigned) {
                let ty = tensor
                    .ty(false)
                    .map_err(|reason| binder.invalid(format!("{variable} {reason}")))?;
                values.insert(variable.clone(), self.add_state(binder, &variable, ty, None)?);
            }
            if let Some(&value) = values.get(&variable) {
                let slot = interface.add(value, assigned.is_some());
                interface.variables.push((variable, slot));
            }
        }
        Ok(interface)
    }
}
