//! A plan with its weights packed and its graphs prepared.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use hexbridge_kernels::{Pool, ensure_room};

use super::late_load::LateLoad;
use super::plan::{Partition, Plan, Task};
use crate::cpu::{Kernel, KernelError, Preparer};
use crate::error::{Error, InputError};
use crate::lower::Edge;
use crate::memory;
use crate::model::{Body, Model, OperandId, Operands, limits};
use crate::runtime::{Deadline, PreparedGraph, Runtime, RuntimeError};

/// A model that is ready to run. Clones share it, and each thread takes a [`Session`](super::Session) of its own.
#[derive(Clone)]
pub struct Compiled(pub(super) Arc<Program>);

pub(super) struct Program {
    pub plan: Plan,
    pub actions: Vec<Action>,
    pub scratch_len: usize,
    /// The whole model on the CPU, made when a run first falls back.
    pub standby: OnceLock<Compiled>,
    /// Whether that did the latest run of any session.
    pub last_run_fell_back: AtomicBool,
    pub late_load: Option<LateLoad>,
}

pub(super) enum Action {
    /// The kernel starts with `primitive`, and writes the outputs of `last`.
    Cpu {
        primitive: usize,
        last: usize,
        kernel: Box<dyn Kernel>,
    },
    Dsp {
        partition: usize,
        graph: PreparedGraph,
    },
}

impl Plan {
    /// Packs the CPU's weights, and prepares each partition on `runtime`.
    ///
    /// A plan for another chip or version would be wrong there, so the model is then planned again.
    /// [`Compiled::plan`] gives the plan that runs.
    pub fn compile(&self, runtime: &Runtime) -> Result<Compiled, Error> {
        match self.compile_and_prepare(runtime) {
            Err(error) if self.falls_back_on(&error) => {
                log::warn!("the model will run on the CPU, since the DSP failed: {error}");
                self.compile_for_cpu(&error)
            }
            compiled => compiled,
        }
    }

    fn compile_and_prepare(&self, runtime: &Runtime) -> Result<Compiled, Error> {
        if !self.partitions().is_empty()
            && let Err(error) = runtime.wait_for_load(&self.options)
        {
            return self.awaiting(runtime).start_on_cpu_if_late(error);
        }
        let compiled = self.compile_unprepared(runtime)?;
        let prepared = compiled
            .0
            .actions
            .iter()
            .filter_map(Action::graph)
            .try_for_each(PreparedGraph::prepare);
        match prepared {
            Ok(()) => Ok(compiled),
            Err(error) => compiled.start_on_cpu_if_late(error),
        }
    }

    /// The plan for `runtime`, if this one would be wrong there.
    pub(super) fn replanned_for(&self, runtime: &Runtime) -> Result<Option<Self>, Error> {
        let target = self.target.replacement_on(runtime.target());
        let target = target.filter(|_| !self.partitions().is_empty());
        target.map(|target| Self::new(&self.model, &target, &self.options)).transpose()
    }

    /// Sends nothing to the DSP yet.
    pub(super) fn compile_unprepared(&self, runtime: &Runtime) -> Result<Compiled, Error> {
        if let Some(plan) = self.replanned_for(runtime)? {
            return plan.compile_unprepared(runtime);
        }
        let body = &*self.model.0;
        let uses_cpu = self.tasks.iter().any(|task| matches!(task, Task::Cpu { .. }));
        let computes_here = uses_cpu || runtime.is_built_in();
        let pool = if computes_here { Pool::new(self.options.threads) } else { Pool::SINGLE };
        ensure_room(body.working_bytes())?;
        let (plan, mut actions) = (self.clone(), Vec::with_capacity(self.tasks.len()));
        let preparer = Preparer::new(&body.operands, &pool);
        preparer.check_packing(self.tasks.iter().filter_map(|task| match *task {
            Task::Cpu { primitive, .. } => Some(&body.primitives[primitive]),
            Task::Dsp { .. } => None,
        }))?;
        let mut scratch_len = 0;
        let mut action = |task: &Task| -> Result<_, Error> {
            match *task {
                Task::Cpu { primitive, ref fused } => {
                    let (last, kernel) = match fused {
                        Some((next, residual)) => (*next, residual.prepare(&preparer)),
                        None => (primitive, preparer.prepare(&body.primitives[primitive])),
                    };
                    let kernel = kernel.map_err(|error| blame(body, primitive, error))?;
                    scratch_len = kernel.scratch_len().max(scratch_len);
                    Ok(Action::Cpu { primitive, last, kernel })
                }
                Task::Dsp { partition } => {
                    let nodes = Arc::clone(&self.partitions()[partition].graph);
                    let graph = PreparedGraph::new(runtime, nodes, &self.options, &pool)?;
                    Ok(Action::Dsp { partition, graph })
                }
            }
        };
        for task in &self.tasks {
            actions.push(action(task)?);
        }
        let states = body.states.iter().map(|state| body.operands[state.read].ty.byte_len());
        let lens = states.chain([self.layout.len, scratch_len]).map(|len| len as u64);
        limits::MEMORY_BYTES
            .check(lens.fold(0, u64::saturating_add), || "a run of the model".to_owned())?;
        Ok(Compiled(Arc::new(Program::new(plan, actions, scratch_len))))
    }
}

