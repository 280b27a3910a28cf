//! What will run where, worked out without a runtime.

use std::sync::Arc;

use hexbridge_graph::Graph;

use super::adapt::adapt_and_partition;
use super::arena::{self, Access, Layout};
use super::bodies::InnerPlan;
use super::fusion;
use super::partition::Group;
use super::placement::{Placement, placements};
use crate::cpu::Job;
use crate::error::Error;
use crate::lower::{Declined, Edge, ReasonKind, Target};
use crate::model::operation::ControlFlow;
use crate::model::{Constants, Model, OperandId, limits};
use crate::options::{Device, Options};

/// The operations that one DSP call computes.
#[derive(Clone, Debug)]
pub struct Partition {
    pub(super) graph: Arc<Graph>,
    pub(super) inputs: Vec<OperandId>,
    pub(super) outputs: Vec<OperandId>,
    /// The bytes of the inputs and of the outputs.
    pub(super) crossing_bytes: [u64; 2],
}

impl Partition {
    /// The node list. Each node's `origin` is the [index](crate::OperationId::index) of its operation.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The bytes of constants that are sent to the DSP.
    pub fn const_bytes(&self) -> usize {
        self.graph.const_bytes()
    }
}

#[derive(Clone, Debug)]
pub(super) enum Task {
    Cpu(Job),
    ControlFlow { primitive: usize, flow: ControlFlow, bodies: Vec<InnerPlan> },
    Dsp { partition: usize },
}

/// A model split between the DSP and the CPU, with its node lists and its memory laid out.
///
/// Making one is pure: it calls no runtime, and a host makes the same plan as a device.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The model that it was made for.
    pub(super) source: Model,
    /// That model with the rewrites that pay on this plan's devices.
    pub(super) model: Model,
    pub(super) target: Target,
    pub(super) options: Options,
    pub(super) placements: Vec<Placement>,
    pub(super) partitions: Vec<Partition>,
    /// In the order in which they run.
    pub(super) tasks: Vec<Task>,
    pub(super) layout: Layout,
}

impl Plan {
    /// Plans `model` for a runtime that has what `target` says.
    pub fn new(model: &Model, target: &Target, options: &Options) -> Result<Self, Error> {
        model.begin_planning()?;
        let target = &if options.strict { target.strict() } else { target.clone() };
        Self::of_body(model, target, options, &mut Constants::default())
    }

    /// `constants` has those of the DSP's node lists, which all bodies of a model share.
    pub(super) fn of_body(
        source: &Model,
        target: &Target,
        options: &Options,
        constants: &mut Constants,
    ) -> Result<Self, Error> {
        let (model, (lowerings, groups)) = adapt_and_partition(source, target, options, constants)?;
        let body = &*model.0;
        let (mut partitions, mut tasks, mut accesses) = (Vec::new(), Vec::new(), Vec::new());
        let mut jobs = fusion::jobs(body, &groups, !options.is_reference);
        for group in groups {
            let access = match group {
                Group::Cpu { primitive: index } => {
                    let (Some(job), primitive) = (jobs[index].take(), &body.primitives[index])
                    else {
                        continue;
                    };
                    let (inputs, outputs) =
                        (job.inputs(&body.primitives), primitive.outputs.clone());
                    if let Some(input) = primitive.aliased_input(&body.operands) {
                        Access::Alias { input, output: outputs[0] }
                    } else if let Some(input) = job.overwritten {
                        tasks.push(Task::Cpu(job));
                        accesses.push(Access::Compute { inputs, outputs: Vec::new() });
                        Access::Alias { input, output: outputs[0] }
                    } else {
                        tasks.push(match primitive.control_flow() {
                            Some(flow) => Task::ControlFlow {
                                primitive: index,
                                flow: flow.clone(),
                                bodies: Vec::new(),
                            },
                            None => Task::Cpu(job),
                        });
                        Access::Compute { inputs, outputs }
                    }
                }
                Group::Dsp { graph, inputs, outputs, .. } => {
                    tasks.push(Task::Dsp { partition: partitions.len() });
                    partitions.push(Partition {
                        graph: Arc::new(graph),
                        inputs: inputs.clone(),
                        outputs: outputs.clone(),
                        crossing_bytes: [&inputs, &outputs]
                            .map(|ids| Edge::bytes(&body.operands, ids)),
                    });
                    Access::Compute { inputs, outputs }
                }
            };
            accesses.push(access);
        }
        let layout = arena::lay_out(body, &accesses);
        let placements = placements(body, lowerings);
        let mut plan = Self {
            source: source.clone(),
            model: model.clone(),
            target: target.clone(),
            options: options.clone(),
            placements,
            partitions,
            tasks,
            layout,
        };
        plan.plan_bodies(constants)?;
        limits::MEMORY_BYTES.check(plan.layout.len as u64, || "a run of the model".to_owned())?;
        Ok(plan)
    }

