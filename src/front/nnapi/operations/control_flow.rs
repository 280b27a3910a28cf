//! `IF` and `WHILE`. A referenced model is decoded anew for each use, since its shapes may differ.

use super::Decoded;
use crate::bind::{Binder, Outcome};
use crate::front::nnapi::binding::Binding;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::description::Description;
use crate::front::nnapi::operand::OperandCode;
use crate::front::nnapi::referenced::{if_rule, while_rule};
use crate::front::nnapi::row::{Row, row};
use crate::front::nnapi::signature::Slot::{Any, Model, Several, Tensor};
use crate::model::operation::Flow;
use crate::model::{ModelError, OperandId};

pub(super) const ROWS: &[Row] = &[
    row(
        IF,
        OperandCode::WITH_OEM,
        &[Tensor(&[OperandCode::TensorBool]), Model, Model, Several(&Any)],
        branch,
    )
    .outputs(&[Several(&Any)])
    .rule(if_rule),
    row(WHILE, OperandCode::WITH_OEM, &[Model, Model, Several(&Any)], repeat)
        .outputs(&[Several(&Any)])
        .rule(while_rule),
];

/// The two models, and the arguments that each takes. Those may be omitted.
struct Call<'a> {
    kind: Flow,
    models: [&'a Description; 2],
    arguments: Vec<Option<OperandId>>,
}

fn branch(c: &mut Cursor) -> Decoded {
    let condition = c.tensor()?;
    let call = Call::read(c, Flow::If { condition })?;
    match c.binder().operand(condition).data.as_deref() {
        Some(&[flag]) => call.in_place(c, usize::from(flag == 0)),
        _ => Ok(call.with_bodies(c, 0)?.results),
    }
}

fn repeat(c: &mut Cursor) -> Decoded {
    let call = Call::read(c, Flow::While)?;
    Ok(call.with_bodies(c, call.models[1].outputs().len())?.carried)
}

impl<'a> Call<'a> {
    fn read(c: &mut Cursor<'a, '_>, kind: Flow) -> Read<Self> {
        let models = [c.model()?, c.model()?];
        let arguments = (0..c.remaining()).map(|_| c.optional()).collect::<Read<_>>()?;
        Ok(Self { kind, models, arguments })
    }

    /// Binds the one branch that runs in the place of the operation.
    fn in_place(&self, c: &mut Cursor, which: usize) -> Decoded {
        self.check_shapes(c, which)?;
        let (role, first) = (self.kind.roles()[which], c.binder().operation_count());
        let binding = Binding::new(self.models[which], c.binder(), Some(role))?;
        let results = binding.call(self.arguments.iter().copied());
        c.resume()?;
        results.map_err(|error| in_model(c.binder(), role, first, error))
    }

    /// The loop's body replaces the first `carried` arguments.
    fn with_bodies(&self, c: &mut Cursor, carried: usize) -> Read<Outcome> {
        (0..2).try_for_each(|which| self.check_shapes(c, which))?;
        let (carried, fixed) = self.arguments.split_at(carried);
        let carried = carried.iter().copied().collect::<Option<Vec<_>>>();
        let carried =
            carried.ok_or_else(|| c.invalid("an input that its body replaces is omitted"))?;
        let (given, mut unfinished) = (Vec::from_iter(fixed.iter().copied().flatten()), None);
        let outcome = c.binder().control_flow(self.kind, &carried, &given, &mut |binder,
                                                                                 which,
                                                                                 [
            carried,
            given,
        ]| {
            unfinished = Some(self.kind.roles()[which]);
            let mut given = given.iter().copied();
            let fixed = fixed.iter().map(|outer| outer.and_then(|_| given.next()));
            let arguments = carried.iter().copied().map(Some).chain(fixed);
            let outputs = Binding::new(self.models[which], binder, None)?.call(arguments)?;
            unfinished = None;
            Ok(if (self.kind, which) == (Flow::While, 1) {
                Outcome { carried: outputs, results: Vec::new() }
            } else {
                Outcome { carried: carried.to_vec(), results: outputs }
            })
        });
        outcome.map_err(|error| match unfinished {
            Some(role) => in_model(c.binder(), role, 0, error),
            None => error,
        })
    }

    /// A model may declare a size that the operation leaves open.
    fn check_shapes(&self, c: &Cursor, which: usize) -> Read<()> {
        for (index, (ty, argument)) in self.models[which].inputs().zip(&self.arguments).enumerate()
        {
            if let Some(shape) = argument.map(|id| c.shape(id)).filter(|shape| !ty.admits(shape)) {
                let role = self.kind.roles()[which];
                return Err(c.invalid(format!(
                    "the {role} model's input {index} is {ty}, but gets shape {shape:?}"
                )));
            }
        }
        Ok(())
    }
}

/// Makes an error in a referenced model, whose operations start at `first`, the current operation's.
fn in_model(binder: &Binder, role: &str, first: usize, error: ModelError) -> ModelError {
    let ModelError::Operation { id, kind, reason, not_constant } = error else { return error };
    let reason =
        format!("in the {role} model, operation {} ({kind}): {reason}", id.index() - first);
    if not_constant { binder.varying_type(reason) } else { binder.invalid(reason) }
}
