//! Binds operations that have bodies.

use std::sync::Arc;

use super::Binder;
use crate::model::operation::{Argument, ControlFlow, Flow, InnerBody};
use crate::model::{Body, Inlined, Model, ModelError, OperandId, OperationId, Port, State};

/// What a body ends with, or the operation that owns it.
pub(crate) struct Outcome {
    /// What each carried value has become.
    pub carried: Vec<OperandId>,
    /// A branch's results, or the one of a loop's condition. A loop's body has none.
    pub results: Vec<OperandId>,
}

/// Binds the first or the second body, given what stands for the carried and the fixed values in it.
pub(crate) type BindBody<'a> =
    dyn FnMut(&mut Binder, usize, [&[OperandId]; 2]) -> Result<Outcome, ModelError> + 'a;

/// A body whose operation is still being put together.
struct Draft {
    body: Body,
    arguments: Vec<Argument>,
    /// New values, each with the index of the carried value that it replaces.
    changes: Vec<(OperandId, usize)>,
    results: Vec<OperandId>,
}

impl Binder {
    /// Adds a branch or a loop as a primitive of the current operation. It is never computed here.
    ///
    /// `fixed` has the values that the bodies only read. A constant among them is one in there too,
    /// so that weights are packed once. The caller bounds how deeply bodies are nested.
    pub fn control_flow(
        &mut self,
        kind: Flow,
        carried: &[OperandId],
        fixed: &[OperandId],
        bind: &mut BindBody,
    ) -> Result<Outcome, ModelError> {
        let mut drafts =
            [self.draft(0, carried, fixed, bind)?, self.draft(1, carried, fixed, bind)?];
        let [first, second] = drafts.each_ref().map(|draft| draft.results.len());
        let expected = if kind == Flow::While { 0 } else { first };
        if second != expected {
            let role = kind.roles()[1];
            return Err(
                self.invalid(format!("its {role} has {second} results; expected {expected}"))
            );
        }
        let mut all_carried = carried.to_vec();
        for draft in &mut drafts {
            self.carry_states(draft, &mut all_carried)?;
        }
        let [first, second] = drafts.map(|draft| draft.finish(kind, all_carried.len()));
        let flow = ControlFlow { kind, carried: all_carried.clone(), bodies: [first?, second?] };
        if let Some(variation) = flow.varying_output(&self.body.operands) {
            return Err(self.varying_type(variation));
        }
        let types = flow.output_types(&self.body.operands);
        let elements: Vec<_> = types.into_iter().map(|ty| ty.element.clone()).collect();
        let mut outputs = self.push(flow.into(), &elements)?;
        let results = outputs.split_off(all_carried.len());
        outputs.truncate(carried.len());
        Ok(Outcome { carried: outputs, results })
    }

    fn draft(
        &mut self,
        which: usize,
        carried: &[OperandId],
        fixed: &[OperandId],
        bind: &mut BindBody,
    ) -> Result<Draft, ModelError> {
        let (outer, current) = (std::mem::take(&mut self.body), self.current);
        let mut arguments = Vec::new();
        let mut bind_inside = |binder: &mut Self| {
            let mut parameters = Vec::new();
            for (index, &id) in carried.iter().chain(fixed).enumerate() {
                let (operand, is_fixed) = (&outer.operands[id], index >= carried.len());
                let ty = operand.ty.clone();
                parameters.push(match operand.data.clone().filter(|_| is_fixed) {
                    Some(data) => binder.constant("", ty, data)?,
                    None => {
                        arguments.push(if is_fixed {
                            Argument::Fixed(id)
                        } else {
                            Argument::Carried(index)
                        });
                        binder.input("", ty)?
                    }
                });
            }
            let (old, fixed) = parameters.split_at(carried.len());
            let Outcome { carried: new, results } = bind(binder, which, [old, fixed])?;
            let changes = new.into_iter().zip(0..).filter(|&(value, index)| value != old[index]);
            Ok::<_, ModelError>((changes.collect(), results))
        };
        let bound = bind_inside(self);
        let body = std::mem::replace(&mut self.body, outer);
        self.current = current;
        bound.map(|(changes, results)| Draft { body, arguments, changes, results })
    }

    /// Carries each state of a body, such as an LSTM's, from one iteration to the next. As in LiteRT,
    /// it starts from zero each time that the operation runs.
    fn carry_states(
        &mut self,
        draft: &mut Draft,
        carried: &mut Vec<OperandId>,
    ) -> Result<(), ModelError> {
        for State { read, written, .. } in std::mem::take(&mut draft.body.states) {
            let port = Port::new(&draft.body.operands, read);
            draft.arguments.push(Argument::Carried(carried.len()));
            draft.changes.push((written, carried.len()));
            carried.push(self.zeros(&port.name, port.ty.clone())?);
            draft.body.inputs.push(port);
        }
        Ok(())
    }

    /// Sets aside the next `count` places for operations that [`Self::begin_at`] will start.
    /// With a `role`, they are a body of the current operation that runs in its place.
    pub fn reserve_operations(
        &mut self,
        count: usize,
        role: Option<&'static str>,
    ) -> Result<(), ModelError> {
        let first = self.body.captions.len();
        self.grow_captions(first + count)?;
        let (parent, operations) = (OperationId(self.current), first..first + count);
        self.body.inlined.extend(role.map(|role| Inlined { parent, role, operations }));
        Ok(())
    }
}

impl Draft {
    /// The operation carries `carried_count` values, after which its results come.
    fn finish(self, kind: Flow, carried_count: usize) -> Result<InnerBody, ModelError> {
        let Self { mut body, arguments, changes, results } = self;
        let results = results.into_iter().zip(carried_count..);
        let (outputs, destinations): (Vec<_>, _) = changes.into_iter().chain(results).unzip();
        super::finish_body(&mut body, &outputs)?;
        let readers = body.reader_counts();
        let inputs = std::mem::take(&mut body.inputs).into_iter().zip(arguments);
        let mut arguments = Vec::new();
        for (port, argument) in inputs.filter(|(port, _)| readers[port.operand.index()] > 0) {
            if kind == Flow::While && matches!(argument, Argument::Fixed(_)) {
                body.outputs.push(port.clone());
            }
            body.inputs.push(port);
            arguments.push(argument);
        }
        Ok(InnerBody { model: Model(Arc::new(body)), arguments, destinations })
    }
}
