//! Measures the bodies of a branch or a loop, each as a model of its own.
//!
//! A body gets the inputs of its last call in the reference, by when a recurrent state is no longer
//! zero. One that the reference never calls is not measured.

use super::Comparer;
use super::report::Layer;
use crate::error::Error;
use crate::memory::Reader;
use crate::model::{Port, Tensor, TensorView};
use crate::session::Session;
use crate::session::bodies::InnerPlan;
use crate::session::compiled::Action;
use crate::session::control_flow::Run;

impl Comparer<'_> {
    /// `reference` runs nothing but the operation that owns `bodies`, and takes `inputs`.
    pub(super) fn layers_of_bodies(
        &self,
        bodies: &[InnerPlan],
        reference: Session,
        inputs: &[TensorView],
    ) -> Result<Vec<Layer>, Error> {
        let mut layers = Vec::new();
        for (body, inputs) in bodies.iter().zip(last_inputs(reference, inputs)?) {
            let Some(inputs) = inputs else { continue };
            let plan = self.plan_on(self.plan.options.device, &body.plan.source)?;
            let (compiled, inputs) =
                (plan.compile(self.runtime)?, Vec::from_iter(inputs.iter().map(Tensor::view)));
            let comparer = Comparer { plan: compiled.plan(), ..*self };
            let own =
                comparer.all_layers(compiled.session(), &plan.model.unrewritten(), &inputs)?;
            layers.extend(
                own.into_iter()
                    .map(|layer| Layer { id: layer.id.after(body.first_operation), ..layer }),
            );
        }
        Ok(layers)
    }
}

fn last_inputs(
    mut session: Session,
    inputs: &[TensorView],
) -> Result<[Option<Vec<Tensor>>; 2], Error> {
    session.load(inputs)?;
    let (program, mut last) = (&*session.compiled.0, [None, None]);
    let run = &mut Run::new(&program.plan.options, session.scratch.as_mut(), None);
    if let [Action::ControlFlow(controller)] = &program.actions[..] {
        controller.run(session.arena.as_mut(), run, &mut |body, arena, run| {
            let plan = &body.program.plan;
            let reader = Reader::new(&plan.model.0.operands, &plan.layout.offsets, arena);
            let copy =
                |port: &Port| Tensor::from_bytes(port.ty.clone(), reader.bytes(port.operand));
            let which = usize::from(!std::ptr::eq(body, &raw const controller.bodies[0]));
            last[which] = Some(plan.model.inputs().iter().map(copy).collect::<Result<_, _>>()?);
            body.program.perform_all(arena, run)
        })?;
    }
    Ok(last)
}
