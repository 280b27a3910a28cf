//! One node of a prepared graph.

use std::ops::Range;
use std::time::Duration;

use hexbridge_graph::nodes::{Fact, Family, NodeContext, Stop};
use hexbridge_graph::{Build, Node, Op, OpNode, Role};
use hexbridge_kernels::{AlignedBytes, OutOfMemory, Pool, ensure_room};

use super::changes::{ChangeTracker, Revision};
use super::store::{Store, Tensors};
use crate::error::{Error, Result};
use crate::nodes;
use crate::simulation::{Io, Simulation};

/// The memory that all nodes of a graph share.
#[derive(Default)]
pub(super) struct Memory {
    /// One per tensor. A node's outputs are numbered after its inputs.
    pub facts: Vec<Fact>,
    /// Must advance whenever a fact changes.
    pub revision: Revision,
    pub store: Store,
    /// The running node's outputs, taken out of the store.
    pub outputs: Vec<AlignedBytes>,
    pub scratch: AlignedBytes,
    /// What the nodes have printed, if the graph's log takes that.
    pub printed: Option<String>,
}

/// A node that runs, with its counters and what it keeps between executions.
pub(crate) struct ProgramNode {
    pub definition: Node,
    /// The definition's, which is slow to find.
    pub(super) role: Role,
    pub executions: u32,
    pub time: Duration,
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Range<usize>,
    simulation: Option<Box<dyn Simulation>>,
    changes: ChangeTracker,
}

impl ProgramNode {
    pub(super) fn new(definition: Node, inputs: Vec<usize>, outputs: Range<usize>) -> Self {
        let changes = ChangeTracker::new(inputs.len());
        Self {
            role: op_of(&definition).op.role(),
            definition,
            executions: 0,
            time: Duration::ZERO,
            inputs,
            outputs,
            simulation: None,
            changes,
        }
    }

    pub fn op(&self) -> Op {
        self.op_node().op
    }

    pub(super) fn op_node(&self) -> &OpNode {
        op_of(&self.definition)
    }

    /// Its inputs.
    pub(super) fn tensors<'a>(&'a self, memory: &'a Memory) -> Tensors<'a> {
        Tensors { indices: &self.inputs, facts: &memory.facts, store: &memory.store }
    }

    pub(super) fn execute(
        &mut self,
        build: Build,
        family: Family,
        memory: &mut Memory,
        pool: &Pool,
    ) -> Result<()> {
        let inputs = Tensors { indices: &self.inputs, facts: &memory.facts, store: &memory.store };
        if !self.changes.is_current(inputs, memory.revision) {
            self.infer(build, family, memory)?;
        }
        let simulation = self.simulation.as_mut().expect("the inference makes a simulation");
        let Memory { facts, revision, store, outputs, scratch, printed } = memory;
        // Whole vectors, so that a simulation can read all of it as any element type.
        scratch.grow_to(
            simulation.scratch_len(pool.threads()).next_multiple_of(AlignedBytes::ALIGNMENT),
        )?;
        for tensor in self.outputs.clone() {
            // In every execution, since a slot that another node failed to grow is left empty.
            let (slot, fact) = (store.slot(tensor), &facts[tensor]);
            slot.grow_to(fact.len)?;
            if let Some(value) = fact.scalar {
                slot[..value.len()].copy_from_slice(&value);
            }
        }
        outputs.extend(self.outputs.clone().map(|tensor| std::mem::take(store.slot(tensor))));
        let (earlier, rest) = facts.split_at_mut(self.outputs.start);
        let output_facts = &mut rest[..self.outputs.len()];
        let result = simulation.run(&mut Io {
            inputs: Tensors { indices: &self.inputs, facts: earlier, store },
            output_facts,
            revision,
            printed: printed.as_mut(),
            outputs,
            scratch,
            pool,
        });
        for (tensor, buffer) in self.outputs.clone().zip(outputs.drain(..)) {
            *store.slot(tensor) = buffer;
        }
        result.map_err(|stop| failure(&self.definition, stop))?;
        match output_facts.iter().all(|fact| fact.shape.is_some()) {
            true => Ok(()),
            false => Err(Error::Bug(format!("{} left an output unset", self.op()))),
        }
    }

    /// Applies the rules to the real inputs, and makes or updates the simulation.
    fn infer(&mut self, build: Build, family: Family, memory: &mut Memory) -> Result<()> {
        memory.revision.advance();
        let (earlier, rest) = memory.facts.split_at_mut(self.outputs.start);
        let outputs = &mut rest[..self.outputs.len()];
        let inputs = Tensors { indices: &self.inputs, facts: earlier, store: &memory.store };
        let (node, is_first) = (op_of(&self.definition), self.simulation.is_none());
        if is_first {
            ensure_room(self.definition.working_bytes())?;
        }
        let operands = self.changes.begin(inputs);
        let mut ctx = NodeContext::new(build, node, &operands, outputs);
        let result = family
            .infer(&mut ctx)
            .and_then(|spec| nodes::simulate(&mut self.simulation, spec, &ctx, inputs));
        let short_margin = ctx.into_short_margin();
        if is_first && let Some(simulation) = &self.simulation {
            simulation
                .packed_inputs()
                .iter()
                .for_each(|&index| memory.store.release(self.inputs[index]));
        }
        result.map_err(|stop| failure(&self.definition, stop))?;
        if let Some((_, violation)) = short_margin {
            return Err(violation.at(&self.definition).into());
        }
        self.changes.commit(
            Tensors { indices: &self.inputs, facts: earlier, store: &memory.store },
            memory.revision,
        )
    }
}

fn op_of(node: &Node) -> &OpNode {
    node.as_op().expect("a program has no constant nodes")
}

pub(super) fn failure(node: &Node, stop: Stop) -> Error {
    match stop {
        Stop::Broken(violation) => violation.at(node).into(),
        Stop::OutOfMemory(bytes) => OutOfMemory::of(bytes).into(),
        Stop::Unknown => Error::Bug(format!("{} read data that is gone", node.op_name())),
    }
}
