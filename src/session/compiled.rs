//! A plan with its weights packed and its graphs prepared.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use hexbridge_kernels::{Pool, ensure_room};

use super::arena::Layout;
use super::buffers::Routes;
use super::control_flow::{Controller, Run};
use super::late_load::LateLoad;
use super::plan::{Plan, Task};
use crate::cpu::{Kernel, KernelError, Preparer};
use crate::error::{Error, InputError};
use crate::interrupt;
use crate::lower::Edge;
use crate::memory::{self, Reader};
use crate::model::{Body, Model, OperandId, Operands, limits};
use crate::options::Options;
use crate::runtime::{Deadline, Loans, PreparedGraph, Runtime, RuntimeError};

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
    /// Made by the first run on buffers.
    pub routes: OnceLock<Routes>,
}

pub(super) enum Action {
    /// The kernel counts for `primitive`, and writes `outputs`.
    Cpu {
        primitive: usize,
        outputs: Vec<OperandId>,
        kernel: Box<dyn Kernel>,
    },
    ControlFlow(Controller),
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
        match compiled.0.prepare_graphs() {
            Ok(()) => Ok(compiled),
            Err(error) => compiled.start_on_cpu_if_late(error),
        }
    }

    /// The plan for `runtime`, if this one would be wrong there.
    pub(super) fn replanned_for(&self, runtime: &Runtime) -> Result<Option<Self>, Error> {
        let target = self.target.replacement_on(runtime.target());
        let target = target.filter(|_| !self.partitions().is_empty());
        target.map(|target| Self::new(&self.source, &target, &self.options)).transpose()
    }

    /// Sends nothing to the DSP yet.
    pub(super) fn compile_unprepared(&self, runtime: &Runtime) -> Result<Compiled, Error> {
        if let Some(plan) = self.replanned_for(runtime)? {
            return plan.compile_unprepared(runtime);
        }
        let body = &*self.model.0;
        let computes_here = self.uses_cpu() || runtime.is_built_in();
        let pool = if computes_here { Pool::new(self.options.threads) } else { Pool::SINGLE };
        let compiler = Compiler { runtime, options: &self.options, pool: &pool };
        let program = compiler.program(self, &Preparer::new(&body.operands, &pool))?;
        let states = body.states.iter().map(|state| body.operands[state.read].ty.byte_len());
        let lens = states.chain([self.layout.len, program.scratch_len]).map(|len| len as u64);
        limits::MEMORY_BYTES
            .check(lens.fold(0, u64::saturating_add), || "a run of the model".to_owned())?;
        Ok(Compiled(Arc::new(program)))
    }
}

/// What all bodies of a model are compiled with.
struct Compiler<'a> {
    runtime: &'a Runtime,
    options: &'a Options,
    pool: &'a Pool,
}

impl Compiler<'_> {
    fn program(&self, plan: &Plan, preparer: &Preparer) -> Result<Program, Error> {
        let body = &*plan.model.0;
        ensure_room(body.working_bytes())?;
        let (own_plan, mut actions) = (plan.clone(), Vec::with_capacity(plan.tasks.len()));
        let preparer = &preparer.for_body(&body.operands);
        let on_cpu = plan.tasks.iter().flat_map(|task| match task {
            Task::Cpu(job) => &job.primitives[..],
            Task::ControlFlow { .. } | Task::Dsp { .. } => &[],
        });
        preparer.check_packing(on_cpu.map(|&index| &body.primitives[index]))?;
        for task in &plan.tasks {
            actions.push(self.action(plan, task, preparer)?);
        }
        let scratch_len = actions.iter().map(Action::scratch_len).max().unwrap_or(0);
        Ok(Program::new(own_plan, actions, scratch_len))
    }

    fn action(&self, plan: &Plan, task: &Task, preparer: &Preparer) -> Result<Action, Error> {
        let body = &*plan.model.0;
        match *task {
            Task::Cpu(ref job) => {
                let (primitive, kernel) =
                    (job.primitives[0], job.prepare(&body.primitives, preparer));
                let kernel = kernel.map_err(|error| blame(body, primitive, error))?;
                let outputs = body.primitives[job.last()].outputs.clone();
                Ok(Action::Cpu { primitive, outputs, kernel })
            }
            Task::ControlFlow { primitive, ref flow, ref bodies } => {
                let compile = |inner: &Plan| self.program(inner, preparer);
                let primitive = &body.primitives[primitive];
                Ok(Action::ControlFlow(Controller::new(plan, primitive, flow, bodies, compile)?))
            }
            Task::Dsp { partition } => {
                let nodes = Arc::clone(&plan.partitions()[partition].graph);
                let graph = PreparedGraph::new(self.runtime, nodes, self.options, self.pool)?;
                Ok(Action::Dsp { partition, graph })
            }
        }
    }
}

/// Names the operation of a primitive in its kernel's error.
fn blame(body: &Body, primitive: usize, error: KernelError) -> Error {
    let id = body.primitives[primitive].origin;
    error.in_operation(id, &body.captions[id.index()].kind).into()
}

