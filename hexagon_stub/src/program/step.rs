//! One node of a prepared graph.

use std::ops::Range;
use std::time::Duration;

use hexbridge_graph::nodes::{Fact, Site, Stop};
use hexbridge_graph::{Node, Op, OpNode};
use hexbridge_kernels::{AlignedBytes, Pool};

use super::store::{Store, Tensors};
use super::watch::Watch;
use crate::error::{Error, Result};
use crate::kernel::{AnyKernel, Io};
use crate::nodes;

/// The memory that all steps of a graph share.
#[derive(Default)]
pub(super) struct Memory {
    /// One per tensor. A step's outputs are numbered after its inputs.
    pub facts: Vec<Fact>,
    pub store: Store,
    /// The running step's outputs, taken out of the store.
    pub outputs: Vec<AlignedBytes>,
    pub scratch: AlignedBytes,
}

pub(crate) struct Step {
    pub node: Node,
    pub executions: u32,
    pub time: Duration,
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Range<usize>,
    kernel: Option<Box<dyn AnyKernel>>,
    watch: Watch,
}

impl Step {
    pub(super) fn new(node: Node, inputs: Vec<usize>, outputs: Range<usize>) -> Self {
        let watch = Watch::new(inputs.len());
        Self { node, executions: 0, time: Duration::ZERO, inputs, outputs, kernel: None, watch }
    }

    pub fn op(&self) -> Op {
        op_of(&self.node).op
    }

    pub(super) fn execute(&mut self, memory: &mut Memory, pool: &Pool) -> Result<()> {
        let inputs = Tensors { indices: &self.inputs, facts: &memory.facts, store: &memory.store };
        if !self.watch.is_current(inputs) {
            self.study(memory)?;
        }
        let kernel = self.kernel.as_mut().expect("a study leaves a kernel");
        let Memory { facts, store, outputs, scratch } = memory;
        // Whole vectors, so that a kernel can read all of it as any element type.
        scratch.grow_to(
            kernel.scratch_len(pool.threads()).next_multiple_of(AlignedBytes::ALIGNMENT),
        )?;
        for tensor in self.outputs.clone() {
            if let Some(value) = facts[tensor].scalar {
                store.slot(tensor)[..value.len()].copy_from_slice(&value);
            }
        }
        outputs.extend(self.outputs.clone().map(|tensor| std::mem::take(store.slot(tensor))));
        let outcome = kernel.run(&mut Io {
            inputs: Tensors { indices: &self.inputs, facts, store },
            output_facts: &facts[self.outputs.clone()],
            outputs,
            scratch: scratch,
            pool,
        });
        for (tensor, buffer) in self.outputs.clone().zip(outputs.drain(..)) {
            *store.slot(tensor) = buffer;
        }
        outcome.map_err(|stop| failure(&self.node, stop))
    }

    /// Applies the rules to the real inputs, and makes or updates the kernel.
    fn study(&mut self, memory: &mut Memory) -> Result<()> {
        let (earlier, rest) = memory.facts.split_at_mut(self.outputs.start);
        let outputs = &mut rest[..self.outputs.len()];
        let inputs = Tensors { indices: &self.inputs, facts: earlier, store: &memory.store };
        let (node, is_first) = (op_of(&self.node), self.kernel.is_none());
        let operands = self.watch.begin(inputs);
        let mut site = Site::new(node, &operands, outputs);
        let outcome = match (&mut self.kernel, nodes::constructor(node.op)) {
            (Some(kernel), _) => kernel.update_any(&mut site),
            (None, Some(new)) => new(&mut site).map(|kernel| self.kernel = Some(kernel)),
            (None, None) => return Err(Error::NotSimulated(format!("the op {}", node.op))),
        };
        let short_margin = site.into_short_margin();
        if is_first && let Some(kernel) = &self.kernel {
            kernel.absorbed().iter().for_each(|&index| memory.store.release(self.inputs[index]));
        }
        outcome.map_err(|stop| failure(&self.node, stop))?;
        if let Some((_, violation)) = short_margin {
            return Err(violation.at(&self.node).into());
        }
        for (tensor, fact) in self.outputs.clone().zip(outputs) {
            fact.shape.ok_or_else(|| Error::Bug(format!("{} left an output unset", node.op)))?;
            memory.store.slot(tensor).grow_to(fact.len)?;
        }
        self.watch.commit(Tensors { indices: &self.inputs, facts: earlier, store: &memory.store });
        Ok(())
    }
}

fn op_of(node: &Node) -> &OpNode {
    node.as_op().expect("constants are no steps")
}

fn failure(node: &Node, stop: Stop) -> Error {
    match stop {
        Stop::Broken(violation) => violation.at(node).into(),
        Stop::Unknown => Error::Bug(format!("{} read data that is gone", node.op_name())),
    }
}
