//! Runs the primitives one by one on both sides, and measures each.

use std::collections::HashMap;

use super::excerpt::Excerpt;
use super::oracle::Oracle;
use super::report::Layer;
use super::unroll::unroll;
use super::{Comparer, boxes};
use crate::error::Error;
use crate::model::{Body, Model, OperandId, Primitive, Tensor, TensorView};
use crate::options::Device;
use crate::session::Place;
use crate::session::bodies::InnerPlan;
use crate::session::plan::Task;
use crate::verify::{Difference, difference};

/// A primitive that is measured by itself.
struct Subject<'a> {
    primitive: Primitive,
    /// What the reference runs in its place, if a pass has made it.
    originals: Option<Vec<&'a Primitive>>,
}

impl Subject<'_> {
    /// What either side reads.
    fn inputs(&self) -> impl Iterator<Item = OperandId> {
        let primitives = self.originals.iter().flatten().copied().chain([&self.primitive]);
        primitives.flat_map(|primitive| primitive.operation.inputs())
    }
}

/// A tensor as the reference and as the runtime have computed it.
struct Pair {
    expected: Tensor,
    found: Tensor,
}

impl Comparer<'_> {
    pub(super) fn layers(
        &self,
        unrewritten: &Model,
        inputs: &[TensorView],
    ) -> Result<Vec<Layer>, Error> {
        let mut body = Body::clone(&self.plan.model.0);
        let subjects = self.subjects(&mut body, &unrewritten.0);
        let mut last_reader = HashMap::new();
        for (index, subject) in subjects.iter().enumerate() {
            last_reader.extend(subject.inputs().map(|input| (input, index)));
        }
        let (mut pairs, mut layers) = (first_pairs(&body, inputs)?, Vec::<Layer>::new());
        let inner_plans = self.inner_plans();
        for (index, subject) in subjects.iter().enumerate() {
            let bodies = inner_plans.get(&subject.primitive.outputs[0]).copied();
            let layer = self.measure(&body, subject, bodies, &mut pairs, &mut layers)?;
            for input in subject.inputs().filter(|input| last_reader[input] == index) {
                pairs.remove(&input);
            }
            match layers.last_mut().filter(|earlier| earlier.id == layer.id) {
                Some(earlier) => earlier.extend(layer),
                None => layers.push(layer),
            }
        }
        Ok(layers)
    }

    /// Takes the primitives out of `body`, and adds the operands that unrolling needs.
    fn subjects<'a>(&self, body: &mut Body, unrewritten: &'a Body) -> Vec<Subject<'a>> {
        let (mut oracle, mut subjects) = (Oracle::new(unrewritten), Vec::new());
        for primitive in std::mem::take(&mut body.primitives) {
            let originals = oracle.originals(&primitive).filter(|_| self.reference.is_none());
            if originals.is_none() && self.is_offloaded(&primitive) {
                let parts = unroll(&mut body.operands, primitive).into_iter();
                subjects.extend(parts.map(|primitive| Subject { primitive, originals: None }));
            } else {
                subjects.push(Subject { primitive, originals });
            }
        }
        subjects
    }

    /// The bodies of each branch and loop, by its first output.
    fn inner_plans(&self) -> HashMap<OperandId, &[InnerPlan]> {
        let entries = self.plan.tasks.iter().filter_map(|task| {
            let Task::ControlFlow { primitive, bodies, .. } = task else { return None };
            Some((self.plan.model.0.primitives[*primitive].outputs[0], &bodies[..]))
        });
        entries.collect()
    }

    fn is_offloaded(&self, primitive: &Primitive) -> bool {
        self.plan.operations()[primitive.origin.index()].place() == Place::Hexagon
    }

    /// Measures one primitive, and adds its results to `pairs`. If it has `bodies`, their errors are
    /// not its own: their operations are added to `layers`.
    fn measure(
        &self,
        body: &Body,
        Subject { primitive, originals }: &Subject,
        bodies: Option<&[InnerPlan]>,
        pairs: &mut HashMap<OperandId, Pair>,
        layers: &mut Vec<Layer>,
    ) -> Result<Layer, Error> {
        let alone = Excerpt::new(body, &[primitive], primitive);
        let original = originals.as_ref().map(|originals| Excerpt::new(body, originals, primitive));
        let oracle = original.as_ref().unwrap_or(&alone);
        let device = match self.plan.options.device {
            device if bodies.is_some() => device,
            Device::Auto if self.is_offloaded(primitive) => Device::Hexagon,
            Device::Auto | Device::Cpu => Device::Cpu,
            Device::Hexagon => Device::Hexagon,
        };
        let plan = self.plan_on(device, &alone.model)?;
        let views = |excerpt: &Excerpt, side: fn(&Pair) -> &Tensor| -> Vec<_> {
            excerpt.inputs.iter().map(|id| side(&pairs[id]).view()).collect()
        };
        let (mut reference, given) =
            (self.reference_session(&plan, &oracle.model)?, views(oracle, |pair| &pair.expected));
        let expected = reference.run(&given)?;
        let mut session = plan.compile(self.runtime)?.session();
        let own = if let Some(bodies) = bodies {
            layers.extend(self.layers_of_bodies(bodies, reference, &given)?);
            Difference::default()
        } else {
            difference(&session.run(&views(&alone, |pair| &pair.expected))?, &expected)
        };
        let mut found = session.run(&views(&alone, |pair| &pair.found))?;
        boxes::align_outputs(&alone.model.0, &mut found, &expected);
        let layer = Layer {
            id: primitive.origin,
            own,
            limit: limit(plan.operations()[0].max_error(), original.is_some(), &expected),
            joined: Difference::default(),
            joined_limit: 0,
            accumulated: difference(&found, &expected),
            saturated: saturated_share(&found[0]),
        };
        let results = expected.into_iter().zip(found);
        let results = results.map(|(expected, found)| Pair { expected, found });
        pairs.extend(primitive.outputs.iter().copied().zip(results));
        Ok(layer)
    }
}