impl Compiled {
    /// The model, for its inputs and outputs.
    #[expect(clippy::misnamed_getters, reason = "the plan's rewritten model is not the caller's")]
    pub fn model(&self) -> &Model {
        &self.0.plan.source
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
        let (standby, last_run_fell_back, late_load, routes) = Default::default();
        Self { plan, actions, scratch_len, standby, last_run_fell_back, late_load, routes }
    }

    fn prepare_graphs(&self) -> Result<(), Error> {
        self.actions.iter().try_for_each(|action| match action {
            Action::Cpu { .. } => Ok(()),
            Action::ControlFlow(controller) => {
                controller.bodies.iter().try_for_each(|body| body.program.prepare_graphs())
            }
            Action::Dsp { graph, .. } => graph.prepare(),
        })
    }

    pub fn reader<'a>(&'a self, arena: &'a [u8]) -> Reader<'a> {
        let Layout { offsets, lens, .. } = &self.plan.layout;
        Reader::new(&self.plan.model.0.operands, offsets, arena).with_lens(lens)
    }

    pub fn put(&self, arena: &mut [u8], id: OperandId, bytes: &[u8]) {
        arena[self.plan.layout.offsets[id.index()]..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn perform_all(&self, arena: &mut [u8], run: &mut Run) -> Result<(), Error> {
        let is_watched = interrupt::is_watched();
        self.actions.iter().try_for_each(|action| {
            self.perform(action, arena, run)?;
            if is_watched { interrupt::check() } else { Ok(()) }
        })
    }

    pub fn perform(&self, action: &Action, arena: &mut [u8], run: &mut Run) -> Result<(), Error> {
        let (body, places) = (&*self.plan.model.0, self.plan.layout.places());
        match action {
            Action::Cpu { primitive, outputs, kernel } => {
                let (reader, writer) = memory::split(&body.operands, places, arena, outputs);
                kernel.run(reader, writer, run.scratch).map_err(|error| {
                    let KernelError::Invalid(reason) = error else {
                        return blame(body, *primitive, error);
                    };
                    let id = body.primitives[*primitive].origin;
                    InputError::Value { id, kind: body.captions[id.index()].kind.clone(), reason }
                        .into()
                })
            }
            Action::ControlFlow(controller) => {
                controller
                    .run(arena, run, &mut |body, arena, run| body.program.perform_all(arena, run))
            }
            Action::Dsp { partition, graph } => {
                self.offload(*partition, graph, arena, &|_| None, run.deadline)
            }
        }
    }

    pub fn offload(
        &self,
        partition: usize,
        graph: &PreparedGraph,
        arena: &mut [u8],
        loans: Loans,
        deadline: Option<Deadline>,
    ) -> Result<(), Error> {
        let (operands, partition) =
            (&self.plan.model.0.operands, &self.plan.partitions()[partition]);
        let (reader, mut writer) =
            memory::split(operands, self.plan.layout.places(), arena, &partition.outputs);
        let (inputs, outputs) = (&partition.inputs[..], &partition.outputs[..]);
        let read = |id| reader.bytes(id);
        offload_operands(graph, operands, [inputs, outputs], read, &mut writer, loans, deadline)
    }
}

/// Executes `graph` on the bytes that `read` gives, into one of `buffers` for each output. A tensor
/// that is lent is neither read from the one nor written to the other.
pub(super) fn offload_operands<'a, 'b>(
    graph: &PreparedGraph,
    operands: &Operands,
    [inputs, outputs]: [&[OperandId]; 2],
    read: impl Fn(OperandId) -> &'a [u8],
    buffers: &mut impl Iterator<Item = &'b mut [u8]>,
    loans: Loans,
    deadline: Option<Deadline>,
) -> Result<(), Error> {
    let edge = |id: OperandId| Edge::of(&operands[id].ty.element);
    graph.exchange(
        loans,
        &mut |index, buffer| edge(inputs[index]).convert(read(inputs[index]), buffer),
        &mut |index, bytes| {
            let id = outputs[index];
            let ty = &operands[id].ty;
            let (given, expected) =
                (bytes.len(), ty.element_count() * Edge::element_size(&ty.element));
            if given != expected {
                return Err(RuntimeError::OutputSize { index, given, expected });
            }
            let buffer = buffers.next().unwrap_or_default();
            if loans(inputs.len() + index).is_none() {
                edge(id).convert(bytes, buffer);
            }
            Ok(())
        },
        deadline,
    )
}

impl Action {
    pub fn graph(&self) -> Option<&PreparedGraph> {
        match self {
            Self::Dsp { graph, .. } => Some(graph),
            Self::Cpu { .. } | Self::ControlFlow(_) => None,
        }
    }

    fn scratch_len(&self) -> usize {
        match self {
            Self::Cpu { kernel, .. } => kernel.scratch_len(),
            Self::ControlFlow(controller) => {
                controller.bodies.iter().map(|body| body.program.scratch_len).max().unwrap_or(0)
            }
            Self::Dsp { .. } => 0,
        }
    }
}