    /// The plan for the same model on the CPU alone, since the DSP failed as `failure` says.
    pub(super) fn on_cpu(&self, failure: &Error) -> Result<Self, Error> {
        let options = self.options.clone().device(Device::Cpu);
        let mut plan = Self::new(&self.source, &self.target, &options)?;
        let reasons = plan.placements.iter_mut().filter_map(|placement| placement.reason.as_mut());
        let failed =
            Declined::new(ReasonKind::DspFailed, format_args!("the DSP failed: {failure}"));
        reasons.for_each(|reason| reason.clone_from(&failed));
        Ok(plan)
    }

    pub(crate) fn with_deadlines_of(&self, options: &Options) -> Self {
        let Options { deadline, prepare_deadline, .. } = *options;
        Self {
            options: Options { deadline, prepare_deadline, ..self.options.clone() },
            ..self.clone()
        }
    }

    /// The model that it was made for.
    #[doc(hidden)]
    pub fn source(&self) -> &Model {
        &self.source
    }

    /// The model as it runs, with the rewrites that pay on this plan's devices.
    #[cfg(feature = "data")]
    pub(crate) fn rewritten_model(&self) -> &Model {
        &self.model
    }

    /// The plan for another model, with this one's target and options.
    #[cfg(feature = "data")]
    pub(crate) fn for_model(&self, model: &Model) -> Result<Self, Error> {
        Self::new(model, &self.target, &self.options)
    }

    /// What it was made for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The decision on each operation of the model, in its order. Those inside
    /// [bodies](Placement::parent) follow the model's own.
    pub fn operations(&self) -> &[Placement] {
        &self.placements
    }

    /// Completes the reasons of what stays on the CPU for speed: either the `hexagon` device would
    /// take it, or why not. That lowers all float work, so planning does not do it unasked.
    #[doc(hidden)]
    pub fn advise_on_device(&mut self) -> Result<(), Error> {
        let is_for_speed = |reason: &Declined| {
            matches!(reason.kind, ReasonKind::SlowOnDsp | ReasonKind::TooLittleWork)
        };
        if !self.placements.iter().flat_map(|placement| &placement.reason).any(is_for_speed) {
            return Ok(());
        }
        let options = self.options.clone().device(Device::Hexagon);
        let other = Self::of_body(&self.source, &self.target, &options, &mut Constants::default())?;
        for (own, on_hexagon) in self.placements.iter_mut().zip(other.placements) {
            match (own.reason.as_mut().filter(|reason| is_for_speed(reason)), on_hexagon.reason) {
                (Some(reason), Some(obstacle)) => *reason = obstacle,
                (Some(reason), None) => reason.text += "; the hexagon device takes it all the same",
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// Whether most of the arithmetic is on floats, so that quantizing would pay.
    #[doc(hidden)]
    pub fn is_mostly_float(&self) -> bool {
        let (operands, primitives) = (&self.model.0.operands, &self.model.0.primitives);
        let lead_of_floats = primitives.iter().map(|primitive| {
            let is_float = |&id: &OperandId| operands[id].ty.data_type().is_float();
            let work = primitive.multiply_adds(operands) as f64;
            if primitive.outputs.iter().all(is_float) { work } else { -work }
        });
        lead_of_floats.sum::<f64>() > 0.0
    }

    /// The DSP calls of a run, in order. Those inside branches and loops follow the model's own.
    pub fn partitions(&self) -> &[Partition] {
        &self.partitions
    }
}