/// Names the operation of a primitive in its kernel's error.
fn blame(body: &Body, primitive: usize, error: KernelError) -> Error {
    let id = body.primitives[primitive].origin;
    error.in_operation(id, &body.kinds[id.index()]).into()
}

impl Compiled {
    /// The model, for its inputs and outputs.
    pub fn model(&self) -> &Model {
        &self.0.plan.model
    }

    /// What runs where.
    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compiled").field(self.model()).finish()
    }
}

impl Program {
    pub fn new(plan: Plan, actions: Vec<Action>, scratch_len: usize) -> Self {
        let (standby, last_run_fell_back, late_load) = Default::default();
        Self { plan, actions, scratch_len, standby, last_run_fell_back, late_load }
    }

    /// `deadline` is the run's own, which replaces the plan's.
    pub fn perform(
        &self,
        action: &Action,
        arena: &mut [u8],
        scratch: &mut [u8],
        deadline: Option<Deadline>,
    ) -> Result<(), Error> {
        let (body, offsets) = (&*self.plan.model.0, &self.plan.layout.offsets);
        match action {
            Action::Cpu { primitive, last, kernel } => {
                let (id, outputs) =
                    (body.primitives[*primitive].origin, &body.primitives[*last].outputs);
                let (reader, writer) = memory::split(&body.operands, offsets, arena, outputs);
                kernel.run(reader, writer, scratch).map_err(|error| {
                    let KernelError::Invalid(reason) = error else {
                        return blame(body, *primitive, error);
                    };
                    InputError::Value { id, kind: body.kinds[id.index()].clone(), reason }.into()
                })
            }
            Action::Dsp { partition, graph } => {
                self.offload(&self.plan.partitions()[*partition], graph, arena, deadline)
            }
        }
    }

    fn offload(
        &self,
        partition: &Partition,
        graph: &PreparedGraph,
        arena: &mut [u8],
        deadline: Option<Deadline>,
    ) -> Result<(), Error> {
        let operands = &self.plan.model.0.operands;
        let (reader, mut writer) =
            memory::split(operands, &self.plan.layout.offsets, arena, &partition.outputs);
        let (inputs, outputs) = (&partition.inputs[..], &partition.outputs[..]);
        let read = |id| reader.bytes(id);
        offload_operands(graph, operands, [inputs, outputs], read, &mut writer, deadline)
    }
}

/// Executes `graph` on the bytes that `read` gives, into one of `buffers` for each output.
pub(super) fn offload_operands<'a, 'b>(
    graph: &PreparedGraph,
    operands: &Operands,
    [inputs, outputs]: [&[OperandId]; 2],
    read: impl Fn(OperandId) -> &'a [u8],
    buffers: &mut impl Iterator<Item = &'b mut [u8]>,
    deadline: Option<Deadline>,
) -> Result<(), Error> {
    let edge = |id: OperandId| Edge::of(&operands[id].ty.element);
    graph.exchange(
        &mut |index, buffer| edge(inputs[index]).convert(read(inputs[index]), buffer),
        &mut |index, bytes| {
            let id = outputs[index];
            let ty = &operands[id].ty;
            let (given, expected) =
                (bytes.len(), ty.element_count() * Edge::element_size(&ty.element));
            if given != expected {
                return Err(RuntimeError::OutputSize { index, given, expected });
            }
            edge(id).convert(bytes, buffers.next().unwrap_or_default());
            Ok(())
        },
        deadline,
    )
}

impl Action {
    pub fn graph(&self) -> Option<&PreparedGraph> {
        match self {
            Self::Dsp { graph, .. } => Some(graph),
            Self::Cpu { .. } => None,
        }
    }
}