/// The steps that `results` may be off, where their lowering documents `max_error`.
pub(super) fn limit(max_error: u32, is_rewritten: bool, results: &[Tensor]) -> u32 {
    if results.iter().any(|result| result.ty().data_type().is_float()) {
        // A pass may change the order of a sum, and so its rounding, even on the CPU.
        max_error.max(is_rewritten.into())
    } else if results.iter().any(|result| result.ty().quantization().is_some()) {
        max_error
    } else {
        0
    }
}

/// The inputs, and the states as a first run has them.
fn first_pairs(body: &Body, inputs: &[TensorView]) -> Result<HashMap<OperandId, Pair>, Error> {
    let mut pairs = HashMap::new();
    let mut add = |id, found: Tensor| pairs.insert(id, Pair { expected: found.clone(), found });
    for (port, input) in body.inputs.iter().zip(inputs) {
        add(port.operand, Tensor::from_bytes(port.ty.clone(), input.bytes)?);
    }
    for state in &body.states {
        let mut initial = Tensor::zeros(body.operands[state.read].ty.clone())?;
        state.reset(&body.operands, initial.as_mut());
        add(state.read, initial);
    }
    Ok(pairs)
}

fn saturated_share(tensor: &Tensor) -> f64 {
    let ty = tensor.ty();
    let Some(codes) = ty.data_type().codes().filter(|_| ty.element.is_quant8()) else {
        return 0.0;
    };
    let ends = [*codes.start() as u8, *codes.end() as u8];
    let is_saturated = |byte: &&u8| ends.contains(byte) && **byte != ty.zero_byte();
    tensor.as_ref().iter().filter(is_saturated).count() as f64 / ty.element_count().max(1) as f64
}
