//! What will run where, worked out without a runtime.

use std::sync::Arc;

use hexbridge_graph::Graph;

use super::arena::{self, Access, Layout};
use super::fusion;
use super::partition::{self, Group, Lowering};
use crate::cpu::Residual;
use crate::error::Error;
use crate::lower::{Declined, ReasonKind, Target};
use crate::model::{Body, Model, OperandId, Operation, OperationId, limits};
use crate::options::{Device, Options};

/// Where an operation is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// On the DSP, or its simulator.
    Hexagon,
    /// On the CPU, wholly or in part.
    Cpu,
    /// Nowhere by itself: it is constant, merged into a neighbour, or not needed.
    Folded,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Hexagon => "hexagon",
            Self::Cpu => "cpu",
            Self::Folded => "folded",
        })
    }
}

/// The decision on one operation of a model.
#[derive(Clone, Debug)]
pub struct Placement {
    id: OperationId,
    kind: String,
    place: Place,
    reason: Option<Declined>,
    max_error: u32,
}

impl Placement {
    /// The operation's place in the model.
    pub fn id(&self) -> OperationId {
        self.id
    }

    /// Its name in the model's format, such as `CONV_2D`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Where it is computed.
    pub fn place(&self) -> Place {
        self.place
    }

    /// Why it is on the CPU, if it is.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_ref().map(|reason| reason.text.as_str())
    }

    /// The kind of that [reason](Self::reason).
    pub fn reason_kind(&self) -> Option<ReasonKind> {
        self.reason.as_ref().map(|reason| reason.kind)
    }

    /// The most steps by which its results on the DSP can be off; 0 if none of it runs there.
    /// A step is one code or, for floats, a ten-thousandth of the largest magnitude.
    pub fn max_error(&self) -> u32 {
        self.max_error
    }
}

/// The operations that one DSP call computes.
#[derive(Clone, Debug)]
pub struct Partition {
    pub(super) graph: Arc<Graph>,
    pub(super) inputs: Vec<OperandId>,
    pub(super) outputs: Vec<OperandId>,
}

impl Partition {
    /// The node list. Each node's `origin` is the [index](OperationId::index) of its operation.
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
    /// A primitive, with the next one if one kernel computes both.
    Cpu {
        primitive: usize,
        fused: Option<(usize, Residual)>,
    },
    Dsp {
        partition: usize,
    },
}

/// A model split between the DSP and the CPU, with its node lists and its memory laid out.
///
/// Making one is pure: it calls no runtime, and a host makes the same plan as a device.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) model: Model,
    pub(super) target: Target,
    pub(super) options: Options,
    placements: Vec<Placement>,
    partitions: Vec<Partition>,
    /// In the order in which they run.
    pub(super) tasks: Vec<Task>,
    pub(super) layout: Layout,
}

impl Plan {
    /// Plans `model` for a runtime that has what `target` says.
    pub fn new(model: &Model, target: &Target, options: &Options) -> Result<Self, Error> {
        model.check_bound()?;
        model.warn_of_other_signatures();
        let body = &*model.0;
        let target = &if options.strict { target.strict() } else { target.clone() };
        let (lowerings, groups) = partition::partition(body, target, options)?;
        let (mut partitions, mut tasks, mut accesses) = (Vec::new(), Vec::new(), Vec::new());
        let mut fusions = fusion::fusions(body, &groups);
        let mut groups = groups.into_iter();
        while let Some(group) = groups.next() {
            accesses.push(match group {
                Group::Cpu { primitive: index } => {
                    let primitive = &body.primitives[index];
                    if let Operation::Reshape(reshape) = &primitive.operation {
                        Access::Alias { input: reshape.input, output: primitive.outputs[0] }
                    } else if let Some((next, residual)) = fusions.remove(&index) {
                        groups.next();
                        let (inputs, outputs) =
                            (residual.inputs(), body.primitives[next].outputs.clone());
                        tasks.push(Task::Cpu { primitive: index, fused: Some((next, residual)) });
                        Access::Compute { inputs, outputs }
                    } else {
                        tasks.push(Task::Cpu { primitive: index, fused: None });
                        Access::Compute {
                            inputs: primitive.operation.inputs(),
                            outputs: primitive.outputs.clone(),
                        }
                    }
                }
                Group::Dsp { graph, inputs, outputs, .. } => {
                    tasks.push(Task::Dsp { partition: partitions.len() });
                    partitions.push(Partition {
                        graph: Arc::new(graph),
                        inputs: inputs.clone(),
                        outputs: outputs.clone(),
                    });
                    Access::Compute { inputs, outputs }
                }
            });
        }
        let layout = arena::lay_out(body, &accesses);
        limits::MEMORY_BYTES.check(layout.len as u64, || "a run of the model".to_owned())?;
        let placements = placements(body, lowerings);
        Ok(Self {
            model: model.clone(),
            target: target.clone(),
            options: options.clone(),
            placements,
            partitions,
            tasks,
            layout,
        })
    }

    /// The plan for the same model on the CPU alone, since the DSP failed as `failure` says.
    pub(super) fn on_cpu(&self, failure: &Error) -> Result<Self, Error> {
        let options = self.options.clone().device(Device::Cpu);
        let mut plan = Self::new(&self.model, &self.target, &options)?;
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

    /// What it was made for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The decision on each operation of the model, in its order.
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
        let (body, options) = (&*self.model.0, self.options.clone().device(Device::Hexagon));
        let (lowerings, _) = partition::partition(body, &self.target, &options)?;
        for (own, on_hexagon) in self.placements.iter_mut().zip(placements(body, lowerings)) {
            match (own.reason.as_mut().filter(|reason| is_for_speed(reason)), on_hexagon.reason) {
                (Some(reason), Some(obstacle)) => *reason = obstacle,
                (Some(reason), None) => reason.text += "; the hexagon device takes it all the same",
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// The DSP calls of a run, in order.
    pub fn partitions(&self) -> &[Partition] {
        &self.partitions
    }
}

fn placements(body: &Body, lowerings: Vec<Lowering>) -> Vec<Placement> {
    let folded = |(kind, id): (&String, u32)| Placement {
        id: OperationId(id),
        kind: kind.clone(),
        place: Place::Folded,
        reason: None,
        max_error: 0,
    };
    let mut placements: Vec<_> = body.kinds.iter().zip(0..).map(folded).collect();
    for (primitive, lowering) in body.primitives.iter().zip(lowerings) {
        let placement = &mut placements[primitive.origin.index()];
        let error = lowering.as_ref().map_or(0, |fragment| fragment.max_error);
        placement.max_error = placement.max_error.max(error);
        match lowering {
            _ if placement.place == Place::Cpu => {}
            Ok(_) => placement.place = Place::Hexagon,
            Err(reason) => (placement.place, placement.reason) = (Place::Cpu, Some(reason)),
        }
    }
    placements
}
