//! What each operation of a model costs.

use std::time::{Duration, Instant};

use hexbridge_graph::{Graph, NodeId};

use super::Session;
use super::compiled::{Action, Program};
use super::control_flow::Run;
use crate::error::{Error, InputError};
use crate::model::TensorView;

/// What one operation took in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// Time on the host's clock. A DSP call's time is shared out among its nodes by their counters.
    pub host_time: Duration,
    /// Cycles on the DSP, where a vendor's runtime counts them.
    pub dsp_cycles: Option<u64>,
}

impl Session {
    /// Runs the model once and gives the cost of each operation, in the order of
    /// [`Plan::operations`](crate::Plan::operations). The state stays as it was.
    /// Float operations that share a kernel on the CPU count for the first of them.
    /// An operation in a body has the sum of its calls, which its parent's cost leaves out.
    ///
    /// It falls back as a run does, which [`Compiled::plan_of_last_run`](crate::Compiled::plan_of_last_run) shows.
    pub fn profile(&mut self, inputs: &[TensorView]) -> Result<Vec<Cost>, Error> {
        InputError::check_types(inputs, self.compiled.model().inputs())?;
        match self.load(inputs).and_then(|()| self.time_actions()) {
            Err(error) if self.compiled.plan().falls_back_on(&error) => {
                self.fall_back(&error, &mut |cpu| cpu.profile(inputs))
            }
            costs => costs.inspect(|_| self.note_run_as_planned()),
        }
    }

    fn time_actions(&mut self) -> Result<Vec<Cost>, Error> {
        let program = &*self.compiled.0;
        let mut costs = vec![Cost::default(); program.plan.operations().len()];
        let run = &mut Run::new(&program.plan.options, self.scratch.as_mut(), None);
        add_costs(program, self.arena.as_mut(), run, &mut costs)?;
        Ok(costs)
    }
}

/// Runs `program`, whose operations have the first of `costs`.
fn add_costs(
    program: &Program,
    arena: &mut [u8],
    run: &mut Run,
    costs: &mut [Cost],
) -> Result<(), Error> {
    for action in &program.actions {
        action.graph().map_or(Ok(()), |graph| graph.reset_counters())?;
        let start = Instant::now();
        match action {
            Action::Cpu { primitive, .. } => {
                program.perform(action, arena, run)?;
                let origin = program.plan.model.0.primitives[*primitive].origin;
                costs[origin.index()].host_time += start.elapsed();
            }
            Action::ControlFlow(controller) => {
                let mut in_bodies = Duration::ZERO;
                controller.run(arena, run, &mut |body, arena, run| {
                    let start = Instant::now();
                    add_costs(&body.program, arena, run, &mut costs[body.first_operation..])?;
                    in_bodies += start.elapsed();
                    Ok(())
                })?;
                costs[controller.operation.index()].host_time +=
                    start.elapsed().saturating_sub(in_bodies);
            }
            Action::Dsp { partition, graph: prepared } => {
                program.perform(action, arena, run)?;
                let (elapsed, counters) = (start.elapsed(), prepared.counters()?);
                let graph = program.plan.partitions()[*partition].graph();
                let total = counters.iter().map(|&(_, count)| count as f64).sum::<f64>().max(1.0);
                let are_cycles = prepared.last_cycles().is_some();
                for (origin, count) in by_origin(graph, &counters) {
                    let cost = &mut costs[origin as usize];
                    cost.host_time += elapsed.mul_f64(count as f64 / total);
                    cost.dsp_cycles =
                        are_cycles.then(|| cost.dsp_cycles.unwrap_or(0).saturating_add(count));
                }
            }
        }
    }
    Ok(())
}

/// Puts each counter down to an operation. A node that has none, such as one that prepare inserted,
/// counts for the next that has, or else for the last.
fn by_origin(graph: &Graph, counters: &[(NodeId, u64)]) -> Vec<(u32, u64)> {
    let mut counts = Vec::new();
    let mut pending = 0_u64;
    for &(id, count) in counters {
        pending = pending.saturating_add(count);
        if let Some(origin) = graph.get(id).and_then(|node| node.origin) {
            counts.push((origin, std::mem::take(&mut pending)));
        }
    }
    counts.extend(counts.last().map(|&(origin, _)| (origin, pending)));
    counts
}
